"""Fenton's three-bag BART: balloons from bags with different pop ranges, and a new reward at each decision."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from riskjax.cohort import Cohort
from riskjax.errors import InputError, require_counts
from riskjax.tasks import m_score
from riskjax.tasks.balloons import check_range
from riskjax.tasks.bart import adjusted_score, balloon_statistics, most_trials
from riskjax.tasks.task import Columns, Rows, Statistic, Task, mean_by, place_in_group, running_total

BAGS = ((0, 8), (0, 16), (8, 16))


class Decision(NamedTuple):
    """A trial. Money is in dollars.

    Attributes:
        number: The decision's number on its balloon, from 1.
        bag: The bag's position in the task's `bags`.
        reward: What a pump would add.
        held: What the balloon holds before this decision.
        mean_reward: The mean of all rewards shown in the block, this one included.
        choice: 1 to pump, 0 to collect.
        popped: 1 if the pump popped the balloon.
        rt: The response time in seconds; 0 if there is none.
    """

    number: Any
    bag: Any
    reward: Any
    held: Any
    mean_reward: Any
    choice: Any
    popped: Any
    rt: Any

    @property
    def ends(self) -> Any:
        """Whether this decision was its balloon's last."""
        return (self.choice == 0) | (self.popped == 1)


class Schedule(NamedTuple):
    bag: Any
    capacity: Any
    rewards: Any
    balloons: Any


def _balloon_of_row(columns: Columns) -> np.ndarray:
    """Balloons numbered from 0 across all runs."""
    last = (columns["pump"] == 0) | (columns["popped"] == 1)
    return np.cumsum(last) - last


def _number_and_held(columns: Columns) -> tuple[np.ndarray, np.ndarray]:
    balloon, reward = _balloon_of_row(columns), columns["reward"]
    number = place_in_group(balloon) + 1
    return number, np.where(number == 1, 0, np.round(running_total(reward, balloon) - reward, 6))


@dataclass(frozen=True)
class ThreeBag(Task):
    """The three-bag task.

    Attributes:
        bags: Each bag's lowest and highest number of safe pumps.
        balloons_per_bag: In a simulated block.
        rewards: The range of the uniform reward, which is rounded to cents. M uses its midpoint.
    """

    name = "three_bag"
    score = "m"
    length = "balloons_per_bag"

    bags: tuple[tuple[int, int], ...] = BAGS
    balloons_per_bag: int = 6
    rewards: tuple[float, float] = (0.05, 0.25)

    def __post_init__(self) -> None:
        require_counts(balloons_per_bag=self.balloons_per_bag)
        for bag in self.bags:
            check_range("bags", bag)
        if not (np.shape(self.rewards) == (2,) and 0 < self.rewards[0] <= self.rewards[1]):
            raise InputError(f"rewards is {self.rewards!r}. Give the lowest and highest reward, in dollars.")

    @staticmethod
    def settings_shown(cohort: Cohort) -> dict[str, Any]:
        """The bags and rewards of these data, where they are not the standard ones."""
        settings: dict[str, Any] = {}
        bags = sorted(map(tuple, cohort.trials[["bag_low", "bag_high"]].drop_duplicates().to_numpy(int).tolist()))
        if not set(bags) <= set(BAGS):
            settings["bags"] = tuple(bags)
        low, high = float(cohort.trials["reward"].min()), float(cohort.trials["reward"].max())
        # Fifty standard rewards all but surely span more than 12 cents.
        if low < 0.0499 or high > 0.2501 or (len(cohort.trials) >= 50 and high - low < 0.12):
            settings["rewards"] = (max(low, 0.001), high)
        return settings

    def _bag(self, cohort: Cohort) -> np.ndarray:
        low, high = cohort.trials["bag_low"].to_numpy(), cohort.trials["bag_high"].to_numpy()
        matches = np.array([(low == bag[0]) & (high == bag[1]) for bag in self.bags])
        if (strange := np.flatnonzero(~matches.any(axis=0))).size:
            row = strange[0]
            raise InputError(
                f"{self.describe(cohort, row)}: the bag ({low[row]}, {high[row]}) is not among the model's "
                f"bags {self.bags}. Set bags=, or name the model so that they are taken from the data."
            )
        return matches.argmax(axis=0).astype(np.int32)

    def encode(self, cohort: Cohort) -> tuple[Decision, np.ndarray]:
        rows = Rows.of(cohort)
        reward, (number, held) = rows.columns["reward"], _number_and_held(rows.columns)
        mean_reward = running_total(reward, rows.run) / (rows.position + 1)
        pump, popped = (rows.columns[name].astype(np.int32) for name in ("pump", "popped"))
        rt = np.nan_to_num(rows.columns["rt"])
        trials = Decision(number.astype(np.int32), self._bag(cohort), reward, held, mean_reward, pump, popped, rt)
        return trials, np.arange(len(reward))

    def decode(self, trials: Decision, run: np.ndarray, schedules: Schedule) -> Rows:
        low, high = np.array(self.bags).T[:, trials.bag]
        columns = {
            "balloon": running_total(trials.number == 1, run),
            "bag_low": low,
            "bag_high": high,
            "reward": np.round(trials.reward.astype(float), 6),
            "pump": trials.choice,
            "popped": trials.popped,
            "rt": np.where(trials.rt > 0, trials.rt, np.nan).astype(float),
        }
        return Rows(columns, run)

    def _drawn(self, rng: np.random.Generator, bag: np.ndarray, balloons: np.ndarray, at_least: Any) -> Schedule:
        low, high = np.array(self.bags).T[:, bag]
        capacity = rng.integers(np.maximum(low, at_least), np.maximum(high, at_least) + 1)
        longest = max(np.max(self.bags), np.max(at_least)) + 1
        return Schedule(bag, capacity, rng.uniform(*self.rewards, (*bag.shape, longest)).round(2), balloons)

    def schedules(self, rng: np.random.Generator, runs: int) -> Schedule:
        bags = np.repeat(np.arange(len(self.bags)), self.balloons_per_bag)
        return self._drawn(rng, rng.permuted(np.tile(bags, (runs, 1)), axis=1), np.full(runs, len(bags)), 0)

    def replay(self, rng: np.random.Generator, cohort: Cohort) -> Schedule:
        trials, run = self.encode(cohort)[0], cohort.run_of_row
        balloon, last = running_total(trials.number == 1, run) - 1, trials.ends
        balloons = np.bincount(run[last])
        bag, held, popped = np.zeros((3, len(balloons), balloons.max()), int)
        at = run[last], balloon[last]
        bag[at], held[at], popped[at] = trials.bag[last], trials.number[last] - 1, trials.popped[last]
        schedule = self._drawn(rng, bag, balloons, held)
        schedule.rewards[run, balloon, trials.number - 1] = trials.reward
        return schedule._replace(capacity=np.where(popped == 1, held, schedule.capacity))

    def steps(self, schedules: Schedule) -> int:
        return most_trials(schedules, 1)

    def begin(self) -> Any:
        return jnp.int32(0), jnp.int32(1), jnp.zeros(()), jnp.zeros(()), jnp.int32(0)

    def present(self, schedule: Schedule, state: Any) -> tuple[Decision, Array]:
        balloon, number, held, shown, count = state
        reward = schedule.rewards[balloon, number - 1]
        trial = Decision(number, schedule.bag[balloon], reward, held, (shown + reward) / (count + 1), 0, 0, 0.0)
        return trial, balloon < schedule.balloons

    def respond(self, schedule: Schedule, state: Any, trial: Decision) -> tuple[Any, Decision]:
        balloon, number, held, shown, count = state
        trial = trial._replace(popped=trial.choice * (number > schedule.capacity[balloon]))
        number, held = jnp.where(trial.ends, 1, number + 1), jnp.where(trial.ends, 0, held + trial.reward)
        return (balloon + trial.ends, number, held, shown + trial.reward, count + 1), trial

    def balloons(self, rows: Rows) -> Rows:
        """A row for each balloon: its bag, pumps, pop, the money that it held, and M."""
        columns = rows.columns
        number, held = _number_and_held(columns)
        low, high, pump = columns["bag_low"], columns["bag_high"], columns["pump"]
        m = m_score.by_balloon(number, pump, held, columns["reward"], low, high, sum(self.rewards) / 2)
        last = np.flatnonzero((pump == 0) | (columns["popped"] == 1))
        kept = {name: columns[name][last] for name in ("balloon", "bag_low", "bag_high", "popped")}
        return Rows(kept | {"pumps": number[last] - 1 + pump[last], "held": held[last], "m": m}, rows.run[last])

    def scores(self, rows: Rows, runs: int) -> Columns:
        columns, run = self.balloons(rows)
        scores = {
            "adjusted_score": adjusted_score(columns["pumps"], columns["popped"], run, runs),
            "m": mean_by(run, columns["m"], runs),
        }
        for low, high in self.bags:
            of = (columns["bag_low"] == low) & (columns["bag_high"] == high)
            scores[f"m_{low}_{high}"] = mean_by(run[of], columns["m"][of], runs)
            scores[f"adjusted_score_{low}_{high}"] = adjusted_score(
                columns["pumps"][of], columns["popped"][of], run[of], runs
            )
        return scores

    def statistics(self, rows: Rows, block: int) -> list[Statistic]:
        columns, run = self.balloons(rows)
        return balloon_statistics(columns["pumps"], columns["popped"], columns["held"], run)

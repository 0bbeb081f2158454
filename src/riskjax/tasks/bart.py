"""The classic Balloon Analogue Risk Task: a row a balloon in the data, a trial a decision for an agent."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from riskjax.cohort import Cohort
from riskjax.errors import InputError
from riskjax.tasks import m_score
from riskjax.tasks.task import Columns, Rows, Statistic, Task, mean_by, place_in_group, running_total


class Pump(NamedTuple):
    """A trial.

    Attributes:
        number: The decision's number on its balloon, from 1.
        pumps, pops: How many of each all earlier balloons had.
        choice: 1 to pump, 0 to collect.
        popped: 1 if the pump popped the balloon.
    """

    number: Any
    pumps: Any
    pops: Any
    choice: Any
    popped: Any


class Schedule(NamedTuple):
    capacity: Any
    balloons: Any


def ends_balloon(trial: Any) -> Any:
    """Whether this decision was its balloon's last."""
    return (trial.choice == 0) | (trial.popped == 1)


def check_range(name: str, pair: Any) -> None:
    whole = isinstance(pair, tuple) and len(pair) == 2 and all(isinstance(end, int) for end in pair)
    if not (whole and 0 <= pair[0] <= pair[1]):
        raise InputError(f"{name} has {pair!r}. Give two whole numbers of safe pumps: (lowest, highest).")


def balloon_statistics(pumps: np.ndarray, popped: np.ndarray, worth: np.ndarray, run: np.ndarray) -> list[Statistic]:
    """Pumps, pops and earnings by balloon."""
    values = {"pumps": pumps, "pops": popped, "earnings": worth * (1 - popped)}
    return [Statistic(name, "balloon", place_in_group(run) + 1, value, run) for name, value in values.items()]


def adjusted_score(pumps: np.ndarray, popped: np.ndarray, run: np.ndarray, runs: int) -> np.ndarray:
    """The mean number of pumps on collected balloons."""
    return mean_by(run[popped == 0], pumps[popped == 0], runs)


@dataclass(frozen=True)
class BalloonTask(Task):
    """How a balloon answers, in both forms of the task. The state starts (balloon, decision on it)."""

    score = "adjusted_score"

    def steps(self, schedules: Any) -> int:
        played = np.arange(schedules.capacity.shape[1]) < schedules.balloons[:, None]
        return int(((schedules.capacity + 1) * played).sum(axis=1).max())

    def begin(self) -> Any:
        return jnp.int32(0), jnp.int32(1)

    def respond(self, schedule: Any, state: Any, trial: Any) -> tuple[Any, Any]:
        balloon, number = state
        trial = trial._replace(popped=trial.choice * (number > schedule.capacity[balloon]))
        over = ends_balloon(trial)
        return (balloon + over, jnp.where(over, 1, number + 1)), trial


@dataclass(frozen=True)
class Bart(BalloonTask):
    """The classic task.

    Attributes:
        balloons: The length of a simulated session.
        pop_range: The lowest and highest number of safe pumps, all equally likely. M needs it. Without it,
            a fresh simulation uses (0, 127) and a predictive check estimates capacities from the pops.
    """

    name = "bart"

    balloons: int = 30
    pop_range: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        self._require_counts("balloons")
        if self.pop_range is not None:
            check_range("pop_range", self.pop_range)

    def _decisions(self, rows: Rows) -> tuple[Pump, np.ndarray]:
        pumps, popped = rows.columns["pumps"].astype(int), rows.columns["popped"].astype(int)
        if self.pop_range is not None:
            low, high = self.pop_range
            if (pumps - popped > high).any() or (pumps[popped == 1] <= low).any():
                raise InputError(
                    f"Balloons in these data held or popped outside pop_range={self.pop_range}. "
                    "Give the lowest and highest number of safe pumps; the next pump pops."
                )
        row = np.repeat(np.arange(len(pumps)), pumps + 1 - popped)
        number = place_in_group(row) + 1
        pop = popped[row] * (number == pumps[row])
        earlier = [(running_total(count, rows.run) - count).astype(np.int32)[row] for count in (pumps, popped)]
        choice = (number <= pumps[row]).astype(np.int8)
        return Pump(number.astype(np.int32), earlier[0], earlier[1], choice, pop.astype(np.int8)), row

    def encode(self, cohort: Cohort) -> tuple[Pump, np.ndarray]:
        return self._decisions(Rows.of(cohort))

    def decode(self, trials: Pump, run: np.ndarray, schedules: Schedule) -> Rows:
        last = np.flatnonzero(ends_balloon(trials))
        pumps = trials.number[last] - 1 + trials.choice[last]
        capacity = schedules.capacity[run[last], place_in_group(run[last])].astype(float)
        return Rows({"pumps": pumps, "popped": trials.popped[last], "capacity": capacity}, run[last])

    def schedules(self, rng: np.random.Generator, runs: int) -> Schedule:
        low, high = self.pop_range or (0, 127)
        return Schedule(rng.integers(low, high + 1, (runs, self.balloons)), np.full(runs, self.balloons))

    def replay(self, rng: np.random.Generator, cohort: Cohort) -> Schedule:
        rows = Rows.of(cohort)
        popped = rows.columns["popped"] == 1
        held = (rows.columns["pumps"] - popped).astype(int)
        survival = self._survival(held, popped)
        # A collected balloon's capacity is at least its pumps: invert the survival curve from there.
        level = rng.uniform(size=len(held)) * survival[np.minimum(held, len(survival) - 1)]
        drawn = np.maximum(np.searchsorted(-survival, -level) - 1, held)
        known = rows.columns.get("capacity", np.full(len(held), np.nan))
        balloons = np.bincount(rows.run)
        capacity = np.zeros((len(balloons), balloons.max()), int)
        capacity[rows.run, rows.position] = np.where(popped, held, np.where(np.isnan(known), drawn, known))
        return Schedule(capacity, balloons)

    def _survival(self, held: np.ndarray, popped: np.ndarray) -> np.ndarray:
        """The chance that a balloon survives 0, 1, 2, ... pumps: from the settings, else by Kaplan-Meier."""
        if self.pop_range is not None:
            low, high = self.pop_range
            return np.minimum((high + 1 - np.arange(high + 1)) / (high + 1 - low), 1)
        pops = np.bincount(held[popped], minlength=held.max() + 1)
        survived = np.append(np.cumsum(np.bincount(held)[::-1])[::-1][1:], 0)
        survival = np.append(1, np.cumprod(1 - pops / np.maximum(pops + survived, 1)))
        # Past the longest balloon seen, the curve keeps falling at its mean rate, for at most as far again.
        rate = max((1 - survival[-1]) / len(pops), survival[-1] / len(pops))
        return np.append(survival, np.maximum(survival[-1] - rate * np.arange(1, len(pops) + 1), 0))

    def begin(self) -> Any:
        return super().begin(), jnp.int32(0), jnp.int32(0)

    def present(self, schedule: Schedule, state: Any) -> tuple[Pump, Array]:
        (balloon, number), pumps, pops = state
        return Pump(number, pumps, pops, 0, 0), balloon < schedule.balloons

    def respond(self, schedule: Schedule, state: Any, trial: Pump) -> tuple[Any, Pump]:
        place, pumps, pops = state
        place, trial = super().respond(schedule, place, trial)
        pumps += ends_balloon(trial) * (trial.number - 1 + trial.choice)
        return (place, pumps, pops + trial.popped), trial

    def scores(self, rows: Rows, runs: int) -> Columns:
        scores = {"adjusted_score": adjusted_score(rows.columns["pumps"], rows.columns["popped"], rows.run, runs)}
        if self.pop_range is not None:
            trials, _ = self._decisions(rows)
            one = np.ones(len(trials.number))
            low, high = (end * one for end in self.pop_range)
            m = m_score.by_balloon(trials.number, trials.choice, trials.number - one, one, low, high, 1)
            scores["m"] = mean_by(rows.run, m, runs)
        return scores

    def statistics(self, rows: Rows) -> list[Statistic]:
        """Earnings are counted in pumps."""
        pumps = rows.columns["pumps"]
        return balloon_statistics(pumps, rows.columns["popped"], pumps, rows.run)

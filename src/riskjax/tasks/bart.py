"""The classic Balloon Analogue Risk Task, whose data have a row for each balloon."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from riskjax.cohort import Cohort
from riskjax.errors import InputError, listing, require_counts
from riskjax.tasks import m_score
from riskjax.tasks.task import Columns, Rows, Statistic, Task, mean_by, place_in_group, running_total

STRETCH = 8


class Stretch(NamedTuple):
    """A trial: up to eight decisions on one balloon. Scoring several at once is four times as fast.

    Attributes:
        number: The first decision's number on its balloon, from 1.
        pumps, pops: How many of each all earlier balloons had.
        choice: The pumps made in this stretch.
        collected, popped: 1 if the balloon then ended in that way.
    """

    number: Any
    pumps: Any
    pops: Any
    choice: Any
    collected: Any
    popped: Any

    @property
    def ends(self) -> Any:
        return (self.collected == 1) | (self.popped == 1)

    @property
    def total(self) -> Any:
        """The balloon's pumps so far, this stretch included."""
        return self.number - 1 + self.choice


class Schedule(NamedTuple):
    capacity: Any
    balloons: Any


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


def _kinds(rows: Rows) -> list[str]:
    """The kinds of balloon, if there are several."""
    kinds = (
        sorted(pd.unique(rows.columns["kind"]), key=lambda kind: (len(kind), kind)) if "kind" in rows.columns else []
    )
    return kinds if len(kinds) > 1 else []


def _means(rows: Rows, of: slice | np.ndarray, runs: int) -> Columns:
    run = rows.run[of]
    means = {"adjusted_score": adjusted_score(rows.columns["pumps"][of], rows.columns["popped"][of], run, runs)}
    if "intended" in rows.columns:
        means["mean_intended"] = mean_by(run, rows.columns["intended"][of], runs)
    return means


def _require_classic(rows: Rows) -> None:
    if kinds := _kinds(rows):
        raise InputError(
            f"These balloons are of several kinds ({listing(kinds)}), and no model keeps them apart yet. "
            "`riskjax score` scores each kind. If they all pop alike, read them with "
            "columns={'kind': ''} (--column kind=)."
        )
    if "intended" in rows.columns and not np.isnan(rows.columns["intended"]).all():
        raise InputError(
            "This is the automatic BART, in which the intended pumps are typed, and every model is one of pumping step "
            "by step. `riskjax score` gives each person's mean_intended."
        )


def most_trials(schedules: Any, decisions_each: int) -> int:
    """The longest that any schedule can last: when every balloon is pumped until it pops."""
    played = np.arange(schedules.capacity.shape[1]) < schedules.balloons[:, None]
    return int(((schedules.capacity // decisions_each + 1) * played).sum(axis=1).max())


@dataclass(frozen=True)
class Bart(Task):
    """The classic task.

    Attributes:
        balloons: The length of a simulated session.
        pop_range: The lowest and highest number of safe pumps, all equally likely. M needs it. Without it,
            a fresh simulation uses (0, 127) and a predictive check estimates capacities from the pops.
    """

    name = "bart"
    score = "adjusted_score"

    balloons: int = 30
    pop_range: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        require_counts(balloons=self.balloons)
        if self.pop_range is not None:
            check_range("pop_range", self.pop_range)

    def _pumps(self, rows: Rows, decisions_each: int) -> tuple[Stretch, np.ndarray]:
        pumps, popped = rows.columns["pumps"].astype(int), rows.columns["popped"].astype(int)
        if self.pop_range is not None:
            low, high = self.pop_range
            if (pumps - popped > high).any() or (pumps[popped == 1] <= low).any():
                raise InputError(
                    f"Balloons in these data held or popped outside pop_range={self.pop_range}. "
                    "Give the lowest and highest number of safe pumps; the next pump pops."
                )
        row = np.repeat(np.arange(len(pumps)), (pumps - popped) // decisions_each + 1)
        done, last = place_in_group(row) * decisions_each, np.diff(row, append=len(pumps)) > 0
        earlier = [(running_total(count, rows.run) - count)[row] for count in (pumps, popped)]
        choice = np.minimum(pumps[row] - done, decisions_each)
        fields = done + 1, *earlier, choice, last * (1 - popped[row]), last * popped[row]
        return Stretch(*(field.astype(np.int32) for field in fields)), row

    def encode(self, cohort: Cohort) -> tuple[Stretch, np.ndarray]:
        rows = Rows.of(cohort)
        _require_classic(rows)
        return self._pumps(rows, STRETCH)

    def chance(self, trials: Stretch) -> np.ndarray:
        return -np.log(2) * (trials.choice + trials.collected)

    def decode(self, trials: Stretch, run: np.ndarray, schedules: Schedule) -> Rows:
        last = np.flatnonzero(trials.ends)
        capacity = schedules.capacity[run[last], place_in_group(run[last])].astype(float)
        return Rows({"pumps": trials.total[last], "popped": trials.popped[last], "capacity": capacity}, run[last])

    def schedules(self, rng: np.random.Generator, runs: int) -> Schedule:
        low, high = self.pop_range or (0, 127)
        return Schedule(rng.integers(low, high + 1, (runs, self.balloons)), np.full(runs, self.balloons))

    def replay(self, rng: np.random.Generator, cohort: Cohort) -> Schedule:
        rows = Rows.of(cohort)
        _require_classic(rows)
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

    def steps(self, schedules: Schedule) -> int:
        return most_trials(schedules, STRETCH)

    def begin(self) -> Any:
        return jnp.int32(0), jnp.int32(1), jnp.int32(0), jnp.int32(0)

    def present(self, schedule: Schedule, state: Any) -> tuple[Stretch, Array]:
        balloon, number, pumps, pops = state
        return Stretch(number, pumps, pops, 0, 0, 0), balloon < schedule.balloons

    def respond(self, schedule: Schedule, state: Any, trial: Stretch) -> tuple[Any, Stretch]:
        balloon, number, pumps, pops = state
        popping = schedule.capacity[balloon] + 2 - number
        popped = (trial.choice >= popping).astype(jnp.int32)
        collected = (1 - popped) * (trial.choice < STRETCH)
        trial = trial._replace(choice=jnp.minimum(trial.choice, popping), collected=collected, popped=popped)
        number = jnp.where(trial.ends, 1, number + STRETCH).astype(jnp.int32)
        return (balloon + trial.ends, number, pumps + trial.ends * trial.total, pops + popped), trial

    def scores(self, rows: Rows, runs: int) -> Columns:
        """Over all balloons and, as in `adjusted_score_red`, for each kind."""
        scores = _means(rows, slice(None), runs)
        for kind in (kinds := _kinds(rows)):
            scores |= {
                f"{name}_{kind}": mean for name, mean in _means(rows, rows.columns["kind"] == kind, runs).items()
            }
        if self.pop_range is not None:
            if kinds:
                raise InputError("M needs one pop_range, and these balloons are of several kinds. Leave it unset.")
            trials, _ = self._pumps(rows, 1)
            one = np.ones(len(trials.number))
            low, high = (end * one for end in self.pop_range)
            m = m_score.by_balloon(trials.number, trials.choice, trials.number - one, one, low, high, 1)
            scores["m"] = mean_by(rows.run, m, runs)
        return scores

    def statistics(self, rows: Rows, block: int) -> list[Statistic]:
        """Earnings are counted in pumps."""
        pumps = rows.columns["pumps"]
        return balloon_statistics(pumps, rows.columns["popped"], pumps, rows.run)

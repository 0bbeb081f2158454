"""The classic Balloon Analogue Risk Task, whose data have a row for each balloon."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from riskjax.cohort import MOST_KINDS, Cohort
from riskjax.errors import InputError, listing, require_counts
from riskjax.tasks import balloons, m_score
from riskjax.tasks.balloons import Law
from riskjax.tasks.task import Columns, Rows, Statistic, Task, mean_by, place_in_group, running_total

STRETCH = 8


class Stretch(NamedTuple):
    """A trial: up to eight decisions on one balloon. Scoring several at once is four times as fast.

    In the automatic BART the decisions are those that the typed number stands for, and a pop does not cut them short.

    Attributes:
        number: The first decision's number on its balloon, from 1.
        kind: The balloon's colour or condition, from 0.
        ceiling, pop_rate: The most pumps that this kind can take, and its `pop_rate`, or else 1 / ceiling.
        balloons, pumps, pops: How many of each there were earlier, of this kind.
        choice: The decisions to pump in this stretch.
        collected, popped: 1 if the person then chose to stop, and if the balloon ended in a pop.
        total: The balloon's pumps so far, this stretch included.
    """

    number: Any
    kind: Any
    ceiling: Any
    pop_rate: Any
    balloons: Any
    pumps: Any
    pops: Any
    choice: Any = 0
    collected: Any = 0
    popped: Any = 0
    total: Any = 0

    @property
    def ends(self) -> Any:
        return (self.collected == 1) | (self.popped == 1)

    @property
    def reached(self) -> Any:
        """The balloon's decisions to pump so far. It is `total`, except after a pop in the automatic BART."""
        return self.number - 1 + self.choice

    @property
    def own_kind(self) -> Array:
        """True for this balloon's kind, along a new first axis of `MOST_KINDS`."""
        return jnp.arange(MOST_KINDS).reshape(-1, *(1,) * jnp.ndim(self.kind)) == self.kind


@jax.tree_util.register_static
@dataclass(frozen=True)
class Kinds:
    names: tuple[str, ...]


class Schedule(NamedTuple):
    """`balloons` is each run's number of them, and the other arrays are [run, balloon]."""

    capacity: Any
    kind: Any
    ceiling: Any
    pop_rate: Any
    typed: Any
    balloons: Any
    kinds: Kinds


def balloon_statistics(pumps: np.ndarray, popped: np.ndarray, worth: np.ndarray, run: np.ndarray) -> list[Statistic]:
    """Pumps, pops and earnings by balloon."""
    values = {"pumps": pumps, "pops": popped, "earnings": worth * (1 - popped)}
    return [Statistic(name, "balloon", place_in_group(run) + 1, value, run) for name, value in values.items()]


def adjusted_score(pumps: np.ndarray, popped: np.ndarray, run: np.ndarray, runs: int) -> np.ndarray:
    """The mean number of pumps on collected balloons."""
    return mean_by(run[popped == 0], pumps[popped == 0], runs)


def most_trials(schedules: Any, decisions_each: int) -> int:
    """The longest that any schedule can last: when every balloon is pumped until it pops."""
    played = np.arange(schedules.capacity.shape[1]) < schedules.balloons[:, None]
    return int(((schedules.capacity // decisions_each + 1) * played).sum(axis=1).max())


def _kinds(rows: Rows) -> tuple[list[str], np.ndarray]:
    """Their names, and each row's number. Balloons with no kind have the name ""."""
    if "kind" not in rows.columns:
        return [""], np.zeros(len(rows.run), int)
    codes, found = pd.factorize(rows.columns["kind"])
    names = sorted(found, key=lambda kind: (len(kind), kind))
    return names, np.array([names.index(kind) for kind in found])[codes]


def _each_kind(rows: Rows) -> Iterator[tuple[str, Rows]]:
    """Nothing, if there is only one."""
    names, kind = _kinds(rows)
    return ((name, rows.where(kind == number)) for number, name in enumerate(names) if len(names) > 1)


def _typed(rows: Rows) -> np.ndarray:
    return ~np.isnan(rows.columns["intended"]) if "intended" in rows.columns else np.zeros(len(rows.run), bool)


def _capacities(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """What each capacity is at least, and whether it is exactly that."""
    popped, known = rows.columns["popped"] == 1, rows.columns.get("capacity", np.full(len(rows.run), np.nan))
    return np.where(popped | np.isnan(known), rows.columns["pumps"] - popped, known).astype(int), popped | ~np.isnan(
        known
    )


def _means(rows: Rows, runs: int) -> Columns:
    means, typed = (
        {"adjusted_score": adjusted_score(rows.columns["pumps"], rows.columns["popped"], rows.run, runs)},
        _typed(rows),
    )
    if typed.any():
        means["mean_intended"] = mean_by(rows.run[typed], rows.columns["intended"][typed], runs)
    return means


def _by_kind(setting: Any) -> dict[str, Any]:
    return dict(setting) if isinstance(setting, tuple) and all(isinstance(one, tuple) for one in setting) else {}


@dataclass(frozen=True)
class Bart(Task):
    """The classic task. `pop_range`, `pop_rate` and `ceiling` each take one value, or a dict with one for each kind.

    Attributes:
        balloons: The length of a simulated session, in which the kinds are equally many and shuffled.
        pop_range: The lowest and highest number of safe pumps, all equally likely. M needs it. Without it,
            a fresh simulation uses (0, 127) and a predictive check estimates capacities from the pops.
        pop_rate: In place of `pop_range`, a chance of popping that is the same at every pump.
        ceiling: The most pumps that a balloon can take, where there is no `pop_range`.
        automatic: Whether simulated people type their number of pumps.
    """

    name = "bart"
    score = "adjusted_score"
    length = "balloons"

    balloons: int = 30
    pop_range: Any = None
    pop_rate: Any = None
    ceiling: Any = None
    automatic: bool = False

    def __post_init__(self) -> None:
        require_counts(balloons=self.balloons)
        for law in self._laws(self._named):
            law.check()

    @property
    def _settings(self) -> tuple[Any, Any, Any]:
        return self.pop_range, self.pop_rate, self.ceiling

    @property
    def _named(self) -> list[str]:
        return list(dict.fromkeys(kind for setting in self._settings for kind in _by_kind(setting))) or [""]

    def _laws(self, kinds: list[str]) -> list[Law]:
        if self._named != [""] and (strange := [kind for kind in kinds if kind not in self._named]):
            raise InputError(
                f"The settings are for the kinds {listing(self._named)}, and these data have "
                f"{listing(strange) or 'no kind'}. Give a value for each kind in the data, or one for all."
            )
        return [Law(*(_by_kind(one).get(kind) if _by_kind(one) else one for one in self._settings)) for kind in kinds]

    def settings_shown(self, cohort: Cohort) -> dict[str, Any]:
        """When these data's balloons pop, unless the settings say so."""
        if any(one is not None for one in self._settings):
            return {}
        rows = Rows.of(cohort)
        laws = {name: balloons.estimated(*_capacities(own)) for name, own in [*_each_kind(rows)] or [("", rows)]}
        found = {
            "pop_rate": {kind: law.rate for kind, law in laws.items() if law.rate},
            "ceiling": {kind: law.most for kind, law in laws.items() if law.most},
        }
        return {name: values.get("", values) for name, values in found.items() if values}

    def _known(self, kinds: list[str], kind: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ceiling and the pop rate, for each of `kind`."""
        if len(kinds) > MOST_KINDS:
            raise InputError(
                f"A model takes at most {MOST_KINDS} kinds of balloon, and there are {len(kinds)}: {listing(kinds)}. "
                "If they all pop alike, read them with columns={'kind': ''} (--column kind=)."
            )
        ceiling, rate = np.array([(law.ceiling, law.rate or 1 / law.ceiling) for law in self._laws(kinds)]).T
        return ceiling.astype(np.int32)[kind], rate[kind]

    def _spans(self, rows: Rows) -> np.ndarray:
        """[lowest or highest, row] of `pop_range`, or NaN. Data that contradict it are refused."""
        (kinds, kind), pumps, popped = _kinds(rows), rows.columns["pumps"], rows.columns["popped"]
        low, high = spans = np.array([law.span or (np.nan, np.nan) for law in self._laws(kinds)]).T[:, kind]
        if (outside := (pumps - popped > high) | ((pumps <= low) & (popped == 1))).any():
            raise InputError(
                f"Balloons in these data held or popped outside pop_range=({low[outside][0]:g}, {high[outside][0]:g}). "
                "Give the lowest and highest number of safe pumps; the next pump pops."
            )
        return spans

    def stretches(self, rows: Rows, decisions_each: int) -> tuple[Stretch, np.ndarray]:
        """The trials, and the row that each belongs to."""
        self._spans(rows)
        (kinds, kind), typed = _kinds(rows), _typed(rows)
        pumps, popped = rows.columns["pumps"].astype(int), rows.columns["popped"].astype(int)
        (ceiling, rate), reached = (
            self._known(kinds, kind),
            np.where(typed, rows.columns.get("intended", 0), pumps).astype(int),
        )
        # Nobody can type more than the ceiling, so that number says only "at least so many".
        stopped = (popped == 0) | (typed & (reached != ceiling))
        earlier = [
            sum((running_total(count * (kind == one), rows.run) - count) * (kind == one) for one in range(len(kinds)))
            for count in (np.ones_like(pumps), pumps, popped)
        ]
        row = np.repeat(np.arange(len(pumps)), (reached + stopped - 1) // decisions_each + 1)
        done, last = place_in_group(row) * decisions_each, np.diff(row, append=len(pumps)) > 0
        choice = np.minimum(reached[row] - done, decisions_each)
        after = choice, last * stopped[row], last * popped[row], np.minimum(done + choice, pumps[row])
        fields = done + 1, *(np.asarray(one)[row] for one in (kind, ceiling, rate, *earlier)), *after
        return Stretch(*(one if one.dtype.kind == "f" else one.astype(np.int32) for one in fields)), row

    def encode(self, cohort: Cohort) -> tuple[Stretch, np.ndarray]:
        return self.stretches(Rows.of(cohort), STRETCH)

    def chance(self, trials: Stretch) -> np.ndarray:
        return -np.log(2) * (trials.choice + trials.collected)

    def decode(self, trials: Stretch, run: np.ndarray, schedules: Schedule) -> Rows:
        last = np.flatnonzero(trials.ends)
        at = run[last], place_in_group(run[last])
        columns = {"pumps": trials.total[last], "popped": trials.popped[last], "capacity": 1.0 * schedules.capacity[at]}
        if schedules.kinds.names != ("",):
            columns["kind"] = np.array(schedules.kinds.names, object)[trials.kind[last]]
        if schedules.typed.any():
            columns["intended"] = np.where(schedules.typed[at], trials.reached[last], np.nan)
        return Rows(columns, run[last])

    def schedules(self, rng: np.random.Generator, runs: int) -> Schedule:
        kinds, shape = self._named, (runs, self.balloons)
        drawn = [law.draw(rng, shape) for law in self._laws(kinds)]
        kind = rng.permuted(np.broadcast_to(np.arange(self.balloons) % len(kinds), shape), axis=1)
        (ceiling, rate), typed = self._known(kinds, kind), np.full(shape, bool(self.automatic))
        return Schedule(
            np.choose(kind, drawn), kind, ceiling, rate, typed, np.full(runs, self.balloons), Kinds(tuple(kinds))
        )

    def replay(self, rng: np.random.Generator, cohort: Cohort) -> Schedule:
        rows = Rows.of(cohort)
        (kinds, kind), (capacity, exact), popped = _kinds(rows), _capacities(rows), rows.columns["popped"] == 1
        held, lengths = (rows.columns["pumps"] - popped).astype(int), np.bincount(rows.run)
        for number, law in enumerate(self._laws(kinds)):
            own = kind == number
            capacity[own] = np.where(exact[own], capacity[own], law.beyond(rng, held[own], popped[own]))
        (ceiling, rate), typed = self._known(kinds, kind), _typed(rows)
        ceiling = np.maximum(ceiling, np.where(typed, rows.columns.get("intended", 0), 0)).astype(int)
        at = (np.cumsum(lengths) - lengths)[:, None] + np.minimum(np.arange(lengths.max()), lengths[:, None] - 1)
        return Schedule(capacity[at], kind[at], ceiling[at], rate[at], typed[at], lengths, Kinds(tuple(kinds)))

    def steps(self, schedules: Schedule) -> int:
        longest = np.where(schedules.typed, schedules.ceiling, schedules.capacity)
        return most_trials(schedules._replace(capacity=longest), STRETCH)

    def begin(self) -> Any:
        return jnp.int32(0), jnp.int32(1), jnp.zeros((3, MOST_KINDS), jnp.int32)

    def present(self, schedule: Schedule, state: Any) -> tuple[Stretch, Array]:
        balloon, number, earlier = state
        kind, *known = (one[balloon] for one in (schedule.kind, schedule.ceiling, schedule.pop_rate))
        return Stretch(number, kind, *known, *earlier[:, kind]), balloon < schedule.balloons

    def respond(self, schedule: Schedule, state: Any, trial: Stretch) -> tuple[Any, Stretch]:
        balloon, number, earlier = state
        popping = schedule.capacity[balloon] + 1
        left = jnp.where(schedule.typed[balloon], trial.ceiling, popping) - (number - 1)
        stops, cut = trial.choice < jnp.minimum(left, STRETCH), trial.choice >= left
        trial = trial._replace(choice=jnp.minimum(trial.choice, left))
        popped = (stops | cut) & (trial.reached >= popping)
        ending = {"collected": stops | (cut & ~popped), "popped": popped, "total": jnp.minimum(trial.reached, popping)}
        trial = trial._replace(**{name: value.astype(jnp.int32) for name, value in ending.items()})
        earlier += jnp.stack([1, trial.total, trial.popped], dtype=jnp.int32)[:, None] * (trial.ends & trial.own_kind)
        return (balloon + trial.ends, jnp.where(trial.ends, 1, number + STRETCH).astype(jnp.int32), earlier), trial

    def scores(self, rows: Rows, runs: int) -> Columns:
        """Over all balloons and, as in `adjusted_score_red`, for each kind."""
        scores = _means(rows, runs)
        for kind, own in _each_kind(rows):
            scores |= {f"{name}_{kind}": mean for name, mean in _means(own, runs).items()}
        if self.pop_range is not None and not np.isnan(spans := self._spans(rows)).any():
            made = {name: values for name, values in rows.columns.items() if name != "intended"}
            trials, row = self.stretches(Rows(made, rows.run), 1)
            one, (low, high) = np.ones(len(row)), spans[:, row]
            m = m_score.by_balloon(trials.number, trials.choice, trials.number - one, one, low, high, 1)
            scores["m"] = mean_by(rows.run, m, runs)
        return scores

    def statistics(self, rows: Rows, block: int) -> list[Statistic]:
        """Each kind has curves of its own. Earnings are counted in pumps."""
        found = []
        for kind, own in [*_each_kind(rows)] or [("", rows)]:
            pumps, typed = own.columns["pumps"], own.where(_typed(own))
            curves = balloon_statistics(pumps, own.columns["popped"], pumps, own.run)
            if len(typed.run):
                curves.append(
                    Statistic("intended", "balloon", typed.position + 1, typed.columns["intended"], typed.run)
                )
            found += [one._replace(name=f"{one.name}, {kind}") if kind else one for one in curves]
        return found

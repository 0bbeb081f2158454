"""What every task provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from jax import Array

from riskjax.cohort import TASK, Cohort
from riskjax.errors import InputError

Columns = dict[str, np.ndarray]


class Rows(NamedTuple):
    """The tidy rows of many runs (a run is one person's session), one run after another."""

    columns: Columns
    run: np.ndarray

    @classmethod
    def of(cls, cohort: Cohort) -> "Rows":
        names = [name for name in cohort.trials if name not in ("subject", "session", "file", "row")]
        return cls({str(name): cohort.trials[name].to_numpy() for name in names}, cohort.run_of_row)

    @property
    def block(self) -> np.ndarray:
        """Numbers each task of each run, from 0."""
        task = self.columns.get(TASK)
        return self.run if task is None else np.append(0, np.cumsum((np.diff(self.run) != 0) | (task[1:] != task[:-1])))

    @property
    def position(self) -> np.ndarray:
        """Each row's place in its block, from 0."""
        return place_in_group(self.block)

    def where(self, chosen: np.ndarray | slice) -> "Rows":
        return Rows({name: values[chosen] for name, values in self.columns.items()}, self.run[chosen])


def block_axis(rows: Rows, block: int) -> tuple[str, np.ndarray]:
    return "trial" if block == 1 else f"block of {block} trials", rows.position // block + 1


class Statistic(NamedTuple):
    """One curve of a predictive check: the mean of `value` over the rows that share an `x`."""

    name: str
    x_name: str
    x: np.ndarray
    value: np.ndarray
    run: np.ndarray


def place_in_group(group: np.ndarray) -> np.ndarray:
    """0, 1, 2, ... within each stretch of equal values."""
    index = np.arange(len(group))
    return index - np.maximum.accumulate(np.where(np.diff(group, prepend=-1) != 0, index, 0))


def running_total(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """The cumulative sum within each stretch of equal `group`, this row included."""
    total = np.cumsum(values, dtype=np.result_type(values, np.int64))
    return total - (total - values)[np.arange(len(group)) - place_in_group(group)]


def mean_by(group: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """The mean of `values` in each of `size` numbered groups; NaN for an empty one."""
    counts = np.bincount(group, minlength=size)
    return np.bincount(group, values, size) / np.where(counts > 0, counts, np.nan)


@dataclass(frozen=True)
class Task(ABC):
    """A task and its settings.

    An agent sees a trial as a named tuple whose field `choice` is the response. A schedule holds everything
    that the task would deal to one run, whatever is chosen; stacked schedules have runs on their first axis.
    """

    name: ClassVar[str]
    score: ClassVar[str]
    # The setting that a simulated session's length follows.
    length: ClassVar[str]

    @classmethod
    def configured(cls, settings: dict[str, Any]) -> Self:
        """The task with these settings; lists and dicts become tuples, so that it can be hashed."""
        known = [field.name for field in fields(cls)]
        if unknown := sorted(set(settings) - set(known)):
            raise InputError(f"The {cls.name} task has no setting {unknown[0]}. It has: {', '.join(known)}.")
        return cls(**{name: _frozen(value) for name, value in settings.items()})

    @abstractmethod
    def encode(self, cohort: Cohort) -> tuple[Any, np.ndarray]:
        """The cohort's trials as agents see them, end to end, and the cohort row that each belongs to."""

    @abstractmethod
    def decode(self, trials: Any, run: np.ndarray, schedules: Any) -> Rows:
        """Simulated trials, end to end, as tidy rows."""

    @abstractmethod
    def schedules(self, rng: np.random.Generator, runs: int) -> Any:
        """Fresh schedules, from the settings."""

    @abstractmethod
    def replay(self, rng: np.random.Generator, cohort: Cohort) -> Any:
        """The schedule that each run of the cohort met, with what nobody saw drawn at random."""

    @abstractmethod
    def steps(self, schedules: Any) -> int:
        """The most trials that any of these schedules can last."""

    @abstractmethod
    def begin(self) -> Any:
        """The task's own state before the first trial."""

    @abstractmethod
    def present(self, schedule: Any, state: Any) -> tuple[Any, Array]:
        """The next trial before its choice, and whether the run is still going."""

    @abstractmethod
    def respond(self, schedule: Any, state: Any, trial: Any) -> tuple[Any, Any]:
        """The task's next state, and the trial with the outcome of its choice."""

    @abstractmethod
    def scores(self, rows: Rows, runs: int) -> Columns:
        """The summary scores of each run."""

    @abstractmethod
    def statistics(self, rows: Rows, block: int) -> list[Statistic]:
        """What a predictive check compares. The IGT groups its trials in blocks of `block`."""

    def chance(self, trials: Any) -> np.ndarray:
        """The log probability of each trial's choice for someone who chooses at random."""
        return np.full(len(trials.choice), -np.log(2))

    def describe(self, cohort: Cohort, row: int | np.integer) -> str:
        """Where a row of the cohort is, for a message."""
        found: pd.Series = cohort.trials.iloc[row]
        place = f"{found['file']}, row {found['row']}, " if "file" in found else ""
        return f"{place}person {found['subject']}"


def _frozen(value: Any) -> Any:
    value = value.tolist() if isinstance(value, np.ndarray) else value
    value = [(str(key), item) for key, item in value.items()] if isinstance(value, Mapping) else value
    return tuple(_frozen(item) for item in value) if isinstance(value, list | tuple) else value

"""A cohort: everyone's trials of one task, as a checked and tidy table."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from riskjax.errors import InputError, listing

KEYS = ["subject", "session"]
# The column of a cohort that was read group by group. The first to appear is the reference.
GROUP = "group"
# The column of a cohort of several tasks.
TASK = "task"
# The most colours or conditions of balloon that a model keeps apart.
MOST_KINDS = 6
# A saved fit keeps a cohort's notes, so these two are how it remembers what the reader did.
NET_ONLY = "With net outcomes only, a card has a gain or a loss: unfit for ev and vse."
_RESCALED = re.compile(r"Payoffs were .*, and were multiplied by (\S+)\.")
_STAGES = {"pre|base|before": -1, "post|re-?test|after": 1, "follow": 2}


def _stage(label: Any) -> int:
    return next((stage for words, stage in _STAGES.items() if re.match(f"(ses-)?({words})", str(label), re.I)), 0)


def task_name(tasks: Iterable[str]) -> str:
    """Of a cohort with all those, in whatever order."""
    return "+".join(sorted(tasks, key=lambda task: (task != "igt", task)))


def stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """The rows of several tasks. Where a task lacks a column, it is NaN or, for text, empty."""
    whole = pd.concat([table.assign(**{TASK: task}) for task, table in tables.items()], ignore_index=True)
    texts = [name for name in whole if whole[name].dtype.kind not in "fiub" and name not in KEYS]
    return whole.astype(dict.fromkeys(texts, object)).fillna(dict.fromkeys(texts, ""))


def unstacked(columns: Mapping[str, np.ndarray], task: str) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """One task's own columns again, and its rows."""
    rows, own = np.flatnonzero(columns[TASK] == task), {}
    for name, values in ((name, values[rows]) for name, values in columns.items() if name != TASK):
        floats = values.dtype.kind == "f"
        if not (np.isnan(values) if floats else values == "").all():
            own[name] = values.astype(int) if floats and (values % 1 == 0).all() else values
    return own, rows


@dataclass(frozen=True, eq=False)
class Cohort:
    """What `riskjax.read` and `riskjax.simulate` return.

    Attributes:
        task: "igt", "play_pass", "bart" or "three_bag"; or several, as in "igt+bart", with a column `task`.
        trials: The rows of each person's session are adjacent and in the order played, under a plain range
            index. The columns are `subject` (text), `session`, `trial`, the task's own and, for data
            that were read, the `file` and `row` that each came from.
        notes: How the input was understood, and what was left out and why.
        excluded: The people whom `select` has left out; side tables may still name them.
        order: The session labels, earliest first, where the reader has settled that.

    Examples:
        >>> data.select(exclude="s001")
        igt: 11 people, 1 session, 1,100 rows
    """

    task: str
    trials: pd.DataFrame
    notes: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()
    order: tuple[Any, ...] = ()

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each session that a person played: subject, session and its number of `rows`."""
        return self.trials.groupby(KEYS, sort=False).size().rename("rows").reset_index()

    @cached_property
    def run_of_row(self) -> np.ndarray:
        """For each row of `trials`, its position in `runs`."""
        return np.repeat(np.arange(len(self.runs)), self.runs["rows"])

    @cached_property
    def subjects(self) -> list[str]:
        """The ids, in order of first appearance."""
        return self.runs["subject"].unique().tolist()

    @cached_property
    def sessions(self) -> list[Any]:
        """The session labels, earliest first.

        Without an `order`, labels that differ only by a number go by that number. Others go by their order for
        the person who has the most, except that "pre" or "baseline" comes first, and "post" and "follow-up" last.
        """
        present = set(self.runs["session"].unique())
        if present <= set(self.order):
            return [label for label in self.order if label in present]
        counts = self.runs.groupby("subject")["session"].transform("size")
        labels = self.runs["session"].iloc[np.argsort(-counts.to_numpy(), kind="stable")].unique().tolist()
        if len({re.sub(r"\d+", "#", str(label)) for label in labels}) == 1:
            return sorted(labels, key=lambda label: [int(number) for number in re.findall(r"\d+", str(label))])
        return sorted(labels, key=_stage)

    @cached_property
    def run_of(self) -> np.ndarray:
        """[session, subject]: the position in `runs`, or -1 for a session that was missed."""
        table = np.full((len(self.sessions), len(self.subjects)), -1)
        session = pd.Index(self.sessions).get_indexer(pd.Index(self.runs["session"]))
        table[session, pd.factorize(self.runs["subject"])[0]] = np.arange(len(self.runs))
        return table

    @cached_property
    def parts(self) -> dict[str, "Cohort"]:
        """A cohort for each task, of the people who did it."""
        if "+" not in self.task:
            return {self.task: self}
        columns = {str(name): column.to_numpy() for name, column in self.trials.items()}
        tables = {task: pd.DataFrame(unstacked(columns, task)[0]) for task in self.task.split("+")}
        if missing := [task for task, table in tables.items() if table.empty]:
            raise InputError(f"None of these people and sessions has the {missing[0]} task. Fit the other task alone.")
        return {
            task: Cohort(task, table, self.notes, self.excluded, tuple(self.sessions)) for task, table in tables.items()
        }

    def rows_of_task(self, task: str) -> np.ndarray:
        """Where the rows of `parts[task]` are in `trials`."""
        return np.flatnonzero(self.trials[TASK] == task) if "+" in self.task else np.arange(len(self.trials))

    def runs_of_task(self, task: str) -> np.ndarray:
        """Where the runs of `parts[task]` are in `runs`."""
        return np.unique(self.run_of_row[self.rows_of_task(task)])

    @property
    def rescaled(self) -> list[float]:
        """The factors by which the reader, unasked, brought payoffs to the usual scale."""
        return [float(found[1]) for note in self.notes if (found := _RESCALED.fullmatch(note))]

    def select(
        self,
        *,
        subjects: Iterable[str] | None = None,
        sessions: Iterable[Any] | None = None,
        exclude: Iterable[str] = (),
    ) -> "Cohort":
        """The cohort with only the named people and sessions, less the people in `exclude`."""
        exclude = [exclude] if isinstance(exclude, str) else list(exclude)
        if subjects is None and sessions is None and not exclude:
            return self
        keep = ~self._rows_of("subject", exclude)
        if subjects is not None:
            keep &= self._rows_of("subject", subjects)
        if sessions is not None:
            keep &= self._rows_of("session", sessions)
        if not keep.any():
            raise InputError("That selection leaves no trials. Select at least one person and session.")
        notes = self.notes + (f"Left out on request: {listing(exclude, 100)}.",) * bool(exclude)
        trials = self.trials[keep].reset_index(drop=True)
        gone = sorted(set(self.subjects) - set(trials["subject"].unique()))
        return replace(self, trials=trials, notes=notes, excluded=(*self.excluded, *gone))

    def ungrouped(self) -> "Cohort":
        """Without the groups that it was read in."""
        return replace(self, trials=self.trials.drop(columns=GROUP, errors="ignore"))

    def _rows_of(self, column: str, labels: Iterable[Any]) -> pd.Series:
        wanted = [str(labels)] if np.isscalar(labels) else [str(label) for label in labels]
        present = self.trials[column].astype(str)
        if unknown := sorted(set(wanted) - set(present.unique())):
            raise InputError(f"The data have no {column} {', '.join(unknown)}. Check the spelling.")
        return present.isin(wanted)

    def __repr__(self) -> str:
        people, sessions = len(self.subjects), len(self.sessions)
        return (
            f"{self.task}: {people:,} {'person' if people == 1 else 'people'}, "
            f"{sessions} session{'s' * (sessions != 1)}, {len(self.trials):,} rows"
        )

    def account(self) -> str:
        """What was read, in a few lines for the user."""
        order = [f"Sessions, earliest first: {listing(self.sessions)}."] * (len(self.sessions) > 1)
        return "\n  ".join([repr(self), *self.notes, *order])

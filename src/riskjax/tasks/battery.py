"""Several tasks that the same people did. Each is dealt, played and scored by itself."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple, NoReturn

import jax
import numpy as np
import pandas as pd

from riskjax.cohort import Cohort, stacked, task_name, unstacked
from riskjax.errors import InputError
from riskjax.tasks.task import Columns, Rows, Statistic, Task


class Schedule(NamedTuple):
    """Each task's schedules, and `done` [run, task]: whether the run has that task."""

    each: tuple
    done: Any


def one_at_a_time(*arguments: Any) -> NoReturn:
    raise InputError("A joint model has a sequence of trials for each task. Use each of its `parts` on its own task.")


def merged(rows: dict[str, Rows]) -> Rows:
    """With each run's rows adjacent."""
    table = stacked({task: pd.DataFrame(own.columns) for task, own in rows.items()})
    whole = Rows(
        {str(name): table[name].to_numpy() for name in table}, np.concatenate([own.run for own in rows.values()])
    )
    return whole.where(np.argsort(whole.run, kind="stable"))


@dataclass(frozen=True)
class Battery(Task):
    """Its trials are a plain tuple of each task's. Its scores and statistics start with the task's name."""

    tasks: tuple[Task, ...]

    encode = decode = steps = begin = present = respond = one_at_a_time  # type: ignore[assignment]

    @property
    def name(self) -> str:  # type: ignore[override]
        return task_name(task.name for task in self.tasks)

    @property
    def score(self) -> str:  # type: ignore[override]
        return f"{self.tasks[0].name}.{self.tasks[0].score}"

    def chance(self, trials: tuple) -> np.ndarray:
        return np.concatenate([task.chance(own) for task, own in zip(self.tasks, trials, strict=True)])

    def schedules(self, rng: np.random.Generator, runs: int) -> Schedule:
        return Schedule(tuple(task.schedules(rng, runs) for task in self.tasks), np.ones((runs, len(self.tasks)), bool))

    def replay(self, rng: np.random.Generator, cohort: Cohort) -> Schedule:
        done = np.array([np.isin(np.arange(len(cohort.runs)), cohort.runs_of_task(task.name)) for task in self.tasks])
        each = (
            jax.tree.map(itemgetter(np.cumsum(own) - 1), task.replay(rng, cohort.parts[task.name]))
            for task, own in zip(self.tasks, done, strict=True)
        )
        return Schedule(tuple(each), done.T)

    def _split(self, rows: Rows) -> Iterator[tuple[Task, Rows]]:
        for task in self.tasks:
            columns, chosen = unstacked(rows.columns, task.name)
            yield task, Rows(columns, rows.run[chosen])

    def scores(self, rows: Rows, runs: int) -> Columns:
        found = {}
        for task, own in self._split(rows):
            played, run = np.unique(own.run, return_inverse=True)
            for name, values in task.scores(Rows(own.columns, run), len(played)).items():
                found[f"{task.name}.{name}"] = pd.Series(values, played).reindex(range(runs)).to_numpy()
        return found

    def statistics(self, rows: Rows, block: int) -> list[Statistic]:
        return [
            one._replace(name=f"{task.name}: {one.name}")
            for task, own in self._split(rows)
            for one in task.statistics(own, block)
        ]

"""Several tasks that the same people did, as one cohort."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from riskjax.cohort import GROUP, KEYS, TASK, Cohort, stacked, task_name
from riskjax.errors import InputError, listing
from riskjax.io.cells import Column
from riskjax.io.groups import with_every_session
from riskjax.io.options import TASKS
from riskjax.io.sheets import Sheet


def by_task(sheet: Sheet) -> Iterator[Sheet]:
    """A table whose `task` column names several of ours, as `simulate` writes it, is a table for each."""
    tasks = (
        Column.of_labels(sheet.columns[sheet.header.index(TASK)]) if TASK in sheet.header and sheet.columns else None
    )
    if tasks is None or len(tasks.values) < 2 or not set(tasks.values) <= set(TASKS):
        yield sheet
        return
    for code in range(len(tasks.values)):
        rows = tasks.codes == code
        columns = {name: cells[rows] for name, cells in zip(sheet.header, sheet.columns, strict=True) if name != TASK}
        columns = {name: cells for name, cells in columns.items() if not Column.of(cells).blank().all()}
        yield replace(sheet, header=list(columns), columns=list(columns.values()), rows=sheet.rows[rows])


def _check_ids(cohorts: dict[str, Cohort]) -> None:
    ids = pd.Series([subject for cohort in cohorts.values() for subject in cohort.subjects])
    if not ids.duplicated().any():
        samples = "; ".join(f"{task} has {listing(cohort.subjects, 3)}" for task, cohort in cohorts.items())
        raise InputError(f"Nobody has the same id in two tasks: {samples}. Write each person's id alike in every file.")
    tasks = pd.Series(np.repeat(list(cohorts), [len(cohort.subjects) for cohort in cohorts.values()]))
    loose, alone = ids.str.casefold().str.removeprefix("sub-").str.lstrip("0"), ~ids.duplicated(keep=False)
    if len(alike := ids[alone][tasks[alone].groupby(loose[alone]).transform("nunique") > 1]):
        raise InputError(f"The ids {listing(alike)} differ between tasks only in spelling. Write each person's alike.")


def joined(parts: list[Cohort]) -> Cohort:
    """Someone who did only some of the tasks stays in."""
    cohorts = {task: own for part in parts for task, own in part.parts.items()}
    if len(cohorts) < sum(len(part.parts) for part in parts):
        raise InputError("Two of these tables are of one task. Join them with pandas.concat, or give them as groups.")
    _check_ids(cohorts)
    sessions = with_every_session(cohorts, "Task").sessions
    trials = stacked({task: cohort.trials for task, cohort in cohorts.items()})
    if GROUP in trials:
        groups = trials[GROUP].mask(trials[GROUP] == "").groupby(trials["subject"])
        if (unclear := groups.nunique() != 1).any():
            raise InputError(f"The tasks do not give {listing(unclear.index[unclear])} one group. Read each in groups.")
        trials[GROUP] = groups.transform("first")
    trials = trials.iloc[np.argsort(trials.groupby(KEYS, sort=False).ngroup(), kind="stable")].reset_index(drop=True)
    everyone, notes = trials["subject"].unique(), [note for cohort in cohorts.values() for note in cohort.notes]
    for task, cohort in cohorts.items():
        if missing := sorted(set(everyone) - set(cohort.subjects)):
            notes.append(
                f"{len(missing):,} of {len(everyone):,} people have no {task} data, and stay in: {listing(missing)}."
            )
    excluded = tuple(subject for cohort in cohorts.values() for subject in cohort.excluded)
    return Cohort(task_name(cohorts), trials, tuple(dict.fromkeys(notes)), excluded, tuple(sessions))

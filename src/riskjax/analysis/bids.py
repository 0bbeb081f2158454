"""Regressors as BIDS events: a file for each run in the scanner, with a row for each decision."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from riskjax.analysis.latents import latents
from riskjax.cohort import KEYS, Cohort
from riskjax.errors import InputError, listing
from riskjax.fitting.result import Fit
from riskjax.io import write_csv
from riskjax.tasks.decks import DECKS

_NAME = r"sub-[a-zA-Z0-9]+(_[a-z]+-[a-zA-Z0-9]+)+_events\.tsv"


def _label(text: object) -> str:
    return re.sub(r"\W|_", "", re.sub(r"^(sub|ses)-", "", str(text)), flags=re.ASCII)


def _sources(trials: pd.DataFrame) -> pd.DataFrame:
    return trials[KEYS].astype(str).assign(file=trials["file"].astype(str) if "file" in trials else "")


def paths(cohort: Cohort) -> pd.DataFrame:
    """For each subject, session and file of one task, its `path`. Files that came with BIDS names keep them."""
    table = _sources(cohort.trials).drop_duplicates(ignore_index=True)
    names, runs = table["file"].map(lambda file: Path(file).name), table.groupby(KEYS)["file"]
    if names.duplicated().any() or not names.str.fullmatch(_NAME).all():
        names = "sub-" + table["subject"].map(_label)
        names += "_ses-" + table["session"].map(_label) if len(cohort.sessions) > 1 else ""
        names += f"_task-{_label(cohort.task)}"
        names += "_run-" + (runs.cumcount() + 1).astype(str) if runs.size().max() > 1 else ""
        names += "_events.tsv"
    if (bad := names.str.lower().duplicated(keep=False) | ~names.str.fullmatch(_NAME)).any():
        raise InputError(
            f"A BIDS label has only Latin letters and digits, and those do not tell "
            f"{listing(table['subject'][bad].unique())} or their sessions apart. Rename them."
        )
    folders = names.str.extract(r"^(sub-[^_]+(?:_ses-[^_]+)?)", expand=False).str.replace("_", "/")
    return table.assign(path=folders + "/func/" + names)


def _trial_types(task: str, table: pd.DataFrame) -> np.ndarray:
    if task == "igt":
        return np.array([f"deck_{deck}" for deck in DECKS.lower()])[table["choice"].astype(int) - 1]
    if task == "play_pass":
        return np.where(table["play"] == 1, "play", "pass")
    return np.where(
        table["intended"].notna() if "intended" in table else False,
        "typed",
        np.where(table["pump"] == 1, "pump", "collect"),
    )


def _files(fit: Fit) -> Iterator[tuple[str, pd.DataFrame]]:
    everything = latents(fit, by_decision=True)
    for task, data in fit.data.parts.items():
        table = everything[everything["task"] == task] if len(fit.data.parts) > 1 else everything
        table = table.mask(table == "").dropna(axis=1, how="all").reset_index(drop=True)
        path = _sources(table).merge(paths(data), how="left")["path"]
        first = table.reindex(columns=["onset", "duration"]).assign(trial_type=_trial_types(task, table))
        table = first.join(table.drop(columns=[*first, *KEYS, "task", "file", "row"], errors="ignore"))
        yield from ((str(name), rows.reset_index(drop=True)) for name, rows in table.groupby(path, sort=False))


def events(fit: Fit) -> dict[str, pd.DataFrame]:
    """The regressors of `latents`, a row a decision, as BIDS events tables by their paths.

    Each has `onset` and `duration` in seconds as they were read (NaN if they were not), and `trial_type`.

    Args:
        fit: Any fit.

    Examples:
        >>> list(rj.events(fit))[0]
        'sub-s001/func/sub-s001_task-igt_events.tsv'
    """
    return dict(_files(fit))


def write(fit: Fit, folder: Path) -> None:
    for path, table in _files(fit):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        write_csv(table, folder / path, separator="\t", blank="n/a")

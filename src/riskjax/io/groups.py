"""Groups that were read apart, as one cohort."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

import pandas as pd

from riskjax.cohort import GROUP, Cohort
from riskjax.errors import InputError, listing
from riskjax.io.limits import check_limit


def with_every_session(cohorts: dict[str, Cohort], word: str) -> Cohort:
    """`word` says what each cohort is."""
    (first, model), *others = sorted(cohorts.items(), key=lambda item: -len(item[1].sessions))
    for name, other in others:
        if not set(other.sessions) <= set(model.sessions):
            raise InputError(
                f"{word} {first} has the sessions {listing(model.sessions)}, and {name} has {listing(other.sessions)}. "
                "Label them alike."
            )
    return model


def _check_alike(cohorts: dict[str, Cohort]) -> None:
    (first, model), *others = cohorts.items()
    for name, other in others:
        if other.task != model.task:
            raise InputError(f"Group {first} did the {model.task} task, and {name} the {other.task}. Give one task.")
    seen: dict[bytes, str] = {}
    for name, cohort in cohorts.items():
        values = cohort.trials.drop(columns=["file", "row"], errors="ignore")
        if (twin := seen.setdefault(pd.util.hash_pandas_object(values).to_numpy().tobytes(), name)) != name:
            raise InputError(f"The groups {twin} and {name} have the same data. Give each its own files.")


def joined(groups: Mapping[Any, Cohort]) -> Cohort:
    """With a `group` column. If any id is in two groups, every id starts with its group's name."""
    cohorts = {str(name).strip(): cohort for name, cohort in groups.items()}
    if len(cohorts) < max(len(groups), 2) or not all(cohorts):
        raise InputError("Give two or more groups, each with a name of its own.")
    _check_alike(cohorts)
    fullest = with_every_session(cohorts, "Group")
    ids = [subject for cohort in cohorts.values() for subject in cohort.subjects]
    check_limit("people", len(ids))
    repeated, frames, notes = len(set(ids)) < len(ids), [], []
    for name, cohort in cohorts.items():
        prefix = f"{name}/" * repeated
        frames.append(cohort.trials.assign(subject=prefix + cohort.trials["subject"], **{GROUP: name}))
        notes.append(f"Group {name} has {len(cohort.subjects):,} people.")
    sources: dict[str, list[str]] = {}
    for name, note in ((name, note) for name, cohort in cohorts.items() for note in cohort.notes):
        sources.setdefault(note, []).append(name)
    for names, own in groupby(sorted(sources, key=lambda note: -len(sources[note])), sources.__getitem__):
        notes += [f"For {listing(names)}:"] * (len(names) < len(cohorts)) + list(own)
    if repeated:
        notes.append(f"Ids repeat across groups, so each starts with its group, as in {frames[0]['subject'][0]}.")
    trials = pd.concat(frames, ignore_index=True).fillna({"kind": "unknown", "onsets": "", "durations": ""})
    return Cohort(fullest.task, trials, tuple(notes), order=tuple(fullest.sessions))

"""Runs, and arithmetic along them. A run is one person's session, and `table.values["run"]` numbers them."""

import numpy as np
import pandas as pd

from riskjax.errors import listing
from riskjax.io import labels
from riskjax.io.cells import Column
from riskjax.io.options import spell, spell_column
from riskjax.io.table import Table

SAME_ID = (
    f"Give each session its label in a column, {spell_column('session')}, or say what the repeat is: "
    f"{spell('same_id', 'sessions')}, 'people' or 'continue'."
)


def starts(*keys: np.ndarray) -> np.ndarray:
    """True where any of the keys differs from the row above."""
    first = np.zeros(len(keys[0]), dtype=bool)
    first[:1] = True
    for key in keys:
        first[1:] |= key[1:] != key[:-1]
    return first


def ends(first: np.ndarray) -> np.ndarray:
    return np.r_[first[1:], True]


def tally(mask: np.ndarray, first: np.ndarray) -> np.ndarray:
    """A running count of `mask` that starts afresh at each `first` row."""
    total, at = np.cumsum(mask), np.flatnonzero(first)
    total -= np.repeat(total[at] - mask[at], np.diff(at, append=len(mask)))
    return total


def positions(first: np.ndarray) -> np.ndarray:
    at = np.flatnonzero(first)
    return np.arange(1, len(first) + 1) - np.repeat(at, np.diff(at, append=len(first)))


def pairs(*keys: np.ndarray) -> np.ndarray:
    """A number for each combination of the keys, in order of first appearance."""
    codes = keys[0]
    for key in keys[1:]:
        codes = pd.factorize(codes.astype(np.int64) * (int(key.max()) + 2) + key + 1)[0]
    return codes


def distinct(*keys: np.ndarray) -> int:
    return len(pd.unique(pairs(*keys)))


def run_mean(table: Table, values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """For each run, the mean of `values` over `mask`; NaN if it has no such row."""
    run = table.values["run"]
    total, rows = (np.bincount(run[mask], weights, run[-1] + 1) for weights in (values[mask], None))
    return total / np.where(rows > 0, rows, np.nan)


def number_runs(table: Table) -> np.ndarray:
    subject, session = table.labels["subject"].codes, table.labels["session"].codes
    at = np.flatnonzero(starts(subject, session))
    return np.repeat(pairs(subject[at], session[at]), np.diff(at, append=len(table)))


def sort(table: Table, *keys: np.ndarray) -> str:
    """Stable sort, the first key ruling. Returns the people whose rows were out of order."""
    behind, tied = np.zeros(len(table) - 1, dtype=bool), np.ones(len(table) - 1, dtype=bool)
    for key in keys:
        behind |= tied & (key[1:] < key[:-1])
        tied &= key[1:] == key[:-1]
    if not behind.any():
        return ""
    people = table.people(np.r_[False, behind])
    table.take(np.lexsort(keys[::-1]))
    return people


def regroup(table: Table) -> None:
    """Bring each run's rows together again after its labels have changed."""
    table.values["run"] = number_runs(table)
    sort(table, table.values["run"])


def relabel(table: Table, ours: str, repeat: np.ndarray) -> None:
    """Tell apart the first, second and later uses of a label, which `repeat` counts from 0."""
    column, width = table.labels[ours], repeat.max() + 1
    codes, found = pd.factorize(column.codes.astype(np.int64) * width + repeat)
    unlabelled = ours == "session" and {*column.values[found // width]} == {"1"}
    names = [
        str(nth + 1) if unlabelled else f"{label}#{nth + 1}" if nth else label
        for label, nth in zip(column.values[found // width], found % width, strict=True)
    ]
    table.labels[ours] = Column.of(np.array(names, dtype=object)).take(codes)


def start_over(table: Table, again: np.ndarray, why: str) -> None:
    """Begin another session or person at the rows `again`, as `same_id` says; without it, refuse."""
    if not again.any():
        return
    if (meaning := table.options["same_id"]) is None:
        table.refuse(again, f"{why}, as if sessions were stacked. {SAME_ID}")
    table.notes.append(f"Took an id that starts over as {spell('same_id', meaning)}: {table.people(again)}.")
    if meaning == "continue":
        table.values["part"] = table.values["part"] + tally(again, starts(table.values["run"]))
    else:
        relabel(table, "subject" if meaning == "people" else "session", tally(again, starts(table.values["run"])))
        regroup(table)


def unify_sessions(table: Table) -> None:
    session = table.labels["session"]
    if same := labels.respelled(session.values.tolist()):
        table.notes.append(f"Took as one session: {listing(f'{a} = {b}' for a, b in same.items())}.")
        table.labels["session"] = session.translated(lambda label: same.get(label, label))


def unify_ids(table: Table) -> None:
    """7 and 7.0 are one person. So are 7 and 007, or p1 and P1, unless both have the same trial."""
    subject = table.labels["subject"]
    plain = pd.Series(subject.values, dtype="string[pyarrow]").str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)
    family = pd.factorize(plain.str.lower().str.replace(r"(^|\D)0+(\d)", r"\1\2", regex=True))[0]
    if family.max() + 1 == len(family):
        return
    rows = np.flatnonzero((np.bincount(family) > 1)[family][subject.codes])
    found = pd.DataFrame(
        {
            "family": family[subject.codes[rows]],
            "spelling": pd.factorize(plain)[0][subject.codes[rows]],
            "session": table.labels["session"].codes[rows],
            "trial": table.columns["trial"].codes[rows] if "trial" in table else 0,
            "file": table.values["file"][rows],
        }
    )

    def clashing(*keys: str) -> np.ndarray:
        clash = found.groupby(["family", *keys])["spelling"].transform("nunique") > 1
        return np.isin(family, found["family"][clash])

    apart = clashing() if table.options["same_id"] == "people" else clashing("session", "trial", "file")
    if table.options["same_id"] is None:
        table.refuse(
            (clashing("session", "trial") & ~apart)[subject.codes],
            f"another file has this id and session, but for case or leading zeros. {SAME_ID}",
        )
    key = np.where(apart, family.max() + 1 + pd.factorize(plain)[0], family)
    by_key = pd.Series(subject.values, dtype=object).groupby(key)
    names = by_key.transform("first").to_numpy()
    if (merged := names != subject.values).any():
        same = listing(f"{a} = {b}" for a, b in zip(subject.values[merged], names[merged], strict=True))
        table.notes.append(f"Took as one person: {same}.")
        table.labels["subject"] = Column.of(names).take(subject.codes)

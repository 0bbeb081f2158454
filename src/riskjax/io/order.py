"""Put each person's session together and in the order played, and catch an id that starts over.

A run is one person's session. After `arrange`, `table.values["run"]` numbers them in rising order.
"""

import numpy as np
import pandas as pd

from riskjax.io.cells import Column
from riskjax.io.labels import run_in_name
from riskjax.io.options import spell, spell_column
from riskjax.io.table import Table

_STRETCH = 5  # fewer rows than this, apart from the rest, are strays and not another session


def starts(*keys: np.ndarray) -> np.ndarray:
    """True where any of the keys differs from the row above."""
    return np.r_[True, np.logical_or.reduce([key[1:] != key[:-1] for key in keys])]


def ends(first: np.ndarray) -> np.ndarray:
    return np.r_[first[1:], True]


def tally(mask: np.ndarray, first: np.ndarray) -> np.ndarray:
    """A running count of `mask` that starts afresh at each `first` row."""
    total = np.cumsum(mask)
    return total - np.maximum.accumulate(np.where(first, total - mask, 0))


def positions(first: np.ndarray) -> np.ndarray:
    return tally(np.ones(len(first), dtype=bool), first)


def run_mean(table: Table, values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """For each run, the mean of `values` over `mask`; NaN if it has no such row."""
    run = table.values["run"]
    total, rows = (np.bincount(run[mask], weights, run[-1] + 1) for weights in (values[mask], None))
    return total / np.where(rows > 0, rows, np.nan)


def arrange_by_trial(table: Table) -> None:
    """Arrange by the trial column, or by row in a file that has none, and set `trial`."""
    numbered = table.in_file(~table.blank("trial"))
    table.values["trial"] = table.counts("trial", blank_ok=~numbered)
    joined = arrange(table, table.values["trial"], "trial")
    trial, first = table.values["trial"], starts(table.values["run"])
    table.values["trial"] = trial = np.where((trial < 0) | joined, positions(first), trial)
    gaps = np.r_[False, np.diff(trial) > 1] & ~first
    if gaps.any():
        table.notes.append(f"Trial numbers have gaps, and the rest count as consecutive: {table.people(gaps)}.")


def arrange(table: Table, key: np.ndarray, what: str) -> np.ndarray:
    """Sort by run and `key` (negative in files that have none). True for rows of runs joined from parts."""
    run = _runs(table)
    table.values.update(key=key, run=run, stretch=np.cumsum(starts(run)))
    scan = np.array([run_in_name(sheet.stem) for sheet in table.sheets])
    _sort(table, table.values["run"], scan[table.values["file"]])
    run, file, key = (table.values[name] for name in ("run", "file", "key"))
    scan = scan[file]
    first, new_file = starts(run), starts(run, file)
    next_scan = ~first & (scan >= 0) & starts(scan)
    table.note(next_scan, "Joined the numbered runs of a session, in order")

    again = new_file & ~first & ~next_scan
    if table.options["same_id"] is None and again.any():
        other = table.sheets[file[again.argmax() - 1]].name
        table.refuse(again & (np.cumsum(again) == 1), f"{other} has this id and session too. {_remedies()}")
    again |= _starts_over(table, new_file, what)

    table.values["part"] = tally(again | next_scan, first)
    if again.any():
        meaning = table.options["same_id"]
        table.notes.append(f"Took an id that starts over as {spell('same_id', meaning)}: {table.people(again)}.")
        if meaning != "continue":
            _relabel(table, "subject" if meaning == "people" else "session", tally(again, first))
            table.values["run"] = _runs(table)
    if moved := _sort(table, table.values["run"], table.values["part"], key):
        table.notes.append(f"Sorted the rows by {what}, which changed the order for: {moved}.")
    run, part, key, row = (table.values[name] for name in ("run", "part", "key", "row"))
    if (twice := ~starts(run, part, key) & (key >= 0)).any():
        table.refuse(twice, f"the same {what} as row {row[twice.argmax() - 1]}. Remove or renumber one.")
    return np.bincount(run, starts(run, part))[run] > 1


def _remedies() -> str:
    return (
        f"Give each session its label in a column, {spell_column('session')}, or say what the repeat is: "
        f"{spell('same_id', 'sessions')}, 'people' or 'continue'."
    )


def _runs(table: Table) -> np.ndarray:
    subject, session = table.labels["subject"], table.labels["session"]
    return pd.factorize(subject.codes.astype(np.int64) * len(session.values) + session.codes)[0]


def _sort(table: Table, *keys: np.ndarray) -> str:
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


def _starts_over(table: Table, new_file: np.ndarray, what: str) -> np.ndarray:
    """Rows at which, within one file, a person's session begins again. Refused unless the user settled it."""
    key, row = table.values["key"], table.values["row"]
    piece = np.cumsum(new_file) - 1
    again = np.zeros(len(table), dtype=bool)
    backward = np.r_[False, key[1:] <= key[:-1]] & ~new_file & (key >= 0)
    if backward.any():
        twice = pd.DataFrame({"piece": piece, "key": key}).duplicated().to_numpy() & (key >= 0)
        # A fresh start goes back to the first number, or repeats several; a row entered twice does neither.
        fresh = (key <= key[new_file][piece]) | np.r_[twice[1:], False]
        again = backward & twice & fresh & np.r_[key[1:] > key[:-1], False]
        if table.options["same_id"] is None and twice.any():
            at = twice.argmax()
            earlier = row[((piece == piece[at]) & (key == key[at])).argmax()]
            table.refuse(
                twice,
                f"repeats the {what} of row {earlier}. Remove a row that was entered twice. "
                f"Or are sessions stacked under one id? {_remedies()}",
            )

    resumed = starts(piece, table.values["stretch"])
    if (resumed == new_file).all():
        return again
    stretch = np.cumsum(resumed)
    long = np.bincount(stretch)[stretch] >= _STRETCH
    returns = resumed & long & (tally(resumed & long, new_file) > 1) & (key < 0)
    if table.options["same_id"] is None:
        table.refuse(returns, f"this id returns after other rows, as if sessions were stacked. {_remedies()}")
    table.note(resumed & ~new_file & ~returns & (key < 0), "Gathered each person's rows, in the file's order")
    return again | returns


def _relabel(table: Table, ours: str, repeat: np.ndarray) -> None:
    column, width = table.labels[ours], repeat.max() + 1
    codes, pairs = pd.factorize(column.codes.astype(np.int64) * width + repeat)
    unlabelled = ours == "session" and {*column.values[pairs // width]} == {"1"}
    names = [
        str(nth + 1) if unlabelled else f"{label}#{nth + 1}" if nth else label
        for label, nth in zip(column.values[pairs // width], pairs % width, strict=True)
    ]
    merged = Column.of(np.array(names, dtype=object))
    table.labels[ours] = Column(merged.codes[codes], merged.values)

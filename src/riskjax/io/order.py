"""Put each person's session together and in the order played, and catch an id that starts over."""

import numpy as np
import pandas as pd

from riskjax.errors import listing
from riskjax.io import clocks, dividers, sessions
from riskjax.io.labels import run_in_name
from riskjax.io.options import spell
from riskjax.io.runs import SAME_ID, number_runs, pairs, positions, regroup, relabel, sort, start_over, starts, tally
from riskjax.io.table import Table

_STRETCH = 5  # fewer rows than this, apart from the rest, are strays and not another session
_KEEP_ONE = f"Keep one with {spell('repeats', 'first')} or 'last'."


def arrange_by_trial(table: Table) -> None:
    """Arrange by the trial column, or by row in a file that has none, check that order, and set `trial`."""
    if "order" in table:
        table.values["trial"] = np.full(len(table), -1)
        arrange(table, clocks.ranks(table), table.name("order"))
    else:
        clocks.adopt_counter(table)
        numbered = table.in_file(~table.blank("trial"))
        table.values["trial"] = table.counts("trial", blank_ok=~numbered)
        arrange(table, table.values["trial"], "trial")
    dividers.check(table)
    clocks.check(table)
    _check_lengths(table)
    _check_strays(table)
    number_trials(table)
    gaps = np.r_[False, np.diff(table.values["trial"]) > 1] & ~starts(table.values["run"])
    if gaps.any():
        table.notes.append(f"Trial numbers have gaps, and the rest count as consecutive: {table.people(gaps)}.")


def number_trials(table: Table) -> None:
    """Count from 1 where the file has no numbers, or a run is joined from parts."""
    run, trial = table.values["run"], table.values["trial"]
    first = starts(run)
    joined = run[starts(table.values["part"]) & ~first]
    if len(joined) or trial.min() < 0:
        table.values["trial"] = np.where((trial < 0) | np.isin(run, joined), positions(first), trial)


def arrange(table: Table, key: np.ndarray, what: str) -> None:
    """Sort by run and `key` (negative in files that have none). `part` numbers what a run is joined from."""
    run = number_runs(table)
    table.values.update(key=key, run=run, stretch=np.cumsum(starts(run)), block=np.zeros(len(run), np.int32))
    sort(table, run)
    while dividers.explain_repeats(table, what):
        sort(table, table.values["run"], table.values["file"], table.values["block"])
    _order_files(table)

    run, file, block = (table.values[name] for name in ("run", "file", "block"))
    first, new_file = starts(run), starts(run, file)
    next_scan = new_file & ~first
    if next_scan.any():
        scan = _scans(table)
        next_scan &= (scan >= 0) & starts(scan)
        table.note(next_scan, "Joined the numbered runs of a session, in order")
    again = new_file & ~first & ~next_scan
    if table.options["same_id"] is None and again.any():
        other = table.sheets[file[again.argmax() - 1]].name
        table.refuse(again & (np.cumsum(again) == 1), f"{other} has this id and session too. {SAME_ID}")
    next_block = starts(block) & ~new_file
    again |= _starts_over(table, new_file | next_block, what)
    table.values["part"] = tally(again | next_scan | next_block, first)
    start_over(table, again, "this id starts over")

    if moved := sort(table, *(table.values[name] for name in ("run", "part", "key"))):
        table.notes.append(f"Sorted the rows by {what}, which changed the order for: {moved}.")
    _keep_one(table, what)
    del table.values["stretch"], table.values["block"]


def _scans(table: Table) -> np.ndarray:
    return np.array([run_in_name(sheet.stem) for sheet in table.sheets])[table.values["file"]]


def _order_files(table: Table) -> None:
    """Where a run has several files, go by their names. As a session, a file is the same one for all in it."""
    run, file = table.values["run"], table.values["file"]
    at = np.flatnonzero(starts(run, file))
    if len(at) == run[-1] + 1:
        return
    scan = _scans(table)
    later = np.flatnonzero((run[at][1:] == run[at][:-1]) & (scan[at][1:] == scan[at][:-1])) + 1
    if not len(later) or table.options["same_id"] not in ("sessions", "continue"):
        sort(table, run, scan)
        return
    sharing = {*zip(file[at[later - 1]], file[at[later]], strict=True)}
    tags = np.array(sessions.tags([sheet.origin for sheet in table.sheets], sharing), dtype=object)
    pieces = pd.DataFrame({"subject": run[at], "session": tags[file[at]], "source": table.sources[file[at]]})
    distinct = pieces.drop_duplicates(["subject", "session"], ignore_index=True)
    distinct["rank"] = sessions.file_ranks(distinct, table.options["session_order"])
    rank = pieces.merge(distinct, "left", ["subject", "session"])["rank"].to_numpy()
    table.options["session_order"] = None  # it named files, and the sessions are numbered now
    names = pd.Series([table.sheets[one].name for one in file[at]]).groupby(rank).unique()
    table.notes.append(f"Files in order: {'; '.join(f'{n + 1} is {listing(its, 2)}' for n, its in names.items())}.")
    table.values["rank"] = np.repeat(rank, np.diff(at, append=len(table)))
    sort(table, run, table.values["rank"], scan)
    rank = table.values.pop("rank")
    session = table.labels["session"]
    if table.options["same_id"] == "sessions" and {*session.values[pd.unique(session.codes)]} == {"1"}:
        relabel(table, "session", rank)
        regroup(table)


def _starts_over(table: Table, new_piece: np.ndarray, what: str) -> np.ndarray:
    """Rows at which, within one file, a person's session begins again. Refused unless the user settled it."""
    key, row = table.values["key"], table.values["row"]
    again = np.zeros(len(table), dtype=bool)
    backward = np.r_[False, key[1:] <= key[:-1]] & ~new_piece & (key >= 0)
    if backward.any():
        piece = np.cumsum(new_piece) - 1
        twice = pd.DataFrame({"piece": piece, "key": key}).duplicated().to_numpy() & (key >= 0)
        # A fresh start goes back to the first number, or repeats several; a row entered twice does neither.
        fresh = (key <= key[new_piece][piece]) | np.r_[twice[1:], False]
        if table.options["repeats"]:
            fresh &= np.r_[twice[1:], False] & (table.options["same_id"] is not None)
        again = backward & twice & fresh & np.r_[key[1:] > key[:-1], False]
        if table.options["same_id"] is None and table.options["repeats"] is None and twice.any():
            at = twice.argmax()
            earlier = row[((piece == piece[at]) & (key == key[at])).argmax()]
            remedies = [f"Are sessions stacked under one id? {SAME_ID}", f"Is it a trial sent twice? {_KEEP_ONE}"]
            stacked = (twice & (piece == piece[at])).sum() >= 0.25 * (piece == piece[at]).sum() + 1
            table.refuse(twice, f"repeats the {what} of row {earlier}. {' '.join(remedies[:: 1 if stacked else -1])}")

    resumed = new_piece | starts(table.values["stretch"])
    if (resumed == new_piece).all():
        return again
    stretch = np.cumsum(resumed)
    long = np.bincount(stretch)[stretch] >= _STRETCH
    returns = resumed & long & (tally(resumed & long, new_piece) > 1) & (key < 0)
    if table.options["same_id"] is None:
        table.refuse(returns, f"this id returns after other rows, as if sessions were stacked. {SAME_ID}")
    table.note(resumed & ~new_piece & ~returns & (key < 0), "Gathered each person's rows, in the file's order")
    return again | returns


def _keep_one(table: Table, what: str) -> None:
    run, part, key, row = (table.values[name] for name in ("run", "part", "key", "row"))
    twice, keep = ~starts(run, part, key) & (key >= 0), table.options["repeats"]
    if keep is None and twice.any():
        table.refuse(twice, f"the same {what} as row {row[twice.argmax() - 1]}. {_KEEP_ONE}")
    table.drop(twice if keep == "first" else np.roll(twice, -1), f"of a repeated {what}, keeping the {keep}")


def _check_strays(table: Table) -> None:
    """A few trials that are just those missing from the session around them have a mistyped label."""
    run, trial, file, row = (table.values[name] for name in ("run", "trial", "file", "row"))
    length = np.bincount(run)
    if np.median(length) < 4 * _STRETCH or length.min() >= _STRETCH:
        return
    for at in np.flatnonzero((length < _STRETCH)[run] & (trial >= 0))[:20]:
        beside = (file == file[at]) & (np.abs(row - row[at]) == 1) & (trial - trial[at] == row - row[at])
        for other in np.flatnonzero(beside & (run != run[at])):
            if trial[at] not in trial[run == run[other]] and trial[run == run[other]].min() <= _STRETCH:
                own, theirs = (
                    ", ".join(label.cell(int(one)) for label in table.labels.values()) for one in (at, other)
                )
                table.refuse(
                    run == run[at],
                    f"these few trials of {own!r} are the ones missing from {theirs!r}. Correct the id or the "
                    f"session or, if they are practice, give {spell('practice', 'COLUMN=LABEL')}.",
                )


def _check_lengths(table: Table) -> None:
    """With nothing to count its trials, a session of just twice or three times the usual length is several."""
    if table.values["key"].min() >= 0:
        return
    run = pairs(table.values["run"], table.values["part"])
    length = np.bincount(run)
    usual = np.bincount(length).argmax()
    if usual >= 20 and (length == usual).mean() > 0.6 and (several := (length > usual) & (length % usual == 0)).any():
        nth = positions(starts(run))
        again = several[run] & (nth % usual == 1) & (nth > 1) & (table.values["key"] < 0)
        start_over(table, again, f"this session goes on for as long again as the usual {usual} trials")

"""Unused columns that divide a person's trials. Each is understood, or refused by name."""

import numpy as np
import pandas as pd

from riskjax.io import labels
from riskjax.io.cells import Column
from riskjax.io.layouts import SESSION, plain
from riskjax.io.options import spell, spell_column, spell_ignore
from riskjax.io.runs import distinct, pairs, regroup, relabel, start_over, starts, unify_sessions
from riskjax.io.stretches import CLOCK, WHOLE, Role, counted, divides, role
from riskjax.io.table import Table


def explain_repeats(table: Table, what: str) -> bool:
    """If the `key` repeats within runs and a column says why, act on it. Whether one did."""
    run, file, block, key = (table.values[name] for name in ("run", "file", "block", "key"))
    if not table.unused_names or table.options["same_id"] == "continue":
        return False
    first = starts(run, file, block)
    backward = np.r_[False, key[1:] <= key[:-1]] & ~first & (key >= 0)
    if not backward.any():
        return False
    piece = np.cumsum(first) - 1
    rows = np.flatnonzero(np.isin(piece, pd.unique(piece[backward])[:200]))
    piece, backward = pd.factorize(piece[rows])[0], backward[rows]
    rank = pd.Series(key[rows]).groupby(piece).rank(method="dense").to_numpy(int)
    found = []
    for name in table.unused_names:
        column = table.unused(name, rows)
        code = column.codes
        group = pairs(piece, code)
        if distinct(group, rank) < distinct(piece, rank) + 2 or len(rows) < 2 * (group.max() + 1):
            continue
        span = pd.Series(rank).groupby(group).agg(["min", "max", "nunique"])
        whole = ((span["min"] <= 2) & (span["nunique"] >= 0.8 * span["max"]) & (span["nunique"] > 1)).mean() >= 0.9
        changes = starts(code) & ~starts(piece)
        in_blocks = role(name) is Role.BLOCK and table.options["same_id"] is None and changes[backward].all()
        if whole or in_blocks or backward[changes].all():
            kind = Role.UNKNOWN if role(name) is Role.TIME and column.has(CLOCK) else role(name)
            found.append((kind, name, np.median(span["nunique"])))
    if not found:
        return False
    # Nameless settings that change with the block are looked at once the blocks are joined.
    kind, name, length = min(found, key=lambda entry: Role.BLOCK + 0.5 if entry[0] is Role.UNKNOWN else entry[0])
    # Where files repeat an id, they are what same_id speaks of.
    split = table.options["same_id"] == "sessions" and (starts(run, file) == starts(run)).all()
    if kind is Role.BLOCK and not split and _join_blocks(table, name, length):
        table.notes.append(f"Joined the blocks of {name}, in each of which the {what} starts over.")
        return True
    known = (kind in (Role.SESSION, Role.TIME) and table.has_ids) or table.options["same_id"] == "sessions"
    _settle(table, name, f"and the {what} starts over with it", known)
    return True


def _join_blocks(table: Table, name: str, length: float) -> bool:
    column = table.unused(name)
    number = counted(column)
    if length >= WHOLE[table.layout.task] or np.isnan(number).any() or table.values["block"].any():
        return False
    table.values["block"] = pd.factorize(number, sort=True)[0].astype(np.int32)
    return True


def check(table: Table, units: np.ndarray | None = None) -> None:
    """Look at each unused column along the arranged runs; `units` picks a row for each balloon."""
    if not table.steady:
        return
    table.values["unit"] = np.ones(len(table), dtype=bool) if units is None else units
    while found := [name for name in table.steady if divides(table, name)]:
        name, parts = min(found, key=role), distinct(table.values["run"], table.values["part"])
        if role(name) is Role.BLOCK:
            _check_block_count(table, name)
            if distinct(table.values["run"], table.values["part"]) > parts:
                continue
        _settle(table, name, "which divides this person's trials", plain(name) in SESSION.split())
    del table.values["unit"]


def _block_like(table: Table, name: str) -> str:
    """A column of blocks that divides just as a nameless setting does makes the better labels."""
    if role(name) is Role.UNKNOWN:
        edges = starts(table.values["run"], table.unused(name).codes)
        for other in table.steady:
            if role(other) is Role.BLOCK and (starts(table.values["run"], table.unused(other).codes) == edges).all():
                return other
    return name


def _check_block_count(table: Table, name: str) -> None:
    """Blocks that count up, and then do so again, are those of another session."""
    number, first = counted(table.unused(name)), starts(table.values["run"], table.values["part"])
    step = np.where(first, 0, np.diff(number, prepend=0))
    again = (step < 0) & (number == np.nanmin(number, initial=np.inf))
    if (again | (step >= 0)).all() and 0 < again.sum() < (step > 0).sum() < len(table) / 4:
        start_over(table, again, f"{name} goes back to its first value")


def _settle(table: Table, name: str, why: str, known: bool) -> None:
    """Take the column for sessions or people, where that is `known` or the user said so; else refuse."""
    column, run, meaning = table.unused(name), table.values["run"], table.options["same_id"]
    changes = starts(column.codes) & ~starts(run)
    if meaning == "people" and (role(name) <= Role.GROUP or not known):
        table.notes.append(f"Took an id with several values of {name} for several people: {table.people(changes)}.")
        nth = pd.Series(pairs(run, column.codes)).groupby(run).rank(method="dense").to_numpy(int)
        relabel(table, "subject", nth - 1)
    elif known and not column.blank().any():
        table.notes.append(f"Took {name} for the session, since it divides people's trials.")
        session, column = table.labels["session"], column.translated(labels.as_session)
        if run[-1] + 1 > len(pd.unique(table.labels["subject"].codes)):
            both = pairs(session.codes, column.codes)
            rows = np.unique(both, return_index=True)[1]
            column = Column(both, session.values[session.codes[rows]] + "_" + column.values[column.codes[rows]])
        table.labels["session"] = column
        unify_sessions(table)
    else:
        at = int(changes.argmax())
        change = f"{name} changes from {column.cell(at - 1)[:40]!r} to {column.cell(at)[:40]!r}"
        table.refuse(changes, f"{change}, {why}. {_remedies(table, name, column, at)}")
    table.use(name)
    regroup(table)


def _remedies(table: Table, name: str, column: Column, at: int) -> str:
    """The likeliest first."""
    kind, own = role(name), table.values["run"] == table.values["run"][at]
    opening = column.codes[own] == column.codes[at - 1]
    remedies = [f"If it marks sessions or conditions, give {spell_column('session', _block_like(table, name))}."]
    if kind is Role.GROUP and table.has_ids:
        remedies.insert(0, f"If different people share an id, give {spell('same_id', 'people')}.")
    elif kind is Role.PERSON or not table.has_ids:
        likely = kind is Role.PERSON or (kind is Role.UNKNOWN and _block_like(table, name) == name)
        remedies.insert(0 if likely else 1, f"If it names people, give {spell_column('subject', name)}.")
    else:
        remedies.append(f"If different people share an id, give {spell('same_id', 'people')}.")
    if table.layout.task == "bart" and kind >= Role.SESSION:
        mixed = starts(column.codes[own]).sum() > max(4, 0.2 * own.sum())
        remedies.insert(0 if mixed else 3, f"If it names kinds of balloon, give {spell_column('kind', name)}.")
    if opening.sum() < np.bincount(column.codes[own]).max() * 0.85 and kind >= Role.SESSION:
        practice = spell("practice", f"{name}={column.cell(at - 1)}")
        remedies.insert(0 if opening.mean() < 0.2 else 4, f"If the first rows are practice, give {practice}.")
    return " ".join([*remedies, f"If it means nothing, give {spell_ignore(name)}."])

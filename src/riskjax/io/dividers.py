"""Unused columns that divide a person's trials. Each is understood, or refused by name.

A column divides if the trial numbers start over with it, or if it stays the same for stretches that look
planned. Blocks that count up through one session do not, and neither does what follows from the responses.
"""

import re
from enum import IntEnum

import numpy as np
import pandas as pd

from riskjax.io import labels
from riskjax.io.cells import Column
from riskjax.io.layouts import LIKE_AN_ID, SESSION, SUBJECT, plain, words
from riskjax.io.options import spell, spell_column, spell_ignore
from riskjax.io.runs import ends, pairs, regroup, relabel, starts, unify_sessions
from riskjax.io.table import SAMPLE, Table

# A stretch of this many trials or balloons could be a session of its own.
WHOLE = {"igt": 60, "play_pass": 60, "bart": 20, "three_bag": 15}


class Role(IntEnum):
    """What a column's name suggests. Of several that divide alike, the first is the one to go by."""

    PERSON = 0
    GROUP = 1
    SESSION = 2
    TIME = 3
    UNKNOWN = 4
    BLOCK = 5
    TALLY = 6


_WORDS = (
    (Role.TALLY, r"borrow\w*|loan\w*|debt|total\w*|bank\w*|balance|cum\w*|score|earn\w*|points|money|mean|net"),
    (Role.BLOCK, r"\w*block\w*|blk|bin|quintile|quarter|half|epoch|cycle|set|run|round|part|this rep n"),
    (Role.GROUP, r"group|grp|site|study|cohort|lab|cent(er|re)|diagnosis|dx|sex|gender|age|role"),
    (Role.SESSION, r"cond(ition)?|sitting|activity|occasion|administration|attempt|drug|treatment|dose|context"),
    (Role.SESSION, SESSION.replace(" ", "|")),
    (Role.TALLY, r"remain\w*|left|\w*count|pos(ition)?|location|side|mouse|x|y|frame rate"),
    (Role.TIME, r"time|date|day|week|month|year|phase|stage"),
)
_CLOCK = r"\d:\d\d"
_RESPONSES = ("choice", "deck", "play", "popped", "action", "loss", "outcome")


def role(name: str) -> Role:
    if plain(name) in SUBJECT.split():
        return Role.PERSON
    text = words(name)
    found = next((role for role, names in _WORDS if re.search(rf"\b({names})\b", text)), Role.UNKNOWN)
    return Role.PERSON if found is Role.UNKNOWN and LIKE_AN_ID.search(name) else found


def _distinct(*keys: np.ndarray) -> int:
    return int(pairs(*keys).max()) + 1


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
        if _distinct(group, rank) < _distinct(piece, rank) + 2 or len(rows) < 2 * (group.max() + 1):
            continue
        span = pd.Series(rank).groupby(group).agg(["min", "max", "nunique"])
        whole = ((span["min"] <= 2) & (span["nunique"] >= 0.8 * span["max"]) & (span["nunique"] > 1)).mean() >= 0.9
        changes = starts(code) & ~starts(piece)
        in_blocks = role(name) is Role.BLOCK and table.options["same_id"] is None and changes[backward].all()
        if whole or in_blocks or backward[changes].all():
            kind = Role.UNKNOWN if role(name) is Role.TIME and column.has(_CLOCK) else role(name)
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
    number = _counted(column)
    if length >= WHOLE[table.layout.task] or np.isnan(number).any() or table.values["block"].any():
        return False
    table.values["block"] = pd.factorize(number, sort=True)[0].astype(np.int32)
    return True


def _counted(column: Column) -> np.ndarray:
    """Each row's number, from labels such as 2, "block 2", "21-40", "second" or "B"; else NaN."""
    order = {word: nth for names in ("abcdefghij", ("first", "second", "third")) for nth, word in enumerate(names, 1)}

    def number(text: str) -> float:
        found = re.match(r"\D*(\d+)", text)
        return float(found[1]) if found else order.get((words(text).split() or [""])[-1], np.nan)

    numbers = column.translated(number)
    return numbers.values.astype(float)[numbers.codes]


def check(table: Table, units: np.ndarray | None = None) -> None:
    """Look at each unused column along the arranged runs; `units` picks a row for each balloon."""
    if not table.steady:
        return
    table.values["unit"] = np.ones(len(table), dtype=bool) if units is None else units
    while found := [name for name in table.steady if _divides(table, name)]:
        name = min(found, key=role)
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


def _divides(table: Table, name: str) -> bool:
    run, code = table.values["run"], table.unused(name).codes
    piece = starts(run, table.values["part"]) if table.options["same_id"] == "continue" else starts(run)
    if not (changes := starts(code) & ~piece).any():
        return False
    owner = np.cumsum(piece)
    varied = np.zeros(owner[-1] + 1, dtype=bool)
    varied[pd.unique(owner[changes])[: SAMPLE // 100]] = True
    rows = np.flatnonzero(varied[owner] & table.values["unit"])
    as_read = rows[np.lexsort((table.values["at"][rows], owner[rows]))]
    orders = [rows] if (as_read == rows).all() else [rows, as_read]
    return any(_in_stretches(table, name, order, owner[order], owner[-1]) for order in orders)


def _in_stretches(table: Table, name: str, rows: np.ndarray, owner: np.ndarray, runs: int) -> bool:
    column, kind = table.unused(name, rows).translated(labels.spelling), role(name)
    at = np.flatnonzero(starts(owner, column.codes))
    length = np.diff(at, append=len(rows))
    several = np.bincount(owner[at])[owner[at]] > 1
    at, length = at[several], length[several]
    if not len(at):
        return False
    first, cells = starts(owner[at]), table.unused(name, rows[at])
    filled = ~column.blank()
    values = _distinct(owner[filled], column.codes[filled]) / _distinct(owner, owner) if filled.any() else 0
    if (
        kind is Role.SESSION
        and 1 < values <= len(rows) / _distinct(owner, owner) / 2
        and not _follows(table, rows, owner, column)
    ):
        return True
    if length.mean() < 2.5:
        return False
    whole = WHOLE[table.layout.task]
    if kind is Role.TALLY or cells.has(_CLOCK):
        return bool(kind is not Role.TALLY and (length >= whole).all())
    number = _counted(cells)
    step = np.diff(number)[~first[1:]]
    one_session = "trial" in table or len(rows) <= 3 * whole * first.sum()
    unnamed_blocks = kind in (Role.UNKNOWN, Role.TIME) and one_session and len(at) >= 3 * first.sum()
    if (kind is Role.BLOCK and (step > 0).all()) or (unnamed_blocks and (step == 1).all() and length.max() < whole):
        # A first block that is much the shortest, or is number 0 and shorter, is practice.
        opening, second = length[first], length[np.roll(first, 1)]
        planned = kind is Role.BLOCK or len({*length[~first & ~ends(first)], *second}) == 1
        return planned and bool((opening <= np.where(number[first] == 0, 0.8, 0.5) * second).mean() > 0.5)
    if _follows(table, rows, owner, column):
        return False
    inner = ~first & (~ends(first) | np.roll(first, 1))
    even = (length[inner] == np.roll(length, 1)[inner]).mean() >= 0.8 and length.min() >= 4
    alike = (
        first.sum() > max(1, runs // 2 if runs < 50 else 1) and np.bincount(length[first]).max() >= 0.8 * first.sum()
    )
    is_text = (np.isnan(cells.readings()[0]) & np.isnan(cells.readings()[1]))[cells.codes] & ~cells.blank()
    telling = is_text.any() or kind is not Role.UNKNOWN
    return bool(
        even
        or (alike and length.min() >= 2 and length.mean() >= 4)
        or (length >= whole).all()
        or (telling and (length >= 4).mean() >= 0.8)
    )


def _follows(table: Table, rows: np.ndarray, owner: np.ndarray, column: Column) -> bool:
    """Whether the column only restates a response, as a deck's name does."""
    responses = (table.columns[ours].codes[rows] for ours in _RESPONSES if ours in table)
    return any(_distinct(owner, codes, column.codes) == _distinct(owner, codes) for codes in responses)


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
        mixed = starts(column.codes[own]).mean() > 0.2
        remedies.insert(0 if mixed else 3, f"If it names kinds of balloon, give {spell_column('kind', name)}.")
    if opening.sum() < np.bincount(column.codes[own]).max() * 0.85 and kind >= Role.SESSION:
        practice = spell("practice", f"{name}={column.cell(at - 1)}")
        remedies.insert(0 if opening.mean() < 0.2 else 4, f"If the first rows are practice, give {practice}.")
    return " ".join([*remedies, f"If it means nothing, give {spell_ignore(name)}."])

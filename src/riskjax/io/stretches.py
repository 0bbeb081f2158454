"""Whether a column's values stay the same for stretches that look planned, and so divide a session.

Blocks that count up through one session do not divide it, and neither does what follows from the responses.
"""

import re
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from riskjax.io.cells import Column
from riskjax.io.layouts import LIKE_AN_ID, SESSION, SUBJECT, plain, words
from riskjax.io.runs import distinct, ends, starts
from riskjax.io.table import Table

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
CLOCK = r"\d:\d\d"
_PERSON = {*SUBJECT.split(), "code", "name", "user", "username", "initials"}
_RESPONSES = ("choice", "deck", "play", "popped", "action", "loss", "outcome")
_RUNS = 500  # of those in which a column changes, enough to show how


def role(name: str) -> Role:
    if plain(name) in _PERSON:
        return Role.PERSON
    found = next((role for role, names in _WORDS if re.search(rf"\b({names})\b", words(name))), Role.UNKNOWN)
    return Role.PERSON if found is Role.UNKNOWN and LIKE_AN_ID.search(name) else found


def counted(column: Column) -> np.ndarray:
    """Each row's number, from labels such as 2, "block 2", "21-40", "second" or "B"; else NaN."""
    order = {word: nth for names in ("abcdefghij", ("first", "second", "third")) for nth, word in enumerate(names, 1)}

    def number(text: str) -> float:
        found = re.match(r"\D*(\d+)", text)
        return float(found[1]) if found else order.get((words(text).split() or [""])[-1], np.nan)

    numbers = column.translated(number)
    return numbers.values.astype(float)[numbers.codes]


class _Stretches(NamedTuple):
    """For each stretch of one value: that value, its length, and whether it opens its run."""

    cells: Column
    length: np.ndarray
    first: np.ndarray


def divides(table: Table, name: str) -> bool:
    """Look along the runs as arranged and as read, at the rows that `unit` marks."""
    run, code = table.values["run"], table.unused(name).codes
    piece = starts(run, table.values["part"]) if table.options["same_id"] == "continue" else starts(run)
    if not (changes := starts(code) & ~piece).any():
        return False
    owner = np.cumsum(piece)
    varied = np.zeros(owner[-1] + 1, dtype=bool)
    varied[pd.unique(owner[changes])[:_RUNS]] = True
    rows = np.flatnonzero(varied[owner] & table.values["unit"])
    as_read = rows[np.lexsort((table.values["at"][rows], owner[rows]))]
    orders = [rows] if (as_read == rows).all() else [rows, as_read]
    return any(_divides_rows(table, name, order, owner[order], owner[-1]) for order in orders)


def _divides_rows(table: Table, name: str, rows: np.ndarray, owner: np.ndarray, runs: int) -> bool:
    column, kind, whole = table.unused(name, rows), role(name), WHOLE[table.layout.task]
    at = np.flatnonzero(starts(owner, column.codes))
    several = np.bincount(owner[at])[owner[at]] > 1
    length, at = np.diff(at, append=len(rows))[several], at[several]
    if kind is Role.TALLY or not len(at) or _follows(table, rows, owner, column):
        return False
    # By these names a column divides even if its values alternate.
    least = 2 if kind is Role.SESSION else whole if kind is Role.PERSON and not table.has_ids else np.inf
    filled = ~column.blank()
    if filled.any() and distinct(owner) < distinct(owner[filled], column.codes[filled]) <= len(rows) / least:
        return True
    if length.mean() < 2.5:
        return False
    found = _Stretches(column.take(at), length, starts(owner[at]))
    if column.has(CLOCK):
        return bool(length.min() >= whole)
    if _are_blocks(table, name, found):
        return _opens_with_practice(kind, found)
    return length.min() >= whole or _look_planned(kind, found, runs)


def _follows(table: Table, rows: np.ndarray, owner: np.ndarray, column: Column) -> bool:
    """Whether the column only restates a response, as a deck's name does."""
    responses = (table.columns[ours].codes[rows] for ours in _RESPONSES if ours in table)
    return any(distinct(owner, codes, column.codes) == distinct(owner, codes) for codes in responses)


def _are_blocks(table: Table, name: str, found: _Stretches) -> bool:
    """Whether the values count up through one session. Under a name that does not say so, more is asked."""
    whole, runs, numbered = WHOLE[table.layout.task], found.first.sum(), "trial" in table
    step = np.diff(counted(found.cells))[~found.first[1:]]
    if role(name) is Role.BLOCK:
        long_task = table.layout.task == "bart" and "block" in plain(name)  # often three blocks of 30
        return bool((step > 0).all() and (numbered or long_task or found.length.min() < 1.5 * whole))
    short = found.length.max() < whole and (numbered or found.length.sum() <= 3 * whole * runs)
    return bool(role(name) >= Role.TIME and short and len(found.length) >= 4 * runs and (step == 1).all())


def _opens_with_practice(kind: Role, found: _Stretches) -> bool:
    """Whether the first block is much the shortest, or is number 0 and shorter."""
    cells, length, first = found
    opening, second = length[first], length[np.roll(first, 1)]
    planned = kind is Role.BLOCK or len({*length[~first & ~ends(first)]}) == 1
    return planned and bool((opening <= np.where(counted(cells)[first] == 0, 0.8, 0.5) * second).mean() > 0.5)


def _look_planned(kind: Role, found: _Stretches, runs: int) -> bool:
    """Of even length, or alike from person to person, or long where the values are words."""
    cells, length, first = found
    inner = ~first & (~ends(first) | np.roll(first, 1))
    even = (length[inner] == np.roll(length, 1)[inner]).mean() >= 0.8 and length.min() >= 4
    many = first.sum() > max(1, runs // 2 if runs < 50 else 1)
    alike = many and np.bincount(length[first]).max() >= 0.8 * first.sum() and length.min() >= 2 and length.mean() >= 4
    is_text = (np.isnan(np.fmax(*cells.readings()))[cells.codes] & ~cells.blank()).any()
    return bool(even or alike or ((is_text or kind is not Role.UNKNOWN) and (length >= 4).mean() >= 0.8))

"""Unused counters and times, which check the order of a session's trials."""

import re

import numpy as np
import pandas as pd

from riskjax.io import dates
from riskjax.io.cells import Column
from riskjax.io.layouts import words
from riskjax.io.options import spell_column, spell_ignore
from riskjax.io.runs import number_runs, start_over, starts
from riskjax.io.stretches import Role, role
from riskjax.io.table import SAMPLE, Table

_STAMP = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d"
_ORDER = r"\b(order|seq|sequence|presentation|presented|this n)\b"
_CLOCK = r"\b(time ?stamp|onset|elapsed|clock|created|started|start time|unix)\b"
# These number the rows of a list of conditions, which the task deals in a random order.
_ITEM = r"\b(this index|item|stim\w*|image|picture|seed|list|id|card|pos(ition)?|pop|explo\w*|max\w*|break\w*)\b"
_PAUSE = 3 * 3600  # seconds; nobody rests this long within a session


def numbers(column: Column) -> np.ndarray:
    """Each row's number, or its seconds if the column has times; else NaN."""
    text = pd.Series(column.text.to_pylist())
    if column.has(_STAMP):
        moments = pd.to_datetime(text, errors="coerce", format="ISO8601", utc=True)
        return (moments - moments.min()).dt.total_seconds().to_numpy()[column.codes]
    if column.has(r"^\d\d?:\d\d:\d\d"):
        return pd.to_timedelta(text, errors="coerce").dt.total_seconds().to_numpy()[column.codes]
    point, comma = column.readings()
    return np.where(np.isnan(point), comma, point)[column.codes]


def ranks(table: Table) -> np.ndarray:
    """By the `order` column. Rows that tie keep the file's order."""
    number = numbers(table.columns["order"])
    table.refuse(np.isnan(number), "not a number or a time such as 2024-01-25 10:30:00. Correct it.", "order")
    return np.argsort(np.argsort(number, kind="stable"))


def adopt_counter(table: Table) -> None:
    """With no trial column, one that runs 1, 2, 3 and starts over within a run is the trial, whatever its name."""
    if "trial" in table or not table.unused_names or "trial" in table.options["columns"]:
        return
    rows = np.arange(min(len(table), SAMPLE))
    within = ~starts(number_runs(table)[rows])[1:]
    for name in table.unused_names:
        number = numbers(table.unused(name, rows))
        step, lowest = np.diff(number)[within], np.min(number)
        restarts = (number[1:] == lowest)[within]
        counts = lowest in (0, 1) and restarts.any() and (restarts | (step == 1)).all() and restarts.mean() <= 0.1
        if counts and (role(name) is not Role.TALLY or "trial" in name.lower()):
            table.use(name, "trial")
            return


def dated(table: Table) -> np.ndarray | None:
    """For each row, its session's place in time, if there are several and an unused column gives their dates."""
    session, first = table.labels["session"], starts(table.values["run"])
    if (session.codes == session.codes[0]).all():
        return None
    for name in table.unused_names:
        if re.search(rf"date|{_CLOCK}", words(name)):
            column = table.unused(name, np.flatnonzero(first))
            labels = column.text.to_pylist()
            if len(readings := dates.readings(labels, table.options["session_order"])) == 1:
                place = {moment: at for at, moment in enumerate(sorted(readings[0].values()))}
                return np.array([place[readings[0][label]] for label in labels])[column.codes][np.cumsum(first) - 1]
    return None


def check(table: Table) -> None:
    """Refuse an order that a counter or a clock contradicts, unless another bears it out."""
    if not table.unused_names or "order" in table:
        return
    rows = np.arange(min(len(table), SAMPLE))
    first = starts(table.values["run"][rows], table.values["part"][rows])
    blocks = [table.unused(name, rows).codes for name in table.steady if role(name) is Role.BLOCK]
    within = ~(first | starts(*blocks) if blocks else first)
    counted, doubts = bool((table.values["key"][rows] >= 0).all()), []
    borne_out = False
    for name in table.unused_names:
        column = table.unused(name, rows)
        number, text = numbers(column), words(name)
        step = np.diff(number, prepend=np.nan)
        if np.isnan(number).any() or within.sum() < 4 or (step[within] == 0).mean() > 0.5:
            continue
        back, stamps = within & (step < 0), column.has(_STAMP) or "stamp" in text
        counter = _is_counter(number, first)
        # An onset may be measured from its own trial's start. Then it falls as often as it rises.
        clock = stamps or (bool(re.search(_CLOCK, text)) and not 0.25 < back.sum() / within.sum() < 0.75)
        orders = counter and (re.search(_ORDER, text) or not (counted or re.search(_ITEM, text)))
        if not back.any():
            borne_out |= clock
            borne_out |= counter and bool(re.search(rf"{_ORDER}|trial|sample", text))
        elif orders or (clock and (stamps or not counted)):
            doubts.append((name, back))
    if doubts and not borne_out:
        name, back = doubts[0]
        table.refuse(
            np.pad(back, (0, len(table) - len(back))),
            f"{name} is lower than on the trial before, so the rows may not be in the order played. If it gives "
            f"that order, give {spell_column('order', name)}. If not, give {spell_ignore(name)}.",
        )
    _check_pauses(table, rows)


def _is_counter(number: np.ndarray, first: np.ndarray) -> bool:
    """Whether each run has each of a range of whole numbers once, with few missing."""
    span = pd.Series(number).groupby(np.cumsum(first)).agg(["min", "max", "size", "nunique"])
    span = span[span["size"] >= 6]
    dense = (span["nunique"] == span["size"]) & (span["max"] - span["min"] < 1.1 * span["size"])
    return bool(len(span) and dense.mean() >= 0.8 and (number % 1 == 0).all())


def _check_pauses(table: Table, rows: np.ndarray) -> None:
    for name in table.unused_names:
        if table.unused(name, rows[:50]).has(_STAMP):
            pause = np.diff(numbers(table.unused(name)), prepend=np.nan) > _PAUSE
            again = pause & ~starts(table.values["run"], table.values["part"])
            start_over(table, again, f"{name} is hours later than on the trial before")

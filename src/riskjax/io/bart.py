"""Balloons of the classic BART, from a row a balloon or from a row an event."""

import numpy as np
import pandas as pd

from riskjax.io.layouts import COLLECT_EVENT, POP_EVENT, PUMP_EVENT
from riskjax.io.limits import MAX_PUMPS
from riskjax.io.options import spell_column
from riskjax.io.order import arrange, arrange_by_trial, ends, positions, starts
from riskjax.io.table import Table

POPPED = r"pop(ped)?|explo(ded?|sion)|burst"
HELD = r"not[ _]?popped|cash(ed)?[ _-]?(out|in)?|collect(ed)?|bank(ed)?|saved?"


def bart(table: Table) -> pd.DataFrame:
    arrange_by_trial(table)
    table.drop(table.missed("pumps"), "with a missed response")
    if (blank := table.blank("pumps")).any():
        table.refuse(blank, f"not a number. {table.if_missed('pumps', blank)}", "pumps")
    table.values.update(pumps=table.counts("pumps"), popped=table.flags("popped", POPPED, HELD))
    _check_pumps(table)
    capacity = _capacity(table)
    if np.isnan(capacity).all() and not table.is_tidy:
        return table.frame("pumps", "popped")
    table.values["capacity"] = capacity
    return table.frame("pumps", "popped", "capacity")


def _check_pumps(table: Table) -> None:
    pumps, popped = table.values["pumps"], table.values["popped"]
    table.refuse(pumps > MAX_PUMPS, f"more than the limit of {MAX_PUMPS:,} pumps on a balloon. Correct it.")
    table.refuse((pumps == 0) & (popped == 1), "a pop with no pump. Count the pump that pops the balloon.")


def _capacity(table: Table) -> np.ndarray:
    """Safe pumps, from the files in which they agree with what happened."""
    pumps, popped = table.values["pumps"], table.values["popped"] == 1
    capacity = table.numbers("capacity", blank_ok=True)
    capacity = np.where(np.isnan(capacity), table.numbers("pop_point", blank_ok=True) - 1, capacity)
    wrong = ~np.isnan(capacity) & np.where(popped, pumps != capacity + 1, pumps > capacity)
    table.note(wrong, "Did not use the capacities of a file in which they contradict the pumps, in {rows}")
    return np.where(table.in_file(wrong), np.nan, capacity)


def bart_events(table: Table) -> pd.DataFrame:
    """A balloon's rows are pumps, or carry a running count of them, and end in a pop or a collect."""
    table.drop(table.matching("phase", "control") | table.matching("action", "control"), "of control trials")
    table.drop(~_is_event(table), "with no pump, pop or collect")
    onset = table.numbers("onset", blank_ok=True)
    timed = ~table.in_file(np.isnan(onset))
    # Events can share an onset, so the order is a rank that keeps the file's order among them.
    rank = np.argsort(np.argsort(np.nan_to_num(onset), kind="stable"))
    arrange(table, np.where(timed, rank, -1), "onset")

    pop = _says(table, POP_EVENT)
    if "popped" in table:
        pop |= table.flags("popped", POPPED, f"{HELD}|n/a|") == 1
    collect = _says(table, COLLECT_EVENT) & ~pop
    session = starts(table.values["run"], table.values["part"])
    numbered = table.in_file(~table.blank("balloon"))
    balloon = table.counts("balloon", blank_ok=~numbered)
    first = session | np.where(numbered, starts(balloon), np.r_[False, (pop | collect)[:-1]])
    table.refuse(
        first & ~session & np.r_[False, balloon[1:] < balloon[:-1]],
        f"lower than on the row above. Sort the rows by time, or label sessions: {spell_column('session')}.",
        "balloon",
    )

    at = np.flatnonzero(first)
    popped, collected = np.logical_or.reduceat(pop, at), np.logical_or.reduceat(collect, at)
    if "pumps" in table:
        pumps = np.maximum.reduceat(table.counts("pumps"), at)
        if "popped" in table:  # the flag says how each ended; only a missing last collect shows a cut
            collected = ~popped & (collected | ~ends(session[at]) | ~table.in_file(collect)[at])
    else:
        pumps = np.add.reduceat(_says(table, PUMP_EVENT) & ~pop & ~collect, at, dtype=np.int64)
    table.values.update(trial=balloon, last=ends(session))
    table.take(np.flatnonzero(ends(first)))
    table.values.update(pumps=pumps, popped=popped.astype(np.int64))
    table.refuse(popped & collected, "this balloon is both popped and collected. Check its number.")
    unfinished = ~(popped | collected)
    table.refuse(
        unfinished & ~table.values["last"],
        "this balloon ends in neither a pop nor a collect. Add the missing row, or name a column that "
        f"flags pops with {spell_column('popped')}.",
    )
    table.values["trial"] = positions(starts(table.values["run"]))
    table.notes.append(f"Collapsed {len(first):,} events into balloons, numbered from 1.")
    table.drop(unfinished, "ending an unfinished balloon, with that balloon")
    _check_pumps(table)
    return table.frame("pumps", "popped")


def _says(table: Table, pattern: str) -> np.ndarray:
    return table.matching("action", pattern) | table.matching("screen", pattern)


def _is_event(table: Table) -> np.ndarray:
    named = _says(table, f"{PUMP_EVENT}|{POP_EVENT}|{COLLECT_EVENT}")
    if "pumps" not in table:
        return named
    # A screen before the first pump carries a count of 0, and would pass for a balloon collected at once.
    idle = table.matching("pumps", "^0$") & ~named & table.in_file(_says(table, COLLECT_EVENT))
    return ~(table.blank("pumps") | idle | table.matching("screen", "instruct|intro|summary|finish"))

"""Balloons of the classic BART, from a row a balloon."""

import numpy as np
import pandas as pd

from riskjax.io import kinds
from riskjax.io.clocks import numbers
from riskjax.io.layouts import CASH, TIDY, TIMES, plain
from riskjax.io.limits import MAX_PUMPS
from riskjax.io.options import spell_column, spell_ignore
from riskjax.io.order import arrange_by_trial
from riskjax.io.runs import starts
from riskjax.io.table import Table

POPPED = r"pop(ped)?|explo(ded?|sion)|burst"
HELD = r"not[ _]?popped|cash(ed)?[ _-]?(out|in)?|collect(ed)?|bank(ed)?|saved?|won"


def bart(table: Table) -> pd.DataFrame:
    kinds.adopt(table)
    arrange_by_trial(table)
    response = "intended" if "pumps" not in table else "pumps"
    table.drop(table.missed(response), "with a missed response")
    if (blank := table.blank(response)).any():
        table.refuse(blank, f"not a number. {table.if_missed(response, blank)}", response)
    table.values["pumps"] = table.counts(response)
    table.values["popped"] = _popped_by_cash(table) if "cash" in table else _popped(table)
    return balloons(table)


def _popped(table: Table) -> np.ndarray:
    if plain(table.name("popped")) in CASH.split():
        amount = table.numbers("popped", blank_ok=True)
        table.refuse(
            amount % 1 > 0,
            f"an amount. If 0 means a pop, give {spell_column('cash', table.name('popped'))} instead.",
            "popped",
        )
    popped = table.flags("popped", POPPED, HELD)
    for name in table.unused_names:
        if plain(name) in CASH.split() and 2 <= popped.sum() <= len(table) - 2:
            paid = numbers(table.unused(name)) > 0
            if (paid == (popped == 1))[table.values["pumps"] > 0].all():
                table.refuse(
                    paid,
                    f"{name} is above 0 only where {table.name('popped')} marks a pop, so the flag may mean the "
                    f"opposite. Give {spell_column('cash', name)} to go by the cash, or {spell_ignore(name)}.",
                )
    return popped


def _popped_by_cash(table: Table) -> np.ndarray:
    cash, pumps = table.numbers("cash"), table.values["pumps"]
    popped = (cash <= 0) & (pumps > 0)
    falls = np.r_[False, cash[1:] < cash[:-1]] & ~starts(table.values["run"])
    if not table.options["columns"].get("cash") and not (popped & falls).any():
        table.refuse(
            starts(table.values["file"]),
            f"there is no column for popped, and {table.name('cash')} never falls to 0. Name the flag with "
            f"{spell_column('popped')}, or a balloon's own earnings with {spell_column('cash')}.",
        )
    table.notes.append(f"A balloon that was pumped and has no {table.name('cash')} is one that popped.")
    return popped.astype(np.int64)


def balloons(table: Table) -> pd.DataFrame:
    """The finished table, from `pumps` and `popped` and what else is known of each balloon."""
    if "intended" in table:
        intended = table.counts("intended", blank_ok=~table.in_file(~table.blank("intended")))
        if intended.max() >= 0:
            table.values["intended"] = np.where(intended < 0, np.nan, intended)
    _set_capacity(table)
    pumps, popped = table.values["pumps"], table.values["popped"]
    table.refuse(pumps > MAX_PUMPS, f"more than the limit of {MAX_PUMPS:,} pumps on a balloon. Correct it.")
    table.refuse((pumps == 0) & (popped == 1), "a pop with no pump. Count the pump that pops the balloon.")
    if "intended" in table.values:
        wanted = table.values["intended"]
        table.refuse(
            (pumps > wanted) | ((pumps < wanted) & (popped == 0)),
            f"the pumps are not those intended. Correct them, or give {spell_column('intended', '')}.",
        )
        table.notes.append("This is the automatic BART: intended is the number of pumps asked for.")
    kinds.check(table)
    kinds.set_kinds(table)
    return table.frame(*(name for name in (*TIDY["bart"], *TIMES) if name in table.values))


def _set_capacity(table: Table) -> None:
    """Safe pumps, from the files in which they agree with what happened."""
    if not ("capacity" in table or "pop_point" in table):
        return
    pumps, popped = table.values["pumps"], table.values["popped"] == 1
    capacity = table.numbers("capacity", blank_ok=True)
    pop_point = table.numbers("pop_point", blank_ok=True)
    capacity = np.where(np.isnan(capacity), pop_point - 1, capacity)

    excess = pumps - (capacity + 1)
    # Only pumps that are asked for in advance can go past the one that pops.
    typed = table.in_file(popped & (excess > 1)) & ~table.in_file(np.where(popped, excess < 0, excess >= 0))
    if "intended" in table.values:
        typed = table.in_file(~np.isnan(table.values["intended"]))
    elif (typed := typed & (table.in_file(popped & (excess != excess[popped].max(initial=0))))).any():
        table.values["intended"] = np.where(typed, pumps, np.nan)
    pumps = np.where(typed & popped & (excess > 0), np.nan_to_num(capacity + 1), pumps).astype(np.int64)
    short = popped & ~np.isnan(pop_point) & ~table.in_file(np.where(popped, excess != -1, excess >= 0))
    if short.sum() >= 2 and not typed.any():
        table.note(short, "Added the pump that pops, which the count leaves out, in {rows}")
        pumps = pumps + short
    table.values["pumps"] = pumps

    wrong = ~np.isnan(capacity) & np.where(popped, pumps != capacity + 1, pumps > capacity)
    table.note(wrong, "Did not use the capacities of a file in which they contradict the pumps, in {rows}")
    if wrong.any() and "capacity" in table and not (pumps > capacity + 1).any():
        kinds.adopt_ceilings(table)
    capacity = np.where(table.in_file(wrong), np.nan, capacity)
    if table.is_tidy or not np.isnan(capacity).all():
        table.values["capacity"] = capacity

"""Balloons of the classic BART, from a row an event or a decision."""

import numpy as np
import pandas as pd

from riskjax.io import dividers, kinds, onsets
from riskjax.io.bart import HELD, POPPED, balloons
from riskjax.io.cells import Column
from riskjax.io.layouts import COLLECT_EVENT, POP_EVENT, PUMP_EVENT, PUMPS, plain
from riskjax.io.options import spell, spell_column
from riskjax.io.order import arrange
from riskjax.io.runs import ends, number_runs, positions, starts
from riskjax.io.table import Table


def bart_events(table: Table) -> pd.DataFrame:
    """A balloon's rows are pumps, or carry a running count of them, and end in a pop or a collect."""
    table.drop(table.matching("phase", "control") | table.matching("action", "control"), "of control trials")
    table.drop(~_is_event(table), "with no pump, pop or collect")
    _arrange(table)
    says_pop = _says(table, POP_EVENT)
    pop = says_pop | (table.flags("popped", POPPED, f"{HELD}|n/a|") == 1 if "popped" in table else False)
    collect = _says(table, COLLECT_EVENT) & ~pop
    if "draw" in table and "intended" not in table and not pop.any():
        pop = table.matching("draw", "^1$") & ~collect  # Inquisit draws from a bag of numbers, and 1 pops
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
        pumps, count = _counted_pumps(table, first, collect), table.counts("pumps")
        pump = count > np.where(first, 0, np.roll(count, 1))
        if "popped" in table:  # the flag says how each ended; only a missing last collect shows a cut
            collected = ~popped & (collected | ~ends(session[at]) | ~table.in_file(collect)[at])
    else:
        pump = _says(table, PUMP_EVENT) & ~says_pop & ~_says(table, COLLECT_EVENT)
        table.refuse(
            ~table.in_file(pump) & starts(table.values["file"]),
            f"no row is a pump. If a row is a balloon, name its count of pumps with {spell_column('pumps')}.",
        )
        step = table.counts("step", blank_ok=True)
        skipped = pump & (step > np.where(first, 1, np.roll(step, 1) + 1))
        table.refuse(skipped, "so a pump before it is missing, or has a name that is not known. Correct it.", "step")
        pumps, pumping = np.add.reduceat(pump, at, dtype=np.int64), _pops_that_pump(table, first, says_pop)
        pumps, pump = pumps + np.logical_or.reduceat(pumping, at), pump | pumping
    table.values.update(onsets.of_balloons(table, first, pump | collect, pop))
    return _collapsed(table, first, pumps, popped, collected)


def _arrange(table: Table) -> None:
    onset = table.numbers("onset", blank_ok=True)
    timed = ~table.in_file(np.isnan(onset))
    # Events can share an onset, so the order is a rank that keeps the file's order among them.
    key = np.where(timed, np.argsort(np.argsort(np.nan_to_num(onset), kind="stable")), -1)
    numbered = table.in_file(~table.blank("balloon")) & ~timed
    if numbered.any():
        balloon = table.counts("balloon", blank_ok=~numbered)
        run = number_runs(table)
        by_run = np.argsort(run, kind="stable")
        step = np.empty(len(table), dtype=np.int64)
        step[by_run] = positions(starts(run[by_run], table.values["file"][by_run], balloon[by_run]))
        key = np.where(numbered, pd.factorize(balloon, sort=True)[0] * (step.max() + 1) + step, key)
    arrange(table, key, "onset" if timed.any() else "balloon")


def _counted_pumps(table: Table, first: np.ndarray, collect: np.ndarray) -> np.ndarray:
    """A count that also goes up on every collect is one of decisions."""
    count, at = table.counts("pumps"), np.flatnonzero(first)
    later = collect & ~first
    if later.any() and (count[later] == np.roll(count, 1)[later] + 1).all():
        table.notes.append(f"{table.name('pumps')} counts the collect too, which is no pump.")
        count = count - (collect & (count > 0))
    return np.maximum.reduceat(count, at)


def _pops_that_pump(table: Table, first: np.ndarray, pop: np.ndarray) -> np.ndarray:
    """The rows of a pop that stand for the pump too, where other logs add a row after that pump."""
    if not pop.any():
        return pop
    if (given := table.options["pop_row"]) is not None:
        return pop & (given == "pump")
    is_pump = table.in_file(pop & first)
    if "step" in table:
        step = table.counts("step", blank_ok=True)
        is_pump |= ~table.in_file(pop & ~first & (step != np.roll(step, 1) + 1))
    elif plain(table.name("action")) in ("outcome", "result"):
        is_pump[:] = True
    for how, other, rows in (
        ("is the pump that pops", "extra", is_pump),
        ("follows the pump that pops", "pump", ~is_pump),
    ):
        if (pop & rows).any():
            table.notes.append(f"A pop's row {how}; if not, give {spell('pop_row', other)}.")
    return pop & is_pump


def _collapsed(
    table: Table, first: np.ndarray, pumps: np.ndarray, popped: np.ndarray, collected: np.ndarray
) -> pd.DataFrame:
    table.values["last"] = ends(starts(table.values["run"], table.values["part"]))
    table.take(np.flatnonzero(ends(first)))
    table.values.update(pumps=pumps, popped=popped.astype(np.int64))
    table.refuse(popped & collected, "this balloon is both popped and collected. Check its number.")
    unfinished = ~(popped | collected)
    table.refuse(
        unfinished & ~table.values["last"],
        "this balloon ends in neither a pop nor a collect. Add the missing row, or name a column that "
        f"flags pops with {spell_column('popped')}.",
    )
    table.notes.append(f"Collapsed {len(first):,} events into balloons, numbered from 1.")
    table.drop(unfinished, "ending an unfinished balloon, with that balloon")
    table.columns["popped"] = Column.of(table.values["popped"])
    kinds.adopt(table)
    dividers.check(table)
    table.values["trial"] = positions(starts(table.values["run"]))
    return balloons(table)


def _says(table: Table, pattern: str) -> np.ndarray:
    return table.matching("action", pattern) | table.matching("screen", pattern)


def _is_event(table: Table) -> np.ndarray:
    named = _says(table, f"{PUMP_EVENT}|{POP_EVENT}|{COLLECT_EVENT}")
    if "pumps" not in table:
        return named
    # A screen before the first pump carries a count of 0, and would pass for a balloon collected at once.
    idle = table.matching("pumps", "^0$") & ~named & table.in_file(_says(table, COLLECT_EVENT))
    return ~(table.blank("pumps") | idle | table.matching("screen", "instruct|intro|summary|finish"))


def bart_decisions(table: Table) -> pd.DataFrame:
    """A row is a decision: a count runs 1, 2, 3 on each balloon, and a flag marks the pop."""
    count = table.counts("pumps")
    run = number_runs(table)
    table.values["count"] = count
    if "trial" in table and (starts(run, table.columns["trial"].codes).mean() < 0.8):
        table.columns["balloon"] = table.columns.pop("trial")
    _arrange(table)
    count, pop = table.values["count"], table.flags("popped", POPPED, f"{HELD}|n/a|") == 1
    first = starts(table.values["run"], table.values["part"]) | np.r_[False, pop[:-1] | (count[1:] < count[:-1])]
    first |= starts(table.columns["balloon"].codes) if "balloon" in table else count == count.min()
    last = ends(first)
    table.refuse(~first & (count > np.roll(count, 1) + 1), "so a decision before it is missing. Restore it.", "pumps")
    collect = _collects(table, last, pop)
    repeated = last & ~first & ~pop & (count == np.roll(count, 1))
    if collect is None and not repeated.any():
        table.refuse(
            last & ~pop & (plain(table.name("pumps")) not in PUMPS.split()) & ("pumps" not in table.options["columns"]),
            "no column shows whether this last row of a balloon is a pump or the collect. Add the key pressed or, "
            f"if every row is a pump, name their count with {spell_column('pumps')}.",
        )
        table.notes.append("No column shows a collect, so every row counts as a pump.")
    pump = ~repeated if collect is None else ~collect
    table.refuse(
        last & pump & ~pop & (collect is not None) & ~ends(starts(table.values["run"], table.values["part"])),
        "the balloon ends in neither a pop nor a collect. Add the missing row, or remove the balloon.",
    )
    pumps = np.add.reduceat(pump, np.flatnonzero(first), dtype=np.int64)
    table.values.update(onsets.of_balloons(table, first, np.ones_like(pop), pop))
    return _collapsed(table, first, pumps, pop[last], (~pop if collect is None else collect)[last])


def _collects(table: Table, last: np.ndarray, pop: np.ndarray) -> np.ndarray | None:
    """The rows that collect, by the unused column in which they differ from every pump of their session."""
    run, held = table.values["run"], last & ~pop
    for name in table.unused_names:
        code = table.unused(name).codes
        pressed = run * (int(code.max()) + 1) + code
        other = ~np.isin(pressed, pressed[~held])
        if len(np.unique(pressed[~held])) <= run[-1] + 1 and other[held].mean() > 0.7:
            table.notes.append(f"{name} tells pumps from collects.")
            table.use(name)
            return other
    return None

"""Decisions of the three-bag BART, from the task's own log or from a tidy table."""

import numpy as np
import pandas as pd

from riskjax.io import dividers
from riskjax.io.bart import HELD, POPPED
from riskjax.io.limits import MAX_PUMPS
from riskjax.io.order import arrange
from riskjax.io.runs import ends, positions, starts, tally
from riskjax.io.table import Table
from riskjax.io.units import convert, reward_worth, time_worth

VALUES = ("balloon", "bag_low", "bag_high", "reward", "pump", "popped", "rt")


def three_bag(table: Table) -> pd.DataFrame:
    response = "key" if "key" in table else "pump"
    table.values.update({ours: table.counts(ours) for ours in ("bag_low", "bag_high")})
    if response == "key":
        table.drop(table.values["bag_low"] == table.values["bag_high"], "of practice, whose pop range has width 0")
    table.drop(table.missed(response), "with a missed response")
    if (blank := table.blank(response)).any():
        table.refuse(blank, f"so the decision is unknown. {table.if_missed(response, blank)}", response)
    _arrange(table)
    dividers.check(table, starts(*(table.values[name] for name in ("run", "part", "balloon"))))

    values = table.values
    first = starts(values["run"], values["part"], values["balloon"])
    values["popped"] = popped = table.flags("popped", POPPED, HELD)
    if response == "key":
        values["pump"] = pump = _pumps_from_keys(table, ~ends(first) | (popped == 1))
    else:
        values["pump"] = pump = table.flags("pump", "pump(ed)?", f"{HELD}|stop")
    _check_balloons(table, first)

    reward = table.numbers("reward")
    table.refuse(reward < 0, "but a reward cannot be negative. Correct it.", "reward")
    values["reward"] = convert(table, reward, reward_worth(table, reward))
    rt = table.numbers("rt", blank_ok=True, whole=True)
    table.refuse(rt < 0, "but a time cannot be negative. Correct it, or leave it blank.", "rt")
    table.note(np.isnan(rt) & table.in_file(~np.isnan(rt)), "There is no time in {rows}")
    values["rt"] = convert(table, rt, time_worth(table, rt))

    balloon = np.cumsum(first) - 1
    values["first"] = first
    table.drop(((pump == 1) & (popped == 0))[ends(first)][balloon], "of a block's unfinished last balloon")
    block = starts(table.values["run"])
    if not table.is_tidy or table.options["same_id"] == "continue":
        table.values.update(balloon=tally(table.values["first"], block), trial=positions(block))
    return table.frame(*VALUES)


def _arrange(table: Table) -> None:
    """Order by balloon and, within it, by the count of decisions, whether that restarts or runs on."""
    counter = "step" if "step" in table else "trial"
    balloon = table.counts("balloon")
    step = table.counts(counter, blank_ok=~table.in_file(~table.blank(counter)))
    table.values.update(balloon=balloon, trial=step)
    owner = [table.values["file"], *(column.codes for column in table.labels.values())]
    step = np.where(step < 0, positions(starts(*owner, balloon)), step)
    ranks = [pd.factorize(key, sort=True)[0] for key in (balloon, step)]
    arrange(table, ranks[0] * (ranks[1].max() + 1) + ranks[1], "balloon and decision")
    values = table.values
    skipped = np.r_[False, np.diff(values["trial"]) > 1] & ~starts(values["run"], values["balloon"])
    if table.options["missed"] is None:
        table.refuse(skipped, "so a decision before it is missing. Restore it, or remove the balloon.", counter)


def _pumps_from_keys(table: Table, surely_pump: np.ndarray) -> np.ndarray:
    """A block's pump key is the one after which balloons go on or pop. With no such row, all are collects."""
    keys = table.columns["key"].translated(lambda text: text.upper().removesuffix(".0"))
    run = table.values["run"]
    pressed = pd.DataFrame({"run": run[surely_pump], "key": keys.codes[surely_pump]}).value_counts()
    commonest = pressed.reset_index().drop_duplicates("run")
    pump_key = np.full(run[-1] + 1, -1)
    pump_key[commonest["run"]] = commonest["key"]
    pump = keys.codes == pump_key[run]
    table.refuse(surely_pump & ~pump, "not this block's pump key, yet the balloon goes on or pops. Correct it.", "key")
    for code in np.unique(pump_key[pump_key >= 0]):
        table.notes.append(f"Key {keys.values[code]} pumps for: {table.people(pump_key[run] == code)}.")
    return pump.astype(np.int64)


def _check_balloons(table: Table, first: np.ndarray) -> None:
    run, low, high = (table.values[name] for name in ("run", "bag_low", "bag_high"))
    pump, popped, last = table.values["pump"] == 1, table.values["popped"] == 1, ends(first)
    table.refuse(low > high, "above the top of the bag's range. Swap the two.", "bag_low")
    table.refuse(high > MAX_PUMPS, f"past the limit of {MAX_PUMPS:,} pumps. Correct it.", "bag_high")
    table.refuse(starts(low, high) & ~first, "the bag changes within a balloon. Check the balloon's number.")
    table.refuse(popped & ~pump, "a pop with no pump. Flag only the pump that pops the balloon.")
    table.refuse(~last & (popped | ~pump), "the balloon goes on after this pop or collect. Check its number.")
    table.refuse(
        last & pump & ~popped & ~ends(starts(run, table.values["part"])),
        "the balloon ends in neither a pop nor a collect. Add the missing row, or remove the balloon.",
    )
    nth = positions(first)
    impossible = np.where(popped, nth <= low, pump & (nth > high))
    table.note(impossible, "A pop or a safe pump lies outside the bag's range in {rows}; check the ranges")

"""Units of money and time, told from the size of each session's values."""

from typing import NamedTuple

import numpy as np

from riskjax.io.options import spell
from riskjax.io.runs import run_mean
from riskjax.io.table import Table


class Unit(NamedTuple):
    """A unit, and the range in which a session's mean falls when it is in use."""

    name: str
    worth: float
    low: float
    high: float


CARDS = (
    Unit("dollars", 1, 15, 450),
    Unit("already divided by 100", 100, 0.15, 4.5),
    Unit("in cents", 0.01, 1_500, 45_000),
)
REWARDS = (Unit("dollars", 1, 0.01, 1), Unit("in cents", 0.01, 2, 100))
TIMES = (Unit("seconds", 1, 0, 20), Unit("in milliseconds", 0.001, 50, np.inf))


def convert(table: Table, values: np.ndarray, worth: np.ndarray) -> np.ndarray:
    """By each run's `worth`. Rounded, so that 0.55 hundreds is 55 exactly and equal amounts stay equal."""
    if (worth == 1).all():
        return values
    worth = worth[table.values["run"]]
    return np.where(worth == 1, values, np.round(values * worth, 10))


def payoff_worth(table: Table, ours: str, typical: np.ndarray, units: tuple[Unit, ...]) -> np.ndarray:
    """For each run, the task's dollars per unit of the file, from its `typical` gain."""
    if (given := table.options["payoff_unit"]) is not None:
        table.notes.append(f"Multiplied payoffs by {given:g}, as asked.")
        return np.full(len(typical), given)
    usual = "50 to 100" if units is CARDS else "0.05 to 0.25"
    remedy = f"Say what one unit is worth on the usual scale of {usual}; {spell('payoff_unit', 1)} keeps them."
    return _worth(table, ours, typical, units, remedy)


def reward_worth(table: Table, rewards: np.ndarray) -> np.ndarray:
    typical = run_mean(table, rewards, rewards > 0)
    if table.options["payoff_unit"] is None and table.is_tidy and (rewards % 1 != 0).any():
        return np.ones(len(typical))  # fractions are not cents, and a simulated task may pay any amount
    return payoff_worth(table, "reward", typical, REWARDS)


def time_worth(table: Table, times: np.ndarray) -> np.ndarray:
    """For each run, seconds per unit of the file."""
    if (given := table.options["time_unit"]) is not None:
        return np.full(table.values["run"][-1] + 1, 0.001 if given == "ms" else 1.0)
    # A geometric mean, since one long pause must not turn seconds into milliseconds.
    typical = np.exp(run_mean(table, np.log(np.where(times > 0, times, 1)), times > 0))
    return _worth(table, "rt", typical, TIMES, f"Give {spell('time_unit', 's')} or 'ms'.")


def _worth(table: Table, ours: str, typical: np.ndarray, units: tuple[Unit, ...], remedy: str) -> np.ndarray:
    run = table.values["run"]
    worth = np.select([(unit.low <= typical) & (typical <= unit.high) for unit in units], [u.worth for u in units])
    known = np.unique(worth[worth > 0])
    if (odd := (worth == 0) & ~np.isnan(typical)).any():
        size = f"{table.name(ours)} is typically {typical[odd.argmax()]:g}, which fits no known unit"
        if not table.is_tidy or (known != 1).any():
            table.refuse(odd[run] & (run == odd.argmax()), f"{size}. {remedy}")
        table.note(odd[run], f"{size}, and was kept as it is. {remedy[:-1]}")
    worth[worth == 0] = known[0] if len(known) == 1 else 1
    for unit in units[1:]:
        if (found := worth == unit.worth).any():
            who = "" if found.all() else f" for {table.people(found[run])}"
            what = "Times" if units is TIMES else "Payoffs"
            table.notes.append(f"{what} were {unit.name}{who}, and were multiplied by {unit.worth:g}.")
    return worth

"""When each decision was shown, kept for regressors. No fit uses it."""

import numpy as np
import pandas as pd

from riskjax.io.clocks import numbers
from riskjax.io.layouts import plain
from riskjax.io.table import Table


def of_rows(table: Table) -> dict[str, np.ndarray]:
    """`onset` and `duration` in seconds, where there are onsets. The checks of unused columns must come first."""
    unused = {plain(name): name for name in reversed(table.unused_names)}
    if "onset" not in table and "onset" not in unused:
        return {}
    columns = {
        name: table.columns[name] if name in table else table.unused(unused[name])
        for name in ("onset", "duration")
        if name in table or name in unused
    }
    found = {name: numbers(column) for name, column in columns.items()}
    # Nobody takes 100 s over most decisions, so such gaps are in milliseconds.
    gaps = pd.Series(found["onset"]).diff()
    unit = table.options["time_unit"] or ("ms" if gaps[gaps > 0].median() > 100 else "s")
    for name in found.keys() & unused.keys():
        table.use(unused[name])
    return {name: values / (1000 if unit == "ms" else 1) for name, values in found.items()}


def of_balloons(table: Table, first: np.ndarray, decision: np.ndarray, pop: np.ndarray) -> dict[str, np.ndarray]:
    """For each event, its balloon's `onsets` and `durations`, as text with one a decision, and its `pop_onset`."""
    times, balloon = of_rows(table), np.cumsum(first) - 1
    if not times:
        return {}
    edges = np.searchsorted(balloon[decision], np.arange(1, balloon[-1] + 1))
    found = {
        f"{name}s": np.array([" ".join(map(repr, own.tolist())) for own in np.split(values[decision], edges)], object)
        for name, values in times.items()
    }
    found["pop_onset"] = np.fmax.reduceat(np.where(pop, times["onset"], np.nan), np.flatnonzero(first))
    return {name: values[balloon] for name, values in found.items()}

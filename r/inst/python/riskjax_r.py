"""Tables and charts as plain lists and arrays, which reticulate converts faithfully, and back."""

import numpy as np
import pandas as pd

import riskjax as rj
from riskjax.cohort import GROUP, NET_ONLY


def frame(columns, levels, kinds):
    """`kinds` has R's type of each column. Text and factors come as codes from 1 into their `levels`."""
    table = {}
    for name, values in columns.items():
        values = np.asarray(values, float)
        if name in levels:
            factor = pd.Categorical.from_codes(np.nan_to_num(values).astype(int) - 1, levels[name])
            table[name] = factor.remove_unused_categories() if kinds[name] == "factor" else np.asarray(factor, object)
        else:
            table[name] = (
                values.astype(np.int64) if (np.abs(values) < 2**53).all() and not (values % 1).any() else values
            )
    return pd.DataFrame(table)


def columns(table):
    """For each column, its numbers as floats; or its codes from 1, and their texts. Also its R type."""
    found = {}
    for name, column in table.infer_objects().items():
        if column.dtype.kind in "biuf":
            kind = {"b": "logical", "f": "double"}.get(column.dtype.kind, "integer")
            found[str(name)] = {"values": column.to_numpy(float), "kind": kind}
        else:
            codes, texts = pd.factorize(column)
            values = np.where(codes < 0, np.nan, codes + 1.0)
            found[str(name)] = {"values": values, "kind": "character", "texts": [str(text) for text in texts]}
    return found


def trials(cohort):
    """As a table that reads back to the same cohort."""
    table = cohort.trials
    if NET_ONLY in cohort.notes:
        table = table.assign(outcome=table["gain"] - table["loss"]).drop(columns=["gain", "loss"])
    return table


def ordered(table):
    """The order of sessions, where a factor gives one that is not just R's default, the alphabet's."""
    labels = (
        list(table["session"].cat.categories) if "session" in table and table["session"].dtype == "category" else []
    )
    return labels if labels != sorted(labels, key=str.casefold) else None


def reread(table):
    return rj.read(table, session_order=ordered(table))


def groups(cohort):
    return list(cohort.trials[GROUP].unique()) if GROUP in cohort.trials else []


def draws(fit, people):
    """[draw, chain, quantity], and the quantities' names as posterior writes them."""
    arrays, names = [], []
    for name, variable in fit.draws["posterior"].data_vars.items():
        if people or name not in fit.links:
            labels = variable[0, 0].to_series().index
            names += [f"{name}[{','.join(map(str, np.atleast_1d(one))).replace(', ', ',')}]" for one in labels]
            arrays.append(variable.to_numpy().reshape(*variable.shape[:2], -1))
    values = np.concatenate(arrays, axis=2, dtype=float).swapaxes(0, 1)
    exists = ~np.isnan(values[0, 0])
    return values[..., exists], np.array(names)[exists].tolist()


def chart(name, result):
    if name.startswith("_") or not hasattr(getattr(rj.plots, name, None), "__wrapped__"):
        raise rj.InputError(f"There is no figure {name!r}. ?plot.rj_result lists them.")
    found = getattr(rj.plots, name).__wrapped__(result)

    def mark(one):
        return one._asdict() | dict(zip(("x", "y", "x2", "y2"), one.arrays(), strict=True))

    panels = [one._asdict() | {"marks": list(map(mark, one.marks)), "rows": list(one.rows)} for one in found.panels]
    return found._asdict() | {"panels": panels, "legend": [list(key) for key in found.legend]}

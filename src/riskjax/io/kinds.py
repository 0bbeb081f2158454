"""Kinds of balloon, such as colours, each of which pops in a range of its own."""

import numpy as np
import pandas as pd

from riskjax.cohort import MOST_KINDS
from riskjax.errors import listing
from riskjax.io.cells import Column
from riskjax.io.labels import as_session, respelled
from riskjax.io.layouts import plain
from riskjax.io.options import spell_column, spell_ignore
from riskjax.io.runs import number_runs, pairs
from riskjax.io.table import SAMPLE, Table

_NAMES = "color colour ballooncolor ballooncolour balloontype balloonkind type farbe couleur kleur"
_COLOUR = r"(^|[^a-z])(red|blue|green|yellow|orange|purple|pink|brown|gr[ae]y)([^a-z]|bal|$)"


def _varies(run: np.ndarray, code: np.ndarray) -> bool:
    """More colours than a model takes are decoration."""
    return 1 < len(pd.unique(code)) <= MOST_KINDS and pairs(run, code).max() > run.max()


def adopt(table: Table) -> None:
    """Take an unused column for the kind if its name or its cells say colour, and someone meets two."""
    if "kind" in table or "kind" in table.options["columns"] or not table.unused_names:
        return
    rows = np.arange(min(len(table), SAMPLE))
    for name in sorted(table.unused_names, key=lambda name: plain(name) == "type"):
        if plain(name) in _NAMES.split() or table.unused(name, rows).matches(_COLOUR).all():
            column, run = table.unused(name), number_runs(table)
            if _varies(run, column.codes) and not _restates(table, column):
                table.use(name, "kind")
                return


def adopt_ceilings(table: Table) -> None:
    """A `capacity` that is no balloon's own, and takes a few values such as 8, 32 and 128, is its kind's."""
    if "kind" not in table and "kind" not in table.options["columns"]:
        column = table.columns["capacity"]
        if _varies(table.values["run"], column.codes) and 2 * len(pd.unique(column.codes)) <= len(table):
            table.columns["kind"] = column
            table.notes.append(f"Took {table.name('capacity')} for kind.")


def _restates(table: Table, column: Column) -> bool:
    """Whether a column says only what happened, as a `type` of event or a colour of feedback does."""
    said = [table.columns[ours].codes for ours in ("popped", "action") if ours in table]
    return any(pairs(codes, column.codes).max() + 1 == len(pd.unique(codes)) for codes in said)


def check(table: Table) -> None:
    """Refuse an unused column by which balloons pop at very different sizes."""
    if "kind" in table or "kind" in table.options["columns"]:
        return
    rows = np.arange(min(len(table), SAMPLE))
    pumps, popped = table.values["pumps"][rows], table.values["popped"][rows] == 1
    known = table.values["capacity"][rows] + 1 if "capacity" in table.values else np.full(len(rows), np.nan)
    size = pd.Series(np.log(np.where(np.isnan(known), np.where(popped, pumps, np.nan), np.maximum(known, 1))))
    for name in table.unused_names:
        code = table.unused(name, rows).codes
        if not _varies(table.values["run"][rows], code):
            continue
        groups = size.groupby(code).agg(["count", "mean", "var", "min", "max"]).query("count >= 3").sort_values("mean")
        if len(groups) < 2:
            continue
        small, large = groups.iloc[0], groups.iloc[-1]
        error = np.sqrt(size.var() / small["count"] + size.var() / large["count"])
        # A label made from the pumps themselves, such as "high" and "low", splits them with no overlap.
        overlap = pumps[code == large.name].min() <= pumps[code == small.name].max() or not np.isnan(known).all()
        if overlap and large["mean"] - small["mean"] > max(np.log(2.5), 3.3 * error):
            table.refuse(
                np.pad(code == large.name, (0, len(table) - len(code))),
                f"balloons with this {name} pop {np.exp(large['mean'] - small['mean']):.0f} times as late as others. "
                f"If it names their kind, give {spell_column('kind', name)}. If not, give {spell_ignore(name)}.",
            )


def set_kinds(table: Table) -> None:
    """Set `kind` to text, if there are several."""
    if "kind" not in table:
        return
    table.refuse(
        table.blank("kind"), f"so the kind is unknown. Fill it in, or give {spell_column('kind', '')}.", "kind"
    )
    column = table.columns["kind"].translated(as_session)
    same = respelled(column.values.tolist())
    column = column.translated(lambda text: same.get(text, text))
    if len(used := np.unique(column.codes)) > 1:
        table.values["kind"] = column.values[column.codes]
        table.notes.append(f"Balloons are of {len(used)} kinds, scored apart: {listing(sorted(column.values[used]))}.")

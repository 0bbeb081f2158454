"""Which layout a sheet has, and which of its columns is which."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from riskjax.errors import InputError, listing
from riskjax.io.cells import Column
from riskjax.io.layouts import DECISIONS, GAIN, LAYOUTS, LIKE_AN_ID, LOSS, NET_ONLY, PSYTOOLKIT, Layout, plain
from riskjax.io.options import spell_column
from riskjax.io.sheets import Sheet

_ROLE = r"^(parent|child|mother|father|mum|mom|dad|patient|control|self|partner|twin|sibling|adult|teen\w*|proband)s?$"
_HEAD = 2000  # rows that are enough to choose between two columns


class NotTaskData(InputError):
    """A table of something else. Asked for by name it is an error; met in a folder it is left out."""


class Match(NamedTuple):
    sheet: Sheet
    layout: Layout
    positions: dict[str, int]


def recognise(sheet: Sheet, task: str | None, columns: Mapping[str, str]) -> Match:
    if not len(sheet.rows):
        raise NotTaskData(sheet.why_empty)
    names = [plain(name) for name in sheet.header]
    layouts = [*LAYOUTS, *([] if {*GAIN.split(), *LOSS.split()} & {*names} else [NET_ONLY])]
    if "outcome" in columns:
        layouts.append(NET_ONLY)
    given = {ours: _position(sheet, names, theirs) for ours, theirs in columns.items()}
    near = []
    for layout in layouts:
        positions = _locate(layout, names, given)
        missing = [ours for ours in layout.needs if ours not in positions]
        if not missing and layout.shows:
            name, pattern = layout.shows
            if not Column.of(sheet.columns[positions[name]]).matches(pattern).any():
                continue
        if missing or task not in (None, layout.task):
            near.append((Match(sheet, layout, positions), missing))
        elif all(ours in layout.columns for ours in columns):
            match = Match(sheet, layout, _best(sheet, layout, names, positions, given))
            return _checked(_as_decisions(match) or match, columns)
    may_count = task in (None, "bart") and {*columns} <= {*DECISIONS.columns} - {"pumps"}
    if may_count and (found := _with_a_count(sheet, _locate(DECISIONS, names, given))):
        return _checked(found, columns)
    if task in (None, "igt") and sheet.header != PSYTOOLKIT and (named := _as_psytoolkit(sheet)):
        return recognise(named, task, columns)
    raise _explain(sheet, near, task, columns)


def _position(sheet: Sheet, names: list[str], theirs: str) -> int | None:
    if theirs and theirs in sheet.names:
        return sheet.names.index(theirs)
    return names.index(plain(theirs)) if plain(theirs) and plain(theirs) in names else None


def _locate(layout: Layout, names: list[str], given: Mapping[str, int | None]) -> dict[str, int]:
    free = {name: at for at, name in reversed(list(enumerate(names))) if at not in given.values()}
    positions = {}
    for ours, aliases in layout.columns.items():
        at = given.get(ours, next((free[name] for name in aliases.split() if name in free), None))
        if at is not None:
            positions[ours] = at
    return positions


def _head(sheet: Sheet, at: int) -> Column:
    return Column.of(sheet.columns[at][:_HEAD])


def _best(
    sheet: Sheet, layout: Layout, names: list[str], positions: dict[str, int], given: Mapping[str, int | None]
) -> dict[str, int]:
    """Where several names fit, the cells choose: the first column that is as good as any."""
    for ours, merit in _MERITS.items():
        if ours in positions and ours not in given:
            taken = {at for other, at in positions.items() if other != ours}
            rivals = [names.index(name) for name in layout.columns[ours].split() if name in names]
            if len(rivals := [at for at in rivals if at not in taken]) > 1:
                merits = [merit(_head(sheet, at)) for at in rivals]
                positions[ours] = next(at for at, own in zip(rivals, merits, strict=True) if own > max(merits) - 0.25)
    return positions


def _names_people(column: Column) -> float:
    return float(len(column.values) < len(column.codes) and (column.matches(_ROLE) | column.blank()).mean() < 0.5)


def _counts_up(column: Column) -> float:
    step = np.diff(column.readings()[0][column.codes][~column.blank()])
    return float((step == 1).mean()) if len(step) else 0.0


def _is_amount(column: Column) -> float:
    return float(not (column.matches(r"^([01]|true|false|yes|no)$") | column.blank()).all())


def _is_shared(column: Column) -> float:
    return float(1 < len(column.values) <= 6)


_MERITS = {"subject": _names_people, "session": _is_shared, "trial": _counts_up, "gain": _is_amount, "loss": _is_amount}


def _as_decisions(match: Match) -> Match | None:
    """Pumps that run 1, 2, 3 and start again after every pop are a count, and a row is a decision."""
    sheet, layout, positions = match
    if layout.task != "bart" or layout.kind == "bart_events" or not {"pumps", "popped"} <= {*positions}:
        return None
    count = pd.to_numeric(np.asarray(sheet.columns[positions["pumps"]][:_HEAD], object), errors="coerce").astype(float)
    filled = ~np.isnan(count)
    step, fresh = np.diff(count[filled]), count[filled][1:] <= 1
    if len(step) < 7 or not (step < 0).any() or (step == 1).mean() < 0.4:
        return None
    if not fresh[_head(sheet, positions["popped"]).matches(r"^(1|true|yes|pop|expl)")[filled][:-1]].all():
        return None
    return match._replace(layout=DECISIONS) if (fresh | (step == 1) | (step == 0)).mean() >= 0.95 else None


def _with_a_count(sheet: Sheet, positions: dict[str, int]) -> Match | None:
    """Decisions with no known name for their count: any column may be it, or else each balloon's rows."""
    if "popped" not in positions:
        return None
    if "trial" in positions:
        balloon = Column.of(sheet.columns[positions["trial"]]).codes
        nth = pd.Series(balloon).groupby(np.cumsum(np.diff(balloon, prepend=-1) != 0)).cumcount().to_numpy() + 1
        sheet = replace(sheet, header=[*sheet.header, "a count of rows"], columns=[*sheet.columns, nth])
    free = sorted({*range(len(sheet.header))} - {*positions.values()}, reverse=True)
    return next(filter(None, (_as_decisions(Match(sheet, DECISIONS, positions | {"pumps": at})) for at in free)), None)


def _checked(match: Match, columns: Mapping[str, str]) -> Match:
    sheet, _, positions = match
    for ours, theirs in columns.items():
        if theirs and ours not in positions:
            raise InputError(f"{sheet.name} has no column {theirs!r}. {_listing(sheet)} Check the spelling.")
    for ours, at in positions.items():
        for twin, name in enumerate(sheet.header):
            same_name = name == sheet.header[at] if ours in columns else plain(name) == plain(sheet.header[at])
            if twin != at and same_name and not np.array_equal(sheet.columns[twin], sheet.columns[at]):
                raise InputError(
                    f"{sheet.name} has two columns that could be {ours}: {sheet.header[at]!r} and {name!r}. "
                    f"Rename one, or choose with {spell_column(ours, name)}."
                )
    if "subject" not in positions and "subject" not in columns:
        for at, name in enumerate(sheet.header):
            if LIKE_AN_ID.search(name) and 1 < _distinct(sheet, at) <= len(sheet.rows) / 2:
                raise InputError(
                    f"{sheet.name} has no known id column, but {name!r} may be one. If so, give "
                    f"{spell_column('subject', name)}; if it is not, {spell_column('subject', '')}."
                )
    return match


def _distinct(sheet: Sheet, at: int) -> int:
    column = Column.of(sheet.columns[at])
    return len(np.unique(column.codes[~column.blank()]))


def _as_psytoolkit(sheet: Sheet) -> Sheet | None:
    """PsyToolkit's seven columns have no names, or the user's own. Its bank's arithmetic identifies it."""
    columns = [Column.of(cells) for cells in sheet.columns] if 7 <= len(sheet.columns) <= 8 else []
    if not columns or not all(column.blank().all() for column in columns[7:]):
        return None
    _, _, fee, before, after, gain, loss = (column.readings()[0][column.codes] for column in columns[:7])
    adds_up = np.isclose(after - before, gain - fee * np.abs(loss))
    if adds_up.sum() <= 0.9 * np.isfinite(before).sum():
        return None
    notes = [*sheet.notes, "Took the seven columns for PsyToolkit's, since the bank adds up"]
    return replace(sheet, header=PSYTOOLKIT, columns=sheet.columns[:7], notes=notes)


def _listing(sheet: Sheet) -> str:
    names = [name[:40] for name in sheet.header if name]
    return f"Its columns are {listing(names, 30)}." if names else "It has no header."


def _explain(
    sheet: Sheet, near: list[tuple[Match, list[str]]], task: str | None, columns: Mapping[str, str]
) -> InputError:
    for match, missing in near:
        if not missing and task not in (None, match.layout.task):
            return NotTaskData(
                f"{sheet.name} is {match.layout.name}, of task {match.layout.task!r} and not {task!r}. "
                "Give a file of that task."
            )
    general = [
        (match, missing)
        for match, missing in near
        if task in (None, match.layout.task) and not match.layout.shows and "screen" not in missing
        if {*columns} <= {*match.layout.columns}
    ]
    if not general:
        return InputError(f"{sheet.name}: no one layout has {listing(columns)}. Check columns= (--column).")
    match, missing = max(general, key=lambda entry: (1 - len(entry[1]) / len(entry[0].layout.needs), -len(entry[1])))
    found = len(match.layout.needs) - len(missing)
    if not found and task is None:
        return NotTaskData(
            f"{sheet.name} has no known layout. {_listing(sheet)} The IGT needs choice, gain and loss, and "
            f"the BART pumps and popped. Name yours, as in {spell_column('choice')}."
        )
    wanted = " or ".join(f"{ours} ({columns[ours]!r})" if columns.get(ours) else ours for ours in missing)
    # With most of a layout's columns it is a damaged data file, which must not slip out of a folder.
    damaged = found >= 2 or "pumps" in match.positions
    return (InputError if damaged else NotTaskData)(
        f"{sheet.name} has no column for {wanted}, which {match.layout.name} needs. {_listing(sheet)} "
        f"Add it, or name it with {spell_column(missing[0])}."
    )

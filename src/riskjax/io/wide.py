"""Wide IGT files, a row a person, as Steingroever et al. (2015) published them."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from riskjax.errors import InputError
from riskjax.io.cells import Column
from riskjax.io.layouts import CHOICE, GAIN, LOSS, SESSION, SUBJECT, plain
from riskjax.io.sheets import Sheet

_FAMILIES = {
    name: ours for ours, names in [("choice", CHOICE), ("gain", GAIN), ("loss", LOSS)] for name in names.split()
}
_PREFIXES = {"choice": "choice", "gain": "wi", "loss": "lo"}
WIDE_NAMES = frozenset(f"{name}{trial}" for name in _FAMILIES for trial in range(1, 11))


def families(sheet: Sheet) -> dict[str, dict[int, int]]:
    """For each of choice, gain and loss that has a column a trial: the position of each trial's column."""
    found: dict[str, dict[int, int]] = {}
    for position, name in enumerate(sheet.header):
        if (parts := re.fullmatch(r"(\D+)(\d+)", plain(name))) and parts[1] in _FAMILIES:
            found.setdefault(_FAMILIES[parts[1]], {})[int(parts[2])] = position
    # A long table may have a column for each of four decks.
    return {family: trials for family, trials in found.items() if len(trials) > 4 and len(sheet.rows)}


def set_name(path: Path) -> str:
    return re.sub(r"(?i)(choice|wi|lo)[_ -]?", "", path.stem, count=1) or path.parent.name


def set_paths(path: Path, family: str) -> dict[str, Path]:
    """Where the files of the set that `path` belongs to should be."""
    return {
        other: path.with_name(re.sub(_PREFIXES[family], prefix, path.name, count=1, flags=re.IGNORECASE))
        for other, prefix in _PREFIXES.items()
    } | {family: path}


def gather(sheet: Sheet, path: Path | None, load: Callable[[Path], Sheet]) -> dict[str, Sheet]:
    """The sheet that holds each of choice, gain and loss."""
    own = families(sheet)
    paths = set_paths(path, next(iter(own))) if path else {}
    sheets = {}
    for family, prefix in _PREFIXES.items():
        other = paths.get(family)
        sheets[family] = load(other) if family not in own and other and other.is_file() else sheet
        if family not in families(sheets[family]):
            wanted = other.name if other and other != path else f"{prefix}_100.csv"
            raise InputError(
                f"{sheet.name} has a column for each trial, but there is no {family} to go with it. "
                f"Put the set's three files, named like {wanted}, in one folder."
            )
    return sheets


def to_long(sheets: dict[str, Sheet], prefix: str) -> Sheet:
    """One sheet with a row a trial. Its rows keep the numbers of the file of choices."""
    first = sheets["choice"]
    ids = {family: _ids(sheet) for family, sheet in sheets.items()}
    trials = sorted(families(first)["choice"])
    header, columns = ["trial"], [np.tile(trials, len(first.rows))]
    for family, sheet in sheets.items():
        positions = families(sheet)[family]
        if sorted(positions) != trials or not np.array_equal(ids[family], ids["choice"]):
            raise InputError(
                f"{sheet.name} and {first.name} differ in their people or trials. "
                "Give every file of the set the same rows, in the same order, and the same trials."
            )
        header.append(family if sheet is first else f"{family} ({sheet.name})")
        columns.append(np.column_stack([sheet.columns[positions[trial]] for trial in trials]).ravel())
    header.append("subject")
    columns.append(np.repeat(np.where(ids["choice"] == "", "", prefix + ids["choice"]), len(trials)))
    for name, cells in zip(first.header, first.columns, strict=True):
        if plain(name) in SESSION.split():
            header.append(name)
            columns.append(np.repeat(np.asarray(cells), len(trials)))
    rows = np.repeat(first.rows, len(trials))
    return Sheet(first.name, first.stem, header, columns, rows, first.decimal_comma, first.notes)


def _ids(sheet: Sheet) -> np.ndarray:
    if sheet.header[-1] == "" and plain(sheet.header[0]) in WIDE_NAMES and any(sheet.columns[-1] != ""):
        sheet.header = ["", *sheet.header[:-1]]  # a spreadsheet put the first trial's name over R's row names
    names = [plain(name) for name in sheet.header]
    named = [names.index(name) for name in SUBJECT.split() if name in names]
    if not named and names[0] in WIDE_NAMES:
        return np.arange(1, len(sheet.rows) + 1).astype(str).astype(object)
    column = Column.of(sheet.columns[named[0] if named else 0]).translated(str)
    return column.values[column.codes]

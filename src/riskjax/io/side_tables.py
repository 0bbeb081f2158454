"""Tables beside the trials: covariates, self-reports and parameters in, results out."""

import os
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd

from riskjax.errors import InputError
from riskjax.io.cells import NUMBER, Column
from riskjax.io.labels import FORMULA, as_label, as_session, typed_sessions
from riskjax.io.layouts import SESSION, SUBJECT, plain
from riskjax.io.limits import check_limit
from riskjax.io.sheets import Sheet, from_file, from_frame
from riskjax.io.sources import as_path

_KEYS = {"subject": SUBJECT.split(), "session": SESSION.split()}


class SideTable(NamedTuple):
    """`frame` is indexed by the row numbers that a user sees. `notes` say how it was understood."""

    name: str
    frame: pd.DataFrame
    notes: list[str]


def read_table(source: str | os.PathLike[str] | pd.DataFrame) -> pd.DataFrame:
    """A table of covariates, self-reports or parameters, with ids and sessions that match a cohort's.

    The id column becomes `subject` and the session column `session`, where there are such. A column of
    numbers is numeric, any other is text, and blanks are NaN. A DataFrame's categories are kept.
    """
    return side_table(source).frame.reset_index(drop=True)


def side_table(source: Any) -> SideTable:
    sheet = from_frame(source) if isinstance(source, pd.DataFrame) else _only_sheet(source)
    columns = [Column.of(cells) for cells in sheet.columns]
    filled = np.logical_or.reduce([column.matches(".") for column in columns])
    if not np.any(filled):
        raise InputError(sheet.why_empty)
    plain_names, names = [plain(name) for name in sheet.header], list(sheet.header)
    for ours, aliases in _KEYS.items():
        if found := [plain_names.index(alias) for alias in aliases if alias in plain_names]:
            sheet.notes += [f"Took {names[found[0]]} for the {ours}"] * (names[found[0]] != ours)
            names[found[0]] = ours
    table: dict[str, Any] = {}
    for name, column, cells in zip(names, columns, sheet.columns, strict=True):
        if name in table:
            raise InputError(f"{sheet.name} has two columns named {name!r}. Rename one.")
        if name in _KEYS:
            table[name] = _labels(name, column.take(filled), sheet.name, sheet.rows[filled])
        elif isinstance(cells.dtype, pd.CategoricalDtype):
            table[name] = cells.array[filled]
        elif name or not column.blank().all():
            table[name or f"column {len(table) + 1}"] = _values(name, column.take(filled), sheet, sheet.rows[filled])
    return SideTable(sheet.name, pd.DataFrame(table).set_axis(sheet.rows[filled]), sheet.notes)


def _only_sheet(source: Any) -> Sheet:
    path = as_path(source)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the table's file.")
    check_limit("bytes", path.stat().st_size, path.name)
    sheets = from_file(path, path.name, {*_KEYS["subject"], *_KEYS["session"]})
    with_ids = [sheet for sheet in sheets if {*map(plain, sheet.header)} & {*_KEYS["subject"]}] or sheets
    if len(with_ids) > 1:
        raise InputError(f"{path.name} has several sheets that could be the table. Save the one as a file.")
    return with_ids[0]


def _labels(ours: str, column: Column, file: str, rows: np.ndarray) -> pd.Series:
    column = column.translated(as_label if ours == "subject" else as_session)
    if (blank := (column.values == "")[column.codes]).any():
        raise InputError(f"{file}, row {rows[blank.argmax()]}: {ours} is blank. Fill it in, or remove the row.")
    codes, labels = pd.factorize(column.values[column.codes])
    typed = labels.tolist() if ours == "subject" else typed_sessions(labels.tolist())
    return pd.Series(typed).take(codes).reset_index(drop=True)


def _values(name: str, column: Column, sheet: Sheet, rows: np.ndarray) -> pd.Series:
    if column.matches("%$").any() and (column.blank() | column.matches("%$")).all():
        stripped = column.translated(lambda text: text.removesuffix("%"))
        column = column if np.isnan(stripped.readings()).all() else stripped
    number, other = column.numbers(np.zeros(len(column.codes), dtype=int), np.array([sheet.decimal_comma]))
    # "None" and "-" are answers in a column of text, and gaps only among numbers.
    if (column.blank() | ~np.isnan(number)).all():
        if (doubt := _misplaced_mark(number, other)).any():
            at = int(doubt.argmax())
            raise InputError(
                f"{sheet.name}, row {rows[at]}: {name} is {column.cell(at)}, which could be {number[at]:g} or "
                f"{other[at]:g}. Write the column without thousands marks, and with four decimals if it has any."
            )
        whole = ((number % 1 == 0) & (np.abs(number) < 2**53)).all()
        return pd.Series(number.astype(np.int64) if whole else number)
    text = column.translated(as_label)
    return pd.Series(text.values[text.codes].tolist()).mask(column.matches(r"^(|na|n/a|#n/a|nan)$"))


def _misplaced_mark(number: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The cells, such as 1.250, whose other reading is nearer in size to the cells that have only one."""
    certain = np.abs(number[np.isnan(other) & (np.abs(number) > 0)])
    if not certain.size:
        return np.zeros(len(number), bool)
    taken, left = np.abs(np.log1p(np.abs([number, other])) - np.log1p(np.median(certain)))
    return left < taken


def write_csv(
    frame: pd.DataFrame, target: str | os.PathLike[str] | IO[str], *, separator: str = ",", blank: str = ""
) -> None:
    """Write CSV without the index. Text that a spreadsheet would run, such as =1+1, follows an apostrophe."""
    safe = frame.copy(deep=False)
    for at, (_, cells) in enumerate(frame.items()):
        if cells.dtype.kind == "O":
            safe.isetitem(at, _inert(cells, blank))
    safe.columns = _inert(pd.Series(frame.columns.to_flat_index(), dtype=object))
    safe.to_csv(target, sep=separator, na_rep=blank, index=False, lineterminator="\n")


def _inert(cells: pd.Series, blank: str = "") -> np.ndarray:
    codes, values = pd.factorize(cells)
    text = pd.Series([str(value) for value in values], dtype=object)
    risky = text.str.match(FORMULA) & ~text.str.match(NUMBER)
    return np.append(text.mask(risky, "'" + text).to_numpy(), blank)[codes]

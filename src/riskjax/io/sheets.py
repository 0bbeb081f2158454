"""From a file to its header and cells, wherever in the file the table starts and however it was saved."""

import csv
import io
import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from bs4.dammit import UnicodeDammit

from riskjax.errors import InputError
from riskjax.io import formats, records
from riskjax.io.layouts import plain
from riskjax.io.limits import check_limit
from riskjax.io.options import spell

HEAD_ROWS = 60

_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average)\W*", re.IGNORECASE)
_UNIT = re.compile(r"[(\[].*[)\]]|[$€£#%-]|m?s(ec(onds)?)?|usd|eur|dollars|cents|points|count", re.IGNORECASE)
_TOO_LONG = "more cells than the header has names. Remove the stray separator, or quote the cell that holds it."
_UNCLOSED = "a quotation mark is not closed, and takes in the rows below. Remove it."
_ENCODING = f"the encoding, as in {spell('encoding', 'cp1251')}"
_NUMERAL = re.compile(r"-?[\d.,]+")


@dataclass
class Sheet:
    """A table as found, with nothing interpreted.

    Attributes:
        name: What messages call it.
        stem: What stands in for a missing id column.
        header: The column names, blank where there is none.
        columns: The cells, an array for each name.
        rows: For each row, the number that a user sees.
        decimal_comma: Whether the file as a whole seems to use decimal commas.
        notes: What was left out or assumed.
        fault: Why there are no rows, for a text that is no table, such as a README.
        origin: Its whole path without the suffix, and its title in a file of several.
        walked: Whether it was met in a folder, so that its place among the files means nothing.
    """

    name: str
    stem: str
    header: list[str]
    columns: list[Any]
    rows: np.ndarray
    decimal_comma: bool = False
    notes: list[str] = field(default_factory=list)
    fault: str = ""
    origin: str = ""
    walked: bool = False

    @property
    def names(self) -> list[str]:
        """The header, with "column 3" for a name that is blank or comes again."""
        if all(self.header) and len({*self.header}) == len(self.header):
            return self.header
        return [
            name if name and name not in self.header[:at] else f"column {at + 1}" for at, name in enumerate(self.header)
        ]

    @property
    def why_empty(self) -> str:
        return self.fault or f"{self.name} has no rows of data. Export it again."


def from_frame(frame: pd.DataFrame, name: str = "the DataFrame", stem: str = "1") -> Sheet:
    check_limit("rows", len(frame), name)
    if levels := [level for level in frame.index.names if level is not None and level not in frame.columns]:
        frame = frame.reset_index(levels)
    header = [str(label[-1] if isinstance(label, tuple) else label).strip() for label in frame.columns]
    return Sheet(name, stem, header, [cells for _, cells in frame.items()], np.arange(1, len(frame) + 1))


def from_file(path: Path, name: str, known: Collection[str], encoding: str | None = None) -> list[Sheet]:
    """The tables in a file. The header is the row with most of the `known` names."""
    suffix = path.suffix.lower()
    try:
        if suffix in formats.READABLE and suffix not in formats.TEXT + formats.JSON:
            return _from_binary(path, name, known)
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{name} cannot be opened: {error.strerror}. Check its permissions.") from error
    formats.refuse_other_format(name, suffix, data)
    check_limit("rows", data.count(b"\n") - 1, name)
    text, used = _decode(data, name, encoding)
    if text[:100].lstrip().startswith(records.EPRIME_START):
        sheet = _from_records(*records.eprime_records(text), name, path.stem)
    elif suffix in formats.JSON or records.JSON_START.match(text):
        sheet = _from_json(text, name, path.stem, known)
    else:
        sheet = _from_text(text, name, path.stem, known)
    if used != encoding and not used.startswith("utf"):
        sheet.notes.insert(0, f"Read text that is not Unicode as {used}; if ids look wrong, give {_ENCODING}")
    return [sheet]


def _from_binary(path: Path, name: str, known: Collection[str]) -> list[Sheet]:
    try:
        tables: dict[str, Any] = (formats.worksheets if path.suffix.lower() in formats.EXCEL else formats.frames)(
            path, name
        )
    except (InputError, PermissionError):
        raise
    except Exception as error:  # the libraries raise a dozen kinds for a damaged file
        raise InputError(f"{name} is damaged or is no {path.suffix} file ({error}). Save it again.") from error
    sheets = []
    for title, table in tables.items():
        label, stem = (name, path.stem) if len(tables) == 1 else (f"{name} [{title}]", f"{path.stem} {title}")
        if isinstance(table, pd.DataFrame):
            sheets.append(from_frame(table, label, stem))
        else:
            grid, rows = table
            start, header = _find_header([[str(cell).strip() for cell in row] for row in grid[:HEAD_ROWS]], known)
            sheets.append(_trimmed(Sheet(label, stem, header, list(grid[start:].T), rows[start:])))
    fault = f"{name} holds no data frame. Save the trials as one." * (path.suffix.lower() in formats.R_DATA)
    return sheets or [Sheet(name, path.stem, [], [], np.arange(0), fault=fault)]


def _from_records(found: list[records.Record], rows: Sequence[int], name: str, stem: str) -> Sheet:
    frame = pd.DataFrame(found, dtype=object)
    columns = [cells.to_numpy() for _, cells in frame.items()]
    return Sheet(name, stem, [str(label).strip() for label in frame], columns, np.array(rows, dtype=int))


def _from_json(text: str, name: str, stem: str, known: Collection[str]) -> Sheet:
    try:
        found = records.json_records(text)
    except (json.JSONDecodeError, RecursionError) as error:
        fault = f"{name} is not valid JSON ({error}). Export it again."
        if _known_in(list({*re.findall(r'"([^"]+)" *:', text[:100_000])}), known) > 1:
            raise InputError(fault) from None
        return Sheet(name, stem, [], [], np.arange(0), fault=fault)
    return _from_records(found, range(1, len(found) + 1), name, stem)


def _from_text(text: str, name: str, stem: str, known: Collection[str]) -> Sheet:
    lines = [line + "\n" for line in text[:2_000_000].split("\n", 5 * HEAD_ROWS)[: 5 * HEAD_ROWS]]
    try:
        separator, head, ends = _find_separator(lines, known)
    except csv.Error as error:
        return Sheet(name, stem, [], [], np.arange(0), fault=f"{name} is not a table ({error}).")
    start, header = _find_header(head, known)
    sample = "\n".join(cell for row in head[start:] for cell in row)
    commas, points = (len(re.findall(rf"(?m)\d[{mark}](\d\d?|\d{{4,}})$", sample)) for mark in ",.")
    sheet = Sheet(name, stem, header, [], np.arange(0), (commas, separator == ";") > (points, False))

    skipped = ends[start - 1] if start else 0
    width = max(map(len, [header, *head[start:]])) + 1  # one to spare, for a separator at the end of a row
    text = text[sum(map(len, lines[:skipped])) :]
    try:
        return _filled(sheet, text, separator, width, skipped) if text else sheet
    except InputError as error:
        if _known_in(header, known) > 1 or not any(header):
            raise
        return Sheet(name, stem, header, [], np.arange(0), fault=str(error))


def _decode(data: bytes, name: str, encoding: str | None) -> tuple[str, str]:
    """The text, with one kind of line end, and its encoding."""
    decoded = UnicodeDammit(data or b"\n", [encoding] if encoding else [], user_encodings=["utf-8", "cp1252"])
    text = (decoded.unicode_markup or "").replace("\r\n", "\n").replace("\r", "\n").rstrip("\n\x1a")
    marks = {"\0": "a NUL character"} | ({"\ufffd": "bytes"} if decoded.contains_replacement_characters else {})
    for mark, what in marks.items():
        if (at := text.find(mark)) >= 0:
            row = text.count("\n", 0, at) + 1
            raise InputError(
                f"{name}, row {row}: {what} that cannot be read as text. Save the table as CSV in UTF-8, "
                f"or give {_ENCODING}."
            )
    return text, str(decoded.original_encoding)


def _filled(sheet: Sheet, body: str, separator: str, width: int, skipped: int) -> Sheet:
    # Under a header of our own, pandas refuses a row that is too long; under `names` it would cut it short.
    try:
        frame = pd.read_csv(
            io.BytesIO(("\n" * skipped + separator.join("_" * width) + "\n" + body).encode()),
            sep=r"\s+" if separator == " " else separator,
            skiprows=skipped,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        if line := re.search(r"in line (\d+)", str(error)):
            raise InputError(f"{sheet.name}, row {int(line[1]) - 1}: {_TOO_LONG}") from error
        line = re.search(r"at row (\d+)", str(error))
        place = f", row {line[1]}" if line else ""
        raise InputError(f"{sheet.name}{place}: {_UNCLOSED}") from error
    # One array is quicker for a folder of small files, but would copy a large one.
    sheet.columns = [cells.to_numpy() for _, cells in frame.items()] if len(frame) > 1000 else list(frame.to_numpy().T)
    sheet.rows = np.arange(len(frame)) + skipped + 1
    if len(frame) <= body.count("\n"):
        sheet.rows += _lines_inside_cells(sheet, separator)
    return _trimmed(_aligned(sheet))


def _lines_inside_cells(sheet: Sheet, separator: str) -> np.ndarray:
    """For each row, the line breaks in the quoted cells above it."""
    breaks = np.zeros(len(sheet.rows), dtype=int)
    for cells in sheet.columns:
        codes, values = pd.factorize(cells)
        inside = np.array([value.count("\n") for value in values])
        like_rows = np.array([value.count(separator) >= len(sheet.header) - 1 for value in values])
        if (swallowed := (inside > 0) & like_rows).any() and separator != " ":
            raise InputError(f"{sheet.name}, row {sheet.rows[swallowed[codes].argmax()]}: {_UNCLOSED}")
        breaks += inside[codes]
    return np.cumsum(breaks) - breaks


def _find_separator(lines: list[str], known: Collection[str]) -> tuple[str, list[list[str]], list[int]]:
    """The separator that reveals most known names, or else splits most rows alike; and those first rows."""
    best: Any = None
    for separator in "\t;,| ":
        if best and not any(separator in line for line in lines[:HEAD_ROWS]):
            continue
        if separator == " " and best[0][0] > 0 and best[0][1] > 0.5:
            break  # spaces would split a title into words that may look like column names
        source = (line.strip() + "\n" for line in lines) if separator == " " else lines
        reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
        found = [([cell.strip() for cell in row], reader.line_num) for row in islice(reader, HEAD_ROWS)]
        head, ends = [row for row, _ in found], [end for _, end in found]
        widths = np.bincount([len(row) for row in head if any(row)], minlength=3)
        score = (max(_known_in(row, known) for row in head), widths[2:].max() / (widths.sum() or 1))
        if best is None or score > best[0]:
            best = score, separator, head, ends
    return best[1:]


def _known_in(row: Sequence[str], known: Collection[str]) -> int:
    return len([cell for cell in row if cell[:1] not in "-0123456789" and plain(cell) in known])


def _find_header(head: list[list[str]], known: Collection[str]) -> tuple[int, list[str]]:
    """The number of rows above the data, and the column names."""
    filled = [sum(map(bool, row)) for row in head]
    scores = [(_known_in(row, known), 2 * n > max(filled)) for row, n in zip(head, filled, strict=True)]
    at = scores.index(max(scores))
    if all(_NUMERAL.fullmatch(cell) for cell in head[at] if cell):
        return at, [""] * len(head[at])
    return at + 1, head[at]


def _aligned(sheet: Sheet) -> Sheet:
    """Give every column a name, and refuse a row with more cells than names."""
    named = len(sheet.header)
    if named and (sheet.columns[named] != "").sum() > 0.5 * (sheet.columns[0] != "").sum():
        first = pd.Series(sheet.columns[0])
        if first[first != ""].is_unique:  # R writes row names, and no header for them
            sheet.header, named = ["", *sheet.header], named + 1
            sheet.notes.append("Took the first column for row names, since the header is one name short")
    for cells in sheet.columns[named:]:
        if any(sheet.header) and (extra := cells != "").any() and any(map(str.strip, pd.unique(cells))):
            raise InputError(f"{sheet.name}, row {sheet.rows[extra.argmax()]}: {_TOO_LONG}")
    sheet.columns = sheet.columns[:named]
    return sheet


def _trimmed(sheet: Sheet) -> Sheet:
    """Without the units under the header, nor the totals, remarks and empty rows under the data."""

    def filled(at: int) -> list[str]:
        return [text for cells in sheet.columns if (text := str(cells[at]).strip())]

    def leave_out(at: int, what: str) -> None:
        sheet.notes.append(f"Left out row {sheet.rows[at]}, {what}")

    start, stop = 0, len(sheet.rows)
    if stop and filled(0) and all(map(_UNIT.fullmatch, filled(0))):
        leave_out(0, "which gives units")
        start = 1
    while stop > start:
        cells = filled(stop - 1)
        if cells and _SUMMARY.fullmatch(cells[0]) and not (stop > 1 and filled(stop - 2)[:1] == cells[:1]):
            leave_out(stop - 1, f"a summary row ({cells[0]})")
        elif len(cells) == 1 and len(sheet.columns) > 2 and re.search(r"\D \D|^[#`]", cells[0]):
            leave_out(stop - 1, "a remark under the table")
        elif cells:
            break
        stop -= 1
    sheet.columns, sheet.rows = [cells[start:stop] for cells in sheet.columns], sheet.rows[start:stop]
    return sheet

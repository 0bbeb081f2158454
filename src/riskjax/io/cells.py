"""What a column's cells say. The work is done once for each distinct value, and spread over the rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from riskjax.io.labels import respelled

BLANK = r"^(|na|n/a|#n/a|nan|<na>|none|null|\.|\[\]|[$€£]? *[-\x{2013}\x{2014}] *[$€£]?)$"
NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_NEGATIVE = r"^[\x{2212}\x{2013}](.+)$|^\((.+)\)$|^(.+)-$"  # a typeset minus, and accountants' forms
_TWO_NUMBERS = r"\d[\s\p{Z}'\x{2019}]+(\d\d?|\d{4,})(\D|$)"  # a gap that is not between thousands
_DRESSING = r"[\s\p{Z}\p{Sc}'\x{2019}]|^(USD|EUR|GBP)|(USD|EUR|GBP)$"


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(text, pattern, ignore_case=True).to_numpy(zero_copy_only=False)


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if pd.isna(value):
        return ""
    return str(int(value)) if isinstance(value, float | np.floating) and float(value).is_integer() else str(value)


def _parse(text: pa.Array, decimal: str, thousands: str) -> np.ndarray:
    grouped = pa.array(matches(text, rf"^[+-]?[1-9]\d{{0,2}}(\{thousands}\d{{3}})+(\{decimal}\d*)?$"))
    text = pc.if_else(grouped, pc.replace_substring(text, thousands, ""), text)
    valid = ~matches(text, "\\" + thousands)
    text = pc.replace_substring(text, decimal, ".")
    numbers = pc.if_else(pa.array(valid & matches(text, NUMBER)), text, "nan").cast(pa.float64())
    return numbers.to_numpy(zero_copy_only=False)


@dataclass(frozen=True)
class Column:
    """A column as its distinct `values` and, for each row, a code into them."""

    codes: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, cells: Any) -> "Column":
        try:
            codes, values = pd.factorize(cells)
            if (codes < 0).any():  # looking for blanks beforehand would double the time
                codes, values = pd.factorize(cells, use_na_sentinel=False)
        except TypeError:  # a list in a cell, as PsychoPy's mouse gives
            codes, values = pd.factorize(pd.Series(cells).map(str))
        if not isinstance(values.dtype, np.dtype):
            values = values.astype(object)  # or whole numbers beside a blank would pass through floats
        return cls(codes.astype(np.int32), np.asarray(values))

    @classmethod
    def of_labels(cls, cells: Any) -> "Column":
        """With one code for the spellings of each label, if there are few."""
        column = cls.of(pd.Series(cells, dtype=cells.dtype, copy=False))
        if len(column.values) > 50:
            return column
        same = respelled(column.text.to_pylist())
        return column.translated(lambda text: same.get(text, text))

    @property
    def _is_numeric(self) -> bool:
        return self.values.dtype.kind in "iuf"

    @cached_property
    def _is_text(self) -> bool:
        return pd.api.types.infer_dtype(self.values, skipna=False) == "string"

    @cached_property
    def text(self) -> pa.Array:
        """The distinct values as trimmed text."""
        values = self.values if self._is_text else [_as_text(value) for value in self.values]
        text = pc.utf8_trim_whitespace(pa.array(values, pa.large_string()))
        return pc.replace_substring_regex(text, r'^="(.*)"$', r"\1")  # how spreadsheets keep leading zeros

    def take(self, rows: np.ndarray) -> "Column":
        return Column(self.codes[rows], self.values)

    def cell(self, row: int) -> str:
        return _as_text(self.values[self.codes[row]]).strip()

    def matches(self, pattern: str) -> np.ndarray:
        found = matches(pc.utf8_normalize(self.text, "NFKC"), pattern)
        return found[self.codes] if found.any() else np.zeros(len(self.codes), dtype=bool)

    def has(self, pattern: str) -> bool:
        """Whether any value matches, in a row that is left or not."""
        return not self._is_numeric and bool(matches(self.text, pattern).any())

    def blank(self) -> np.ndarray:
        return np.isnan(self.values)[self.codes] if self._is_numeric else self.matches(BLANK)

    def translated(self, meaning: Callable[[str], Any]) -> "Column":
        """The column of what each cell means; cells that mean the same get one code."""
        merged = Column.of(np.array([meaning(text) for text in self.text.to_pylist()], dtype=object))
        return Column(merged.codes[self.codes], merged.values)

    def readings(self) -> tuple[np.ndarray, np.ndarray]:
        """Each distinct value as a number under a decimal point, and under a decimal comma; else NaN."""
        if self._is_numeric:
            return self.values.astype(float), self.values.astype(float)
        text = pc.replace_substring_regex(pc.utf8_normalize(self.text, "NFKC"), _DRESSING, "")
        text = pc.replace_substring_regex(text, _NEGATIVE, r"-\1\2\3")
        text = pc.if_else(pa.array(matches(self.text, _TWO_NUMBERS)), "", text)
        point, comma = _parse(text, ".", ","), _parse(text, ",", ".")
        if self._is_text:
            return point, comma
        return point, np.where([isinstance(value, str) for value in self.values], comma, point)

    def numbers(self, file: np.ndarray, comma_files: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's number (NaN if none), and its other reading where nothing in the column excludes it.

        A cell such as 1,250 follows the cells of its file's column that can be read in one way only.
        Without any, it follows `comma_files`: whether each file as a whole seems to have decimal commas.
        """
        point, comma = self.readings()
        point, comma = (np.where(np.isinf(reading), np.nan, reading) for reading in (point, comma))
        number = np.where(np.isnan(point), comma, point)[self.codes]
        other = np.full(len(number), np.nan)
        if (differ := (point != comma) & ~np.isnan(point) & ~np.isnan(comma)).any():
            rows = np.flatnonzero(differ[self.codes])
            lead = (np.isnan(point).astype(int) - np.isnan(comma))[self.codes]
            votes = np.bincount(file, lead, minlength=len(comma_files))[file[rows]]
            use_comma = np.where(votes == 0, comma_files[file[rows]], votes > 0)
            point, comma = point[self.codes[rows]], comma[self.codes[rows]]
            number[rows] = np.where(use_comma, comma, point)
            other[rows] = np.where(votes == 0, np.where(use_comma, point, comma), np.nan)
        return number, other

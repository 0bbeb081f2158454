"""The rows of all files of one layout, under our column names, with the means to refuse or leave one out."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskjax.errors import InputError, listing
from riskjax.io import labels
from riskjax.io.cells import Column
from riskjax.io.layouts import LIKE_AN_ID, OPTIONAL, TIDY, plain
from riskjax.io.limits import check_limit
from riskjax.io.options import spell, spell_column
from riskjax.io.recognise import Match

YES, NO = r"1([.,]0*)?|true|t|yes|y|wahr|vrai", r"0([.,]0*)?|false|f|no|n|falsch|faux"
SAMPLE = 50_000  # this many rows show what kind of column an unused one is


def count(number: Any, noun: str) -> str:
    return f"{number:,} {noun}{'s' * int(number != 1)}"


class Table:
    """Rows on their way to a cohort. Builders narrow it in place, and it keeps the account.

    Attributes:
        columns: The cells as found.
        values: Arrays with an entry a row, kept in step as rows move: `file`, `row`, and what builders add.
        unused_names: The columns that nothing has accounted for yet.
    """

    def __init__(self, matches: list[Match], options: dict[str, Any], notes: list[str]) -> None:
        self.matches, self.options, self.notes = matches, options, notes
        self.layout = matches[0].layout
        self.sheets = [match.sheet for match in matches]
        self.values = {
            "file": np.repeat(np.arange(len(matches)), [len(sheet.rows) for sheet in self.sheets]),
            "row": np.concatenate([sheet.rows for sheet in self.sheets]),
        }
        used = [ours for ours in self.layout.columns if any(ours in match.positions for match in matches)]
        self.columns = {ours: Column.of(self._stack([match.positions.get(ours) for match in matches])) for ours in used}
        self.labels: dict[str, Column] = {}
        self.has_ids = "subject" in self
        self.names = list(dict.fromkeys(name for sheet in self.sheets for name in sheet.names))
        self.unused_names = self._unused_names()
        self._adopted: dict[str, str] = {}
        self._whole: dict[str, Column] = {}
        self._stacked: dict[str, Any] = {}
        if self.unused_names or options["practice"]:
            self.values["at"] = np.arange(len(self), dtype=np.int32)
        self._describe()
        self._drop_repeated_headers()
        self._label("subject", labels.as_label, labels.subject_in_name)
        self._label("session", labels.as_session, labels.session_in_name)

    def __len__(self) -> int:
        return len(self.values["row"])

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def _stack(self, places: list[int | None]) -> Any:
        parts = [
            np.full(len(sheet.rows), "", dtype=object) if at is None else sheet.columns[at]
            for sheet, at in zip(self.sheets, places, strict=True)
        ]
        return parts[0] if len(parts) == 1 else np.concatenate([np.asarray(part, object) for part in parts])

    def _unused_names(self) -> list[str]:
        """A phase only marks practice, so it counts as unused. A column that the user turned down does not."""
        declined = [ours for ours, theirs in self.options["columns"].items() if not theirs]
        aliases = {alias for ours in declined for alias in self.layout.columns.get(ours, "").split()}
        names: dict[str, None] = {}
        for sheet, _, positions in self.matches:
            used = {at for ours, at in positions.items() if ours != "phase"}
            names |= {name: None for at, name in enumerate(sheet.names) if at not in used}
        ours = {"file", "row"} if self.is_tidy else set()
        return [
            name
            for name in names
            if name not in ours and plain(name) not in aliases
            if not ("subject" in declined and LIKE_AN_ID.search(name))
        ]

    def _cells(self, name: str) -> Any:
        if name not in self._stacked:
            places = [names.index(name) if name in (names := sheet.names) else None for sheet in self.sheets]
            cells = self._stack(places)
            self._stacked[name] = cells.array if isinstance(cells, pd.Series) else cells
        return self._stacked[name]

    def unused(self, name: str, rows: np.ndarray | None = None) -> Column:
        """A column by the file's name for it, in all rows or in `rows`."""
        if rows is not None:
            return Column.of_labels(self._cells(name)[self.values["at"][rows]])
        if name not in self._whole:
            self._whole[name] = Column.of_labels(self._cells(name))
        return self._whole[name].take(self.values["at"])

    @cached_property
    def _restless(self) -> set[str]:
        if len(self) <= SAMPLE:
            return set()
        codes = {name: self.unused(name, np.arange(SAMPLE)).codes for name in self.unused_names}
        return {name for name, code in codes.items() if (code[1:] != code[:-1]).mean() > 0.6 and code.max() > 2}

    @property
    def steady(self) -> list[str]:
        """The unused columns, less those of a large table that change too often to mark anything."""
        return [name for name in self.unused_names if name not in self._restless]

    def use(self, name: str, ours: str | None = None) -> None:
        """Count a column as accounted for, and have it stand for one of `ours`."""
        if ours:
            self.columns[ours], self._adopted[ours] = self.unused(name), name
            self.notes.append(f"Took {name} for {ours}.")
        self.unused_names.remove(name)

    def _describe(self) -> None:
        files: dict[str, list[str]] = {}
        for sheet, _, positions in self.matches:
            pairs = [(ours, sheet.header[at]) for ours, at in positions.items() if ours != "phase"]
            meaning = ", ".join(
                theirs if ours == theirs.split(" (")[0] else f"{ours} = {theirs}" for ours, theirs in pairs
            )
            files.setdefault(meaning, []).append(sheet.name)
        self.notes += [f"Read {listing(names, 2)} as {self.layout.name}: {how}." for how, names in files.items()]

    def _drop_repeated_headers(self) -> None:
        repeated = np.ones(len(self), dtype=bool)
        for ours in self.layout.needs:
            column, names = self.columns[ours], {self.name(ours, file) for file in range(len(self.sheets))}
            if column.values.dtype != object:
                return
            repeated &= np.array([str(value).strip() in names for value in column.values])[column.codes]
        if len(self.layout.needs) > 1 and repeated.any():
            if "subject" not in self:
                self.refuse(repeated, "the header comes again, and no id column tells people apart. Add one.")
            self.drop(repeated, "repeating the header")

    def _label(self, ours: str, from_cell: Callable[[str], str], from_name: Callable[[str], str]) -> None:
        """Labels come from the column or, for a file that has none or an empty one, from its name."""
        column = self.columns.pop(ours, Column(np.zeros(len(self), dtype=int), np.array([""], dtype=object)))
        if ours == "subject":
            check_limit("people", len(column.values) - 1)
        column = column.translated(from_cell)
        given = self.in_file((column.values != "")[column.codes])
        if not given.all():
            names = np.array([from_name(stem) for stem in self._stems()], dtype=object)
            merged = Column.of(np.concatenate([column.values, names]))
            codes = np.where(given, column.codes, len(column.values) + self.values["file"])
            column = Column(merged.codes[codes], merged.values)
            if ours == "subject":
                ids = listing(pd.unique(names[pd.unique(self.values["file"][~given])]), 3)
                self.notes.append(f"With no id column, a file is one person, named after it: {ids}.")
        self.labels[ours] = column

    def _stems(self) -> list[str]:
        """The files' names or, where all have one name and each has a folder, the folders' names."""
        stems = [sheet.stem for sheet in self.sheets]
        folders = [Path(sheet.name).parent.name for sheet in self.sheets]
        by_folder = len({*stems}) == 1 < len({*folders}) == len(folders) and "sub-" not in stems[0]
        return folders if by_folder else stems

    def name(self, ours: str, file: int = 0) -> str:
        sheet, _, positions = self.matches[file]
        return sheet.header[positions[ours]] if ours in positions else self._adopted.get(ours, ours)

    @property
    def sources(self) -> np.ndarray:
        """For each file, a number that it shares with those among which its place means something."""
        return np.array([at + 1 if sheet.walked else 0 for at, sheet in enumerate(self.sheets)])

    @property
    def is_tidy(self) -> bool:
        """Whether the columns are just those that `simulate` writes."""
        tidy = {"subject", "session", "trial", *TIDY[self.layout.task]}
        return all({*sheet.header} - {"file", "row", *OPTIONAL} == tidy - OPTIONAL for sheet in self.sheets)

    def in_file(self, mask: np.ndarray) -> np.ndarray:
        """For each row, whether `mask` holds anywhere in its file."""
        file = self.values["file"]
        if len(self.sheets) == 1:
            return np.full(len(file), mask.any())
        return np.bincount(file[mask], minlength=len(self.sheets)).astype(bool)[file]

    def place(self, at: int) -> str:
        subject = self.labels["subject"].cell(at) if self.labels else ""
        person = f", person {subject}" if subject else ""
        return f"{self.sheets[self.values['file'][at]].name}{person}, row {self.values['row'][at]}"

    def people(self, mask: np.ndarray) -> str:
        subject = self.labels["subject"]
        return listing(subject.values[pd.unique(subject.codes[mask])])

    def refuse(self, mask: np.ndarray, problem: str, column: str | None = None) -> None:
        """Raise for the first row in `mask`, if any, quoting its cell in `column`."""
        if mask.any():
            at, others = int(mask.argmax()), int(mask.sum()) - 1
            if column:
                cell = self.columns[column].cell(at)
                shown = repr(cell[:40]) if cell else "blank"
                problem = f"{self.name(column, self.values['file'][at])} is {shown}, {problem}"
            more = f" (and {count(others, 'more row')})" if others else ""
            raise InputError(f"{self.place(at)}{more}: {problem}")

    def note(self, mask: np.ndarray, what: str) -> None:
        """Say `what` of the rows in `mask`, if any; {rows} stands for their number."""
        if mask.any():
            rows, first = count(mask.sum(), "row"), "first at " * int(mask.sum() > 1)
            self.notes.append(f"{what.replace('{rows}', rows)} ({first}{self.place(int(mask.argmax()))}).")

    def drop(self, mask: np.ndarray, why: str) -> None:
        if not mask.any():
            return
        if mask.all():
            raise InputError(f"{self.place(0)}: there are only rows {why}. Give a file with trials in it.")
        self.note(mask, f"Left out {{rows}} {why}")
        if subject := self.labels.get("subject"):
            kept = np.bincount(subject.codes[~mask], minlength=len(subject.values)) > 0
            if (gone := ~(kept | (subject.values == ""))[subject.codes]).any():
                self.notes.append(f"That leaves nothing of: {self.people(gone)}.")
        self.take(np.flatnonzero(~mask))
        if "run" in self.values:  # a run that is gone leaves no gap in their numbers
            self.values["run"] = pd.factorize(self.values["run"])[0]

    def take(self, rows: np.ndarray) -> None:
        self.columns = {name: column.take(rows) for name, column in self.columns.items()}
        self.labels = {name: column.take(rows) for name, column in self.labels.items()}
        self.values = {name: values[rows] for name, values in self.values.items()}

    def drop_empty(self) -> None:
        self.drop(np.logical_and.reduce([self.blank(ours) for ours in self.layout.needs]), "with no trial")

    def drop_screens(self) -> None:
        """Leave out the screens between trials; what remains must say whose it is."""
        if self.layout.only and self.layout.shows:
            screens = ~self.matching(*self.layout.shows) | self.matching("screen", "feedback|instruct")
            self.drop(screens, "with no card chosen, such as feedback screens")
        for ours, column in self.labels.items():
            unlabelled = (column.values == "")[column.codes]
            self.refuse(unlabelled, f"{ours} is blank. Fill it in, or use another: {spell_column(ours)}.")

    def blank(self, ours: str) -> np.ndarray:
        return self.columns[ours].blank() if ours in self else np.ones(len(self), dtype=bool)

    def matching(self, ours: str, pattern: str) -> np.ndarray:
        return self.columns[ours].matches(pattern) if ours in self else np.zeros(len(self), dtype=bool)

    def missed(self, ours: str) -> np.ndarray:
        """The rows whose response is one that the user declared as missed."""
        if self.options["missed"] is None:
            return np.zeros(len(self), dtype=bool)
        codes = {code.strip().casefold() for code in str(self.options["missed"]).split(",")}
        column = self.columns[ours].translated(lambda text: text.casefold().removesuffix(".0") in codes)
        return column.values.astype(bool)[column.codes] | (self.blank(ours) & ("blank" in codes))

    def if_missed(self, ours: str, bad: np.ndarray) -> str:
        """The remedy for the first `bad` response."""
        code = self.columns[ours].cell(int(bad.argmax()))[:40] or "blank"
        return f"Correct it or, if it marks a missed response, give {spell('missed', code)}."

    def numbers(self, ours: str, *, blank_ok: bool | np.ndarray = False, whole: bool = False) -> np.ndarray:
        """NaN for an allowed blank or an absent column. `whole`: the amounts often have no decimals."""
        if ours not in self:
            return np.full(len(self), np.nan)
        commas = np.array([sheet.decimal_comma for sheet in self.sheets])
        number, other = self.columns[ours].numbers(self.values["file"], commas)
        if whole and (unsure := ~np.isnan(other)).any():
            # Beside whole amounts such as 50 and 250, "1.250" is 1250 whatever the file's decimal mark.
            thousands = unsure & self.in_file(~unsure & (np.abs(number) >= 10)) & (abs(other) > abs(number))
            self.note(thousands, f"Read the mark in {self.name(ours)} as a thousands separator in {{rows}}")
            number = np.where(thousands, other, number)
        if (bad := np.isnan(number)).any():
            self.refuse(bad & ~(self.blank(ours) & blank_ok), "not a number. Correct it.", ours)
        return number

    def counts(self, ours: str, *, blank_ok: bool | np.ndarray = False) -> np.ndarray:
        """Whole numbers from 0; -1 where a blank is allowed."""
        number = self.numbers(ours, blank_ok=blank_ok, whole=True)
        bad = (number < 0) | (number > 1e15) | (number > np.floor(number))
        self.refuse(bad, "not a whole number from 0 up. Correct it.", ours)
        number[np.isnan(number)] = -1
        return number.astype(np.int64)

    def flags(self, ours: str, yes: str, no: str) -> np.ndarray:
        """1 or 0, from those, from true and false, or from the words that `yes` and `no` match."""
        true, false = self.matching(ours, f"^({YES}|{yes})$"), self.matching(ours, f"^({NO}|{no})$")
        if (unread := ~(true | false)).any():
            column = self.columns[ours]
            number = column.readings()[0][column.codes]
            self.refuse(unread & (number != 0) & (number != 1), "neither 1 nor 0. Correct it.", ours)
            true |= number == 1
        return true.astype(np.int64)

    def frame(self, *names: str) -> pd.DataFrame:
        """The finished trials: labels, `trial`, the named values, and where each came from."""
        labelled = {
            ours: pd.Categorical.from_codes(column.codes, pd.Index(column.values, dtype=object))
            for ours, column in self.labels.items()
        }
        files = pd.Categorical([sheet.name for sheet in self.sheets]).take(self.values["file"])
        values = {name: self.values[name] for name in ("trial", *names)}
        return pd.DataFrame({**labelled, **values, "file": files, "row": self.values["row"]}, copy=False)

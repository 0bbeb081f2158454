"""Tables of people, matched to a cohort and joined, with the file and row of every value."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from riskjax.cohort import GROUP, KEYS, Cohort
from riskjax.errors import InputError, listing
from riskjax.io.side_tables import SideTable, side_table
from riskjax.io.sources import as_path, find_files


@dataclass(frozen=True)
class Covariates:
    """Covariates with chosen reference levels. It goes wherever `covariates` does.

    Attributes:
        tables: A DataFrame, a file or a folder, or a list of them to be joined.
        reference: For each factor named, the level that the others are compared with.

    Examples:
        >>> rj.Covariates("participants.tsv", reference={"diagnosis": "healthy"}).reference
        {'diagnosis': 'healthy'}
    """

    tables: Any
    reference: Mapping[str, Any] = field(default_factory=dict)


class Covariate(NamedTuple):
    """A column's `values` for each row of the grid, and the `subject` and `place` of each."""

    name: str
    values: pd.Series
    subject: pd.Series
    place: pd.Series

    def refuse(self, rows: Any, fault: str, remedy: str) -> None:
        """Raise if any of `rows` is true, naming the first one's place and value."""
        if np.any(rows):
            at = int(np.argmax(rows))
            value = self.values[at]
            raise InputError(
                f"{self.place[at]}: {self.name} is {repr(value) if isinstance(value, str) else label(value)} for "
                f"{listing(self.subject[self.values == value].unique())}, {fault}. {remedy}"
            )

    def people(self) -> pd.Series:
        """How many people have each value."""
        return self.subject.groupby(self.values, observed=True).nunique()


def label(level: Any) -> str:
    return f"{level:.12g}" if isinstance(level, float) else str(level)


def _likeness(text: str) -> str:
    """An id without what spreadsheets and typists change."""
    return re.sub(r"^sub-|\.0+$|[\W_]|(?<!\d)0+(?=\d)", "", text.casefold())


def _as_in_the_trials(theirs: pd.Series, ours: list[str], prefix: str) -> pd.Series:
    """BIDS writes sub-01 and ses-1 in its tables, where the trials may have 01 and 1, or the reverse."""
    spelling = {one.removeprefix(prefix): one for one in ours} | {prefix + one: one for one in ours}
    spelling |= {one: one for one in ours}
    return theirs.map(lambda one: spelling.get(one, one))


def _matched(table: SideTable, cohort: Cohort, what: str) -> SideTable:
    """The rows of the cohort's people and sessions."""
    rows, notes = table.frame.copy(), list(table.notes)
    if "subject" not in rows:
        raise InputError(f"{table.name} has no id column. Name it 'subject'; the {what} have {listing(rows.columns)}.")
    rows["subject"] = _as_in_the_trials(rows["subject"].astype(str), [*cohort.subjects, *cohort.excluded], "sub-")
    known, left_out = rows["subject"].isin(cohort.subjects), rows["subject"].isin(cohort.excluded)
    strangers = rows["subject"][~known & ~left_out].drop_duplicates()
    lacking = {_likeness(one): one for one in set(cohort.subjects) - set(rows["subject"])}
    for row, stranger in strangers.items():
        if _likeness(stranger) in lacking:
            raise InputError(
                f"{table.name}, row {row}: the id is {stranger}, and the trials have {lacking[_likeness(stranger)]}. "
                "Ids must match exactly, leading zeros too: correct them."
            )
    if len(strangers) and not (known | left_out).any():
        raise InputError(
            f"{table.name} names {listing(strangers, 3)}, and the trials are of {listing(cohort.subjects, 3)}. "
            "Use the same ids in both, in a column named 'subject'."
        )
    notes += [f"Left out {listing(strangers, 20)}, with no trials"] * bool(len(strangers))
    rows = rows[known]
    if "session" in rows:
        sessions = [str(session) for session in cohort.sessions]
        rows = rows.assign(session=_as_in_the_trials(rows["session"].astype(str), sessions, "ses-"))
        others = rows["session"][~rows["session"].isin(sessions)].drop_duplicates()
        if len(others) and set(sessions) - set(rows["session"]):
            raise InputError(
                f"{table.name}, row {others.index[0]}: the session is {others.iloc[0]}, and the data have "
                f"{listing(sessions)}. Use the same labels in both, or rename a column that is not the session."
            )
        notes += [f"Left out session {listing(others)}, with no trials"] * bool(len(others))
        rows = rows[rows["session"].isin(sessions)]
    return SideTable(table.name, rows, notes)


class Joined:
    """Tables over a `grid` that has a row for every session and person, whether or not it was `played`.

    A column is joined and checked when it is asked for, so one that nobody uses may hold anything.
    """

    def __init__(self, cohort: Cohort, sources: Any, what: str) -> None:
        sessions = [str(session) for session in cohort.sessions]
        self.grid = pd.MultiIndex.from_product([sessions, cohort.subjects], names=KEYS[::-1]).to_frame(index=False)
        self.played, self.what = (cohort.run_of >= 0).ravel(), what
        self.notes: list[str] = []
        self.files: list[str] = []
        self.tables: list[SideTable] = []
        given = [] if sources is None else sources if isinstance(sources, list | tuple) else [sources]
        for number, source in enumerate(given, 1):
            if isinstance(source, pd.DataFrame):
                table = side_table(source)
                self.tables.append(table._replace(name=f"DataFrame {number}") if len(given) > 1 else table)
                continue
            for file in find_files(as_path(source), self.notes):
                self.files.append(os.path.realpath(file.path))
                self.tables.append(side_table(file.path)._replace(name=file.name))
        self.tables = [_matched(table, cohort, what) for table in self.tables]

    def add_groups(self, cohort: Cohort) -> None:
        """Those that the cohort was read in, if any."""
        if GROUP in cohort.trials:
            rows = cohort.trials[["subject", GROUP]].drop_duplicates(ignore_index=True)
            rows = rows.astype({GROUP: pd.CategoricalDtype(rows[GROUP].unique())})
            self.tables.insert(0, SideTable("the groups' files", rows.set_axis(rows.index + 1), []))

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for table in self.tables for name in table.frame if name not in KEYS))

    def column(self, name: str) -> Covariate:
        """NaN where no table has a value. Rows that give one person different values are refused."""
        tables = [table for table in self.tables if name in table.frame]
        parts = [
            table.frame.filter(KEYS)
            .assign(value=table.frame[name].astype(object), place=[f"{table.name}, row {n}" for n in table.frame.index])
            .merge(self.grid.reset_index(names="at"))
            for table in tables
        ]
        rows = pd.concat(parts, ignore_index=True).sort_values("value", key=pd.isna, kind="stable")
        first = rows.drop_duplicates("at").set_index("at").reindex(self.grid.index)
        clash = rows["value"].notna() & (rows["value"] != first["value"].to_numpy()[rows["at"]])
        if clash.any():
            one = rows[clash].iloc[0]
            raise InputError(
                f"The {self.what} give more than one {name} for {listing(rows['subject'][clash].unique())}: "
                f"{label(first['value'][one['at']])} in {first['place'][one['at']]}, and {label(one['value'])} in "
                f"{one['place']}. Keep one, or rename the column if they are different things."
            )
        values, kinds = first["value"].infer_objects(), [table.frame[name].dtype for table in tables]
        if ordered := [level for kind in kinds if isinstance(kind, pd.CategoricalDtype) for level in kind.categories]:
            values = values.astype(pd.CategoricalDtype(list(dict.fromkeys([*ordered, *values.dropna()]))))
        nowhere = f"No row in {listing(table.name for table in tables)}"
        return Covariate(name, values, self.grid["subject"], first["place"].astype(object).fillna(nowhere))

    def complete(self, name: str) -> Covariate:
        """With a value for everyone. A missed session takes the person's value from another."""
        found = self.column(name)
        own = found.values.groupby(found.subject).transform("first")
        values = found.values.where(self.played | found.values.notna(), own)
        if (missing := values.isna() & self.played).any():
            raise InputError(
                f"{found.place[missing].iloc[0]}: the covariate {name} is missing for "
                f"{listing(found.subject[missing].unique())}. Fill it in, or leave those people out (--exclude)."
            )
        if values.dtype.kind == "f" and ((values % 1 == 0) & (values.abs() < 2**53)).all():
            values = values.astype(np.int64)
        return found._replace(values=values)

    def account(self, used: list[str]) -> list[str]:
        lines = []
        for table in self.tables:
            spare = [name for name in table.frame if name not in (*KEYS, *used)]
            sentences = [
                f"{self.what.capitalize()} from {table.name}: {table.frame['subject'].nunique():,} people",
                *table.notes,
                *[f"Not used: {listing(spare)}"] * bool(spare),
            ]
            lines.append(". ".join(sentences) + ".")
        return lines + self.notes

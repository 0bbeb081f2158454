"""`read`: from whatever a lab has to a cohort."""

import codecs
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from riskjax.cohort import KEYS, Cohort
from riskjax.errors import InputError, listing
from riskjax.io import wide
from riskjax.io.bart import bart, bart_events
from riskjax.io.igt import igt, play_pass
from riskjax.io.labels import typed_sessions
from riskjax.io.layouts import KNOWN_NAMES, OUR_NAMES, TIDY, Layout, plain
from riskjax.io.limits import check_limit
from riskjax.io.options import TASKS, check_options, spell
from riskjax.io.order import starts
from riskjax.io.recognise import Match, NotTaskData, recognise
from riskjax.io.sheets import Sheet, from_file, from_frame
from riskjax.io.sources import find_files
from riskjax.io.table import Table
from riskjax.io.three_bag import three_bag

Source: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | pd.DataFrame | Cohort

BUILDERS: dict[str, Callable[[Table], pd.DataFrame]] = {
    builder.__name__: builder for builder in (igt, play_pass, bart, bart_events, three_bag)
}


def read(
    source: Source,
    *,
    task: str | None = None,
    columns: Mapping[str, str] | None = None,
    payoff_unit: float | None = None,
    time_unit: str | None = None,
    first_deck: int | None = None,
    loss_sign: str | None = None,
    missed: str | None = None,
    same_id: str | None = None,
    encoding: str | None = None,
) -> Cohort:
    """Read and check a task's trials. The cohort's `notes` say how they were understood.

    The options after `columns` are needed only when a message asks for one.

    Args:
        source: A file, several, a folder or a DataFrame. A cohort is returned as it is.
        task: "igt", "play_pass", "bart" or "three_bag". In a folder, files of other tasks are left out.
        columns: The file's name for each of ours, as in `{"choice": "Picked"}`; "" to use no such column.
        payoff_unit: The task's dollars per unit in the file: 0.01 for cents.
        time_unit: "s" or "ms".
        first_deck: The number that stands for deck A, 0 or 1.
        loss_sign: "ignore" takes every loss by its size, where one person's signs are mixed.
        missed: The codes of a missed response, with commas; "blank" stands for an empty cell.
        same_id: An id that starts over is more "sessions", more "people", or one session: "continue".
        encoding: Of text files that are neither Unicode nor Windows-1252.

    Raises:
        InputError: Naming the file, person, row and remedy.
    """
    if task not in (None, *TASKS):
        raise InputError(f"{spell('task', task)} is not known. Use one of {', '.join(TASKS)}.")
    if isinstance(source, Cohort):
        if task not in (None, source.task):
            raise InputError(f"These data are of task {source.task!r}, not {task!r}. Give data of that task.")
        return source
    options = {
        "payoff_unit": payoff_unit,
        "time_unit": time_unit,
        "first_deck": first_deck,
        "loss_sign": loss_sign,
        "missed": missed,
        "same_id": same_id,
        "encoding": encoding,
    }
    check_options(options)
    columns = _checked_columns({} if columns is None else columns)
    notes: list[str] = []
    groups = _by_layout(_sheets(source, columns, _codec(encoding), notes), task, columns, notes)
    frames = []
    for layout, matches in groups:
        table = Table(matches, options, notes)
        table.drop_non_trials()
        frames.append(BUILDERS[layout.kind](table))
    task = groups[0][0].task
    return Cohort(task, _combine(frames, task, notes), tuple(notes))


def _checked_columns(columns: Any) -> dict[str, str]:
    if not isinstance(columns, Mapping):
        raise InputError("columns must map our names to the file's, as in columns={'choice': 'Picked'}.")
    if unknown := [str(ours) for ours in columns if ours not in OUR_NAMES]:
        raise InputError(
            f"columns= (--column) has {listing(unknown)} where one of our names belongs. Put ours first and "
            f"the file's second. Ours are {', '.join(OUR_NAMES)}."
        )
    return {ours: "" if theirs is None else str(theirs).strip() for ours, theirs in columns.items()}


def _codec(encoding: str | None) -> str | None:
    try:
        return encoding and codecs.lookup(encoding).name
    except LookupError:
        raise InputError(f"{spell('encoding', encoding)} is not known. Try cp1251 or shift_jis.") from None


def _sheets(
    source: Any, columns: Mapping[str, str], encoding: str | None, notes: list[str]
) -> Iterator[tuple[Sheet, bool]]:
    """Each table, with a row a trial, and whether it was asked for by name."""
    known = KNOWN_NAMES | wide.WIDE_NAMES | {plain(theirs) for theirs in columns.values() if plain(theirs)}

    def load(path: Path) -> Sheet:
        return from_file(path, path.name, known, encoding)[0]

    if isinstance(source, pd.DataFrame):
        sheet = from_frame(source)
        yield wide.to_long(wide.gather(sheet, None, load), "") if wide.families(sheet) else sheet, True
        return
    sets: dict[Path, dict[str, Sheet]] = {}
    in_sets: set[Path] = set()
    for path, name, asked_for in find_files(source, notes):
        sheets = [] if path in in_sets else from_file(path, name, known, encoding)
        for sheet in sheets:
            if families := wide.families(sheet):
                if path in sets:
                    raise InputError(f"{name} has several wide sheets. Save each as a file of its own.")
                sets[path] = wide.gather(sheet, path, load)
                in_sets.update(wide.set_paths(path, next(iter(families))).values())
            else:
                yield sheet, asked_for and len(sheets) == 1
    for path, members in sets.items():
        prefix = f"{wide.set_name(path)}_" if len(sets) > 1 else ""
        names = ", ".join(dict.fromkeys(sheet.name for sheet in members.values()))
        notes.append(f"A row is a person in {names}" + (f"; ids start with {prefix}." if prefix else "."))
        yield wide.to_long(members, prefix), True


def _by_layout(
    sheets: Iterable[tuple[Sheet, bool]], task: str | None, columns: Mapping[str, str], notes: list[str]
) -> list[tuple[Layout, list[Match]]]:
    groups: dict[int, list[Match]] = {}
    others: dict[str, NotTaskData] = {}
    remarks: dict[str, list[str]] = {}
    rows = 0
    for sheet, asked_for in sheets:
        rows += len(sheet.rows)
        check_limit("rows", rows)
        try:
            match = recognise(sheet, task, columns)
        except NotTaskData as error:
            if asked_for:
                raise InputError(str(error)) from None
            others[sheet.name] = error
            continue
        groups.setdefault(id(match.layout), []).append(match)
        for remark in match.sheet.notes:
            remarks.setdefault(remark, []).append(sheet.name)
    if not groups:
        raise InputError(f"Found no trials in {listing(others)}. {next(iter(others.values()))}")
    if len(tasks := {matches[0].layout.task: matches[0].sheet.name for matches in groups.values()}) > 1:
        found = " and ".join(f"{name} is {kind}" for kind, name in tasks.items())
        raise InputError(f"Tasks are mixed: {found}. Choose one, as in {spell('task', next(iter(tasks)))}.")
    if others:
        notes.append(f"Left out, as empty or not this task's trials: {listing(others, 10)}.")
    notes += [f"{remark} ({listing(names, 3)})." for remark, names in remarks.items()]
    return [(matches[0].layout, matches) for matches in groups.values()]


def _combine(frames: list[pd.DataFrame], task: str, notes: list[str]) -> pd.DataFrame:
    trials = frames[0]
    if len(frames) > 1:
        runs = pd.concat([frame.drop_duplicates(KEYS) for frame in frames])
        if len(twice := runs[runs.duplicated(KEYS, keep=False)]):
            one, other = (row for _, row in twice.astype(str).sort_values(KEYS).head(2).iterrows())
            raise InputError(
                f"{one['file']} and {other['file']} both have person {one['subject']}, session "
                f"{one['session']}, in different layouts. Leave one out, or change its id or session."
            )
        trials = pd.concat(frames, ignore_index=True).astype(dict.fromkeys([*KEYS, "file"], "category"))
    subject, session = trials["subject"].cat, trials["session"].cat
    first = np.flatnonzero(starts(subject.codes.to_numpy(), session.codes.to_numpy()))
    rows = np.diff(first, append=len(trials))
    ids = pd.Series(subject.categories[subject.codes.iloc[first]].tolist())
    codes, labels = pd.factorize(session.categories[session.codes.iloc[first]])
    check_limit("people", ids.nunique())
    trials["subject"] = ids.array.repeat(rows)
    trials["session"] = pd.Series(typed_sessions(labels.tolist())).array.take(codes).repeat(rows)
    notes += _remarks(ids, rows, task)
    return trials[[*KEYS, "trial", *(name for name in TIDY[task] if name in trials), "file", "row"]]


def _remarks(ids: pd.Series, rows: np.ndarray, task: str) -> Iterator[str]:
    """What the people and the lengths of their sessions give away."""
    unit = {"bart": "balloons", "three_bag": "decisions"}.get(task, "trials")
    span = f"{rows.min():,}" if rows.min() == rows.max() else f"{rows.min():,} to {rows.max():,}"
    yield f"A session has {span} {unit}."
    usual = np.sort(rows)[(len(rows) - 1) // 2]
    usual = min(usual, 100) if task == "igt" else usual
    if task != "three_bag" and (long := rows >= 1.9 * usual).any():
        yield f"Twice the usual {usual:,} {unit} or more, as if sessions were stacked: {listing(ids[long])}."
    people = ids.drop_duplicates()
    alike = people[people.str.casefold().str.lstrip("0").duplicated(keep=False)]
    if len(alike):
        yield f"Kept apart ids that differ only in case or leading zeros: {listing(alike, 6)}."

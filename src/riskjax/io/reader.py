"""`read`: from whatever a lab has to a cohort."""

import codecs
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from riskjax.cohort import KEYS, Cohort
from riskjax.errors import InputError, listing
from riskjax.io import clocks, groups, onsets, sessions, several, wide
from riskjax.io.bart import bart
from riskjax.io.events import bart_decisions, bart_events
from riskjax.io.igt import igt, play_pass
from riskjax.io.labels import respelled, typed_sessions
from riskjax.io.layouts import KNOWN_NAMES, OUR_NAMES, TIDY, TIMES, plain
from riskjax.io.limits import check_limit
from riskjax.io.options import TASKS, check_options, spell
from riskjax.io.practice import drop_practice
from riskjax.io.recognise import Match, NotTaskData, recognise
from riskjax.io.runs import starts, unify_ids, unify_sessions
from riskjax.io.sheets import Sheet, from_file, from_frame
from riskjax.io.sources import find_files
from riskjax.io.table import Table
from riskjax.io.three_bag import three_bag

Source: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | pd.DataFrame | Cohort

BUILDERS: dict[str, Callable[[Table], pd.DataFrame]] = {
    builder.__name__: builder for builder in (igt, play_pass, bart, bart_events, bart_decisions, three_bag)
}


def read(
    source: Source | Mapping[str, Source],
    *,
    task: str | None = None,
    columns: Mapping[str, str] | None = None,
    ignore_columns: str | Iterable[str] = (),
    payoff_unit: float | None = None,
    time_unit: str | None = None,
    first_deck: int | None = None,
    loss_sign: str | None = None,
    missed: str | None = None,
    same_id: str | None = None,
    repeats: str | None = None,
    session_order: str | Iterable[Any] | None = None,
    practice: str | None = None,
    deck_order: str | None = None,
    pop_row: str | None = None,
    encoding: str | None = None,
) -> Cohort:
    """Read and check a task's trials. The cohort's `notes` say how they were understood.

    The options after `columns` are needed only when a message asks for one.

    Args:
        source: A file, several, a folder or a DataFrame. A cohort is returned as it is. A dict gives one
            of these for each group, with the reference first. A list of cohorts or DataFrames has one for each task.
        task: "igt", "play_pass", "bart" or "three_bag". In a folder, files of other tasks are left out.
            "igt+bart" reads both, as one cohort.
        columns: The file's name for each of ours, as in `{"choice": "Picked"}`; "" to use no such column.
        ignore_columns: The file's names of columns that mean nothing.
        payoff_unit: The task's dollars per unit in the file: 0.01 for cents.
        time_unit: "s" or "ms".
        first_deck: The number that stands for deck A, 0 or 1.
        loss_sign: "ignore" takes every loss by its size, where one person's signs are mixed.
        missed: The codes of a missed response, with commas; "blank" stands for an empty cell.
        same_id: An id that starts over is more "sessions", more "people", or one session: "continue".
        repeats: Of a trial that was recorded twice, keep the "first" row or the "last".
        session_order: The sessions, earliest first. For dates, "dmy" or "mdy".
        practice: The column and label that mark practice, as in "block=0".
        deck_order: Whether the "payoffs" or the "file" say which deck is A, B, C and D.
        pop_row: Among a BART's events, a pop's row is the "pump" that pops, or an "extra" one after it.
        encoding: Of text files that are neither Unicode nor Windows-1252.

    Raises:
        InputError: Naming the file, person, row and remedy.

    Examples:
        >>> table = pd.DataFrame({"id": "007", "Picked": ["A", "C"], "gain": [100, 50], "loss": 0})
        >>> rj.read(table, columns={"choice": "Picked"})
        igt: 1 person, 1 session, 2 rows
    """
    shared: dict[str, Any] = {name: value for name, value in locals().items() if name != "source"}
    if isinstance(source, Mapping):
        return groups.joined({name: read(own, **shared) for name, own in source.items()})
    wanted = [] if task is None else str(task).split("+")
    if not set(wanted) <= set(TASKS):
        raise InputError(f"{spell('task', task)} is not known. Use one of {', '.join(TASKS)}, or join them with +.")
    if isinstance(source, list | tuple) and any(isinstance(one, Cohort | pd.DataFrame) for one in source):
        del shared["task"]
        parts = [read(one, **shared) for one in source]
        source = several.joined(parts) if len(parts) > 1 else parts[0]
    if isinstance(source, Cohort):
        if wanted and set(wanted) != set(source.parts):
            raise InputError(f"These data are of task {source.task!r}, not {task!r}. Give data of that task.")
        return source
    if isinstance(session_order, Iterable) and not isinstance(session_order, str):
        session_order = ",".join(map(str, session_order))
    options: dict[str, Any] = {
        "payoff_unit": payoff_unit,
        "time_unit": time_unit,
        "first_deck": first_deck,
        "loss_sign": loss_sign,
        "missed": missed,
        "same_id": same_id,
        "repeats": repeats,
        "session_order": session_order,
        "practice": practice,
        "deck_order": deck_order,
        "pop_row": pop_row,
        "encoding": encoding,
    }
    check_options(options)
    options["columns"] = columns = _checked_columns({} if columns is None else columns)
    notes: list[str] = []
    sheets = _without(_sheets(source, columns, _codec(encoding), notes), ignore_columns, notes)
    cohorts = []
    for own, layouts in _by_task(sheets, wanted, columns, notes).items():
        said, given = list(notes), dict(options)
        frames = [_built(Table(matches, given, said)) for matches in layouts]
        walked = {match.sheet.name for matches in layouts for match in matches if match.sheet.walked}
        trials, order = _labelled(_combine(frames), own, given, walked, said)
        cohorts.append(Cohort(own, trials, tuple(dict.fromkeys(said)), order=order))
    return several.joined(cohorts) if len(cohorts) > 1 else cohorts[0]


def _built(table: Table) -> pd.DataFrame:
    table.drop_empty()
    drop_practice(table)
    table.drop_screens()
    unify_sessions(table)
    unify_ids(table)
    trials, when = BUILDERS[table.layout.kind](table), clocks.dated(table)
    trials = trials if "onsets" in trials else trials.assign(**onsets.of_rows(table))
    if table.unused_names:
        table.notes.append(f"Not used: {listing(table.unused_names, 30)}.")
    return trials if when is None else trials.assign(when=when)


def _without(sheets: Iterable[tuple[Sheet, bool]], ignored: Any, notes: list[str]) -> Iterator[tuple[Sheet, bool]]:
    ignored = [ignored] if isinstance(ignored, str) else [str(name) for name in ignored or ()]
    unseen = dict.fromkeys(ignored)
    for sheet, asked_for in sheets:
        gone = set()
        for name in ignored:
            exact = [at for at, own in enumerate(sheet.names) if own == name]
            if found := exact or [at for at, own in enumerate(sheet.names) if plain(own) == plain(name)]:
                gone.update(found)
                unseen.pop(name, None)
        if gone and sheet.columns:
            kept = [at for at in range(len(sheet.header)) if at not in gone]
            sheet = replace(sheet, header=[sheet.header[at] for at in kept], columns=[sheet.columns[at] for at in kept])
        yield sheet, asked_for
    if unseen:
        raise InputError(f"There is no column {listing(map(repr, unseen))} to ignore. Check the spelling.")
    if ignored:
        notes.append(f"Ignored on request: {listing(ignored, 30)}.")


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
            sheet.origin, sheet.walked = str(path.with_name(sheet.stem.replace("/", " "))), not asked_for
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


def _recognised(sheet: Sheet, wanted: list[str], columns: Mapping[str, str]) -> Match:
    """Among several tasks, a file is read with those of the user's names that it has."""
    if len(wanted) < 2:
        return recognise(sheet, next(iter(wanted), None), columns)
    names = set(map(plain, sheet.names))
    match = recognise(
        sheet, None, {ours: theirs for ours, theirs in columns.items() if theirs and plain(theirs) in names}
    )
    declined = {ours for ours, theirs in columns.items() if not theirs} - set(match.layout.needs)
    match = match._replace(positions={ours: at for ours, at in match.positions.items() if ours not in declined})
    if match.layout.task not in wanted:
        raise NotTaskData(f"{sheet.name} is of task {match.layout.task!r}. Give files of {' and '.join(wanted)}.")
    return match


def _by_task(
    sheets: Iterable[tuple[Sheet, bool]], wanted: list[str], columns: Mapping[str, str], notes: list[str]
) -> dict[str, list[list[Match]]]:
    """For each task, the files of each of its layouts."""
    groups: dict[str, dict[int, list[Match]]] = {}
    others: dict[str, NotTaskData] = {}
    remarks: dict[str, list[str]] = {}
    rows = 0
    for sheet, asked_for in (
        (own, asked and own is whole) for whole, asked in sheets for own in several.by_task(whole)
    ):
        rows += len(sheet.rows)
        check_limit("rows", rows)
        try:
            match = _recognised(sheet, wanted, columns)
        except NotTaskData as error:
            if asked_for:
                raise InputError(str(error)) from None
            others[sheet.name] = error
            continue
        groups.setdefault(match.layout.task, {}).setdefault(id(match.layout), []).append(match)
        for remark in match.sheet.notes:
            remarks.setdefault(remark, []).append(sheet.name)
    if not groups:
        raise InputError(f"Found no trials in {listing(others)}. {next(iter(others.values()))}")
    tasks = {task: next(iter(layouts.values()))[0].sheet.name for task, layouts in groups.items()}
    found = " and ".join(f"{name} is {kind}" for kind, name in tasks.items())
    if not wanted and len(set(tasks.values())) > 1:
        raise InputError(
            f"Tasks are mixed: {found}. Choose one, as in {spell('task', next(iter(tasks)))}, or a joint model."
        )
    if missing := [task for task in wanted if task not in tasks]:
        raise InputError(f"There are no {missing[0]} data: {found}. Give a file of each task.")
    headers = {
        plain(name) for own in groups.values() for one in own.values() for match in one for name in match.sheet.names
    }
    if unseen := [theirs for theirs in columns.values() if len(wanted) > 1 and theirs and plain(theirs) not in headers]:
        raise InputError(f"No file has a column {listing(map(repr, unseen))}. Check the spelling.")
    if others:
        notes.append(f"Left out, as empty or not this task's trials: {listing(others, 10)}.")
    notes += [f"{remark} ({listing(names, 3)})." for remark, names in remarks.items()]
    return {task: list(layouts.values()) for task, layouts in groups.items()}


def _combine(frames: list[pd.DataFrame]) -> pd.DataFrame:
    if len(frames) == 1:
        return frames[0]
    same = respelled([label for frame in frames for label in frame["session"].unique()])
    frames = [frame.assign(session=frame["session"].map(lambda label: same.get(label, label))) for frame in frames]
    runs = pd.concat([frame.drop_duplicates(KEYS) for frame in frames])
    if len(twice := runs[runs.duplicated(KEYS, keep=False)]):
        one, other = (row for _, row in twice.astype(str).sort_values(KEYS).head(2).iterrows())
        raise InputError(
            f"{one['file']} and {other['file']} both have person {one['subject']}, session "
            f"{one['session']}, in different layouts. Leave one out, or change its id or session."
        )
    return pd.concat(frames, ignore_index=True).astype(dict.fromkeys([*KEYS, "file"], "category"))


def _labelled(
    trials: pd.DataFrame, task: str, options: dict[str, Any], walked: set[str], notes: list[str]
) -> tuple[pd.DataFrame, tuple[Any, ...]]:
    """The cohort's table, and its sessions in order."""
    first = np.flatnonzero(starts(*(trials[key].cat.codes.to_numpy() for key in KEYS)))
    rows = np.diff(first, append=len(trials))
    runs = trials[[*KEYS, "file"]].iloc[first].reset_index(drop=True).astype(object)
    runs["source"] = runs["file"].where(runs["file"].isin(walked), "")
    ids = pd.Series(runs["subject"].tolist())
    check_limit("people", ids.nunique())
    if (
        "when" in trials
        and not (timed := runs.assign(when=trials["when"].to_numpy()[first])).duplicated(["subject", "when"]).any()
    ):
        runs = timed.assign(source="").sort_values("when", kind="stable")
    labels, order = sessions.in_order(runs, options["session_order"], bool(options["columns"].get("session")), notes)
    typed = typed_sessions(order)
    trials["subject"] = ids.array.repeat(rows)
    trials["session"] = (
        pd.Series(typed).array.take(pd.Index(order).get_indexer(pd.Index(labels))[np.argsort(runs.index)]).repeat(rows)
    )
    for name, blank in {"kind": "unknown", "onsets": "", "durations": ""}.items():
        if name in trials:
            trials[name] = trials[name].fillna(blank)
    notes += _remarks(ids, rows, task)
    return trials[[*KEYS, "trial", *(name for name in (*TIDY[task], *TIMES) if name in trials), "file", "row"]], tuple(
        typed
    )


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

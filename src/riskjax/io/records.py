"""Texts that hold records and not a table: JSON, and E-Prime's logs."""

import json
import re
from collections.abc import Iterator
from typing import Any

from riskjax.io.layouts import CHOICE, POPPED, plain

Record = dict[str, Any]

EPRIME_START = "*** Header Start ***"
JSON_START = re.compile(r'\s*(\[\s*)*\{\s*"')
_OF_A_TRIAL = {*CHOICE.split(), *POPPED.split(), "trialindex"}
_ENTRY = "entry"  # the column for the key under which a record was filed
_NEXT = re.compile(r"\S")


def json_records(text: str) -> list[Record]:
    """The innermost records of one document, or of one after another, each with the fields around it."""
    records: list[Record] = []
    end = 0
    while start := _NEXT.search(text, end):
        document, end = json.JSONDecoder().raw_decode(text, start.start())
        records += _flattened(document, {})
    return records


def _flattened(node: Any, around: Record) -> Iterator[Record]:
    if isinstance(node, list):
        for item in node:
            yield from _flattened(item, around)
    elif isinstance(node, dict) and (rows := _as_rows(node)):
        yield from _flattened(rows, around)
    elif isinstance(node, dict):
        fields = dict(_fields(node))
        inner = {key: value for key, value in fields.items() if _holds_records(value)}
        lists = {key: value for key, value in fields.items() if isinstance(value, list) and key not in inner}
        own = around | {key: value for key, value in fields.items() if not isinstance(value, list)}
        # The lists inside a trial, such as the times of its pumps, are details of that trial.
        is_trial = any(plain(key) in _OF_A_TRIAL for key in own.keys() - around.keys())
        if inner and not is_trial:
            for key, value in inner.items():
                yield from _flattened(value, own | ({_ENTRY: key} if len(inner) > 1 else {}))
        elif len(lists) >= 2 and len({*map(len, lists.values())}) == 1 and not is_trial:
            yield from (own | dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True))
        else:
            yield own


def _as_rows(node: Record) -> list[Record]:
    """The records of an object that is a table: by columns, by keys, or with its header apart."""
    if isinstance(header := node.get("columns"), list) and isinstance(rows := node.get("data"), list):
        fit = all(isinstance(row, list) and len(row) == len(header) for row in rows)
        return [dict(zip(map(str, header), row, strict=True)) for row in rows] if fit else []
    parts = list(node.values())
    if len(parts) < 2 or not all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
        return []
    if any(plain(key) in _OF_A_TRIAL for key in node):
        return [{name: cells[key] for name, cells in node.items()} for key in parts[0]]
    return [{_ENTRY: key, **part} for key, part in node.items()]


def _fields(node: Record) -> Iterator[tuple[str, Any]]:
    """An object inside a record lends it its fields; one whose name is taken goes by its path."""
    node = {key: (isinstance(value, dict) and _as_rows(value)) or value for key, value in node.items()}
    fields = {key: value for key, value in node.items() if not isinstance(value, dict)}
    for key, value in node.items():
        if isinstance(value, dict):
            fields |= {f"{key}.{name}" if name in fields else name: cell for name, cell in _fields(value)}
    yield from fields.items()


def _holds_records(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) or _holds_records(item) for item in value)


def eprime_records(text: str) -> tuple[list[Record], list[int]]:
    """The innermost frames, each with the fields of those around it, and the lines on which they start.

    E-Prime writes a frame when it ends, so a block's comes after those of its trials.
    """
    header: Record = {}
    frames: list[tuple[int, int, Record]] = []
    fields, level = header, 1
    for number, line in enumerate(text.split("\n"), 1):
        name, colon, value = (part.strip() for part in line.partition(":"))
        if name == "Level":
            level = int(value) if value.isdecimal() else level
        elif name == EPRIME_START:
            fields = header = {}
        elif name == "*** LogFrame Start ***":
            fields = {}
            frames.append((level, number, fields))
        elif name == "*** LogFrame End ***":
            fields |= {key: cell for key, cell in header.items() if key not in fields}
        elif colon:
            fields[name] = value
    records, lines = [], []
    around: dict[int, Record] = {}
    for at in reversed(range(len(frames))):
        level, number, fields = frames[at]
        around = {outer: frame for outer, frame in around.items() if outer < level}
        if at and frames[at - 1][0] > level:
            around[level] = fields
            continue
        for outer, frame in reversed(around.items()):
            differing = {key: cell for key, cell in frame.items() if fields.get(key) != cell}
            fields |= {f"Level{outer}.{key}" if key in fields else key: cell for key, cell in differing.items()}
        records.append(fields)
        lines.append(number)
    return records[::-1], lines[::-1]

"""From what the user names to the files that it stands for."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from riskjax.errors import InputError, listing
from riskjax.io.files import MANIFEST
from riskjax.io.formats import READABLE, TABLES
from riskjax.io.limits import check_limit


class File(NamedTuple):
    path: Path
    name: str  # the shortest that tells it from the others
    asked_for: bool  # False for what a folder happens to hold


def as_path(source: Any) -> Path:
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Cannot read a {type(source).__name__}. Give a path, paths or one DataFrame.")
    path = Path(os.path.expanduser(source))
    if source == "" or not (os.path.isfile(path) or os.path.isdir(path)):
        raise InputError(f"There is no file or folder {str(source)!r}. Check the path.")
    return path


def find_files(source: Any, notes: list[str]) -> list[File]:
    """The files in the order given, those of a folder in natural order (2 before 10)."""
    several = isinstance(source, Iterable) and not isinstance(source, str | bytes | dict)
    asked_for: dict[Path, bool] = {}
    others = []
    size = 0
    for given in map(as_path, source if several else [source]):
        paths = list(_walk(given, notes)) if given.is_dir() else [given]
        # Beside a table, a file of the same name in another format is its source or its sidecar.
        exported = {(path.parent, path.stem) for path in paths if path.suffix.lower() in TABLES}
        for path in paths:
            readable = TABLES if (path.parent, path.stem) in exported else READABLE
            if path != given and not (path.suffix.lower() in readable and path.is_file()):
                others.append(path.name)
                continue
            if path in asked_for:
                notes.append(f"{path.name} was named twice, and read once.")
            asked_for[path] = path == given
            size += path.stat().st_size
            check_limit("files", len(asked_for))
            check_limit("bytes", size)
    if not asked_for:
        found = f" (only {listing(others)})" if others else ""
        raise InputError(f"{source} holds no data file{found}. Give text, .xlsx, JSON, SPSS, R or Parquet files.")
    if others:
        notes.append(f"Left out files of other types: {listing(others)}.")
    names = Counter(path.name for path in asked_for)
    return [File(path, path.name if names[path.name] == 1 else str(path), by) for path, by in asked_for.items()]


def _walk(folder: Path, notes: list[str]) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename} cannot be opened: {error.strerror}. Check its permissions.")

    def visible(names: list[str]) -> list[str]:
        return sorted(
            (name for name in names if not name.startswith((".", "~$", "__MACOSX"))),
            key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name),
        )

    for parent, folders, files in os.walk(folder, onerror=refuse):
        results = [name for name in visible(folders) if os.path.isfile(Path(parent, name, MANIFEST))]
        if results:
            notes.append(f"Left out folders of riskjax's results: {listing(results)}.")
        folders[:] = [name for name in visible(folders) if name not in results]
        yield from (Path(parent, name) for name in visible(files))

"""Writing results so that an interruption leaves the old result or the new one, and never part of either."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from riskjax.errors import InputError

# Lists what a result folder holds, so that replacing the result can tell it from the user's own files.
MANIFEST = ".riskjax"


def _beside(path: Path, role: str) -> Path:
    return path.with_name(f".{path.name}.{role}-{uuid.uuid4().hex[:8]}")


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def check_file(path: str | os.PathLike, overwrite: bool) -> Path:
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    if Path(path).exists() and not overwrite:
        raise InputError(f"{path} exists. Choose another name, or pass overwrite=True (--overwrite).")
    return Path(path).resolve()


@contextmanager
def new_file(path: str | os.PathLike, *, overwrite: bool) -> Iterator[Path]:
    """A temporary path to write to. It takes the place of `path` once it is whole."""
    target = check_file(path, overwrite)
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = _beside(target, "partial")
    try:
        yield temporary
        _flush(temporary)
        temporary.replace(check_file(path, overwrite))
    finally:
        temporary.unlink(missing_ok=True)


def _contents(folder: Path) -> set[str]:
    files = (
        path for path in folder.rglob("*") if not path.is_dir() and path.name not in (MANIFEST, ".DS_Store")
    )
    return {path.relative_to(folder).as_posix() for path in files}


def check_folder(path: str | os.PathLike, overwrite: bool) -> Path:
    """Refuse, before any work is done, a folder that results cannot go to."""
    folder = Path(path).resolve()
    nearest = next(place for place in (folder, *folder.parents) if place.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file. Name a folder for the results.")
    if not os.access(folder.parent if nearest == folder else nearest, os.W_OK):
        raise InputError(
            f"{path} cannot be created: no permission. Name a folder somewhere that you can write."
        )
    if nearest != folder:
        return folder
    if folder == Path.cwd().resolve() or os.path.ismount(folder):
        raise InputError(
            f"Results replace a whole folder, which {path} cannot be. Name a new folder inside it."
        )
    manifest = folder / MANIFEST
    ours = set(manifest.read_text("utf-8").splitlines()) if manifest.exists() else set()
    if theirs := sorted(_contents(folder) - ours):
        raise InputError(
            f"{path} holds files that riskjax did not write, such as {theirs[0]}. Name a new folder."
        )
    if _contents(folder) and not overwrite:
        raise InputError(
            f"{path} holds an earlier result. Name a new folder, or pass --overwrite (overwrite=True)."
        )
    return folder


@contextmanager
def new_folder(path: str | os.PathLike, *, overwrite: bool) -> Iterator[Path]:
    """A temporary folder to write into. It takes the place of `path` once it is whole."""
    target = check_folder(path, overwrite)
    temporary, earlier = _beside(target, "partial"), _beside(target, "earlier")
    temporary.mkdir(parents=True)
    try:
        yield temporary
        names = sorted(_contents(temporary))
        (temporary / MANIFEST).write_text("\n".join(names), "utf-8")
        for name in (*names, MANIFEST):
            _flush(temporary / name)
        if check_folder(path, overwrite).exists():
            target.rename(earlier)
        temporary.rename(target)
    finally:
        if earlier.exists() and not target.exists():
            earlier.rename(target)
        for leftover in (temporary, earlier):
            shutil.rmtree(leftover, ignore_errors=True)

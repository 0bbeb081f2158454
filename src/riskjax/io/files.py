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
    return {path.name for path in folder.iterdir()} - {MANIFEST, ".DS_Store"}


def _ours(folder: Path) -> set[str]:
    manifest = folder / MANIFEST
    return set(manifest.read_text("utf-8").splitlines()) if manifest.exists() else set()


def check_folder(path: str | os.PathLike, overwrite: bool) -> Path:
    """Refuse, before any work is done, a folder that results cannot go to."""
    folder = Path(path).resolve()
    nearest = next(place for place in (folder, *folder.parents) if place.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file. Name a folder for the results.")
    if not os.access(folder.parent if nearest == folder else nearest, os.W_OK):
        raise InputError(f"{path} cannot be created: no permission. Name a folder somewhere that you can write.")
    if nearest != folder:
        return folder
    if Path.cwd().resolve().is_relative_to(folder) or os.path.ismount(folder):
        raise InputError(f"Results replace a whole folder, which {path} cannot be. Name a new folder inside it.")
    if _contents(folder) and not _ours(folder):
        raise InputError(
            f"{path} holds files that riskjax did not write, such as {min(_contents(folder))}. Name a new folder."
        )
    if _contents(folder) and not overwrite:
        raise InputError(f"{path} holds an earlier result. Name a new folder, or pass --overwrite (overwrite=True).")
    return folder


@contextmanager
def new_folder(path: str | os.PathLike, *, overwrite: bool) -> Iterator[Path]:
    """A temporary folder to write into. It takes the place of `path` once it is whole.

    Whatever the user added to an earlier result is copied across.
    """
    target = check_folder(path, overwrite)
    temporary, earlier = _beside(target, "partial"), _beside(target, "earlier")
    temporary.mkdir(parents=True)
    if target.exists():
        shutil.copymode(target, temporary)
    try:
        yield temporary
        written = _contents(temporary)
        (temporary / MANIFEST).write_text("\n".join(sorted(written)), "utf-8")
        theirs = _contents(target) - _ours(target) if check_folder(path, overwrite).exists() else set()
        if clashes := theirs & written:
            raise InputError(f"{Path(path, min(clashes))} was not written by riskjax. Move it, or name a new folder.")
        for name in theirs:
            source, copy = target / name, temporary / name
            if source.is_dir() and not source.is_symlink():
                shutil.copytree(source, copy, symlinks=True)
            else:
                shutil.copy2(source, copy, follow_symlinks=False)
        for file in temporary.rglob("*"):
            if file.is_file() and not file.is_symlink() and os.access(file, os.W_OK):
                _flush(file)
        if target.exists():
            target.rename(earlier)
        temporary.rename(target)
    finally:
        if earlier.exists() and not target.exists():
            earlier.rename(target)
        for leftover in (temporary, earlier):
            shutil.rmtree(leftover, ignore_errors=True)

"""Writing results so that an interruption leaves the old result or the new one, and never part of either."""

import os
import shutil
import uuid
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from riskjax.errors import InputError

# Lists what a result folder holds, so that replacing the result can tell it from the user's own files.
MANIFEST = ".riskjax"
# The demo's simulated data and their truth. People fit them again, into the same folder.
DATA = {"data.csv", "truth.csv"}
# How the name ends of a fit that was saved between rounds.
LAST_ROUND = ".last-round.nc"

Paths = Iterable[str | os.PathLike]


def _beside(path: Path, role: str) -> Path:
    return path.with_name(f".{path.name}.{role}-{uuid.uuid4().hex[:8]}")


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def _is_within(path: Path, place: Path) -> bool:
    """By identity, since a link or a disk that ignores case gives one file several names."""
    if not (path.exists() and place.exists()):
        return False
    return any(place.samefile(one) for one in (path, *path.resolve().parents))


def check_file(path: str | os.PathLike, overwrite: bool, inputs: Paths = ()) -> Path:
    """`inputs` are the files and folders that were read."""
    if Path(path).exists() and any(_is_within(Path(path), Path(one).expanduser()) for one in inputs):
        raise InputError(f"{path} is an input, and the output would replace it. Choose another name.")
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


def _holding(folder: Path, inputs: Paths) -> set[str]:
    """The entries of the folder that are an input, or hold one."""
    paths = [path for one in inputs if (path := Path(one).expanduser().resolve()).is_relative_to(folder)]
    return {name for name in _contents(folder) if any(_is_within(path, folder / name) for path in paths)}


def check_folder(path: str | os.PathLike, overwrite: bool, writes: Collection[str] = (), inputs: Paths = ()) -> Path:
    """Refuse, before any work is done, a folder that the files named in `writes` cannot go to."""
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
    replaced = {name for name in _contents(folder) for one in writes if _is_within(folder / one, folder / name)}
    if clashes := replaced & _holding(folder, inputs):
        raise InputError(
            f"{Path(path, min(clashes))} is an input, and a result would replace it. Move it, or name a new folder."
        )
    if clashes := replaced - _ours(folder):
        raise InputError(f"{Path(path, min(clashes))} was not written by riskjax. Move it, or name a new folder.")
    return folder


@contextmanager
def new_folder(path: str | os.PathLike, *, overwrite: bool, inputs: Paths = ()) -> Iterator[Path]:
    """A temporary folder to write into. It takes the place of `path` once it is whole.

    Whatever the user added to an earlier result is copied across, and so are the `inputs` and `DATA`.
    """
    target = check_folder(path, overwrite)
    temporary, earlier = _beside(target, "partial"), _beside(target, "earlier")
    temporary.mkdir(parents=True)
    if target.exists():
        shutil.copymode(target, temporary)
    try:
        yield temporary
        written, inputs = _contents(temporary), list(inputs)
        kept: set[str] = set()
        if check_folder(path, overwrite, written, inputs).exists():
            kept = (_contents(target) - (_ours(target) - DATA) | _holding(target, inputs)) - written
        (temporary / MANIFEST).write_text("\n".join(sorted(written | (kept & DATA & _ours(target)))), "utf-8")
        for name in kept:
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

"""The folder beside --out that holds a command's fits until its results are whole."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from riskjax.errors import InputError, listing
from riskjax.io import files

_FINISHED = r".+\.[0-9a-f]{16}\.nc"
_OURS = rf"{_FINISHED}|.+\.[0-9a-f]{{16}}\.scores|.+{re.escape(files.LAST_ROUND)}|\..+\.partial-[0-9a-f]{{8}}"


def folder(out: str | Path) -> Path:
    target = Path(out).resolve()
    return target.with_name(f"{target.name}.unfinished")


def _matching(out: str | Path, pattern: str) -> list[Path]:
    return sorted(path for path in folder(out).glob("*") if re.fullmatch(pattern, path.name))


def report(out: str | Path) -> str:
    """What is there, in sentences that follow another."""
    finished, rounds = _matching(out, _FINISHED), _matching(out, f".+{re.escape(files.LAST_ROUND)}")
    text = (
        f" {folder(out)} keeps the finished fits ({listing(path.name.partition('.')[0] for path in finished)}); "
        "a run with the same data, models and options reuses them."
    ) * bool(finished)
    return text + "".join(
        f" {path} is the last finished round of a fit: riskjax.load opens it, and a new run replaces it."
        for path in rounds
    )


@contextmanager
def kept(out: str | Path) -> Iterator[Path]:
    """Where to keep the fits. Once the block has ended well, they are removed; any other file stays."""
    if folder(out).exists() and not folder(out).is_dir():
        raise InputError(f"{folder(out)} is a file, and fits are kept there as they run. Move it, or change --out.")
    if earlier := report(out):
        print(f"An earlier run did not finish.{earlier}", file=sys.stderr)
    yield folder(out)
    for path in _matching(out, _OURS):
        path.unlink()
    with suppress(OSError):
        folder(out).rmdir()

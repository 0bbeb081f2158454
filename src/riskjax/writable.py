"""The `write` method that all results share."""

from collections.abc import Callable
from os import PathLike
from typing import ClassVar


class Writable:
    """Reports are built on results, so a result cannot import one. The package sets `writer` to join the two."""

    writer: ClassVar[Callable[..., None]]

    def write(self, folder: str | PathLike, *, overwrite: bool = False, figures: bool = False) -> None:
        """Write what the command of the same analysis writes: its tables, diagnostics, saved fits and report.

        `figures` adds each of the report's figures as a PDF.
        """
        Writable.writer(self, folder, overwrite=overwrite, figures=figures)

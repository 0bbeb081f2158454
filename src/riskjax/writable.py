"""How results reach the layers above them, to be written."""

from collections.abc import Callable
from os import PathLike
from typing import ClassVar


class Writable:
    """Reports and predictions are built on results, so a result cannot import them. The package sets these two."""

    writer: ClassVar[Callable[..., None]]
    predictor: ClassVar[Callable[..., object]]

    def write(self, folder: str | PathLike, *, overwrite: bool = False, figures: bool = False) -> None:
        """Write what the command of the same analysis writes: its tables, diagnostics, saved fits and report.

        `figures` adds each of the report's figures as a PDF.
        """
        Writable.writer(self, folder, overwrite=overwrite, figures=figures)

"""A figure as data. `svg` draws one into a page in milliseconds, and `plots` hands it to matplotlib."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
INK, GREY = "#222222", "#8a8f98"


class Mark(NamedTuple):
    """A band is the area between `y` and `y2`; segments run from (`x`, `y`) to (`x2`, `y2`).

    Cells are unit squares at (`x`, `y`), with a colour each. `weight` scales a line's width or a point's size.
    """

    kind: Literal["points", "line", "band", "segments", "cells"]
    x: Any
    y: Any
    x2: Any = None
    y2: Any = None
    colour: Any = COLOURS[0]
    opacity: float = 1.0
    weight: float = 1.0

    def arrays(self) -> list[np.ndarray]:
        """x, y, x2 and y2, each filled in, less the points at which any is not finite."""
        ends = self.x if self.x2 is None else self.x2, self.y if self.y2 is None else self.y2
        columns = np.array(np.broadcast_arrays(*(np.atleast_1d(np.asarray(v, float)) for v in (self.x, self.y, *ends))))
        return list(columns[:, np.isfinite(columns).all(axis=0)])


class Panel(NamedTuple):
    """`rows` names the y positions 0, 1, 2, ... from the top."""

    title: str
    marks: Sequence[Mark]
    x_label: str = ""
    y_label: str = ""
    rows: Sequence[str] = ()
    show_y: bool = True


class Chart(NamedTuple):
    title: str
    caption: str
    panels: Sequence[Panel]
    legend: Sequence[tuple[str, str]] = ()
    wide: bool = False


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def guide(x: Any, y: Any) -> Mark:
    """A line of reference, such as zero or equality."""
    return Mark("line", x, y, colour=GREY, weight=0.6)


def scatter(title: str, x: Any, y: Any, x_label: str, y_label: str, *, diagonal: bool = False) -> Panel:
    """Past 1,000 points, an even sample of them."""
    x, y = (np.asarray(values, float)[:: max(len(x) // 1000, 1)] for values in (x, y))
    ends = [np.nanmin([x, y]), np.nanmax([x, y])]
    points = Mark("points", x, y, opacity=0.7, weight=1 if len(x) < 200 else 0.6)
    return Panel(title, [guide(ends, ends)] * diagonal + [points], x_label, y_label)


def intervals(position: Any, centre: Any, low: Any, high: Any, shade: str, *, across: bool = False) -> list[Mark]:
    """Points with their intervals: upright at x = `position`, or lying `across` at y = `position`."""
    thin = 1 if np.size(centre) <= 100 else 0.5
    if across:
        line, point = Mark("segments", low, position, x2=high), Mark("points", centre, position)
    else:
        line, point = Mark("segments", position, low, y2=high), Mark("points", position, centre)
    return [line._replace(colour=shade, opacity=0.5, weight=thin), point._replace(colour=shade, weight=0.9 * thin)]


def forest(title: str, rows: pd.DataFrame, by: str, series: str, columns: list[str], x_label: str) -> Panel:
    """Intervals in a row for each `by`, and a colour for each `series`; `columns` are centre, low and high."""
    (row, names), (shade, kinds) = pd.factorize(rows[by]), pd.factorize(rows[series])
    marks = [guide([0, 0], [-0.5, len(names) - 0.5])]
    for index in range(len(kinds)):
        centre, low, high = rows[columns].to_numpy(float)[shade == index].T
        at = row[shade == index] + 0.6 * (index - (len(kinds) - 1) / 2) / len(kinds)
        marks += intervals(at, centre, low, high, colour(index), across=True)
    return Panel(title, marks, x_label, rows=[str(name) for name in names])


def legend(labels: Any, prefix: str = "") -> list[tuple[str, str]]:
    return [(f"{prefix}{label}", colour(index)) for index, label in enumerate(dict.fromkeys(labels))]


def density(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    heights, edges = np.histogram(draws, 40, range=tuple(np.quantile(draws, [0.001, 0.999])), density=True)
    return (edges[1:] + edges[:-1]) / 2, np.convolve(
        np.pad(heights, 2, "reflect"), np.array([1, 4, 6, 4, 1]) / 16, "valid"
    )


def filled(draws: np.ndarray, shade: str) -> list[Mark]:
    x, y = density(draws)
    return [Mark("band", x, 0, y2=y, colour=shade, opacity=0.2), Mark("line", x, y, colour=shade)]

"""A panel as inline SVG. Drawing a report with matplotlib would take longer than the fit."""

from html import escape

import numpy as np

from riskjax.report.chart import Mark, Panel


def _span(values: list[np.ndarray]) -> tuple[float, float]:
    joined = np.concatenate(values)
    low, high = (joined.min(), joined.max()) if joined.size else (0, 1)
    margin = 0.05 * (high - low) or 0.5
    return low - margin, high + margin


def _ticks(low: float, high: float, count: int) -> list[tuple[float, str]]:
    size = 10 ** np.floor(np.log10((high - low) / count))
    step = next(size * factor for factor in (1, 2, 5, 10) if size * factor * count >= high - low)
    return [(at * step, f"{at * step:.6g}") for at in range(int(np.ceil(low / step)), int(np.floor(high / step)) + 1)]


def _shape(mark: Mark, x: np.ndarray, y: np.ndarray, x2: np.ndarray, y2: np.ndarray, cell: tuple) -> str:
    def pairs(xs: np.ndarray, ys: np.ndarray) -> list[str]:
        return [f"{a:.1f} {b:.1f}" for a, b in zip(xs.tolist(), ys.tolist(), strict=True)]

    if mark.kind == "cells":
        corners, (width, height) = pairs(x - cell[0] / 2, y - cell[1] / 2), cell
        box = f"h{width + 0.3:.1f}v{height:.1f}h{-width - 0.3:.1f}z"
        return "".join(f'<path d="M{at}{box}" fill="{fill}"/>' for at, fill in zip(corners, mark.colour, strict=True))
    if mark.kind == "band":
        outline = "L".join(pairs(x, y) + pairs(x, y2)[::-1])
        return f'<path d="M{outline}z" fill="{mark.colour}" opacity="{mark.opacity}"/>'
    if mark.kind == "segments":
        path = "".join(f"M{a}L{b}" for a, b in zip(pairs(x, y), pairs(x2, y2), strict=True))
    else:
        path = "M" + "L".join(pairs(x, y)) if mark.kind == "line" else "".join(f"M{at}h0" for at in pairs(x, y))
    width = mark.weight * (5 if mark.kind == "points" else 1.5)
    style = f'stroke="{mark.colour}" stroke-width="{width:.2f}" opacity="{mark.opacity}"'
    return f'<path d="{path}" fill="none" stroke-linecap="round" stroke-linejoin="round" {style}/>'


def draw(panel: Panel, wide: bool) -> str:
    data = [mark.arrays() for mark in panel.marks]
    x_low, x_high = _span([part for x, _, x2, _ in data for part in (x, x2)])
    y_low, y_high = _span([part for _, y, _, y2 in data for part in (y, y2)])
    y_ticks = _ticks(y_low, y_high, 5) if panel.show_y else []
    width, height, left = 900 if wide else 300, 200, 14 + 14 * bool(panel.y_label)
    if panel.rows:
        y_low, y_high, y_ticks = len(panel.rows) - 0.4, -0.6, list(enumerate(panel.rows))
        height = 70 + len(panel.rows) * (26 if len(panel.rows) < 15 else 15)
    left += min(7 * max((len(label) for _, label in y_ticks), default=0), width // 2)
    right, top, bottom = width - 10, 26, height - 36
    x_unit, y_unit = (right - left) / (x_high - x_low), (top - bottom) / (y_high - y_low)

    def text(x: float, y: float, words: str, anchor: str, more: str = "") -> str:
        return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {more}>{escape(words)}</text>'

    parts = [
        text(left, 15, panel.title, "start", 'class="title"'),
        text((left + right) / 2, height - 5, panel.x_label, "middle"),
    ]
    parts.append(text(-(top + bottom) / 2, 11, panel.y_label, "middle", 'transform="rotate(-90)"'))
    for value, label in y_ticks:
        at = bottom + (value - y_low) * y_unit
        parts += [
            f'<path class="grid" d="M{left} {at:.1f}H{right}"/>',
            text(left - 5, at + 3.5, label, "end"),
        ]
    for value, label in _ticks(x_low, x_high, 12 if wide else 6):
        at = left + (value - x_low) * x_unit
        parts += [f'<path class="axis" d="M{at:.1f} {bottom}v4"/>', text(at, bottom + 15, label, "middle")]
    parts.append(f'<path class="axis" d="M{left} {bottom}H{right}"/>')
    for mark, (x, y, x2, y2) in zip(panel.marks, data, strict=True):
        xs, ys = (
            (left + (np.array([x, x2]) - x_low) * x_unit),
            (bottom + (np.array([y, y2]) - y_low) * y_unit),
        )
        parts += [_shape(mark, xs[0], ys[0], xs[1], ys[1], (x_unit, abs(y_unit)))] if len(x) else []
    return f'<svg viewBox="0 0 {width} {height}" role="img" aria-label="{escape(panel.title)}">{"".join(parts)}</svg>'

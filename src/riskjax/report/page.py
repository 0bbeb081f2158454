"""One self-contained HTML page from text, tables and charts. Every value is escaped."""

from importlib.resources import files
from typing import Any, TypeAlias

import jinja2
import numpy as np
import pandas as pd

from riskjax.report import svg
from riskjax.report.chart import Chart

MOST_ROWS = 1000
# A longer list of people starts folded away.
OPEN_ROWS = 40
Block: TypeAlias = str | pd.DataFrame | Chart
_HEADINGS = {
    "sd": "SD",
    "hdi_low": "HDI low",
    "hdi_high": "HDI high",
    "r_hat": "R-hat",
    "ess_bulk": "ESS",
    "se": "SE",
    "weakly_informed": "weakly informed",
    "session_pair": "sessions",
    "d_low": "HDI low",
    "d_high": "HDI high",
    "p_positive": "P(> 0)",
}


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:#.3g}".rstrip(".")


def _cell(name: str, value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return "" if pd.isna(value) else str(value)
    layout = {"r_hat": "{:.3f}".format, "ess_bulk": "{:,.0f}".format, "score": "{:,.1f}".format}.get(name, _number)
    return "" if np.isnan(value) else layout(value)


def _table(frame: pd.DataFrame) -> dict[str, Any]:
    shown = frame.head(MOST_ROWS).dropna(axis=1, how="all")
    return {
        "header": [_HEADINGS.get(name, name) for name in shown],
        "classes": [" class=number" * (column.dtype.kind in "if") for _, column in shown.items()],
        "rows": zip(*([_cell(str(name), value) for value in column] for name, column in shown.items()), strict=True),
        "folded": len(shown) * ("subject" in shown and len(shown) > OPEN_ROWS),
        "hidden": len(frame) - len(shown),
    }


def _block(block: Block) -> tuple[str, Any]:
    if isinstance(block, pd.DataFrame):
        return "table", _table(block)
    return ("text" if isinstance(block, str) else "chart"), block


def render(title: str, subtitle: str, verdict: str, sound: bool, sections: dict[str, list[Block]]) -> str:
    source = files(__package__).joinpath("page.html").read_text("utf-8")
    template = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(source)
    blocks = {heading: [_block(block) for block in own] for heading, own in sections.items() if own}
    return template.render(title=title, subtitle=subtitle, verdict=verdict, sound=sound, sections=blocks, draw=svg.draw)

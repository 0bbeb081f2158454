"""The figures of the BART thesis, from the tables of `riskjax.thesis`."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from riskjax.report.chart import COLOURS, INK, Chart, Mark, Panel, colour, filled, guide, intervals, legend, scatter

if TYPE_CHECKING:
    from riskjax.analysis.thesis import Contrast, PredictedPlay


def m_and_adjusted_score(table: pd.DataFrame) -> Chart:
    """From `thesis.m_and_adjusted_score`."""
    panel = scatter(
        f"r = {table['m'].corr(table['adjusted_score']):.2f}",
        table["m"],
        table["adjusted_score"],
        "M",
        "adjusted score",
    )
    return Chart("M and the adjusted score", "M is 0.5 for optimal play.", [panel])


def m_by_block(table: pd.DataFrame) -> Chart:
    """From `thesis.m_and_adjusted_score`: the spread of M in each block, and the first block against the second."""
    blocks = table.pivot(index="subject", columns="session", values="m")[table["session"].unique()]
    marks = [
        mark for index, (_, m) in enumerate(blocks.items()) for mark in filled(m.dropna().to_numpy(), colour(index))
    ]
    top = max(np.max(mark.y) for mark in marks)
    panels = [Panel("people", [*marks, guide([0.5, 0.5], [0, top])], "M", show_y=False)]
    if len(blocks.columns) > 1:
        first, second = blocks.columns[:2]
        panels.append(scatter("M", blocks[first], blocks[second], f"block {first}", f"block {second}", diagonal=True))
    return Chart("M by block", "M is 0.5 for optimal play.", panels, legend(blocks.columns, "block "))


def simulated_m(table: pd.DataFrame) -> Chart:
    """From `thesis.simulated_m`."""
    panels = [
        scatter(
            f"block {session}: r = {rows['observed'].corr(rows['simulated']):.2f}"
            if len(rows) > 2
            else f"block {session}",
            *(rows["observed"], rows["simulated"], "observed M", "simulated M"),
            diagonal=True,
        )
        for session, rows in table.groupby("session")
    ]
    return Chart("Simulated and observed M", "The mean M of simulations at each block's best parameters.", panels)


def parameters_and_m(table: pd.DataFrame) -> Chart:
    """From `thesis.parameters_and_m`."""
    names = table.columns.drop(["subject", "session", "m"])
    return Chart("Parameters and M", "", [scatter(name, table[name], table["m"], name, "M") for name in names])


def times_by_distance(table: pd.DataFrame) -> Chart:
    """From `thesis.times_by_distance`."""
    marks, keys = [], []
    for index, (source, rows) in enumerate(table.groupby("source", sort=False)):
        x, mean, error = -rows["distance"], rows["mean"], 2 * rows["sem"].fillna(0)
        marks += [
            Mark("line", x, mean, colour=colour(index)),
            *intervals(x, mean, mean - error, mean + error, colour(index)),
        ]
        keys.append((str(source), colour(index)))
    panel = Panel("collected balloons", marks, "decisions before the collect", "time (s)")
    return Chart(
        "Times as the collect nears",
        "Means, with two standard errors either way.",
        [panel],
        keys,
        wide=True,
    )


def choice_against_rt(contrast: "Contrast") -> Chart:
    """From `thesis.hdi_widths` or `thesis.predictive_strays`."""
    panels = [
        scatter(str(name), rows["choice"], rows["rt"], "choice model", "RT model", diagonal=True)
        for name, rows in contrast.values.groupby(contrast.tests.columns[0], sort=False)
    ]
    return Chart("The choice and RT models", "Above the line, the choice model is the tighter.", panels)


def stopping_points(play: "PredictedPlay", subject: str | None = None) -> Chart:
    """From `thesis.predicted_play`, for one person; by default the first."""
    stops, panels = play.stops[play.stops["subject"] == (subject or play.stops["subject"].iloc[0])], []
    for session, rows in stops.groupby("session"):
        x, popped = rows["balloon"], rows["popped"] == 1
        marks = [
            guide([0, x.max() + 1], np.zeros(2)),
            Mark("segments", x, rows["low_95"], y2=rows["high_95"], opacity=0.5),
        ]
        marks.append(Mark("segments", x, rows["low_50"], y2=rows["high_50"], opacity=0.5, weight=5))
        marks += [
            Mark("points", x[kind], rows["pumps"][kind], colour=shade)
            for kind, shade in ((~popped, INK), (popped, COLOURS[1]))
        ]
        panels.append(Panel(f"{rows['subject'].iloc[0]}, block {session}", marks, "balloon", "pumps"))
    keys = [("simulated", COLOURS[0]), ("collected", INK), ("popped", COLOURS[1])]
    return Chart("Stopping points", "The central 50% and 95% of simulated pumps.", panels, keys, wide=True)

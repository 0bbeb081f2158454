"""Every figure as a call that returns a matplotlib `Figure`. Save one with its `savefig`.

Examples:
    >>> rj.plots.people(fit).savefig("people.pdf")
"""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from riskjax.report import fit_charts, group_charts, study_charts, thesis_charts
from riskjax.report.chart import Chart, Mark

P = ParamSpec("P")


def _add(axes: Any, mark: Mark) -> None:
    (x, y, x2, y2), style = mark.arrays(), {"color": mark.colour, "alpha": mark.opacity}
    if mark.kind == "cells":
        corners = np.stack([x, y], axis=1)[:, None] + np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
        axes.add_collection(PolyCollection(list(corners), facecolors=mark.colour, antialiaseds=False))
    elif mark.kind == "band":
        axes.fill_between(x, y, y2, linewidth=0, **style)
    elif mark.kind == "points":
        axes.plot(x, y, "o", markersize=4.5 * mark.weight, markeredgewidth=0, **style)
    else:
        if mark.kind == "segments":
            x, y = (np.stack([start, end, np.nan * start], axis=1).ravel() for start, end in ((x, x2), (y, y2)))
        axes.plot(x, y, linewidth=1.4 * mark.weight, **style)


def _figure(chart: Chart) -> Figure:
    count = max(len(chart.panels), 1)
    columns = 1 if chart.wide else min(count, 3)
    rows, height = -(-count // columns), max([2.6, *(1 + 0.2 * len(panel.rows) for panel in chart.panels)])
    with plt.rc_context({"text.parse_math": False}):  # Ids and labels are the user's text, not TeX.
        figure = plt.figure(figsize=(9 if chart.wide else 3.4 * columns, height * rows + 0.6), layout="constrained")
        figure.suptitle(chart.title)
        for index, panel in enumerate(chart.panels, 1):
            axes = figure.add_subplot(
                rows, columns, index, title=panel.title, xlabel=panel.x_label, ylabel=panel.y_label
            )
            axes.spines[["top", "right"]].set_visible(False)
            for mark in panel.marks:
                _add(axes, mark)
            if panel.rows:
                axes.set_yticks(range(len(panel.rows)), panel.rows)
                axes.set_ylim(len(panel.rows) - 0.4, -0.6)
            elif not panel.show_y:
                axes.set_yticks([])
        if chart.legend:
            keys = [Patch(color=shade, label=label) for label, shade in chart.legend]
            figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    return figure


def save(chart: Chart, path: Path) -> None:
    figure = _figure(chart)
    figure.savefig(path)
    plt.close(figure)


def _plot(chart: Callable[P, Chart]) -> Callable[P, Figure]:
    @wraps(chart)
    def plot(*arguments: P.args, **options: P.kwargs) -> Figure:
        return _figure(chart(*arguments, **options))

    return plot


group = _plot(fit_charts.group)
people = _plot(fit_charts.people)
trace = _plot(fit_charts.trace)
priors = _plot(fit_charts.priors)
reliability = _plot(fit_charts.reliability)
parameter_correlations = _plot(fit_charts.parameter_correlations)
predictive_curves = _plot(fit_charts.predictive_curves)
predictive_people = _plot(fit_charts.predictive_people)

groups = _plot(group_charts.groups)
effects = _plot(group_charts.effects)

retest_reliability = _plot(study_charts.retest_reliability)
session_differences = _plot(study_charts.session_differences)
shrinkage = _plot(study_charts.shrinkage)
against_score = _plot(study_charts.against_score)
self_reports = _plot(study_charts.self_reports)
ranking = _plot(study_charts.ranking)
by_person = _plot(study_charts.by_person)
frequencies = _plot(study_charts.frequencies)
cross_task = _plot(study_charts.cross_task)
power = _plot(study_charts.power)
recovered = _plot(study_charts.recovered)

m_and_adjusted_score = _plot(thesis_charts.m_and_adjusted_score)
m_by_block = _plot(thesis_charts.m_by_block)
simulated_m = _plot(thesis_charts.simulated_m)
parameters_and_m = _plot(thesis_charts.parameters_and_m)
times_by_distance = _plot(thesis_charts.times_by_distance)
choice_against_rt = _plot(thesis_charts.choice_against_rt)
stopping_points = _plot(thesis_charts.stopping_points)

"""The figures of a test-retest study, a comparison, a recovery and a plan."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from riskjax.report.chart import COLOURS, Chart, Mark, Panel, colour, forest, guide, legend, scatter

if TYPE_CHECKING:
    from riskjax.analysis.comparison import Comparison
    from riskjax.analysis.planning import Power
    from riskjax.analysis.recovery import Recovery
    from riskjax.analysis.retesting import Retest

MOST_COLUMNS = 200


def retest_reliability(study: "Retest") -> Chart:
    """Two-stage and joint reliabilities side by side."""
    table = study.reliability
    table = table.assign(parameter=table["parameter"].where(table["model"] != 2, study.joint.agent.task.score))
    panels = [
        forest(
            f"session {pair}",
            rows,
            "parameter",
            "approach",
            ["r", "low", "high"],
            "correlation between sessions",
        )
        for pair, rows in table.groupby("session_pair", sort=False)
    ]
    caption = (
        "Two-stage: the Pearson correlation of separate estimates, with its 95% BCa interval. Joint: the correlation "
        "of true values, with its 95% HDI. The joint one is not the reliability of the estimates that you export."
    )
    return Chart("Reliability", caption, panels, legend(table["approach"]), wide=True)


def session_differences(study: "Retest") -> Chart:
    """Posterior differences between sessions in the group's mean and SD."""
    table = study.session_differences.query("quantity != 'population_median'")
    table = table.assign(parameter=table["parameter"] + " (" + table["model"].astype(str) + ")")
    panels = [
        forest(str(name), rows, "parameter", "difference", ["mean", "hdi_low", "hdi_high"], "later less earlier")
        for name, rows in table.groupby("quantity", sort=False)
    ]
    caption = "With 95% HDIs, and the model in brackets. mu and sigma are latent; the others are on the natural scale."
    return Chart("Session differences", caption, panels, legend(table["difference"], "session "))


def shrinkage(study: "Retest") -> Chart:
    """How each person's estimates in the first two sessions move when the sessions are fitted jointly."""
    (first, second), panels = study.joint.settings["sessions"][:2], []
    for name, rows in study.shrinkage.groupby("parameter", sort=False):
        wide = rows.pivot(index="subject", columns="session", values=["two_stage", "joint"])
        x, y, x2, y2 = (
            wide[kind, one][:: -(-len(wide) // 300)] for kind in ("two_stage", "joint") for one in (first, second)
        )
        marks = [Mark("segments", x, y, x2, y2, "#8a8f98", 0.6, 0.5), Mark("points", x, y, weight=0.8)]
        marks.append(Mark("points", x2, y2, colour=COLOURS[1], weight=0.8))
        panels.append(Panel(str(name), marks, f"session {first}", f"session {second}"))
    caption = "Joint estimates borrow from the other session, so they must never be correlated as if independent."
    return Chart("Shrinkage", caption, panels, [("two-stage", COLOURS[0]), ("joint", COLOURS[1])])


def against_score(study: "Retest", model: int = 4) -> Chart:
    """Each parameter of Model 3 or 4 against the summary score."""
    score = study.joint.agent.task.score
    scores = study.estimates.query("model == 1 and parameter == @score")
    pairs = study.estimates.query("model == @model").merge(scores, on=["subject", "session"], suffixes=("", "_score"))
    panels = []
    for name, rows in pairs.groupby("parameter", sort=False):
        own = (rows[rows["session"] == session] for session in study.joint.settings["sessions"])
        marks = [
            Mark("points", one["estimate_score"], one["estimate"], None, None, colour(i), 0.7, 0.8)
            for i, one in enumerate(own)
        ]
        panels.append(Panel(str(name), marks, score))
    keys = legend(pd.Series(study.joint.settings["sessions"]), "session ")
    return Chart(f"Model {model} and the summary score", f"Posterior means from Model {model}.", panels, keys)


def self_reports(study: "Retest") -> Chart:
    """Each estimate's correlation with each self-report."""
    table = study.self_report_correlations
    if table.empty:
        return Chart("Self-reports", "None were given.", [])
    table = table.assign(label=table["parameter"] + " (" + table["model"].astype(str) + ")")
    panels = [
        forest(str(name), rows, "label", "session", ["r", "low", "high"], "correlation")
        for name, rows in table.groupby("self_report", sort=False)
    ]
    caption = "Pearson correlations with 95% BCa intervals. The number in brackets is the model."
    return Chart("Self-reports", caption, panels, legend(table["session"], "session "))


def ranking(comparison: "Comparison") -> Chart:
    """Each model's difference from the best."""
    table = comparison.table.query("model != 'chance'").assign(kind=0)
    error = 2 * table["difference_se"].fillna(0)
    table = table.assign(low=table["difference"] - error, high=table["difference"] + error)
    panel = forest(
        comparison.method,
        table,
        "model",
        "kind",
        ["difference", "low", "high"],
        "difference from the best model",
    )
    return Chart("Ranking", "Lines span two paired standard errors either way.", [panel], wide=True)


def by_person(comparison: "Comparison") -> Chart:
    """Every model's score for every person, centred within the person."""
    order = comparison.table.query("model != 'chance'")
    values = comparison.centred[list(order["model"])].to_numpy()[:MOST_COLUMNS] * (
        -1 if comparison.method == "bpic" else 1
    )
    strength = np.clip(values / (np.quantile(np.abs(values), 0.9) + 1e-12), -1, 1).ravel()[:, None]
    shades = (255 + np.abs(strength) * (np.where(strength > 0, [0, 114, 178], [213, 94, 0]) - 255)).astype(int)
    person, model = np.indices(values.shape).reshape(2, -1)
    marks = [
        Mark(
            "cells",
            person + 1,
            model,
            colour=["#{:02x}{:02x}{:02x}".format(*shade) for shade in shades.tolist()],
        ),
        Mark("points", np.arange(len(values)) + 1, values.argmax(axis=1), colour="#222222", weight=0.7),
        Mark("points", [0.5, len(values) + 0.5], 0, opacity=0),
    ]
    rows = [f"{name} ({wins})" for name, wins in zip(order["model"], order["wins"], strict=True)]
    more = f" The first {MOST_COLUMNS} are shown." * (len(comparison.pointwise) > MOST_COLUMNS)
    caption = f"A column for each person or session; a dot marks its best model. Wins are in brackets.{more}"
    keys = [("better than that person's mean", COLOURS[0]), ("worse", COLOURS[1])]
    return Chart(
        "Person by person",
        caption,
        [Panel(comparison.method, marks, "person or session", rows=rows)],
        keys,
        wide=True,
    )


def frequencies(comparison: "Comparison") -> Chart:
    """The share of the population that each model describes."""
    panel = forest(
        "", comparison.frequencies.assign(kind=0), "model", "kind", ["frequency", "low", "high"], "share of people"
    )
    return Chart("Model frequencies", "Posterior means with central 95% intervals.", [panel], wide=True)


def cross_task(table: pd.DataFrame) -> Chart:
    """The table of `riskjax.cross_task`."""
    sessions = ", session " + table["session"].astype(str)
    series = table["approach"] + sessions.where(table["session"].notna() & (table["session"].nunique() > 1), "")
    table = table.assign(pair=table["first"] + " and " + table["second"], series=series)
    caption = (
        "Joint: the correlation of people's true latent values, with its 95% HDI. Two-stage: the Pearson correlation "
        "of estimates from a fit to each task, with its 95% BCa interval. Their noise pulls it toward 0."
    )
    panel = forest("", table, "pair", "series", ["r", "low", "high"], "correlation")
    return Chart("Correlations between tasks", caption, [panel], legend(series), wide=True)


def power(plan: "Power") -> Chart:
    """Power by people, with a curve for each length of the task."""
    lengths, panels = plan.table["trials"].unique(), []
    for (name, effect), own in plan.table.groupby(["parameter", "effect"], sort=False):
        ends = [own["people"].min(), own["people"].max()]
        marks = [guide(ends, 0.8), Mark("points", ends, [0, 1], opacity=0)]
        for index, (_, rows) in enumerate(own.groupby("trials", dropna=False)):
            marks += [Mark(kind, rows["people"], rows["power"], colour=colour(index)) for kind in ("line", "points")]  # type: ignore[arg-type]
        letter, unit = ("d", "people in each group") if plan.kind == "difference" else ("r", "people")
        panels.append(Panel(f"{name}, {letter} = {effect:g}", marks, unit, "power"))
    caption = "The chance that the 95% interval excludes 0. The grey line is at 0.8."
    return Chart("Power", caption, panels, legend(lengths, "trials: ") * (len(lengths) > 1))


def recovered(recovery: "Recovery") -> Chart:
    """Estimates against the truth."""
    panels = [
        scatter(str(name), rows["truth"], rows["mean"], "true", "estimated", diagonal=True)
        for name, rows in recovery.estimates.groupby("parameter", sort=False)
    ]
    return Chart("Parameter recovery", "Posterior means against the values that generated the data.", panels)

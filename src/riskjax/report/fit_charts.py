"""The figures of one fit."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from riskjax.errors import InputError
from riskjax.fitting import summaries
from riskjax.fitting.result import Fit
from riskjax.parameters import Prior
from riskjax.report.chart import (
    COLOURS,
    GREY,
    INK,
    Chart,
    Mark,
    Panel,
    colour,
    density,
    filled,
    guide,
    intervals,
    legend,
)

MOST_PEOPLE = 250


def _sessions(labels: Any) -> list[tuple[str, str]]:
    return legend(labels, "session ") * (len(labels) > 1)


def _require_pooling(fit: Fit) -> None:
    if not fit.pooled:
        raise InputError("This figure is of the population, and the fit has none. Fit several people with pooling.")


def group(fit: Fit) -> Chart:
    """The posterior of each parameter's population median."""
    _require_pooling(fit)
    median = fit.with_sessions(summaries.medians(fit, fit.variable("mu"))).transpose("parameter", "session", ...)
    panels = [
        Panel(
            name,
            [mark for s, draws in enumerate(own) for mark in filled(draws, colour(s))],
            "population median",
            show_y=False,
        )
        for name, own in zip(fit.links, median.to_numpy(), strict=True)
    ]
    caption = "The posterior of the population's median, on the natural scale."
    return Chart("The group", caption, panels, _sessions(fit.settings["sessions"]))


def people(fit: Fit) -> Chart:
    """Each person's estimate with its HDI, in rising order."""
    table, sessions, panels = fit.subjects().query("has_data"), fit.settings["sessions"], []
    alone = len(fit.data.subjects) == 1
    for name, rows in table.groupby("parameter", sort=False):
        marks = []
        for index, session in enumerate(sessions):
            own = rows[rows["session"] == session].sort_values("mean")
            ranks = np.unique(np.linspace(0, len(own) - 1, MOST_PEOPLE).round().astype(int))
            shown = own.iloc[ranks][["mean", "hdi_low", "hdi_high"]].to_numpy().T
            marks += (
                filled(fit.by_run(str(name))[fit.data.run_of[index, 0]], colour(index))
                if alone
                else intervals(ranks + 1 + 0.4 * index / len(sessions), shown[0], shown[1], shown[2], colour(index))
            )
        panels.append(Panel(str(name), marks, "value" if alone else "people, in rising order", show_y=not alone))
    sample = f" {MOST_PEOPLE} evenly spaced people are shown." * (len(fit.data.subjects) > MOST_PEOPLE)
    caption = "The posterior of each parameter." if alone else f"Posterior means with 95% HDIs.{sample}"
    return Chart("The people", caption, panels, _sessions(sessions))


def _named_draws(fit: Fit) -> list[tuple[str, str, np.ndarray]]:
    """Each group-level quantity and parameter, with its draws [line, chain, draw]; a line is a session or pair."""
    named = []
    for quantity in ("mu", "sigma", "retest_r"):
        if quantity in fit.draws["posterior"]:
            draws = fit.variable(quantity).transpose("parameter", ..., "chain", "draw").to_numpy()
            named += [
                (quantity, name, own.reshape(-1, *own.shape[-2:])) for name, own in zip(fit.links, draws, strict=True)
            ]
    return named


def trace(fit: Fit) -> Chart:
    """The four chains of each group-level quantity; without pooling, of the person who mixed worst."""
    series = [
        (f"{quantity} of {name}" + f" ({index + 1})" * (len(lines) > 1), line)
        for quantity, name, lines in _named_draws(fit)
        for index, line in enumerate(lines)
    ]
    caption = "Chains that have converged overlap, and show no trend."
    if not series:
        worst = fit.subjects().sort_values("ess_bulk").iloc[0]
        at = {"subject": worst["subject"], "session": worst["session"]}
        series = [(name, fit.with_sessions(fit.variable(name)).sel(at).to_numpy()) for name in fit.links]
        caption += f" These are of {worst['subject']}, session {worst['session']}, which has the lowest ESS."
    every = max(series[0][1].shape[1] // 100, 1)
    panels = [
        Panel(
            title,
            [
                Mark("line", np.arange(len(c))[::every], c[::every], None, None, colour(i), 0.7, 0.5)
                for i, c in enumerate(chains)
            ],
            "draw",
        )
        for title, chains in series
    ]
    return Chart("Traces", caption, panels, [(f"chain {index + 1}", colour(index)) for index in range(4)])


@partial(jax.jit, static_argnames="priors")
def _prior_densities(priors: tuple[Prior, ...], points: jax.Array) -> jax.Array:
    laws = [prior.distribution() for prior in priors]
    return jnp.stack([jnp.exp(law.log_prob(x)) * law.support(x) for law, x in zip(laws, points, strict=True)])


def priors(fit: Fit) -> Chart:
    """Each group-level prior against its posterior."""
    _require_pooling(fit)
    named, settings = _named_draws(fit), fit.settings["priors"]
    laws, grids = [], []
    for quantity, name, lines in named:
        low, high = np.quantile(lines, [0.001, 0.999])
        low, high = 1.5 * low - 0.5 * high, 1.5 * high - 0.5 * low
        if quantity == "retest_r":  # Under LKJ, (1 + r) / 2 has a symmetric beta distribution.
            shape = float(settings[name]["lkj"]) - 1 + len(fit.settings["sessions"]) / 2
            laws.append(Prior("Beta", (shape, shape)))
            grids.append(np.linspace(0.005, 0.995, 60))
        else:
            laws.append(Prior.of(settings[name][quantity]))
            grids.append(np.linspace(max(low, 1e-6) if quantity == "sigma" else low, high, 60))
    panels = []
    densities = np.asarray(_prior_densities(tuple(laws), np.array(grids)))
    for (quantity, name, lines), x, y in zip(named, grids, densities, strict=True):
        prior = Mark(
            "band",
            *((2 * x - 1, y / 2) if quantity == "retest_r" else (x, y)),
            y2=0,
            colour=GREY,
            opacity=0.35,
        )
        marks = [
            prior,
            *(Mark("line", *density(line), colour=colour(index)) for index, line in enumerate(lines)),
        ]
        panels.append(Panel(f"{quantity} of {name}", marks, "latent scale", show_y=False))
    caption = "A posterior that looks like its prior has learnt little from the data. Each line is a session or group."
    return Chart("Priors and posteriors", caption, panels, [("prior", GREY), ("posterior", COLOURS[0])])


def _correlations(title: str, rows: pd.DataFrame, names: pd.Series) -> Panel:
    marks = [guide([0, 0], [-0.5, len(rows) - 0.5]), Mark("points", [-1, 1], 0, opacity=0)]
    centre, low, high = rows[["mean", "hdi_low", "hdi_high"]].to_numpy().T
    marks += intervals(np.arange(len(rows)), centre, low, high, COLOURS[0], across=True)
    return Panel(title, marks, "latent correlation", rows=list(names))


def reliability(table: pd.DataFrame) -> Chart:
    """The latent correlations of `Fit.reliability`."""
    by_pair = table.query("measure == 'latent_correlation'").groupby("session_pair", sort=False)
    panels = [_correlations(f"session {pair}", rows, rows["parameter"]) for pair, rows in by_pair]
    caption = "The correlation of people's true values between sessions, with its 95% HDI."
    return Chart("Reliability", caption, panels, wide=True)


def parameter_correlations(fit: Fit) -> Chart:
    """How each pair of a person's parameters correlate in the population."""
    table = fit.parameter_correlations()
    if table.empty:
        raise InputError("This fit has no correlations between parameters. Fit with pooling and correlated=True.")
    panel = _correlations("pairs of parameters", table, table["first"] + " and " + table["second"])
    caption = "The correlation of people's true latent values, with its 95% HDI."
    residual = " It is of what the formula's terms leave unexplained." * bool(fit.settings["formula"])
    return Chart("Correlations between parameters", caption + residual, [panel], wide=True)


def predictive_curves(curves: pd.DataFrame) -> Chart:
    """The `curves` of `riskjax.predictive`."""
    several, grouped, panels = curves["session"].nunique() > 1, "group" in curves, []
    curves = curves if grouped else curves.assign(group="")
    keys = legend(curves["group"])
    for (session, name), own in curves.groupby(["session", "statistic"], sort=False):
        marks = []
        for level, shade in keys:
            rows, seen = own[own["group"] == level], shade if grouped else INK
            x, shown = rows["x"], (95,) if grouped else (95, 50)
            marks += [Mark("band", x, rows[f"low_{n}"], None, rows[f"high_{n}"], shade, 0.2) for n in shown]
            marks += [Mark("line", x, rows["mean"])] * (not grouped)
            marks += [Mark("line", x, rows["observed"], colour=seen, weight=0.6)]
            marks += [Mark("points", x, rows["observed"], colour=seen, weight=0.8)] * (len(x) <= 40)
        panels.append(Panel(f"{name}" + f", session {session}" * several, marks, own["x_name"].iloc[0]))
    bands = "Lines are observed, and bands hold 95% of runs." if grouped else "Bands hold 50% and 95% of runs."
    caption = f"The fitted models play freely, on the schedule that each person met. {bands}"
    return Chart(
        "Predictive checks", caption, panels, keys if grouped else [("observed", INK), ("simulated", COLOURS[0])]
    )


def predictive_people(table: pd.DataFrame) -> Chart:
    """The `people` of `riskjax.predictive`."""
    panels = []
    for name, rows in table.dropna(subset=["observed", "mean"]).groupby("score", sort=False):
        rows = rows.iloc[:: -(-len(rows) // MOST_PEOPLE)]
        ends = [rows[["observed", "low_95"]].min(axis=None), rows[["observed", "high_95"]].max(axis=None)]
        marks = [
            guide(ends, ends),
            *intervals(rows["observed"], rows["mean"], rows["low_95"], rows["high_95"], COLOURS[0]),
        ]
        panels.append(Panel(str(name), marks, "observed", "simulated"))
    return Chart(
        "Each person's score",
        "The mean and central 95% of each person's simulated score, against the observed one.",
        panels,
    )

"""The tables of a fit, and the sections of its report."""

import numpy as np
import pandas as pd

from riskjax.agents.agent import Agent
from riskjax.analysis import across_tasks, exports, predictive, prior_sensitivity
from riskjax.cohort import Cohort
from riskjax.fitting import effects
from riskjax.fitting.result import Fit
from riskjax.report import account, findings, fit_charts, group_charts, methods, page, study_charts
from riskjax.report.page import Block

# A model must beat random choice by this much log-likelihood for a person not to be listed as at chance.
ABOVE_CHANCE = 2.0
JOINT_WARNING = (
    "latent_correlation, natural_scale_correlation and intraclass_correlation are between people's true values. "
    "reliability_of_estimates is the share of a session's variance that the exported estimates capture. Estimates from "
    "a joint fit must never be correlated across sessions as if independent. Where one is weakly informed, the data "
    "say little about the correlation, and its posterior is mostly the prior."
)


def tables_of(fit: Fit) -> dict[str, pd.DataFrame]:
    optional = {
        "reliability": fit.reliability(),
        "contrasts": fit.contrasts(),
        "correlations": fit.correlations(),
        "effects": fit.effects(),
        "parameter_correlations": fit.parameter_correlations(),
        "unscored": account.unscored(fit.agent, fit.data),
    }
    if len(optional["effects"]):
        optional["sensitivity"] = prior_sensitivity.sensitivity(fit, seed=fit.settings["seed"])
    if len(fit.data.parts) > 1 and fit.settings["correlated"]:
        optional["cross_task"] = across_tasks.cross_task(fit)
    if len(optional["reliability"]):
        optional["reliability_measures"] = fit.reliability(every_measure=True)
    return {"subjects": fit.subjects(), "group": fit.group()} | {
        name: table for name, table in optional.items() if len(table)
    }


def wide(fit: Fit) -> dict[str, pd.DataFrame]:
    """With a formula it takes another fit, which is not worth making if this one has not converged."""
    return {"wide": exports.wide(fit)} if fit.converged or "constant_data" not in fit.draws else {}


def question(fit: Fit, tables: dict[str, pd.DataFrame]) -> dict[str, list[Block]]:
    """What the formula or a joint model asks comes first."""
    between: dict[str, list[Block]] = {}
    if "cross_task" in tables:
        chart = study_charts.cross_task(tables["cross_task"])
        between[chart.title] = [chart, tables["cross_task"]]
    if "effects" not in tables:
        return between
    scale = (
        "bf10 is the Bayes factor for an effect against none, under a normal prior on d with an SD of "
        f"{effects.DIFFERENCE} ({effects.SLOPE} for a slope). bf10_narrow halves that SD, and bf10_wide doubles it."
    )
    sides = [group_charts.groups(fit, factor) for factor in fit.settings["levels"]]
    shown = tables["sensitivity"].query("kind != 'retest_r'").assign(d=lambda table: table["mean"])
    moved = (
        shown.pivot_table("d", ["term", "parameter", "session"], "priors", sort=False).add_prefix("d, ").reset_index()
    )
    return {
        "Findings": [findings.paragraph(fit, shown), *sides, group_charts.effects(fit), scale, tables["effects"]],
        "Contrasts": [tables["contrasts"].drop(columns=effects.STANDARDISED)] if "contrasts" in tables else [],
        "Correlations with covariates": [tables["correlations"]] if "correlations" in tables else [],
        "Sensitivity to the priors": ["sensitivity.csv has the intervals too.", moved],
    } | between


def people(fit: Fit) -> list[Block]:
    table = fit.subjects().head(page.MOST_ROWS * len(fit.links))
    shown = table.iloc[:: len(fit.links)][["subject", "session"]]
    for name, rows in table.groupby("parameter", sort=False):
        digits = int(np.clip(1 - np.floor(np.log10(3 * rows["sd"].median() + 1e-12)), 0, 8))
        values = rows[["mean", "hdi_low", "hdi_high"]].to_numpy()
        texts = [f"{mean:.{digits}f} [{low:.{digits}f}, {high:.{digits}f}]" for mean, low, high in values]
        shown[name] = [text + "*" * (not played) for text, played in zip(texts, rows["has_data"], strict=True)]
    more = " subjects.csv has everyone." * (len(table) < len(fit.subjects()))
    more += " A star marks a session or task that was missed." * (not table["has_data"].all())
    further = "For further analysis use wide.csv, which has a row a person." + (
        " Its estimates know no group or covariate. Those here do, so a test of them would find the formula again."
    ) * ("constant_data" in fit.draws)
    everyone = f"Each person's posterior mean and 95% HDI.{more}"
    return [*findings.alike(fit), further, fit_charts.people(fit), everyone, shown]


def _at_chance(fit: Fit) -> list[Block]:
    if fit.agent.timed:
        return []
    table = predictive.against_chance(fit)
    low = table[table["gain"] < ABOVE_CHANCE].sort_values("gain")
    rule = f"the model's mean log-likelihood is less than {ABOVE_CHANCE:g} above that of choosing at random"
    if low.empty:
        return [f"Nobody is at chance: there is no session in which {rule}."]
    return [
        f"In {len(low):,} of {len(table):,} sessions {rule}. They stay in the fit, but their estimates say little.",
        low,
    ]


def unscored(agent: Agent, data: Cohort) -> list[Block]:
    table = account.unscored(agent, data)
    return [*account.lines(agent, data), table] if len(table) else []


def parameter_correlations(fit: Fit, tables: dict[str, pd.DataFrame]) -> dict[str, list[Block]]:
    if (table := tables.get("parameter_correlations")) is None:
        return {}
    chart = fit_charts.parameter_correlations(fit)
    return {chart.title: [chart, table.drop(columns="parameter_pair")]}


def closing(fit: Fit) -> dict[str, list[Block]]:
    return {
        "Chance level": _at_chance(fit),
        "Convergence": [fit_charts.trace(fit)],
        "Priors": [fit_charts.priors(fit)] if fit.pooled else [],
        "Data": [*fit.data.notes, *fit.settings["account"], *unscored(fit.agent, fit.data)],
        "Methods": [methods.paragraph(fit.settings, fit.diagnostics), methods.priors_table(fit.settings)],
    }


def checks(fit: Fit) -> list[Block]:
    check = predictive.kept(fit, min(set(fit.settings["covariates"]) & set(fit.settings["levels"]), default=None))
    return [fit_charts.predictive_curves(check.curves), fit_charts.predictive_people(check.people)]


def of_fit(fit: Fit, tables: dict[str, pd.DataFrame], checked: list[Block]) -> dict[str, list[Block]]:
    explanation = "mu and sigma are the mean and SD of the latent values. The link of mu is the population's median."
    measures, first = tables.get("reliability_measures"), question(fit, tables)
    residual = " The correlations are of what the formula's terms leave unexplained." * bool(fit.settings["formula"])
    rest: dict[str, list[Block]] = {
        "Population": [fit_charts.group(fit), explanation, tables["group"]] if fit.pooled else [],
        **parameter_correlations(fit, tables),
        "People": people(fit),
        "Predictive checks": checked,
        "Reliability": []
        if measures is None
        else [fit_charts.reliability(measures), JOINT_WARNING + residual, measures],
    }
    return ({"Findings": [], "Predictive checks": []} if "Findings" in first else {}) | first | rest

"""The folders that the commands write: tables, diagnostics, saved fits and a report."""

import json
import operator
import re
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskjax.agents.agent import Agent
from riskjax.analysis import across_tasks, bids, evaluation, exports, predictive, prior_sensitivity
from riskjax.analysis.comparison import Comparison, file_stems
from riskjax.analysis.criteria import CRITERIA
from riskjax.analysis.planning import POOL, Power
from riskjax.analysis.recovery import Recovery
from riskjax.analysis.retesting import Retest
from riskjax.cohort import Cohort
from riskjax.fitting import effects, storage
from riskjax.fitting.result import Fit
from riskjax.fitting.settings import Settings
from riskjax.inference.threads import in_parallel
from riskjax.io import files, write_csv
from riskjax.report import account, findings, fit_charts, group_charts, methods, page, study_charts
from riskjax.report.chart import Chart
from riskjax.report.page import Block

# A model must beat random choice by this much log-likelihood for a person not to be listed as at chance.
ABOVE_CHANCE = 2.0
JOINT_WARNING = (
    "latent_correlation, natural_scale_correlation and intraclass_correlation are between people's true values. "
    "reliability_of_estimates is the share of a session's variance that the exported estimates capture. Estimates from "
    "a joint fit must never be correlated across sessions as if independent. Where one is weakly informed, the data "
    "say little about the correlation, and its posterior is mostly the prior."
)


def _write(folder: Path, tables: dict[str, pd.DataFrame], diagnostics: Any = None, html: str | None = None) -> None:
    for name, table in tables.items():
        write_csv(table, folder / f"{name}.csv")
    if diagnostics is not None:
        (folder / "diagnostics.json").write_text(json.dumps(diagnostics, indent=2), "utf-8")
    if html is not None:
        (folder / "report.html").write_text(html, "utf-8")


def _write_figures(folder: Path, sections: dict[str, list[Block]]) -> None:
    from riskjax.report import plots  # matplotlib takes a second to import.

    (folder / "figures").mkdir()
    for chart in (block for blocks in sections.values() for block in blocks if isinstance(block, Chart)):
        plots.save(chart, folder / "figures" / (re.sub(r"\W+", "-", chart.title.lower())[:80] + ".pdf"))


def _inputs(folder: str | PathLike, data: Cohort, *settings: Settings) -> list[Path]:
    """What may have been read from the folder. A cohort knows its files by name alone."""
    names = data.trials["file"].unique() if "file" in data.trials else ()
    trials = [path for name in names for path in (Path(folder, name), Path(name))]
    return [*trials, *(Path(path) for one in settings for path in one["covariate_files"])]


def _tables(fit: Fit) -> dict[str, pd.DataFrame]:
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


def _wide(fit: Fit) -> dict[str, pd.DataFrame]:
    """With a formula it takes another fit, which is not worth making if this one has not converged."""
    return {"wide": exports.wide(fit)} if fit.converged or "constant_data" not in fit.draws else {}


def _question(fit: Fit, tables: dict[str, pd.DataFrame]) -> dict[str, list[Block]]:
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


def _people(fit: Fit) -> list[Block]:
    table = fit.subjects().head(page.MOST_ROWS * len(fit.links))
    wide = table.iloc[:: len(fit.links)][["subject", "session"]]
    for name, rows in table.groupby("parameter", sort=False):
        digits = int(np.clip(1 - np.floor(np.log10(3 * rows["sd"].median() + 1e-12)), 0, 8))
        values = rows[["mean", "hdi_low", "hdi_high"]].to_numpy()
        texts = [f"{mean:.{digits}f} [{low:.{digits}f}, {high:.{digits}f}]" for mean, low, high in values]
        wide[name] = [text + "*" * (not played) for text, played in zip(texts, rows["has_data"], strict=True)]
    more = " subjects.csv has everyone." * (len(table) < len(fit.subjects()))
    more += " A star marks a session or task that was missed." * (not table["has_data"].all())
    further = "For further analysis use wide.csv, which has a row a person." + (
        " Its estimates know no group or covariate. Those here do, so a test of them would find the formula again."
    ) * ("constant_data" in fit.draws)
    everyone = f"Each person's posterior mean and 95% HDI.{more}"
    return [*findings.alike(fit), further, fit_charts.people(fit), everyone, wide]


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


def _unscored(agent: Agent, data: Cohort) -> list[Block]:
    table = account.unscored(agent, data)
    return [*account.lines(agent, data), table] if len(table) else []


def _parameter_correlations(fit: Fit, tables: dict[str, pd.DataFrame]) -> dict[str, list[Block]]:
    if (table := tables.get("parameter_correlations")) is None:
        return {}
    chart = fit_charts.parameter_correlations(fit)
    return {chart.title: [chart, table.drop(columns="parameter_pair")]}


def _closing(fit: Fit) -> dict[str, list[Block]]:
    return {
        "Chance level": _at_chance(fit),
        "Convergence": [fit_charts.trace(fit)],
        "Priors": [fit_charts.priors(fit)] if fit.pooled else [],
        "Data": [*fit.data.notes, *fit.settings["account"], *_unscored(fit.agent, fit.data)],
        "Methods": [methods.paragraph(fit.settings, fit.diagnostics), methods.priors_table(fit.settings)],
    }


def _checks(fit: Fit) -> list[Block]:
    check = predictive.kept(fit, min(set(fit.settings["covariates"]) & set(fit.settings["levels"]), default=None))
    return [fit_charts.predictive_curves(check.curves), fit_charts.predictive_people(check.people)]


def _fit_sections(fit: Fit, tables: dict[str, pd.DataFrame], checks: list[Block]) -> dict[str, list[Block]]:
    explanation = "mu and sigma are the mean and SD of the latent values. The link of mu is the population's median."
    measures, question = tables.get("reliability_measures"), _question(fit, tables)
    residual = " The correlations are of what the formula's terms leave unexplained." * bool(fit.settings["formula"])
    rest: dict[str, list[Block]] = {
        "Population": [fit_charts.group(fit), explanation, tables["group"]] if fit.pooled else [],
        **_parameter_correlations(fit, tables),
        "People": _people(fit),
        "Predictive checks": checks,
        "Reliability": []
        if measures is None
        else [fit_charts.reliability(measures), JOINT_WARNING + residual, measures],
    }
    return ({"Findings": [], "Predictive checks": []} if "Findings" in question else {}) | question | rest


def write_fit(
    fit: Fit,
    folder: str | PathLike,
    *,
    overwrite: bool,
    figures: bool = False,
    events: bool = False,
    long_draws: bool = False,
    also: dict[str, pd.DataFrame] | None = None,
) -> None:
    def rest() -> Any:
        return _tables(fit), _closing(fit)

    with files.new_folder(folder, overwrite=overwrite, inputs=_inputs(folder, fit.data, fit.settings)) as place:
        # The checks spend most of their time compiling, which leaves a core free for the rest.
        checks, (tables, closing) = in_parallel(operator.call, [partial(_checks, fit), rest])
        storage.write(fit.draws, place / "fit.nc")
        sections, title = _fit_sections(fit, tables, checks) | closing, f"The {fit.settings['model']} model"
        html = page.render(title, repr(fit.data), fit.verdict(), fit.converged, sections)
        _write(place, tables | _wide(fit) | (also or {}), fit.diagnostics, html)
        if long_draws:
            _write(place, {"draws": fit.long_draws()})
        if events:
            bids.write(fit, place / "events")
        if figures:
            _write_figures(place, sections)


def write_retest(study: Retest, folder: str | PathLike, *, overwrite: bool, figures: bool) -> None:
    joint = study.joint
    own = {name: table for name, table in vars(study).items() if isinstance(table, pd.DataFrame) and len(table)}
    own["reliability_by_model"] = own.pop("reliability")
    tables = _tables(joint) | own | {"scores": evaluation.scores(joint.data)} | _wide(joint)
    reports = [study.self_report_descriptives, study_charts.self_reports(study), study.self_report_correlations]
    sections: dict[str, list[Block]] = {
        "Reliability": [
            study_charts.retest_reliability(study),
            study.reliability,
            JOINT_WARNING,
            tables["reliability_measures"],
        ],
        **_question(joint, tables),
        "Population": [fit_charts.group(joint), study.group_by_model],
        **_parameter_correlations(joint, tables),
        "Sessions": [study.session_tests, study_charts.session_differences(study), study.session_differences],
        "People": [study_charts.shrinkage(study), *_people(joint)],
        "Summary score": [*(study_charts.against_score(study, model) for model in (3, 4)), study.score_correlations],
        "Self-reports": reports if len(study.self_report_correlations) else [],
        "Predictive checks": [
            fit_charts.predictive_people(study.predicted_scores),
            fit_charts.predictive_curves(study.predicted_curves),
        ],
    } | _closing(joint)
    sections["Data"] += study.account
    sections["Methods"].insert(
        0,
        "Model 1 correlates the summary score between sessions. Model 2, for the free-choice IGT, fits that score as a "
        "binomial model of all sessions jointly. Model 3 fits the cognitive model to each session alone and correlates "
        "its posterior means. Correlations of estimates have 95% BCa bootstrap intervals. Model 4 is described next.",
    )
    html = page.render(
        f"Test-retest with {joint.settings['model']}",
        repr(joint.data),
        study.verdict(),
        study.converged,
        sections,
    )
    each = {name: fit.diagnostics for name, fit in study.fits.items()}
    worst = {
        "max_r_hat": max(d["max_r_hat"] for d in each.values()),
        "min_ess_bulk": min(d["min_ess_bulk"] for d in each.values()),
    }
    saved = {"fit": joint, "model2": study.binomial} | {
        f"model3_{n}": fit for n, fit in enumerate(study.separate.values(), 1)
    }
    with files.new_folder(
        folder, overwrite=overwrite, inputs=[*_inputs(folder, joint.data, joint.settings), *study.files]
    ) as place:
        _write(place, tables, {"converged": study.converged, **worst, "fits": each}, html)
        for name, fit in saved.items():
            if fit is not None:
                fit.save(place / f"{name}.nc")
        if figures:
            _write_figures(place, sections)


def write_comparison(comparison: Comparison, folder: str | PathLike, *, overwrite: bool, figures: bool) -> None:
    label, settings = comparison.table.query("model != 'chance'")["model"].iloc[0], comparison.settings
    best, agent = settings[label], comparison.agents[label]
    how = (
        f"The score is {CRITERIA[comparison.method].description}. Standard errors of differences are paired by person."
    )
    fits = pd.DataFrame(
        {"model": name, "file": f"{stem}.nc", "options": own["options"] or None, "formula": own["formula"]}
        for (name, own), stem in zip(settings.items(), file_stems(list(settings), comparison.method), strict=True)
    ).map(str, na_action="ignore")
    tables = {"comparison": comparison.table, "pointwise": comparison.pointwise, "centred": comparison.centred}
    tables |= {
        "fits": fits,
        "wins": comparison.wins,
        "frequencies": comparison.frequencies,
        "probabilities": comparison.probabilities,
    }
    if len(unscored := account.unscored(agent, comparison.data)):
        tables["unscored"] = unscored
    sections: dict[str, list[Block]] = {
        "Ranking": [how, comparison.table, study_charts.ranking(comparison)],
        "Model frequencies": [
            "People may differ in their model (Stephan et al., 2009). protected_exceedance is the probability that a "
            "model is the most frequent, allowing that all may be equally so (Rigoux et al., 2014).",
            comparison.frequencies,
            study_charts.frequencies(comparison),
        ],
        "Person by person": [
            study_charts.by_person(comparison),
            "Each person's probability of each model.",
            comparison.probabilities.round(3),
        ],
        "Saved fits": [fits],
        "Data": [*comparison.data.notes, *_unscored(agent, comparison.data)],
        "Methods": [
            f"Every model was fitted as the best one was. {methods.paragraph(best)}",
            methods.priors_table(best),
        ],
    }
    html = page.render(
        "Model comparison",
        repr(comparison.data),
        comparison.verdict(),
        comparison.converged and comparison.reliable,
        sections,
    )
    inputs = _inputs(folder, comparison.data, *settings.values())
    with files.new_folder(folder, overwrite=overwrite, inputs=inputs) as place:
        _write(place, tables, {"converged": comparison.converged, "method": comparison.method, "fits": settings}, html)
        for name, file in zip(fits["model"], fits["file"], strict=True):
            comparison.fit(name).save(place / file)
        if figures:
            _write_figures(place, sections)


def write_recovery(recovery: Recovery, folder: str | PathLike, *, overwrite: bool, figures: bool) -> None:
    tables = vars(recovery) | {name: getattr(recovery, name) for name in ("parameters", "group", "confusion")}
    with files.new_folder(folder, overwrite=overwrite) as place:
        _write(place, {name: table for name, table in tables.items() if len(table)})
        if figures:
            _write_figures(place, {"": [study_charts.recovered(recovery)]})


def write_power(plan: Power, folder: str | PathLike, *, overwrite: bool, figures: bool) -> None:
    how = (
        f"We simulated {POOL:,} people from the {plan.model} model for each length of the task, and found the Fisher "
        "information that one person's responses give about the population's latent means. Power is the chance that "
        f"the 95% interval of the {plan.kind} in a hierarchical fit excludes 0, by normal theory with the fit's prior."
    )
    sections: dict[str, list[Block]] = {
        "Power": [study_charts.power(plan), plan.table],
        "Reliability": [
            "The share of the variance between people that one session's estimates capture.",
            plan.reliability,
        ],
        "Methods": [how],
    }
    html = page.render(
        f"Power with {plan.model}",
        f"For a {plan.kind}",
        f"The population is that of {plan.population}.",
        True,
        sections,
    )
    with files.new_folder(folder, overwrite=overwrite) as place:
        _write(place, {"power": plan.table, "reliability": plan.reliability}, html=html)
        if figures:
            _write_figures(place, sections)


def write(result: Any, folder: str | PathLike, **options: bool) -> None:
    writers: dict[type, Any] = {
        Fit: write_fit,
        Retest: write_retest,
        Comparison: write_comparison,
        Recovery: write_recovery,
        Power: write_power,
    }
    writers[type(result)](result, folder, **options)

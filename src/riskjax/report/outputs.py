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
from riskjax.analysis import evaluation, exports, predictive, prior_sensitivity
from riskjax.analysis.comparison import Comparison, file_stems
from riskjax.analysis.criteria import CRITERIA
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
    if len(optional["reliability"]):
        optional["reliability_measures"] = fit.reliability(every_measure=True)
    return {"subjects": fit.subjects(), "group": fit.group()} | {
        name: table for name, table in optional.items() if len(table)
    }


def _wide(fit: Fit) -> dict[str, pd.DataFrame]:
    """With a formula it takes another fit, which is not worth making if this one has not converged."""
    return {"wide": exports.wide(fit)} if fit.converged or "constant_data" not in fit.draws else {}


def _question(fit: Fit, tables: dict[str, pd.DataFrame]) -> dict[str, list[Block]]:
    """What the formula asks comes first."""
    if "effects" not in tables:
        return {}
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
    }


def _people(fit: Fit) -> list[Block]:
    table = fit.subjects().head(page.MOST_ROWS * len(fit.links))
    wide = table.iloc[:: len(fit.links)][["subject", "session", "has_data"][: 2 if table["has_data"].all() else 3]]
    for name, rows in table.groupby("parameter", sort=False):
        digits = int(np.clip(1 - np.floor(np.log10(3 * rows["sd"].median() + 1e-12)), 0, 8))
        values = rows[["mean", "hdi_low", "hdi_high"]].to_numpy()
        wide[name] = [f"{mean:.{digits}f} [{low:.{digits}f}, {high:.{digits}f}]" for mean, low, high in values]
    more = " subjects.csv has everyone." * (len(table) < len(fit.subjects()))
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
    # A large cohort's mean curves vary little, so it needs fewer simulations.
    draws, by = (
        min(max(20_000 // len(fit.data.runs), 40), 100),
        set(fit.settings["covariates"]) & set(fit.settings["levels"]),
    )
    check = predictive.predictive(fit, draws=draws, by=min(by, default=None), seed=fit.settings["seed"])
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
    return ({"Findings": [], "Predictive checks": []} if question else {}) | question | rest


def write_fit(
    fit: Fit,
    folder: str | PathLike,
    *,
    overwrite: bool,
    figures: bool = False,
    also: dict[str, pd.DataFrame] | None = None,
) -> None:
    def rest() -> Any:
        storage.write(fit.draws, place / "fit.nc")
        return _tables(fit), _closing(fit)

    with files.new_folder(folder, overwrite=overwrite, inputs=_inputs(folder, fit.data, fit.settings)) as place:
        # The checks spend most of their time compiling, which leaves a core free for the rest.
        checks, (tables, closing) = in_parallel(operator.call, [partial(_checks, fit), rest])
        sections, title = _fit_sections(fit, tables, checks) | closing, f"The {fit.settings['model']} model"
        html = page.render(title, repr(fit.data), fit.verdict(), fit.converged, sections)
        _write(place, tables | _wide(fit) | (also or {}), fit.diagnostics, html)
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
                storage.write(fit.draws, place / f"{name}.nc")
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
    tables |= {"fits": fits, "wins": comparison.wins}
    if len(unscored := account.unscored(agent, comparison.data)):
        tables["unscored"] = unscored
    sections: dict[str, list[Block]] = {
        "Ranking": [how, comparison.table, study_charts.ranking(comparison)],
        "Person by person": [study_charts.by_person(comparison)],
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
            storage.write(comparison.fit(name).draws, place / file)
        if figures:
            _write_figures(place, sections)


def write_recovery(recovery: Recovery, folder: str | PathLike, *, overwrite: bool, figures: bool) -> None:
    tables = vars(recovery) | {name: getattr(recovery, name) for name in ("parameters", "group", "confusion")}
    with files.new_folder(folder, overwrite=overwrite) as place:
        _write(place, {name: table for name, table in tables.items() if len(table)})
        if figures:
            _write_figures(place, {"": [study_charts.recovered(recovery)]})


def write(result: Any, folder: str | PathLike, **options: bool) -> None:
    writers: dict[type, Any] = {
        Fit: write_fit,
        Retest: write_retest,
        Comparison: write_comparison,
        Recovery: write_recovery,
    }
    writers[type(result)](result, folder, **options)

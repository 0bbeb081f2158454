"""The folders that the commands write: tables, diagnostics, saved fits and a report."""

import json
import operator
import re
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from riskjax.analysis import bids, evaluation
from riskjax.analysis.comparison import Comparison, file_stems
from riskjax.analysis.criteria import CRITERIA
from riskjax.analysis.planning import POOL, Power
from riskjax.analysis.recovery import Recovery
from riskjax.analysis.retesting import Retest
from riskjax.cohort import Cohort
from riskjax.fitting import storage
from riskjax.fitting.result import Fit
from riskjax.fitting.settings import Settings
from riskjax.inference.threads import in_parallel
from riskjax.io import files, write_csv
from riskjax.report import account, fit_charts, fit_sections, methods, page, study_charts
from riskjax.report.chart import Chart
from riskjax.report.page import Block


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
        return fit_sections.tables_of(fit), fit_sections.closing(fit)

    with files.new_folder(folder, overwrite=overwrite, inputs=_inputs(folder, fit.data, fit.settings)) as place:
        # The checks spend most of their time compiling, which leaves a core free for the rest.
        checks, (tables, closing) = in_parallel(operator.call, [partial(fit_sections.checks, fit), rest])
        storage.write(fit.draws, place / "fit.nc")
        sections, title = fit_sections.of_fit(fit, tables, checks) | closing, f"The {fit.settings['model']} model"
        html = page.render(title, repr(fit.data), fit.verdict(), fit.converged, sections)
        _write(place, tables | fit_sections.wide(fit) | (also or {}), fit.diagnostics, html)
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
    tables = fit_sections.tables_of(joint) | own | {"scores": evaluation.scores(joint.data)} | fit_sections.wide(joint)
    reports = [study.self_report_descriptives, study_charts.self_reports(study), study.self_report_correlations]
    sections: dict[str, list[Block]] = {
        "Reliability": [
            study_charts.retest_reliability(study),
            study.reliability,
            fit_sections.JOINT_WARNING,
            tables["reliability_measures"],
        ],
        **fit_sections.question(joint, tables),
        "Population": [fit_charts.group(joint), study.group_by_model],
        **fit_sections.parameter_correlations(joint, tables),
        "Sessions": [study.session_tests, study_charts.session_differences(study), study.session_differences],
        "People": [study_charts.shrinkage(study), *fit_sections.people(joint)],
        "Summary score": [*(study_charts.against_score(study, model) for model in (3, 4)), study.score_correlations],
        "Self-reports": reports if len(study.self_report_correlations) else [],
        "Predictive checks": [
            fit_charts.predictive_people(study.predicted_scores),
            fit_charts.predictive_curves(study.predicted_curves),
        ],
    } | fit_sections.closing(joint)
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
        "Data": [*comparison.data.notes, *fit_sections.unscored(agent, comparison.data)],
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

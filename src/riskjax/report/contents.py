"""The files that each kind of result will write, so that a clash is found before any sampling."""

from dataclasses import fields

from riskjax.analysis.comparison import distinct, file_stems
from riskjax.analysis.recovery import Recovery
from riskjax.analysis.retesting import Retest
from riskjax.fitting.setup import Setup

_PAGE = ["diagnostics.json", "report.html"]


def _csv(*names: str) -> list[str]:
    return [f"{name}.csv" for name in names]


def of_fit(setup: Setup, *, latents: bool = False, events: bool = False, long_draws: bool = False) -> list[str]:
    design, agent = setup.design, setup.problem.agent
    optional = {"latents": latents, "draws": long_draws, "unscored": not setup.problem.encoded.scored.all()}
    if design is not None:
        optional |= dict.fromkeys(["reliability", "reliability_measures"], len(setup.cohort.sessions) > 1)
        optional |= {"contrasts": bool(design.levels), "correlations": bool(design.measured)}
        optional |= dict.fromkeys(["effects", "sensitivity"], bool(design.effects))
        optional["parameter_correlations"] = len(agent.names) > 1
        optional["cross_task"] = len(agent.parts) > 1
    return [
        *_PAGE,
        "fit.nc",
        *["events"] * events,
        *_csv("subjects", "group", "wide", *(name for name, written in optional.items() if written)),
    ]


def of_retest(joint: Setup) -> list[str]:
    tables = [
        one.name for one in fields(Retest) if one.name not in ("joint", "separate", "binomial", "account", "files")
    ]
    separate = [f"model3_{number}.nc" for number, _ in enumerate(joint.cohort.sessions, 1)]
    return [*of_fit(joint), *_csv(*tables, "reliability_by_model", "scores"), "model2.nc", *separate]


def of_comparison(models: list[str], method: str | None) -> list[str]:
    fits = [f"{stem}.nc" for stem in file_stems(distinct(models), method)]
    return [
        *_PAGE,
        *fits,
        *_csv("comparison", "pointwise", "centred", "fits", "wins", "frequencies", "probabilities", "unscored"),
    ]


def of_power() -> list[str]:
    return ["report.html", *_csv("power", "reliability")]


def of_recovery() -> list[str]:
    return _csv(*(one.name for one in fields(Recovery)), "parameters", "group", "confusion")

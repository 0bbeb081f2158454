"""Hierarchical Bayesian models of the Iowa Gambling Task and the Balloon Analogue Risk Task.

Names load on first use, so that importing the package, and `riskjax --help`, cost nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from riskjax.version import __version__ as __version__
from riskjax.writable import Writable

if TYPE_CHECKING:
    from riskjax import agents, io, parameters, tasks, wfpt
    from riskjax.agents import Agent
    from riskjax.agents.catalogue import agent, joint
    from riskjax.agents.variants import variant
    from riskjax.analysis import thesis
    from riskjax.analysis.across_tasks import cross_task
    from riskjax.analysis.bids import events
    from riskjax.analysis.comparison import compare
    from riskjax.analysis.evaluation import log_likelihood, scores
    from riskjax.analysis.exports import wide
    from riskjax.analysis.latents import latents
    from riskjax.analysis.modes import map_estimates
    from riskjax.analysis.new_people import score_new
    from riskjax.analysis.planning import power
    from riskjax.analysis.predictive import predictive
    from riskjax.analysis.prior_sensitivity import sensitivity
    from riskjax.analysis.recovery import recover
    from riskjax.analysis.retesting import retest
    from riskjax.analysis.simulation import simulate
    from riskjax.cohort import Cohort
    from riskjax.errors import InputError
    from riskjax.fitting.call import fit, numpyro_model
    from riskjax.fitting.result import Fit, load
    from riskjax.io import read
    from riskjax.population.covariates import Covariates
    from riskjax.report import plots

__all__ = [
    "Agent",
    "Cohort",
    "Covariates",
    "Fit",
    "InputError",
    "agent",
    "agents",
    "compare",
    "cross_task",
    "events",
    "fit",
    "io",
    "joint",
    "latents",
    "load",
    "log_likelihood",
    "map_estimates",
    "numpyro_model",
    "parameters",
    "plots",
    "power",
    "predictive",
    "read",
    "recover",
    "retest",
    "score_new",
    "scores",
    "sensitivity",
    "simulate",
    "tasks",
    "thesis",
    "variant",
    "wfpt",
    "wide",
]

_MODULES = {"thesis": "analysis.thesis", "plots": "report.plots"} | {
    name: name for name in ("agents", "io", "parameters", "tasks", "wfpt")
}
_HOMES = {
    "Agent": "agents",
    "Cohort": "cohort",
    "Covariates": "population.covariates",
    "Fit": "fitting.result",
    "InputError": "errors",
    "agent": "agents.catalogue",
    "compare": "analysis.comparison",
    "cross_task": "analysis.across_tasks",
    "events": "analysis.bids",
    "fit": "fitting.call",
    "joint": "agents.catalogue",
    "latents": "analysis.latents",
    "load": "fitting.result",
    "log_likelihood": "analysis.evaluation",
    "map_estimates": "analysis.modes",
    "numpyro_model": "fitting.call",
    "power": "analysis.planning",
    "predictive": "analysis.predictive",
    "read": "io",
    "recover": "analysis.recovery",
    "retest": "analysis.retesting",
    "score_new": "analysis.new_people",
    "scores": "analysis.evaluation",
    "sensitivity": "analysis.prior_sensitivity",
    "simulate": "analysis.simulation",
    "variant": "agents.variants",
    "wide": "analysis.exports",
}


def _write(result: Any, folder: Any, **options: bool) -> None:
    import_module("riskjax.report.outputs").write(result, folder, **options)


def _predict(fit: Any) -> None:
    import_module("riskjax.analysis.predictive").kept(fit)


Writable.writer, Writable.predictor = _write, _predict


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"riskjax.{_MODULES[name]}")
    if name in _HOMES:
        return getattr(import_module(f"riskjax.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'riskjax' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

"""A fit's draws as the arrays that analyses compute with."""

import numpy as np

from riskjax.agents import packed
from riskjax.fitting.problem import Problem, fastest_times, to_latent
from riskjax.fitting.result import Fit
from riskjax.population import correlations, priors
from riskjax.population.definition import Group, Population


def spaced(fit: Fit, count: int) -> np.ndarray:
    """The positions of `count` draws, evenly spread over the chains laid end to end."""
    sizes = fit.draws["posterior"].sizes
    return np.arange(count) * (sizes["chain"] * sizes["draw"]) // count


def natural(fit: Fit, chosen: np.ndarray | slice = slice(None)) -> np.ndarray:
    """[parameter, draw, run]."""
    return np.stack([fit.by_run(name)[:, chosen].T for name in fit.links])


def fastest(fit: Fit) -> np.ndarray | None:
    """Each run's shortest scored time, if the fit's links use it."""
    return None if fit.pooled else fastest_times(fit.agent, packed.encode(fit.agent, fit.data))


def latent(fit: Fit, values: np.ndarray) -> np.ndarray:
    """Natural values [parameter, ..., run] on the latent scale."""
    limit = fastest(fit)
    return np.stack([to_latent(one, part, limit) for one, part in zip(fit.agent.parameters, values, strict=True)])


def groups(fit: Fit, chosen: np.ndarray) -> Group:
    """Some draws of a pooled fit's group."""
    sessions, size, posterior = len(fit.data.sessions), len(fit.links), fit.draws["posterior"].to_dataset()

    def array(name: str, *dims: str) -> np.ndarray:
        return fit.flat(name, *dims)[chosen]

    rows = [array(name, dim, "parameter") for name, dim in (("mu", "session"), ("effect", "term")) if name in posterior]
    group = Group.independent(np.concatenate(rows, axis=1), array("sigma", "group", "session", "parameter"))
    if "retest_r" in posterior:
        r = array("retest_r", "parameter", "session_pair")
        group = group._replace(retest=correlations.from_values(r, sessions, correlations.session_pairs(sessions)))
    if "parameter_r" in posterior:
        r = array("parameter_r", "parameter_pair")
        group = group._replace(correlation=correlations.from_values(r, size, correlations.pairs(size)))
    return group


def problem(fit: Fit, changed: priors.Settled | None = None) -> Problem:
    """The posterior that was sampled, or that with `changed` priors."""
    encoded, settled = packed.encode(fit.agent, fit.data), changed or priors.from_text(fit.settings["priors"])
    if not fit.pooled:
        return Problem.alone(fit.agent, encoded, priors.alone(settled), fastest_times(fit.agent, encoded))
    sessions, people = fit.data.run_of.shape
    effects, group_of, used = np.zeros((sessions, 0, people)), np.zeros(people, int), np.zeros((0, len(fit.links)))
    if "constant_data" in fit.draws:
        group_of = fit.variable("sd_group", "constant_data").to_numpy()
    if fit.settings["units"]:
        effects = fit.with_sessions(fit.variable("design", "constant_data")).to_numpy()
        used = fit.variable("effect")[0, 0].notnull().to_numpy()
    correlation = np.reshape(fit.settings["effect_correlation"], (len(used), len(used)))
    prior = priors.hyperprior(settled, sessions, used, correlation, fit.settings["correlated"])
    return Problem.pooled(fit.agent, encoded, fit.data.run_of, Population.of(effects, group_of, prior))

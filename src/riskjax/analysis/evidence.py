"""How well each person is predicted from everyone else, with their own parameters integrated out."""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from riskjax.analysis import drawn, refits
from riskjax.fitting import psis
from riskjax.fitting.problem import Problem, in_slots
from riskjax.fitting.result import Fit
from riskjax.inference import blocked, marginal
from riskjax.inference.chains import Chains
from riskjax.inference.request import Request
from riskjax.inference.target import CHAINS, Draws
from riskjax.population.definition import Group

# A large cohort's group varies little, so fewer of its draws serve.
POPULATIONS, FEWEST_POPULATIONS, LARGE = 1000, 200, 200
# A refit leaves out at most this share of the people.
FOLD = 0.1


def _log_marginals(
    fit: Fit, problem: Problem, request: Request, groups: Group, people: np.ndarray | None = None
) -> np.ndarray:
    chains = Chains(problem, request, blocked.chains_in_superchain(problem, request), people, group_known=True)
    if len(fit.agent.parts) > 1:  # A fit does not keep the likelihood of each task, which draws need to be learnt from.
        return marginal.log_marginals(chains, groups)
    chosen, runs = drawn.spaced(fit, 400), problem.run_of[:, slice(None) if people is None else people]
    latent, likelihood = (
        drawn.latent(fit, drawn.natural(fit, chosen)),
        fit.by_run("responses", "log_likelihood")[:, chosen].T,
    )
    # A missed session has no draws of its own here. It borrows some, at the flat likelihood that it has.
    latent, likelihood = (
        np.moveaxis(in_slots(np.moveaxis(values, -2, 0), chains.slot, len(chains.population.real)), -1, -2)[
            ..., None, :
        ]
        for values in (latent[..., runs], np.where(runs >= 0, likelihood[:, runs], 0))
    )
    return marginal.log_marginals(chains, groups, Draws(latent, likelihood, groups))


def _refitted(problem: Problem, request: Request, left_out: np.ndarray) -> tuple[Group, bool]:
    """Draws of the group from everyone else, and whether they mixed."""
    kept = np.delete(np.arange(problem.run_of.shape[1]), left_out)
    rest = replace(
        problem, run_of=problem.run_of[:, kept], population=problem.population.with_people(lambda part: part[..., kept])
    )
    return refits.group_draws(rest, request)


def held_out(fit: Fit, seed: int) -> dict[str, np.ndarray]:
    """Each person's `score`. Without pooling it is each run's, under the prior.

    The full fit's group draws are reweighted to leave each person out. Where Pareto k says that this is unreliable,
    the group is refitted without them, unless the full fit itself has not converged.
    """
    problem, request = drawn.problem(fit), refits.short_request(seed)
    people = problem.run_of.shape[1]
    count = POPULATIONS if people <= LARGE and fit.pooled else FEWEST_POPULATIONS
    count = min(count, CHAINS * fit.settings["draws"])
    if not fit.pooled:
        groups = problem.broad.map(lambda part: np.repeat(part[None], count, axis=0))
        return {"score": logsumexp(_log_marginals(fit, problem, request, groups), axis=(0, 2)) - np.log(2 * count)}
    first, second = _log_marginals(fit, problem, request, drawn.groups(fit, drawn.spaced(fit, count)))
    # Weights from one estimate go with values from the other, so that their noise does not bias the score.
    score = np.logaddexp(psis.reweighted(first, second), psis.reweighted(second, first)) - np.log(2)
    shape, unreliable = psis.reliability(np.logaddexp(first, second))
    refitted, size = np.flatnonzero(unreliable), max(int(FOLD * people), 1)
    for fold in (
        np.array_split(refitted, -(-len(refitted) // size)) if len(refitted) and people > 2 and fit.converged else ()
    ):
        groups, mixed = _refitted(problem, request, fold)
        estimates = _log_marginals(fit, problem, request, groups, np.resize(fold, size))[:, : len(fold)]
        score[fold], unreliable[fold] = logsumexp(estimates, axis=(0, 2)) - np.log(2 * estimates.shape[2]), not mixed
    return {"score": score, "pareto_k": shape, "unreliable": unreliable}

"""Each run's best parameters, found by differential evolution from its draws, and then gradient ascent."""

import jax
import numpy as np
import pandas as pd

from riskjax.agents import packed
from riskjax.analysis import drawn
from riskjax.cohort import KEYS
from riskjax.errors import InputError
from riskjax.fitting.problem import Problem, in_slots, to_natural
from riskjax.fitting.result import Fit
from riskjax.inference import optimise, seeds
from riskjax.inference.threads import in_parallel
from riskjax.population.definition import Group

# Of each population that climbs.
MEMBERS = 32
RUNS_AT_ONCE = 512


def _starts(latent: np.ndarray, heights: np.ndarray) -> list[np.ndarray]:
    """Four populations. A likelihood can have several peaks, and the highest may lie where the prior allows little.

    Two are of the best draws, and two of evenly spaced draws at twice their distance from the mean.
    """
    best = np.take_along_axis(latent, np.argsort(-heights, axis=0)[None, : 2 * MEMBERS], axis=1)
    spread = 2 * latent[:, np.linspace(0, latent.shape[1] - 1, 2 * MEMBERS).astype(int)] - latent.mean(
        axis=1, keepdims=True
    )
    return [part[:, half::2] for part in (best, spread) for half in (0, 1)]


def _peaks(fit: Fit, prior_weight: float) -> tuple[np.ndarray, np.ndarray]:
    latent, likelihood = drawn.latent(fit, drawn.natural(fit)), fit.by_run("responses", "log_likelihood").T
    prior = (
        Group.independent(np.zeros((1, len(latent))), np.ones((1, 1, len(latent))))
        if fit.pooled
        else drawn.problem(fit).broad
    )
    heights = likelihood - prior_weight * (((latent.T - prior.coefficients) / prior.sigma) ** 2).sum(axis=-1).T / 2
    starts = _starts(latent, heights)
    scale, runs = np.maximum(latent.std(axis=1, keepdims=True), 1e-4), heights.shape[1]
    problem = Problem.alone(fit.agent, packed.encode(fit.agent, fit.data), prior, drawn.fastest(fit))
    found, keys = [], seeds.keys(seeds.generator(fit.settings["seed"]), len(starts))
    for people in np.array_split(np.arange(runs), -(-runs // RUNS_AT_ONCE)):
        target, slot = problem.target(MEMBERS, people=people)
        own_scale, *own_starts = (in_slots(x[..., people], slot, len(target.population.real)) for x in (scale, *starts))
        jobs = [
            (key, target, prior, own, own_scale, np.float32(prior_weight))
            for key, own in zip(keys, own_starts, strict=True)
        ]
        ends = in_parallel(lambda job: jax.device_get(optimise.peaks(*job)), jobs)
        points, tops = (np.stack(parts)[..., slot] for parts in zip(*ends, strict=True))
        found.append((np.take_along_axis(points, tops.argmax(axis=0)[None, None], axis=0)[0], tops.max(axis=0)))
    points, tops = (np.concatenate(parts, axis=-1) for parts in zip(*found, strict=True))
    return points, np.maximum(tops, heights.max(axis=0))


def maximum_log_likelihood(fit: Fit) -> np.ndarray:
    return _peaks(fit, 0)[1]


def map_estimates(fit: Fit) -> pd.DataFrame:
    """The mode of each person and session's posterior on the latent scale, given in natural units.

    Args:
        fit: One with `pooling="none"`.

    Examples:
        >>> rj.map_estimates(rj.fit("good_decks", data, pooling="none")).shape
        (12, 3)
    """
    if fit.pooled:
        raise InputError(
            "MAP estimates need a fit with pooling='none'. For a pooled fit use the means in fit.subjects()."
        )
    points, fastest = _peaks(fit, 1)[0], drawn.fastest(fit)
    pairs = zip(fit.agent.parameters, points.astype(float), strict=True)
    return fit.data.runs[KEYS].assign(**{one.name: to_natural(one, values, fastest) for one, values in pairs})

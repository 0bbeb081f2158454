"""Each run's best parameters, found by gradient ascent from its best draws."""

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

STARTS = 64
RUNS_AT_ONCE = 512


def _peaks(fit: Fit, prior_weight: float) -> tuple[np.ndarray, np.ndarray]:
    latent, likelihood = drawn.latent(fit, drawn.natural(fit)), fit.by_run("responses", "log_likelihood").T
    prior = (
        Group.independent(np.zeros((1, len(latent))), np.ones((1, 1, len(latent))))
        if fit.pooled
        else drawn.problem(fit).broad
    )
    heights = likelihood - prior_weight * (((latent.T - prior.coefficients) / prior.sigma) ** 2).sum(axis=-1).T / 2
    starts = np.take_along_axis(latent, np.argsort(-heights, axis=0)[None, :STARTS], axis=1)
    scale, runs = np.maximum(latent.std(axis=1, keepdims=True), 1e-4), heights.shape[1]
    problem = Problem.alone(fit.agent, packed.encode(fit.agent, fit.data), prior, drawn.fastest(fit))
    found, halves = [], list(enumerate(seeds.keys(seeds.generator(0), 2)))
    for people in np.array_split(np.arange(runs), -(-runs // RUNS_AT_ONCE)):
        target, slot = problem.target(STARTS // 2, people=people)
        own_starts, own_scale = (in_slots(x[..., people], slot, len(target.population.real)) for x in (starts, scale))
        jobs = [
            (key, target, prior, own_starts[:, half::2], own_scale, np.float32(prior_weight)) for half, key in halves
        ]
        ends = in_parallel(lambda job: jax.device_get(optimise.peaks(*job)), jobs)
        points, tops = (np.stack(parts)[..., slot] for parts in zip(*ends, strict=True))
        found.append((np.where(tops[0] >= tops[1], *points), tops.max(axis=0)))
    points, tops = (np.concatenate(parts, axis=-1) for parts in zip(*found, strict=True))
    return points, np.maximum(tops, heights.max(axis=0))


def maximum_log_likelihood(fit: Fit) -> np.ndarray:
    return _peaks(fit, 0)[1]


def map_estimates(fit: Fit) -> pd.DataFrame:
    """The mode of each person and session's posterior on the latent scale, given in natural units."""
    if fit.pooled:
        raise InputError(
            "MAP estimates need a fit with pooling='none'. For a pooled fit use the means in fit.subjects()."
        )
    points, fastest = _peaks(fit, 1)[0], drawn.fastest(fit)
    pairs = zip(fit.agent.parameters, points.astype(float), strict=True)
    return fit.data.runs[KEYS].assign(**{one.name: to_natural(one, values, fastest) for one, values in pairs})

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
from riskjax.inference import optimise, runtime
from riskjax.parameters import Prior
from riskjax.population import priors

STARTS = 64
RUNS_AT_ONCE = 512


def own_priors(fit: Fit) -> np.ndarray:
    """[mean or SD, parameter] of an unpooled fit's latent priors."""
    return np.array([Prior.of(parts["unpooled"]).arguments for parts in fit.settings["priors"].values()]).T


def _peaks(fit: Fit, mean: np.ndarray, sd: np.ndarray, prior_weight: float) -> tuple[np.ndarray, np.ndarray]:
    latent, likelihood = drawn.latent(fit, drawn.natural(fit)), fit.by_run("responses", "log_likelihood").T
    heights = likelihood - prior_weight * (((latent.T - mean) / sd) ** 2).sum(axis=-1).T / 2
    starts = np.take_along_axis(latent, np.argsort(-heights, axis=0)[None, :STARTS], axis=1)
    scale, runs = np.maximum(latent.std(axis=1, keepdims=True), 1e-4), heights.shape[1]
    encoded, population = packed.encode(fit.agent, fit.data), priors.fixed_population(mean, sd, runs)
    problem = Problem(fit.agent, encoded, np.arange(runs)[None], population, drawn.fastest(fit))
    runtime.keep_compilations()
    found, keys = [], runtime.keys(runtime.generator(0), 2)
    for people in np.array_split(np.arange(runs), -(-runs // RUNS_AT_ONCE)):
        target, slot = problem.target(STARTS // 2, people=people)
        own_starts, own_scale = (in_slots(x[..., people], slot, len(target.population.real)) for x in (starts, scale))
        halves = [
            (key, target, half, own_scale, np.float32(prior_weight))
            for key, half in zip(keys, (own_starts[:, ::2], own_starts[:, 1::2]), strict=True)
        ]
        # Compiled once, and not in each thread.
        optimise.peaks.program().lower(*halves[0]).compile()  # type: ignore[attr-defined]
        ends = runtime.in_parallel(lambda half: jax.device_get(optimise.peaks(*half)), halves)
        points, tops = (np.stack(parts)[..., slot] for parts in zip(*ends, strict=True))
        found.append((np.where(tops[0] >= tops[1], *points), tops.max(axis=0)))
    points, tops = (np.concatenate(parts, axis=-1) for parts in zip(*found, strict=True))
    return points, np.maximum(tops, heights.max(axis=0))


def maximum_log_likelihood(fit: Fit) -> np.ndarray:
    return _peaks(fit, np.zeros(len(fit.links)), np.ones(len(fit.links)), 0)[1]


def map_estimates(fit: Fit) -> pd.DataFrame:
    """The mode of each person and session's posterior on the latent scale, given in natural units."""
    if fit.pooled:
        raise InputError(
            "MAP estimates need a fit with pooling='none'. For a pooled fit use the means in fit.subjects()."
        )
    points, fastest = _peaks(fit, *own_priors(fit), 1)[0], drawn.fastest(fit)  # type: ignore[call-arg]
    pairs = zip(fit.agent.parameters, points.astype(float), strict=True)
    return fit.data.runs[KEYS].assign(**{one.name: to_natural(one, values, fastest) for one, values in pairs})

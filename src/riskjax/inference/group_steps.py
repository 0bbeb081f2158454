"""The directions in which the blocked sampler steps the group, and how often it takes each."""

import jax
import numpy as np

from riskjax.inference import flows, ridges, runtime
from riskjax.inference.group_moves import Carry
from riskjax.inference.learning import Summary, blank
from riskjax.inference.placement import slots_last
from riskjax.inference.population import Population
from riskjax.inference.target import Draws

# Proposals are this much wider than the draws that they are learnt from.
WIDER = 1.1
# The share of steps that use a learnt flow, and the step size below which it earns only a part of that.
FLOW_SHARE, SHORT_FLOW = 0.8, 0.3


def need(population: Population, summary: Summary, draws: Draws) -> np.ndarray:
    """For each parameter, about how many sweeps its SD would take to mix if nobody were carried.

    That is the ratio of what the people's latent values say about it to what their data do.
    """
    group = draws.group.mean(axis=(2, 3))[..., None]
    variance = (population.moments(group)[1] ** 2)[:, :, 0].swapaxes(1, 2)
    informed = summary.marginal.precision * variance / (1 + summary.marginal.precision * variance)
    return 1 / np.maximum((informed[:, population.real > 0] ** 2).mean(axis=1).min(axis=0), 0.02)


def carry(
    population: Population,
    summary: Summary,
    group: np.ndarray,
    need: np.ndarray,
    ridge: ridges.Ridge | None = None,
    flow: flows.Flow | None = None,
    flow_step: float = 1,
) -> Carry:
    """Steps shaped like the draws `group` [entry, parameter, ...], and half the time along `ridge`, if given."""
    group, free = group.reshape(*group.shape[:2], -1), population.free
    entries, parameters = free.shape
    masks = [free & (np.arange(parameters) == index) for index in range(parameters)]
    masks.append(free & (np.arange(entries) < len(population.used))[:, None])
    if flow is not None:
        masks.append(free & (np.arange(entries) < entries - len(population.pairs))[:, None])
    factor = np.zeros((len(first_sizes(population)), entries, parameters, max(mask.sum() for mask in masks)))
    inverse = np.zeros_like(factor)
    for direction, mask in enumerate(masks):
        covariance = np.atleast_2d(np.cov(group[mask]))
        root = WIDER * np.linalg.cholesky(covariance + np.diag(0.01 * np.diag(covariance) + 1e-12))
        factor[direction, mask, : len(root)], inverse[direction, mask, : len(root)] = root, np.linalg.inv(root).T
    chances = np.append(need, need.sum() / 6)
    flowing = FLOW_SHARE * np.clip(flow_step / SHORT_FLOW, 0.25, 1) if flow is not None and flow.field.any() else 0
    chances = np.append((1 - flowing) * chances, flowing * chances.sum())
    ridge = ridges.flat(population) if ridge is None else ridge
    chances = np.append(chances, chances.sum() * ridge.share)
    edges = np.cumsum(chances)
    site, follow, own = jax.tree.map(slots_last, (summary.marginal, summary.follow, summary.own.precision))
    steps = (part.astype(runtime.float_type()) for part in (factor, inverse, group.mean(axis=2), edges / edges[-1]))
    factor, inverse, centre, edges = steps
    return Carry(site, follow, own, flow, factor, inverse, centre, edges, ridge)


def initial(rng: np.random.Generator, population: Population, flow: flows.Flow | None = None) -> Carry | None:
    """Before anything is known: a random walk that carries everyone in full."""
    if not population.pooled:
        return None
    jitter = 0.3 * rng.normal(size=(*population.broad.shape, 200))
    steps = carry(population, blank(population), jitter, np.ones(jitter.shape[1]), flow=flow)
    return steps._replace(inverse=0 * steps.inverse)


def first_sizes(population: Population) -> np.ndarray:
    """Of the step in each direction. The sampler tunes them."""
    return np.ones(population.mean.shape[1] + 2 + ridges.LEADERS, runtime.float_type())

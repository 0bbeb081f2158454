"""The directions in which the blocked sampler steps the group, and how often it takes each."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from riskjax.inference import diagnostics, runtime
from riskjax.inference.group_moves import Carry
from riskjax.inference.learning import Summary, blank, slots_last
from riskjax.inference.population import Population
from riskjax.inference.target import Draws, Target

RIDGES = 4


def _free(population: Population) -> np.ndarray:
    """[entry, parameter]: all but the effects that a parameter's formula lacks."""
    free = np.ones(population.broad.shape, bool)
    free[: len(population.used)] = population.used > 0
    return free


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
    ridges: np.ndarray | None = None,
) -> Carry:
    """Steps shaped like the draws `group` [entry, parameter, ...], and half the time along `ridges`, if given."""
    group, free = group.reshape(*group.shape[:2], -1), _free(population)
    entries, parameters = free.shape
    masks = [free & (np.arange(parameters) == index) for index in range(parameters)]
    masks.append(free & (np.arange(entries) < len(population.used))[:, None])
    factor = np.zeros((parameters + 2, entries, parameters, max(RIDGES, *(mask.sum() for mask in masks))))
    for direction, mask in zip(factor, masks, strict=False):
        covariance = np.atleast_2d(np.cov(group[mask]))
        root = np.linalg.cholesky(covariance + np.diag(0.01 * np.diag(covariance) + 1e-12))
        direction[mask, : len(root)] = root / len(root) ** 0.5
    chances = np.append(need, [need.sum() / 6, 0])
    if ridges is not None:
        factor[-1, ..., : ridges.shape[-1]], chances[-1] = ridges, chances.sum()
    edges = np.cumsum(chances)
    site, follow, own = jax.tree.map(slots_last, (summary.marginal, summary.follow, summary.own.precision))
    return Carry(site, follow, own, *(part.astype(runtime.float_type()) for part in (factor, edges / edges[-1])))


def initial(rng: np.random.Generator, population: Population) -> Carry | None:
    """Before anything is known: small steps that carry everyone in full."""
    if not population.pooled:
        return None
    jitter = 0.1 * rng.normal(size=(*population.broad.shape, 200))
    return carry(population, blank(population), jitter, np.ones(jitter.shape[1]))


@runtime.compiled()
def slopes(target: Target, latent: Array) -> Array:
    """The log-likelihood's gradient, shaped like `latent`. Forward mode passes through loops of any length."""

    def along(parameter: Array) -> Array:
        tangent = jnp.broadcast_to(parameter[None, :, None, None], latent.shape)
        return jax.jvp(target.log_likelihoods, (latent,), (tangent,))[1]

    return jnp.moveaxis(jax.lax.map(along, jnp.eye(latent.shape[1], dtype=latent.dtype)), 0, 1)


def _slide_coordinates(population: Population, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients and log SDs in which `group_moves._slid` steps, and the coefficients' unit."""
    coefficients, sigma, _ = population.split(group)
    log_sigma = np.log(sigma.reshape(-1, *group.shape[1:]))
    unit = np.exp(population.scales[:, None] * log_sigma.mean(axis=0))
    return np.concatenate([coefficients / unit, log_sigma]), unit


def ridges(
    population: Population, draws: Draws, group: np.ndarray, latent: np.ndarray, slope: np.ndarray
) -> np.ndarray:
    """Steps [entry, parameter, noise] of a slide, along the directions in which `draws` mixed worst.

    The curvature that a slide meets is the scatter of the people's gradients with respect to it, at the
    states (`group`, `latent`). Along a ridge each person's gradient vanishes, however noisy the others are.
    """
    slope, (mean, sd) = np.nan_to_num(slope) * population.real, population.moments(group)
    coordinates, unit = _slide_coordinates(population, group)
    count, entries = len(population.used), len(coordinates)
    by_mean = np.einsum("sqn,spcn->qpcn", population.design, slope) * unit[..., None]
    by_sd = (population.member[:, None, None, None] * slope * (latent - mean)).reshape(-1, *slope.shape[1:])
    by_sd += population.scales[:, None, None] * (slope * mean).sum(axis=0) / len(by_sd)
    free = _free(population)[:entries]
    scores = np.concatenate([by_mean, by_sd])[free].reshape(free.sum(), -1).astype(float)
    prior = np.concatenate([(unit**2).mean(axis=1) / population.sd**2, np.full(by_sd.shape[:2], 3)])
    curvature = scores @ scores.T / group.shape[-1] + np.diag(prior[free])

    # Against the curvature that the group meets when people stay put, the flattest directions gain most.
    staying = np.full(free.shape, 2.0)
    staying[:count] = (unit**2 / (sd**2).mean(axis=(0, 3))).mean(axis=1)
    scale = staying[free] ** -0.5
    flatness, axes = np.linalg.eigh(curvature * scale * scale[:, None])
    visited = _slide_coordinates(population, draws.group.reshape(*group.shape[:2], -1))[0][free]
    along = (axes.T @ (visited / scale[:, None])).reshape(-1, *draws.group.shape[2:])
    gain = diagnostics.autocorrelation_time(along) / flatness
    best = np.argsort(-gain)[:RIDGES]
    steps = np.zeros((*population.broad.shape, len(best)))
    steps[:entries][free] = (scale[:, None] * axes * flatness**-0.5)[:, best] * np.sqrt(gain[best] / gain[best].sum())
    return steps

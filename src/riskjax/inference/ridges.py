"""Slides along a ridge that all people share, as when the data identify only a product of parameters.

A slide changes the group and carries everyone in full. It steps in log SDs and means; for a parameter that
`scales`, means are measured in SDs. A few combinations of those lead, and the rest follow on a curved surface
that is a polynomial in the leaders. That is a shear: it keeps volume, and the opposite step undoes it.
"""

from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from riskjax.inference import diagnostics, runtime
from riskjax.inference.population import Population
from riskjax.inference.target import Draws, State

LEADERS, DEGREE = 4, 3
# The surface bends only in so many of the stiffest directions, which keeps it quick to fit in a large design.
BENDING = 40
# The leaders that each term of the polynomial multiplies; index LEADERS stands for 1.
TERMS = np.array(list(combinations_with_replacement(range(LEADERS + 1), DEGREE))[:-1], np.int32)


class Ridge(NamedTuple):
    """The surface, and the steps along it.

    Attributes:
        lead: [leader, coordinate]: the leaders are `lead @ coordinates - origin`.
        surface: [coordinate, term]: the polynomial's coefficients.
        stride: [leader]: the SD of each one's step.
        share: [leader]: how often each is the one that steps.
    """

    lead: Any
    origin: Any
    surface: Any
    stride: Any
    share: Any


def _coordinates(population: Population, group: Any) -> tuple[Any, Any]:
    """[coordinate, chain], and the coefficients' unit [parameter, chain]."""
    xp, (coefficients, sigma, _) = group.__array_namespace__(), population.split(group)
    log_sigma = xp.log(sigma.reshape(-1, *group.shape[1:]))
    unit = xp.exp(population.scales[:, None] * sum(log_sigma) / len(log_sigma))
    return xp.concatenate([coefficients / unit[None], log_sigma]).reshape(-1, group.shape[-1]), unit


def slide(population: Population, ridge: Ridge, group: Array, noise: Array) -> tuple[Array, Array]:
    """The group after a step of `noise` [leader, chain] strides, and the log Jacobian."""
    coordinates, unit = _coordinates(population, group)
    here = ridge.lead @ coordinates - ridge.origin[:, None]
    ends = jnp.stack([here, here + ridge.stride[:, None] * noise], axis=1)
    terms = jnp.concatenate([ends, jnp.ones_like(ends[:1])])[TERMS].prod(axis=1)
    change = (ridge.surface @ (terms[:, 1] - terms[:, 0])).reshape(-1, *group.shape[1:])

    coefficients, sigma, partial = population.split(group)
    shift, growth = change[: len(coefficients)], change[len(coefficients) :]
    stretch = population.used[..., None] * (population.scales[:, None] * sum(growth) / len(growth))[None]
    parts = [(coefficients + shift * unit[None]) * jnp.exp(stretch), sigma.reshape(growth.shape) * jnp.exp(growth)]
    return jnp.concatenate([*parts, partial]), jnp.concatenate([growth, stretch]).sum(axis=(0, 1))


def flat(population: Population) -> Ridge:
    """A ridge of the right shape that goes nowhere."""
    size = population.broad[: len(population.broad) - len(population.pairs)].size
    shapes = (LEADERS, size), LEADERS, (size, len(TERMS)), LEADERS, LEADERS
    return Ridge(*(np.zeros(shape, runtime.float_type()) for shape in shapes))


def _curvatures(population: Population, group: np.ndarray, latent: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """What a slide meets at each state [state, coordinate, coordinate]: the scatter of the people's gradients.

    Along a ridge each person's gradient vanishes, however noisy the others are.
    """
    slope, mean = slope.astype(float) * population.real, population.moments(group)[0]
    unit = _coordinates(population, group)[1]
    by_mean = np.einsum("sqn,spcn->qpcn", population.design, slope) * unit[..., None]
    by_sd = (population.member[:, None, None, None] * slope * (latent - mean)).reshape(-1, *slope.shape[1:])
    by_sd += population.scales[:, None, None] * (slope * mean).sum(axis=0) / len(by_sd)
    scores = np.concatenate([by_mean, by_sd]).reshape(-1, *slope.shape[2:]).swapaxes(0, 1)
    prior = np.concatenate([(unit**2).mean(axis=1) / population.sd**2, np.full(by_sd.shape[:2], 3)])
    return scores @ scores.mT + np.diag(prior.ravel())


def _surface(leaders: np.ndarray, curvatures: np.ndarray, ahead: np.ndarray, aside: np.ndarray) -> tuple:
    """The polynomial along which the curvature is least, and that curvature for each leader.

    `leaders` is [leader, state]. The columns of `ahead` move one leader each, and those of `aside` none.
    """
    factors = np.vstack([leaders, np.ones(leaders.shape[1])])[TERMS]
    rates: Any = sum(
        (TERMS[:, at] == np.arange(LEADERS)[:, None])[..., None] * np.delete(factors, at, axis=1).prod(axis=1)
        for at in range(TERMS.shape[1])
    )
    surface = np.zeros((len(ahead), len(TERMS)))
    surface[:, TERMS[:, 1] == LEADERS] = ahead
    weight = 1 / np.einsum("gk,sgh,hk->k", ahead, curvatures, ahead)
    products = np.einsum("k,kms,kns->smn", weight, rates, rates)
    normal = np.einsum("smn,sgh->gmhn", products, aside.T @ curvatures @ aside, optimize=True)
    pull = np.einsum("smn,sgn->gm", products, aside.T @ curvatures @ surface)
    normal = normal.reshape(pull.size, pull.size)
    normal += np.diag(1e-4 * np.diag(normal) + 1e-12)
    surface -= aside @ np.linalg.solve(normal, pull.ravel()).reshape(pull.shape)
    tangents = surface @ rates.T
    return surface, ((curvatures @ tangents) * tangents).sum(axis=1).mean(axis=0)


def learn(population: Population, draws: Draws, states: State, slope: np.ndarray) -> Ridge:
    """The ridge along which `draws` mixed worst, from the gradients at `states`."""
    latent, _, group = states
    coordinates, unit = _coordinates(population, group)
    free = population.free.ravel()[: len(coordinates)]
    if free.sum() <= LEADERS or not slope.any():
        return flat(population)
    curvatures = _curvatures(population, group, latent, slope)

    # Against the curvature that the group meets when people stay put, the flattest directions gain most.
    staying = np.full((len(free) // len(unit), len(unit)), 2.0)
    staying[: len(population.used)] = (unit**2 / (population.moments(group)[1] ** 2).mean(axis=(0, 3))).mean(axis=1)
    basis = np.diag(staying.ravel() ** -0.5)[:, free]
    flatness, axes = np.linalg.eigh(basis.T @ curvatures.mean(axis=0) @ basis)
    # Rounding can leave the smallest below zero, where one gradient is huge.
    flatness, directions = np.maximum(flatness, 1e-12 * flatness[-1]), basis @ axes
    dual = np.linalg.pinv(directions)
    visited = dual @ _coordinates(population, draws.group.reshape(*group.shape[:2], -1))[0]
    time = diagnostics.autocorrelation_time(visited.reshape(-1, *draws.group.shape[2:]))
    best, rest = np.split(np.argsort(-time / flatness), [LEADERS])

    rest = np.sort(rest)[-BENDING:]
    spread = visited[best].std(axis=1) + 1e-12
    lead, origin = dual[best] / spread[:, None], visited[best].mean(axis=1) / spread
    leaders = lead @ coordinates - origin[:, None]
    surface, curvature = _surface(leaders, curvatures, directions[:, best] * spread, directions[:, rest])
    if not (curvature > 0).all():
        return flat(population)
    share = np.sqrt(time / flatness)[best] * curvature
    return Ridge(
        *(
            part.astype(runtime.float_type())
            for part in (lead, origin, surface, 3 * curvature**-0.5, share / share.sum())
        )
    )

"""The group and the people together: Metropolis-Hastings in the non-centred parameterisation.

The group takes a preconditioned Crank-Nicolson step (Cotter, Roberts, Stuart & White, 2013), and people keep their
standard scores. Interweaving this with the centred kernels (Yu & Meng, 2011) frees an SD that is near 0.
"""

from typing import NamedTuple

import jax.numpy as jnp

from riskjax.arrays import Array
from riskjax.inference.kernels import noise
from riskjax.inference.sites import choose
from riskjax.inference.target import State, Target, accept
from riskjax.population import coordinates


class Steps(NamedTuple):
    """The blocks of directions in which the group steps.

    Attributes:
        centre: [entry]: of the group's vector.
        directions, scores: [block, entry, direction]: one posterior SD along each, and the inverse map.
        size, share: [block]: the length of a step, from 0 to 1 for a fresh draw, and how often the block is taken.
    """

    centre: Array
    directions: Array
    scores: Array
    size: Array
    share: Array


class Info(NamedTuple):
    """[block, chain]: which was tried, and whether it was accepted."""

    tried: Array
    accepted: Array


def _crank_nicolson(uniform: Array, steps: Steps, vector: Array) -> tuple[Array, Array, Array]:
    """The new vector, the log Hastings ratio and the block."""
    block = choose(steps.share[:, None], uniform[:, 0])
    directions, size = steps.directions[block], jnp.minimum(2 * uniform[:, 1:2] * steps.size[block, None], 1)
    before = ((vector - steps.centre)[:, None] @ steps.scores[block])[:, 0]
    after = jnp.sqrt(1 - size**2) * before + size * noise.normals(uniform[:, 2:]) * directions.any(axis=1)
    return vector + (directions @ (after - before)[..., None])[..., 0], (after**2 - before**2).sum(axis=1) / 2, block


def step(key: Array, state: State, target: Target, steps: Steps) -> tuple[State, Info]:
    population, group = target.population, state.group
    assert population.prior is not None
    uniform = noise.uniforms(key, (len(group.sigma), steps.directions.shape[-1] + 3), state.latent.dtype)
    stepped, log_hastings, block = _crank_nicolson(uniform[:, 1:], steps, coordinates.flatten(group))
    proposed = coordinates.unflatten(stepped, group)
    latent = population.draw(proposed, population.noise(group, state.latent))
    log_likelihood = target.log_likelihoods(latent)
    # Differences are taken person by person, so float32 stays accurate over many thousands.
    log_ratio = jnp.where(population.real > 0, sum(log_likelihood - state.log_likelihood), 0).sum(axis=-1)
    log_ratio += population.prior.log_density(proposed) - population.prior.log_density(group) + log_hastings

    accepted = jnp.log(uniform[:, 0]) < log_ratio
    moves, tried = accepted[:, None] & (population.real > 0), block == jnp.arange(len(steps.size))[:, None]
    latent, log_likelihood = (
        jnp.where(moves, latent, state.latent),
        jnp.where(moves, log_likelihood, state.log_likelihood),
    )
    return State(latent, log_likelihood, accept(accepted, proposed, group)), Info(tried, tried & accepted)

"""The group and the people together: random-walk Metropolis in the non-centred parameterisation.

The group moves along one of several learnt flows, and people keep their standard scores. Interweaving this with the
centred kernels (Yu & Meng, 2011) frees an SD that is near 0, and follows a ridge between parameters. A flow both shifts
and rescales each entry, because a ridge of products is curved.
"""

from typing import NamedTuple

import jax.numpy as jnp

from riskjax.arrays import Array
from riskjax.inference.kernels import noise
from riskjax.inference.sites import choose
from riskjax.inference.target import State, Target, accept
from riskjax.population import coordinates


class Steps(NamedTuple):
    """Flows dx/dt = shift + growth x of the group's vector [flow, entry], how often each is taken, and the mean |t|."""

    shift: Array
    growth: Array
    share: Array
    size: Array


def step(key: Array, state: State, target: Target, steps: Steps) -> tuple[State, Array]:
    """The info is whether each chain accepted."""
    population, group, vector = target.population, state.group, coordinates.flatten(state.group)
    assert population.prior is not None
    side, level, threshold = noise.uniforms(key, (3, len(vector)), vector.dtype)
    # Very short steps waste a likelihood, so none is taken.
    time = steps.size * jnp.sign(side - 0.5) * (0.3 + 2.8 * jnp.abs(side - 0.5))
    shift, growth = (time[:, None] * part[choose(steps.share[:, None], level)] for part in steps[:2])
    stride = (shift + growth * vector) * jnp.where(growth == 0, 1, jnp.expm1(growth) / growth)
    proposed = coordinates.unflatten(vector + stride, group)
    latent = population.draw(proposed, population.noise(group, state.latent))
    log_likelihood = target.log_likelihoods(latent)
    # Differences are taken person by person, so float32 stays accurate over many thousands.
    log_ratio = jnp.where(population.real > 0, sum(log_likelihood - state.log_likelihood), 0).sum(axis=-1)
    log_ratio += population.prior.log_density(proposed) - population.prior.log_density(group) + growth.sum(axis=1)

    accepted = jnp.log(threshold) < log_ratio
    moves = accepted[:, None] & (population.real > 0)
    moved = jnp.where(moves, latent, state.latent), jnp.where(moves, log_likelihood, state.log_likelihood)
    return State(*moved, accept(accepted, proposed, group)), accepted

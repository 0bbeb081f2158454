"""The group and the people together: random-walk Metropolis in the non-centred parameterisation.

The group moves along one of several learnt flows, and people keep their standard scores. Interweaving this with the
centred kernels (Yu & Meng, 2011) frees an SD that is near 0, and follows a ridge between parameters. A flow both shifts
and rescales each entry (Liu & Sabatti, 2000), because a ridge of products is curved.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from riskjax.arrays import Array
from riskjax.inference.kernels import noise
from riskjax.inference.sites import choose
from riskjax.inference.target import State, Target, accept
from riskjax.population import coordinates


class Steps(NamedTuple):
    """Flows dx/dt = shift + growth x of the group's vector, as [flow, entry]; how often each is taken; and the mean |t|."""

    shift: Array
    growth: Array
    share: Array
    size: Array


def _carried(state: State, target: Target, vector: Array) -> tuple[Array, State]:
    """The change in log density, and the state, if the group became `vector`."""
    population, group = target.population, coordinates.unflatten(vector, state.group)
    assert population.prior is not None
    latent = population.draw(group, population.noise(state.group, state.latent))
    log_likelihood = target.log_likelihoods(latent)
    # Differences are taken person by person, so float32 stays accurate over many thousands.
    change = jnp.where(population.real > 0, sum(log_likelihood - state.log_likelihood), 0).sum(axis=-1)
    change += population.prior.log_density(group) - population.prior.log_density(state.group)
    return change, State(latent, log_likelihood, group)


def gradient(state: State, target: Target) -> Array:
    """[chain, entry]: of the log density that `step` walks on."""
    return jax.grad(lambda vector: _carried(state, target, vector)[0].sum())(coordinates.flatten(state.group))


def step(key: Array, state: State, target: Target, steps: Steps) -> tuple[State, Array]:
    """The info is whether each chain accepted."""
    uniform = noise.uniforms(key, (3, len(state.group.sigma)), state.latent.dtype)
    # Steps near 0 are wasted, so the length has two humps (Yang & Rodríguez, 2013).
    length = steps.size * jnp.sign(uniform[0] - 0.5) * (0.3 + 2.8 * jnp.abs(uniform[0] - 0.5))
    flow, vector = choose(steps.share[:, None], uniform[1]), coordinates.flatten(state.group)
    shift, growth = length[:, None] * steps.shift[flow], length[:, None] * steps.growth[flow]
    stride = (shift + growth * vector) * jnp.where(growth == 0, 1, jnp.expm1(growth) / growth)
    change, new = _carried(state, target, vector + stride)

    accepted = jnp.log(uniform[2]) < change + growth.sum(axis=1)
    moves = accepted[:, None] & (target.population.real > 0)
    latent, log_likelihood = (jnp.where(moves, *pair) for pair in zip(new[:2], state[:2], strict=True))
    return State(latent, log_likelihood, accept(accepted, new.group, state.group)), accepted

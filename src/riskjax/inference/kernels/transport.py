"""The group and the people together: Metropolis-Hastings under a partially non-centred parameterisation.

The group takes a preconditioned Crank-Nicolson step (Cotter, Roberts, Stuart & White, 2013), and each person keeps their
standard scores under their site times the population (Papaspiliopoulos, Roberts & Sköld, 2007). A person whose data say
little so shifts and scales with the group, and one whose data say much stays.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from riskjax.arrays import Array
from riskjax.inference.kernels import noise
from riskjax.inference.sites import Normal, Sites, choose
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
    block = choose(jnp.log(steps.share)[:, None], uniform[:, 0])
    directions, size = steps.directions[block], jnp.minimum(2 * uniform[:, 1:2] * steps.size[block, None], 1)
    before = ((vector - steps.centre)[:, None] @ steps.scores[block])[:, 0]
    after = jnp.sqrt(1 - size**2) * before + size * noise.normals(uniform[:, 2:]) * directions.any(axis=1)
    return vector + (directions @ (after - before)[..., None])[..., 0], (after**2 - before**2).sum(axis=1) / 2, block


def step(key: Array, state: State, target: Target, sites: Sites, steps: Steps) -> tuple[State, Info]:
    population, (sessions, size, chains, slots) = target.population, state.latent.shape
    assert population.prior is not None
    own = steps.directions.shape[-1] + 3
    uniform = noise.uniforms(key, (chains, own), state.latent.dtype)
    vector = coordinates.flatten(state.group)
    stepped, log_hastings, block = _crank_nicolson(uniform[:, 1:own], steps, vector)
    # From here, the first half of the chains' axis is the present state and the second half the proposed one.
    groups = coordinates.unflatten(jnp.concatenate([vector, stepped]), state.group)
    mean = population.mean(groups)

    pulls = [sites.of_session(s).at(mean[s])[1][:, 0] for s in range(sessions)]
    blocks = [
        jnp.pad(sites.precision[s, :, :, 0], ((0, 0), (s * size, (sessions - 1 - s) * size), (0, 0), (0, 0)))
        for s in range(sessions)
    ]
    normal = Normal.of(jnp.concatenate(pulls), jnp.concatenate(blocks) + population.each(groups.precision()))
    before, after = (
        Normal([column[:, half] for column in normal.columns]) for half in (np.s_[:chains], np.s_[chains:])
    )
    scores = before.to_standard((state.latent - mean[:, :, :chains]).reshape(-1, chains, slots))
    latent = mean[:, :, chains:] + after.from_standard(scores - before.centre() + after.centre()).reshape(
        state.latent.shape
    )

    log_likelihood = target.log_likelihoods(latent)
    density = population.log_density(groups, jnp.concatenate([state.latent, latent], axis=2)) - normal.log_root()
    # Differences are taken person by person, so float32 stays accurate over many thousands.
    each = sum(log_likelihood - state.log_likelihood) + density[chains:] - density[:chains]
    prior = population.prior.log_density(groups)
    log_ratio = jnp.where(population.real > 0, each, 0).sum(axis=-1) + prior[chains:] - prior[:chains] + log_hastings

    accepted = jnp.log(uniform[:, 0]) < log_ratio
    moves, tried = accepted[:, None] & (population.real > 0), block == jnp.arange(len(steps.size))[:, None]
    group = accept(accepted, groups.map(lambda part: part[chains:]), state.group)
    state = State(jnp.where(moves, latent, state.latent), jnp.where(moves, log_likelihood, state.log_likelihood), group)
    return state, Info(tried, tried & accepted)

"""The Metropolis move of everyone's latent values given the group; each person is accepted alone."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from riskjax.inference.group_moves import Site
from riskjax.inference.target import State, Target

# The Student-t components have four degrees of freedom: their chi-square is made of two uniform numbers.
FREEDOM = 4


class Proposal(NamedTuple):
    """For each person and session, a mixture of Student-t distributions.

    It describes standard scores under the person's prior times `site`, so it follows the group as that moves.

    Attributes:
        site: [session, parameter, 1, slot].
        centre: [session, component, parameter, 1, slot].
        root, inverse: [session, component, parameter, parameter, 1, slot]: Cholesky factors, and their inverses.
        edges: [session, component, 1, slot]: cumulative weights.
        height: [session, component, 1, slot]: each weighted component's density at its centre.
    """

    site: Site
    centre: Any
    root: Any
    inverse: Any
    edges: Any
    height: Any


class Mix(NamedTuple):
    """How often a move draws afresh from the mixture, and the range of the log size of its other, local steps."""

    fresh: Any
    smallest: Any
    largest: Any


def _density(proposal: Proposal, points: Array) -> Array:
    """The mixture's density, up to a constant, at `points` [point, parameter, chain, slot]."""
    size = points.shape[1]
    offsets = [points[:, None, j] - proposal.centre[None, :, j] for j in range(size)]
    distance = sum(sum(proposal.inverse[None, :, i, j] * offsets[j] for j in range(i + 1)) ** 2 for i in range(size))
    terms = proposal.height[None] * jax.lax.rsqrt(1 + distance / FREEDOM) ** (FREEDOM + size)
    return sum(jnp.unstack(terms, axis=1), jnp.asarray(1e-36))


def _draw(proposal: Proposal, uniform: Array) -> tuple[Array, Any]:
    """A component's centre, and a Student-t offset from it."""

    def chosen(values: Array) -> Array:
        picked = values[0]
        for edge, value in zip(proposal.edges[:-1], values[1:], strict=True):
            picked = jnp.where((uniform[0] > edge)[None], value, picked)
        return picked

    normal = jax.lax.erf_inv(2 * uniform[3:] - 1) * jax.lax.rsqrt(-jnp.log(uniform[1] * uniform[2]) / FREEDOM)[None]
    return chosen(proposal.centre), sum(chosen(proposal.root[:, :, j]) * normal[j, None] for j in range(len(normal)))


def uniforms(key: Array, shape: tuple[int, ...], dtype: Any) -> Array:
    """Uniform numbers that are symmetric about one half, and never 0 or 1."""
    return jax.random.uniform(key, shape, dtype) + jnp.finfo(dtype).eps / 2


def accept(state: State, session: Any, moves: Array, latent: Array, log_likelihood: Array) -> State:
    """Take the proposed values of one session where `moves` [chain, slot] is true."""
    return state._replace(
        latent=state.latent.at[session].set(jnp.where(moves[None], latent, state.latent[session])),
        log_likelihood=state.log_likelihood.at[session].set(
            jnp.where(moves, log_likelihood, state.log_likelihood[session])
        ),
    )


def move(key: Array, target: Target, proposal: Proposal, mix: Mix, power: Array, session: Any, state: State) -> State:
    """One move in one session, with the likelihood raised to `power`."""
    latent, proposal = state.latent[session], jax.tree.map(lambda part: part[session], proposal)
    mean, sd = (part[session] for part in target.population.conditional(state.group, state.latent))
    origin, unit = proposal.site.times(mean, sd, power)
    uniform = uniforms(key, (len(latent) + 5, *latent.shape[1:]), latent.dtype)

    # Given that it lies above `fresh`, the number that chose a local step is again uniform, and sizes it.
    fresh = uniform[0] < mix.fresh
    size = jnp.exp(mix.smallest + (mix.largest - mix.smallest) * (1 - uniform[0]) / (1 - mix.fresh))
    centre, offset = _draw(proposal, uniform[2:])
    here = (latent - origin) / unit
    there = jnp.where(fresh[None], centre + offset, here + size[None] * offset)
    proposed = origin + unit * there

    log_likelihood = target.log_likelihood(proposed, session)
    back, forth = _density(proposal, jnp.stack([here, there]))
    log_ratio = power * (log_likelihood - state.log_likelihood[session])
    log_ratio += sum((latent - proposed) * (latent + proposed - 2 * mean) / sd**2) / 2
    moves = jnp.log(uniform[1] * jnp.where(fresh, forth / back, 1)) < log_ratio
    return accept(state, session, moves, proposed, log_likelihood)

"""Differential-evolution MCMC (ter Braak 2006; Turner et al. 2013), in BlackJAX's init and step shape.

A position is [dimension, chain, ...]: an ensemble of chains, for any batch of independent posteriors.
One half of the chains moves at a time, by differences between chains of the other half, which keeps
detailed balance although a whole half moves at once.

Examples:
    algorithm = demc(lambda x: -(x**2).sum(0) / 2)
    state = algorithm.init(jax.random.normal(key, (3, 50)))
    state, info = algorithm.step(key, state)
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

LogDensity = Callable[[Array], Array]
JITTER, MIGRATION = 1e-4, 0.1


class DEState(NamedTuple):
    position: Array
    logdensity: Array


class DEInfo(NamedTuple):
    is_accepted: Array
    is_nan: Array


class Algorithm(NamedTuple):
    """Shaped like `blackjax.base.SamplingAlgorithm`; importing BlackJAX for it would start JAX's backend."""

    init: Callable[..., DEState]
    step: Callable[..., tuple[DEState, DEInfo]]


def init(position: Array, logdensity_fn: LogDensity) -> DEState:
    if position.shape[1] % 2 or position.shape[1] < 6:
        raise ValueError(f"DE-MCMC needs an even number of chains, at least 6, on axis 1; got {position.shape}.")
    return DEState(position, logdensity_fn(position))


def step(
    key: Array,
    state: DEState,
    logdensity_fn: LogDensity,
    *,
    log_prior_fn: Callable[[Array, Any], Array] = lambda position, first: jnp.zeros(()),
    burn_in: Any = False,
) -> tuple[DEState, DEInfo]:
    """Move every chain once.

    Args:
        log_prior_fn: A cheap further term that may differ between chains and between steps. It gets the
            positions of some chains and the index of the first of them.
        burn_in: Also pull toward the best chain, and now and then let chains migrate. These moves do not
            keep the posterior, so their draws must be discarded.
    """
    dimensions, chains, *batch = state.position.shape
    half, dtype = chains // 2, state.position.dtype

    def move_half(state: DEState, inputs: tuple[Array, Array]) -> tuple[DEState, DEInfo]:
        first, key = inputs
        cut = partial(jax.lax.dynamic_slice_in_dim, slice_size=half)
        here, density = cut(state.position, first, axis=1), cut(state.logdensity, first, axis=0)
        others, other_density = (
            cut(state.position, half - first, axis=1),
            cut(state.logdensity, half - first, axis=0),
        )
        uniform = jax.random.uniform(key, (dimensions + 6, half, *batch), dtype)
        # Partners are the same across the batch, so that fetching them is a copy of whole rows.
        partner, offset = uniform[:2].reshape(2, half, -1)[..., 0]
        one = (partner * half).astype(int) % half
        two = (one + 1 + (offset * (half - 1)).astype(int) % (half - 1)) % half
        # A whole difference, one time in ten, jumps between modes.
        size = jnp.where(uniform[2] < 0.1, 1, (0.2 + uniform[2]) * 2.38 / (2 * dimensions) ** 0.5)
        # With shared partners, only a sign of its own keeps each posterior's step symmetric whatever the others do.
        size = jnp.where(uniform[5] < 0.5, size, -size)
        there = here + size[None] * (others[:, one] - others[:, two]) + JITTER * (2 * uniform[6:] - 1)

        def burning() -> Array:
            best = jnp.argmax(other_density + log_prior_fn(others, half - first), axis=0)
            pulled = there + uniform[3, None] * (jnp.take_along_axis(others, best[None, None], axis=1) - here)
            migrates = uniform[3] < MIGRATION / 2
            return jnp.where(migrates[None], others[:, one] + JITTER * (2 * uniform[6:] - 1), pulled)

        there = jax.lax.cond(burn_in, burning, lambda: there)
        proposed = logdensity_fn(there)
        accepted = jnp.log(uniform[4]) < proposed - density + log_prior_fn(there, first) - log_prior_fn(here, first)
        paste = partial(jax.lax.dynamic_update_slice_in_dim, start_index=first)
        position = paste(state.position, jnp.where(accepted[None], there, here), axis=1)
        return DEState(position, paste(state.logdensity, jnp.where(accepted, proposed, density), axis=0)), DEInfo(
            accepted, jnp.isnan(proposed)
        )

    state, info = jax.lax.scan(move_half, state, (jnp.array([0, half]), jax.random.split(key)))
    return state, DEInfo(*(part.reshape(chains, *batch) for part in info))


def demc(logdensity_fn: LogDensity) -> Algorithm:
    """`logdensity_fn` maps positions [dimension, chain, ...] to [chain, ...]."""
    return Algorithm(partial(init, logdensity_fn=logdensity_fn), partial(step, logdensity_fn=logdensity_fn))

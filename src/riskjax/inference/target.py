"""What a sampler is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from riskjax.inference.population import Population

# Impossible values get this log-likelihood, so that a chain that starts among them can walk out.
IMPOSSIBLE = -1e30
CHAINS, DRAWS = 4, 1000


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Target:
    """A posterior.

    `function(data, latent, session)` maps one session's latent values [parameter, chain, slot] to
    log-likelihoods [chain, slot]. It must be hashable: it is the key to compiled programs.
    """

    function: Callable[[Any, Array, Any], Array] = field(metadata={"static": True})
    data: Any
    population: Population

    def log_likelihood(self, latent: Array, session: Any) -> Array:
        value = self.function(self.data, latent, session)
        return jnp.where(value > IMPOSSIBLE, value, IMPOSSIBLE)

    def log_likelihoods(self, latent: Array) -> Array:
        """Of every session: [session, chain, slot]."""
        if len(latent) == 1:
            return self.log_likelihood(latent[0], 0)[None]
        return jax.lax.map(lambda pair: self.log_likelihood(*pair), (latent, jnp.arange(len(latent))))


class State(NamedTuple):
    """Where the chains are. With a draw axis in front of each field, where they have been."""

    latent: Any
    log_likelihood: Any
    group: Any


class Draws(NamedTuple):
    """Kept draws, with (chain, draw) last so that each quantity's draws are adjacent.

    Attributes:
        latent: [session, parameter, slot, chain, draw].
        log_likelihood: [session, slot, chain, draw].
        group: [entry, parameter, chain, draw].
    """

    latent: np.ndarray
    log_likelihood: np.ndarray
    group: np.ndarray

    @classmethod
    def empty(cls, state: State, chains: int, draws: int) -> "Draws":
        sessions, parameters, _, slots = state.latent.shape
        shapes = (sessions, parameters, slots), (sessions, slots), state.group.shape[:2]
        return cls(*(np.empty((*shape, chains, draws), state.latent.dtype) for shape in shapes))

    def write(self, history: State, chains: slice, draws: slice) -> None:
        latent, log_likelihood, group = (np.asarray(part) for part in history)
        self.latent[..., chains, draws] = latent.transpose(1, 2, 4, 3, 0)
        self.log_likelihood[..., chains, draws] = log_likelihood.transpose(1, 3, 2, 0)
        self.group[..., chains, draws] = group.transpose(1, 2, 3, 0)

    def grouped(self) -> "Draws":
        """As four chains, each made of independent short chains laid end to end."""
        return Draws(*(part.reshape(*part.shape[:-2], CHAINS, -1) for part in self))

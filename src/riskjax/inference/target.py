"""What a sampler is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from riskjax.population.definition import Group, Population

# Impossible values get this log-likelihood, so that a chain that starts among them can walk out.
# NaN stays NaN: kernels reject it, and count it.
IMPOSSIBLE = -1e30
CHAINS = 4


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _person_by_person(function: Callable, latent: Array, data: Any, session: Any) -> Array:
    return function(*data, latent, session)


@_person_by_person.defjvp
def _derivative(function: Callable, primals: Any, tangents: Any) -> tuple[Array, Array]:
    """A log-likelihood depends on one person's few values, so a tangent for each gives everyone's gradient.

    Carried forward through the trials, they cost a fraction of reverse mode, store nothing, and pass through
    loops of any length.
    """
    latent, data, session = primals

    def along(parameter: Array) -> tuple[Array, Array]:
        tangent = jnp.broadcast_to(parameter[:, None, None], latent.shape)
        return jax.jvp(lambda latent: function(*data, latent, session), (latent,), (tangent,))

    value, slopes = jax.vmap(along, out_axes=(None, 0))(jnp.eye(len(latent), dtype=latent.dtype))
    return value, (slopes * tangents[0]).sum(axis=0)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Target:
    """A posterior.

    `function(shared, columns, latent, session)` maps one session's latent values [parameter, chain, slot] to
    log-likelihoods [chain, slot]. It must be hashable: it is the key to compiled programs. The arrays in
    `columns` have people on their last axis, and an equal cut of that axis goes with an equal cut of the slots.
    """

    function: Callable[[Any, Any, Array, Any], Array] = field(metadata={"static": True})
    shared: Any
    columns: Any
    population: Population

    def with_people(self, change: Callable[[Any], Any]) -> "Target":
        """With `change` applied to each array whose last axis is people."""
        columns = jax.tree.map(change, self.columns)
        return replace(self, columns=columns, population=self.population.with_people(change))

    def log_likelihood(self, latent: Array, session: Any) -> Array:
        value = _person_by_person(self.function, latent, (self.shared, self.columns), session)
        return jnp.where(value < IMPOSSIBLE, IMPOSSIBLE, value)

    def log_likelihoods(self, latent: Array) -> Array:
        """Of every session: [session, chain, slot]."""
        if len(latent) == 1:
            return self.log_likelihood(latent[0], 0)[None]
        return jax.lax.map(lambda pair: self.log_likelihood(*pair), (latent, jnp.arange(len(latent))))


class Source(Protocol):
    """A posterior that a sampler lays out as suits it."""

    @property
    def population(self) -> Population:
        """With people in their own order, and no spare slots."""

    @property
    def broad(self) -> Group:
        """A population wide enough to explore under. People who are fitted alone keep it."""

    @property
    def typical(self) -> Group:
        """A population like those met before."""

    def target(
        self,
        chains: int | None,
        *,
        people: np.ndarray | None = None,
        devices: int = 1,
    ) -> tuple[Target, np.ndarray]:
        """The posterior of `people` (by default all), and the slot of each.

        The layout is the fastest for `chains` at a time. With None, each person has one column and one slot.
        """


class State(NamedTuple):
    """Where the chains are. With a draw axis in front of each array, where they have been.

    Attributes:
        latent: [session, parameter, chain, slot].
        log_likelihood: [session, chain, slot].
        group: With a leading axis of chains.
    """

    latent: Any
    log_likelihood: Any
    group: Group


def accept(accepted: Array, proposed: Group, present: Group) -> Group:
    return jax.tree.map(jax.vmap(jnp.where), Group(*[accepted] * len(present)), proposed, present)


class Draws(NamedTuple):
    """Kept draws. Each person's are adjacent.

    Attributes:
        latent: [session, parameter, slot, chain, draw].
        log_likelihood: [session, slot, chain, draw].
        group: With leading axes [chain, draw].
    """

    latent: np.ndarray
    log_likelihood: np.ndarray
    group: Group

    @classmethod
    def empty(cls, state: State, chains: int, draws: int) -> "Draws":
        (sessions, parameters, _, slots), dtype = state.latent.shape, state.latent.dtype
        latent, likelihood = (
            np.empty((*shape, slots, chains, draws), dtype) for shape in ((sessions, parameters), (sessions,))
        )
        return cls(latent, likelihood, state.group.map(lambda part: np.empty((chains, draws, *part.shape[1:]), dtype)))

    def write(self, history: State, chains: slice, draws: slice) -> None:
        self.latent[..., chains, draws] = history.latent.transpose(1, 2, 4, 3, 0)
        self.log_likelihood[..., chains, draws] = history.log_likelihood.transpose(1, 3, 2, 0)
        for own, part in zip(self.group, history.group, strict=True):
            own[chains, draws] = part.swapaxes(0, 1)

    def state(self, chains: slice, draw: int) -> State:
        latent, log_likelihood = (part[..., chains, draw].mT for part in self[:2])
        return State(latent, log_likelihood, self.group.map(lambda part: part[chains, draw]))

    def since(self, draw: int) -> "Draws":
        return Draws(self.latent[..., draw:], self.log_likelihood[..., draw:], self.group.map(lambda p: p[:, draw:]))

    def along_draws(self) -> list[np.ndarray]:
        """Views of every array, with [chain, draw] last."""
        return [self.latent, self.log_likelihood, *(np.moveaxis(part, (0, 1), (-2, -1)) for part in self.group)]

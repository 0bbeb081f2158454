"""What a sampler is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from riskjax.arrays import spans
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
class Part:
    """One task's likelihood, which depends on `size` of the parameters.

    `function(shared, columns, latent, session)` maps one session's latent values [parameter, chain, slot] to
    log-likelihoods [chain, slot]. It must be hashable: it is the key to compiled programs. The arrays in
    `columns` have people on their last axis, and an equal cut of that axis goes with an equal cut of the slots.
    """

    function: Callable[[Any, Any, Array, Any], Array] = field(metadata={"static": True})
    size: int = field(metadata={"static": True})
    shared: Any
    columns: Any

    def log_likelihood(self, latent: Array, session: Any) -> Array:
        value = _person_by_person(self.function, latent, (self.shared, self.columns), session)
        return jnp.where(value < IMPOSSIBLE, IMPOSSIBLE, value)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Target:
    """A posterior. A block is one task in one session, and is numbered session * tasks + task."""

    parts: tuple[Part, ...]
    population: Population

    @property
    def spans(self) -> list[slice]:
        """Each task's parameters."""
        return spans(part.size for part in self.parts)

    def with_people(self, change: Callable[[Any], Any]) -> "Target":
        """With `change` applied to each array whose last axis is people."""
        parts = tuple(replace(part, columns=jax.tree.map(change, part.columns)) for part in self.parts)
        return Target(parts, self.population.with_people(change))

    def _by_task(self, latent: Array, session: Any) -> list[Array]:
        return [part.log_likelihood(latent[span], session) for part, span in zip(self.parts, self.spans, strict=True)]

    def log_likelihood(self, latent: Array, session: Any) -> Array:
        """Of one session: [chain, slot]."""
        return reduce(jnp.add, self._by_task(latent, session))

    def log_likelihoods(self, latent: Array) -> Array:
        """Of every session: [block, chain, slot]."""
        if len(latent) == 1:
            return jnp.stack(self._by_task(latent[0], 0))
        each = jax.lax.map(lambda pair: jnp.stack(self._by_task(*pair)), (latent, jnp.arange(len(latent))))
        return each.reshape(-1, *each.shape[2:])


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
        log_likelihood: [block, chain, slot].
        group: With a leading axis of chains.
    """

    latent: Any
    log_likelihood: Any
    group: Group

    def _block(self, target: Target, session: Any, task: int) -> tuple[Any, Any]:
        return (session, target.spans[task]), session * len(target.parts) + task

    def of_block(self, target: Target, session: Any, task: int) -> tuple[Array, Array]:
        values, number = self._block(target, session, task)
        return self.latent[values], self.log_likelihood[number]

    def with_block(self, target: Target, session: Any, task: int, latent: Array, log_likelihood: Array) -> "State":
        values, number = self._block(target, session, task)
        return State(self.latent.at[values].set(latent), self.log_likelihood.at[number].set(log_likelihood), self.group)


def accept(accepted: Array, proposed: Group, present: Group) -> Group:
    return jax.tree.map(jax.vmap(jnp.where), Group(*[accepted] * len(present)), proposed, present)


class Draws(NamedTuple):
    """Kept draws. Each person's are adjacent.

    Attributes:
        latent: [session, parameter, slot, chain, draw].
        log_likelihood: [block, slot, chain, draw].
        group: With leading axes [chain, draw].
    """

    latent: np.ndarray
    log_likelihood: np.ndarray
    group: Group

    @classmethod
    def empty(cls, state: State, chains: int, draws: int) -> "Draws":
        (sessions, parameters, _, slots), dtype = state.latent.shape, state.latent.dtype
        latent, likelihood = (
            np.empty((*shape, slots, chains, draws), dtype)
            for shape in ((sessions, parameters), state.log_likelihood.shape[:1])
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

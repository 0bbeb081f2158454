"""The blocked sampler's kernels composed into sweeps. One compiled program serves warm-up and sampling."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from riskjax.inference.compilation import compiled
from riskjax.inference.kernels import coefficients, covariance, noise, people, spreads, transport
from riskjax.inference.sites import Sites
from riskjax.inference.target import State, Target

# The keys of the group's kernels are numbered from here, clear of the people's.
GROUP_USES = 1 << 30


class Kernel(NamedTuple):
    """All that a sweep depends on. Only adaptation changes it, and only between calls.

    Attributes:
        sites, mix, moves: The people's proposals for each task, and how many each person gets in a sweep.
        sweeps: Between kept draws.
        group_moves: Whether the group moves at all.
        transports, steps: The number of transport moves in a sweep, and the flows that they choose from.
    """

    sites: tuple[Sites, ...]
    mix: people.Mix
    moves: int
    sweeps: int
    group_moves: bool
    overrelaxation: float
    transports: int
    steps: transport.Steps | None


class Counts(NamedTuple):
    """Sums of the kernels' infos. `group` is [kernel, chain], for the kernels given the people, and `transport` is
    [tried or accepted, chain]."""

    people: people.Info
    group: Array
    transport: Array


def added(counts: Any, info: Any) -> Any:
    return jax.tree.map(jnp.add, counts, info)


def total(counts: list[Counts]) -> Counts:
    return jax.tree.map(lambda *parts: np.sum(parts, axis=0), *counts)


def group_kernels(target: Target) -> list[str]:
    """With one session and one group, `covariance` leaves `spreads` nothing more to move."""
    population, prior = target.population, target.population.prior
    if prior is None:
        return []
    several = population.sessions * len(population.member) > 1
    return ["coefficients"] + ["spreads"] * (several or not prior.correlated) + ["covariance"] * prior.correlated


def move_group(
    seed: Array, count: Array, target: Target, kernel: Kernel, state: State, counts: Counts
) -> tuple[State, Counts]:
    population, keys = target.population, [noise.stream(seed, count, GROUP_USES + use) for use in range(3)]
    # The group moves without regard to spare slots, whose values could then grow until they overflow its sums.
    state = state._replace(latent=jnp.where(population.real > 0, state.latent, 0))
    state, accepted = coefficients.step(keys[0], state, population, kernel.overrelaxation)
    scatter, moved = population.scatter(state.group, state.latent), [accepted]
    if "spreads" in group_kernels(target):
        state, accepted = spreads.step(keys[1], state, population, scatter)
        moved.append(accepted)
    if "covariance" in group_kernels(target):
        state, accepted = covariance.step(keys[2], state, population, scatter, kernel.overrelaxation)
        moved.append(accepted)

    def carry(turn: Array, chains: tuple) -> tuple:
        assert kernel.steps
        key = noise.stream(seed, count, GROUP_USES + 3 + turn)
        state, accepted = transport.step(key, chains[0], target, kernel.steps)
        return state, chains[1] + (accepted | np.array([[True], [False]]))

    state, carried = jax.lax.fori_loop(0, kernel.transports, carry, (state, counts.transport))
    return state, Counts(counts.people, counts.group + jnp.stack(moved), carried)


def no_counts(target: Target, state: State) -> Counts:
    def zeros(*shape: int) -> Array:
        return jnp.zeros(shape, jnp.int32)

    chains, slots = state.latent.shape[2:]
    return Counts(people.Info(*[zeros(chains, slots)] * 2), zeros(len(group_kernels(target)), chains), zeros(2, chains))


@compiled()
def advance(seed: Array, target: Target, kernel: Kernel, powers: Array, state: State) -> tuple[State, Counts]:
    """A draw for each of `powers`, to which the people's kernel raises the likelihood on the way there."""
    sessions, tasks = target.population.sessions, len(target.parts)

    def sweep(power: Array, count: Array, chains: tuple[State, Counts]) -> tuple[State, Counts]:
        state, counts = chains
        group, precision = state.group, state.group.precision()

        def in_block(task: int, session: Array, chains: tuple) -> tuple:
            prior = target.population.given_rest(group, precision, chains[0].latent, session, target.spans[task])
            given = people.Conditional.of(kernel.sites[task].of_session(session), *prior)

            def move(turn: Array, chains: tuple) -> tuple:
                key = noise.stream(seed, count, (turn * sessions + session) * tasks + task)
                state, info = people.step(key, chains[0], target, session, task, given, kernel.mix, power)
                return state, added(chains[1], info)

            return jax.lax.fori_loop(0, kernel.moves, move, chains)

        moved = counts.people
        for task in range(tasks):
            state, moved = jax.lax.fori_loop(0, sessions, partial(in_block, task), (state, moved))
        chains = state, counts._replace(people=moved)
        if not target.population.pooled:
            return chains
        return jax.lax.cond(
            kernel.group_moves, lambda: move_group(seed, count, target, kernel, *chains), lambda: chains
        )

    def draw(chains: tuple[State, Counts], inputs: tuple[Array, Array]) -> tuple[tuple[State, Counts], State]:
        first, power = inputs
        chains = jax.lax.fori_loop(
            first, first + kernel.sweeps, lambda count, chains: sweep(power, count, chains), chains
        )
        return chains, chains[0]

    firsts = jnp.arange(len(powers), dtype=jnp.int32) * kernel.sweeps
    (_, counts), history = jax.lax.scan(draw, (state, no_counts(target, state)), (firsts, powers))
    return history, counts

"""The compiled program of the blocked sampler: one program serves exploration, warm-up and sampling."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from riskjax.inference import group_moves, person_moves, runtime
from riskjax.inference.group_moves import Carry
from riskjax.inference.person_moves import Mix, Proposal
from riskjax.inference.target import State, Target

# The group's moves number their keys from here, clear of the people's.
GROUP_USES = 1000
# At the first size, three steps in four are fresh draws. The rest lead a chain out of a heavy tail.
# A step of the whole group at once needs more of those.
LONGEST_STEP, LONGEST_FLOW = 3, 1.5


class Plan(NamedTuple):
    """What one call does.

    Attributes:
        power: [draw]: of the likelihood, on the way to each draw.
        sweeps: Between draws.
        free: Whether the group moves.
        carries: How many moves that carry the people there are in four sweeps.
        adapt: The rate at which those moves' steps are tuned; 0 while draws are kept.
    """

    power: Any
    sweeps: Any
    mix: Mix
    free: Any
    carries: Any
    adapt: Any


def stream(seed: Array, count: Any, use: Any) -> Array:
    """A key for each use in each sweep. Threefry needs its keys only to differ, which saves hashing them."""
    return jax.random.wrap_key_data(seed + jnp.stack([jnp.uint32(count), jnp.uint32(use)]), impl="threefry2x32")


def move_group(
    seed: Array, count: Any, target: Target, carry: Carry, moves: Any, adapt: Any, state: State, step: Array
) -> tuple[State, Array]:
    """The first of the `moves` is given the people, and the rest carry them. Returns the state and tuned steps."""
    _, parameters, chains = state.group.shape
    given = group_moves.noise_size(target.population) * parameters

    longest = np.full(step.shape, LONGEST_STEP, step.dtype)
    longest[group_moves.FLOWING] = LONGEST_FLOW

    def move(turn: Array, chain: tuple[State, Array]) -> tuple[State, Array]:
        key = stream(seed, count, GROUP_USES + turn)
        uniform = person_moves.uniforms(key, (max(given, carry.factor.shape[-1] + 3) + 1, chains), step.dtype)
        noise = jax.lax.erf_inv(2 * uniform[1:] - 1) * 2**0.5

        def given_people(state: State, step: Array) -> tuple[State, Array]:
            own = noise[:given].reshape(-1, parameters, chains)
            return group_moves.given_people(own, target.population, state), step

        def with_people(state: State, step: Array) -> tuple[State, Array]:
            own = noise[: carry.factor.shape[-1] + 3]
            state, direction, accepted = group_moves.carrying_people(own, uniform[0], target, carry, step, state)
            step *= jnp.exp(adapt * (direction * (accepted[None] - 0.3)).mean(axis=1))
            return state, jnp.minimum(step, longest)

        return jax.lax.cond(turn == 0, given_people, with_people, *chain)

    return jax.lax.fori_loop(0, moves, move, (state, step))


@runtime.compiled()
def advance(
    seed: Array, target: Target, proposal: Proposal, carry: Any, plan: Plan, state: State, step: Array
) -> tuple[Array, State]:
    """The tuned steps, and the plan's draws. An unpooled posterior needs no `carry`."""
    population = target.population

    def sweep(power: Array, count: Array, chains: tuple[State, Array]) -> tuple[State, Array]:
        state, step = chains

        def in_session(session: Any, state: State) -> State:
            key = stream(seed, count, session)
            return person_moves.move(key, target, proposal, plan.mix, power, session, state)

        sessions = population.sessions
        state = in_session(0, state) if sessions == 1 else jax.lax.fori_loop(0, sessions, in_session, state)
        if not population.pooled:
            return state, step
        carries = (count + 1) * plan.carries // 4 - count * plan.carries // 4
        return move_group(seed, count, target, carry, jnp.where(plan.free, 1 + carries, 0), plan.adapt, state, step)

    def draw(chains: Any, inputs: Any) -> Any:
        index, power = inputs
        chains = jax.lax.fori_loop(index * plan.sweeps, (index + 1) * plan.sweeps, partial(sweep, power), chains)
        return chains, chains[0]

    indices = jnp.arange(len(plan.power), dtype=jnp.int32)
    (_, step), history = jax.lax.scan(draw, (state, step), (indices, plan.power))
    return step, history

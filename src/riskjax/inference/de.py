"""A posterior sampled by DE-MCMC with the thesis's settings, in four independent ensembles.

With pooling, each chain has a group of its own, which moves between the people's steps.
"""

from collections.abc import Generator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from riskjax.inference import chains, demc, group_steps, runtime, sweeps
from riskjax.inference.group_moves import Carry
from riskjax.inference.request import Request, Shortfall
from riskjax.inference.target import CHAINS, Draws, Source, State, Target

BURN_IN, ITERATIONS = 600, 1400
CALL = 50
# The burn-in moves gather the ensemble too tightly. They end early, so that it has time to spread again.
GATHERING = 200


@runtime.compiled()
def _advance(
    seed: Array,
    target: Target,
    carry: Carry | None,
    iterations: Any,
    burn_in: Any,
    adapt: Any,
    state: State,
    step: Array,
) -> tuple[State, Array]:
    def in_session(count: Array, session: Any, state: State) -> State:
        mean, sd = (part[session] for part in target.population.conditional(state.group, state.latent))

        def log_prior(position: Array, first: Any) -> Array:
            centre, unit = (jax.lax.dynamic_slice_in_dim(x, first, position.shape[1], axis=1) for x in (mean, sd))
            return -sum(((position - centre) / unit) ** 2) / 2  # type: ignore[return-value]

        ensemble = demc.DEState(state.latent[session], state.log_likelihood[session])
        likelihood, key = (
            partial(target.log_likelihood, session=session),
            sweeps.stream(seed, count, 1 + session),
        )
        (latent, density), _ = demc.step(key, ensemble, likelihood, log_prior_fn=log_prior, burn_in=burn_in)
        return State(state.latent.at[session].set(latent), state.log_likelihood.at[session].set(density), state.group)

    def iterate(count: Array, chains: tuple[State, Array]) -> tuple[State, Array]:
        state, step = chains
        state = jax.lax.fori_loop(0, target.population.sessions, partial(in_session, count), state)
        if carry is None:
            return state, step
        # While the ensemble is gathered, the people's spread says nothing about the group's.
        return sweeps.move_group(seed, count, target, carry, jnp.where(burn_in, 0, 2), adapt, state, step)

    return jax.lax.fori_loop(0, iterations, iterate, (state, step))


def sample(source: Source, request: Request) -> Generator[tuple[Draws, np.ndarray], Shortfall, None]:
    target, slot = source.target(request.ensemble // 2)
    population, real = target.population, runtime.float_type().type
    target, carry = jax.device_put((target, group_steps.initial(request.rng, population)))
    states = [chains.dispersed(request.rng, population, request.ensemble) for _ in range(CHAINS)]
    steps = [group_steps.first_sizes(population)] * CHAINS
    rngs, kept = request.rng.spawn(CHAINS), -(-request.draws // request.ensemble)

    def advance(job: int, iterations: int, burn_in: bool = False, adapt: float = 0.0) -> None:
        runtime.heed_interrupt()
        seed = runtime.keys(rngs[job])
        settings = np.int32(iterations), np.bool_(burn_in), real(adapt)
        states[job], steps[job] = jax.device_get(_advance(seed, target, carry, *settings, states[job], steps[job]))
        request.progress.update(iterations)

    def burn(job: int) -> None:
        for done in range(0, BURN_IN, CALL):
            advance(job, CALL, done < GATHERING, 0.4)

    def keep(job: int) -> None:
        for draw in range(kept):
            advance(job, between)
            members = slice(job * request.ensemble, (job + 1) * request.ensemble)
            draws.write(State(*(part[None] for part in states[job])), members, slice(draw, draw + 1))

    advance(0, 0)
    request.stage("burning in", CHAINS * BURN_IN)
    runtime.in_parallel(burn, range(CHAINS))
    between = -(-ITERATIONS // kept)
    while True:
        draws = Draws.empty(states[0], CHAINS * request.ensemble, kept)
        request.stage("sampling", CHAINS * kept * between)
        runtime.in_parallel(keep, range(CHAINS))
        yield Draws(*(part[..., : request.draws] for part in draws.grouped())), slot
        between *= 2

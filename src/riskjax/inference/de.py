"""A posterior sampled by DE-MCMC with the thesis's settings, in four independent ensembles.

With pooling, each chain has a group of its own, which the blocked sampler's kernels move between the people's steps.
"""

from collections.abc import Generator
from functools import partial

import jax
import numpy as np
from jax import Array

from riskjax.inference import demc, seeds, sweeps
from riskjax.inference.adaptation import warm_up
from riskjax.inference.chains import Chains, dispersed
from riskjax.inference.compilation import compiled
from riskjax.inference.kernels import noise, people
from riskjax.inference.request import Request, Round, Shortfall
from riskjax.inference.sweeps import Counts, Kernel
from riskjax.inference.target import CHAINS, Draws, Source, State, Target
from riskjax.inference.threads import heed_interrupt, in_parallel

BURN_IN, ITERATIONS = 600, 1400
# The burn-in moves gather the ensemble too tightly. They end early, so that it has time to spread again.
GATHERING = 200


@compiled()
def _advance(seed: Array, target: Target, kernel: Kernel, gathering: Array, state: State) -> tuple[State, Counts]:
    population = target.population

    def in_block(count: Array, task: int, session: Array, chains: tuple[State, Counts]) -> tuple[State, Counts]:
        state, counts = chains
        given = population.given_rest(state.group, state.group.precision(), state.latent, session, target.spans[task])

        def log_prior(position: Array, first: Array) -> Array:
            mean, pull, precision = (jax.lax.dynamic_slice_in_dim(x, first, position.shape[1], axis=-2) for x in given)
            return ((pull - (precision * (position - mean)).sum(axis=1) / 2) * (position - mean)).sum(axis=0)

        ensemble = demc.DEState(*state.of_block(target, session, task))
        likelihood = partial(target.parts[task].log_likelihood, session=session)
        key = noise.stream(seed, count, session * len(target.parts) + task)
        (latent, density), info = demc.step(key, ensemble, likelihood, log_prior_fn=log_prior, burn_in=gathering)
        state = state.with_block(target, session, task, latent, density)
        return state, counts._replace(people=sweeps.added(counts.people, people.Info(*info)))

    def iterate(count: Array, chains: tuple[State, Counts]) -> tuple[State, Counts]:
        for task in range(len(target.parts)):
            chains = jax.lax.fori_loop(0, population.sessions, partial(in_block, count, task), chains)
        if not population.pooled:
            return chains
        # While the ensemble is gathered, the people's spread says nothing about the group's.
        return jax.lax.cond(gathering, lambda: chains, lambda: sweeps.move_group(seed, count, target, kernel, *chains))

    return jax.lax.fori_loop(0, kernel.sweeps, iterate, (state, sweeps.no_counts(target, state)))


def sample(source: Source, request: Request) -> Generator[Round, Shortfall, None]:
    size, pooled = request.ensemble, source.population.pooled
    chains, kept = Chains(source, request, size), -(-request.draws // size)
    states = [chains.drawn(dispersed(request.rng, source) if pooled else source.broad) for _ in range(CHAINS)]
    kernel = warm_up.first_kernel(chains, source.typical, request.config)

    def run(count: int, between: int, gathering: bool = False) -> tuple[Draws, Counts]:
        draws, keys = Draws.empty(states[0], CHAINS * size, count), seeds.keys(request.rng, CHAINS, count)
        placed = chains.placement.kernel(kernel._replace(sweeps=between))

        def work(job: int) -> list[Counts]:
            counts = []
            for draw, key in enumerate(keys[job]):
                heed_interrupt()
                states[job], found = jax.device_get(
                    _advance(key, chains.target, placed, np.bool_(gathering), states[job])
                )
                draws.write(
                    jax.tree.map(lambda part: part[None], states[job]),
                    np.s_[job * size : (job + 1) * size],
                    np.s_[draw : draw + 1],
                )
                counts.append(found)
                request.progress.update(between)
            return counts

        return draws, sweeps.total([one for counts in in_parallel(work, range(CHAINS)) for one in counts])

    request.stage("burning in", CHAINS * BURN_IN)
    run(4, GATHERING // 4, True)
    for _ in range(4):
        draws, counts = run(2, (BURN_IN - GATHERING) // 8)
        if pooled:
            kernel = warm_up.with_steps(kernel, chains, draws, counts, request.config)
    between = -(-ITERATIONS // kept)
    while True:
        request.stage("sampling", CHAINS * kept * between)
        draws, counts = run(kept, between)
        # An ensemble's chains interact, so each ensemble counts as one, with its members laid end to end.
        whole = Draws.empty(states[0], CHAINS, request.draws)
        for own, part in zip(whole.along_draws(), draws.along_draws(), strict=True):
            own[:] = part.reshape(*part.shape[:-2], CHAINS, -1)[..., : request.draws]
        yield Round(whole, chains.slot, chains.record(counts, BURN_IN, kept * between))
        between *= 2

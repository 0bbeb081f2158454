"""Running the blocked sampler's compiled program: dispersed starts, plans, and calls spread over the cores."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

from riskjax.inference import group_steps, learning, runtime, sweeps
from riskjax.inference.group_moves import Carry
from riskjax.inference.person_moves import Mix
from riskjax.inference.placement import Placement
from riskjax.inference.population import Population
from riskjax.inference.sweeps import Plan
from riskjax.inference.target import IMPOSSIBLE, Draws, State, Target

# The draws in one call. Between calls the host can show progress and hear Ctrl-C.
CALL = 25
# The states whose gradients one call finds.
SLOPES = 16
SAMPLE = Mix(0.85, np.log(0.3), np.log(1.2))


def dispersed(rng: np.random.Generator, population: Population, chains: int) -> State:
    """Chains whose populations differ, most of them broad and some typical, with people drawn from those."""
    group = np.repeat(population.broad[..., None], chains, axis=-1)
    if population.pooled:
        group[..., 1::4] = population.typical[..., None]
        coefficients, sigma, _ = population.split(group)
        reach = np.minimum(population.sd[..., None], sigma[0, 0])
        coefficients += 0.5 * reach * rng.normal(size=coefficients.shape) / len(coefficients)
    mean, sd = population.moments(group)
    latent = (mean + sd * rng.normal(size=mean.shape)).astype(group.dtype)
    return State(latent, np.full_like(latent[:, 0], IMPOSSIBLE), group)


def plan(sweeps: int, mix: Mix = SAMPLE, *, power: Any = None, carries: int | None = None, adapt: float = 0.0) -> Plan:
    """With `carries` None, the group stays where it is."""
    real = runtime.float_type().type
    power = np.asarray(np.ones(CALL) if power is None else power, real)
    free = np.bool_(carries is not None)
    return Plan(power, np.int32(sweeps), Mix(*map(real, mix)), free, np.int32(carries or 0), real(adapt))


@runtime.compiled()
def _slopes(target: Target, latent: jax.Array) -> jax.Array:
    return jax.grad(lambda latent: target.log_likelihoods(latent).sum())(latent)


class Runner:
    """Advances sets of chains on one posterior, each set on a core of its own."""

    def __init__(self, target: Target, rng: np.random.Generator, placement: Placement, progress: tqdm) -> None:
        self.rng, self.placement, self.progress = rng, placement, progress
        self.target = placement.target(target)
        self.step = group_steps.first_sizes(target.population)
        self._compiled = False
        # Other programs to compile on the cores that the first compilation leaves idle.
        self.meanwhile: list[Callable] = []

    def _each(self, function: Callable, items: list) -> list:
        """On every core, unless devices share the people: those must be called in one order."""
        return list(map(function, items)) if self.placement.count > 1 else runtime.in_parallel(function, items)

    def run(self, states: list[State], summary: learning.Summary, carry: Carry | None, plan: Plan, calls: int) -> Draws:
        """Returns the draws, and leaves the chains' last states in `states`."""
        put = self.placement
        if carry is not None:
            carry = Carry(*put.people(carry[:4]), *put.whole(carry[4:]))
        fixed = self.target, put.people(learning.proposal(summary)), carry
        seeds = runtime.keys(self.rng, len(states), calls)
        chains, length = states[0].group.shape[-1], len(plan.power)
        draws = Draws.empty(states[0], chains * len(states), calls * length)
        steps = [self.step] * len(states)

        def advance(job: int, call: int, plan: Plan) -> tuple[np.ndarray, State]:
            seed, plan, step = put.whole((seeds[job, call], plan, steps[job]))
            return put.fetch(sweeps.advance(seed, *fixed, plan, put.state(states[job]), step))

        if not self._compiled:  # Threads that met an uncompiled program would each compile it.
            self._each(operator.call, [partial(advance, 0, 0, plan._replace(sweeps=np.int32(0))), *self.meanwhile])
            self._compiled = True

        def work(job: int) -> None:
            for call in range(calls):
                runtime.heed_interrupt()
                steps[job], history = advance(job, call, plan)
                states[job] = State(*(part[-1] for part in history))
                draws.write(
                    history,
                    slice(job * chains, (job + 1) * chains),
                    slice(call * length, (call + 1) * length),
                )
                self.progress.update(chains * length)

        runtime.in_parallel(work, range(len(states)))
        self.step = np.exp(np.log(np.array(steps)).mean(axis=0))
        return draws

    def slopes(self, latent: np.ndarray) -> np.ndarray:
        """The log-likelihood's gradient at a multiple of `SLOPES` states, and 0 wherever it has none."""
        slopes = np.zeros_like(latent)

        def fill(first: int) -> None:
            states = np.s_[:, :, first : first + SLOPES]
            found = self.placement.fetch(_slopes(self.target, self.placement.people(latent[states])))
            slopes[states] = np.nan_to_num(found, posinf=0, neginf=0)

        try:
            fill(0)
        except (TypeError, ValueError, NotImplementedError):  # How JAX refuses a custom VJP or a callback.
            return slopes
        self._each(fill, list(range(SLOPES, latent.shape[2], SLOPES)))
        return slopes

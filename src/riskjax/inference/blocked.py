"""The default sampler. Given the group, people are independent, so each gets moves made for them alone.

1. Chains start dispersed, and are annealed from a broad population into the posterior.
2. Scouts anneal again and again from the prior, to find each person's other modes.
3. Each person's proposal, a mixture that covers those modes, is learnt from the draws over several windows.
4. Everything is frozen, and draws are kept. Every move is then an exact Metropolis-Hastings or Gibbs step.
"""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from riskjax.inference import diagnostics, learning, runtime, sweeps
from riskjax.inference.person_moves import Mix
from riskjax.inference.sweeps import Plan
from riskjax.inference.target import CHAINS, DRAWS, IMPOSSIBLE, Draws, State, Target

WINDOW = 800
CALL = 25
SCOUTS = 96
MOST_SWEEPS = 400

GROPE = Mix(0.1, np.log(0.01), 0.0)
SCOUT = Mix(0.1, np.log(0.1), np.log(1.5))
SAMPLE = Mix(0.85, np.log(0.3), np.log(1.2))
import os,time
DEBUG=os.environ.get("DBG")
K=eval(os.environ.get("K","{}"))


def layout(people: int) -> tuple[int, int]:
    """How many jobs run side by side, and the chains in each: enough to fill the vector lanes."""
    if not runtime.on_cpu():
        return 1, 160
    jobs = min(1 << runtime.cores().bit_length() - 1, 16)
    return jobs, max(K.get("C",16 if people <= 64 else 8 if people <= 192 else CHAINS) // jobs, 1)


class Chains:
    """The chains of one posterior, and what they have learnt about it."""

    def __init__(self, target: Target, rng: np.random.Generator, jobs: int, chains: int, tick: Callable) -> None:
        self.population, self.rng, self.tick = target.population, rng, tick
        self.target, self.total = jax.device_put(target), jobs * chains
        self.states = [self._dispersed(chains) for _ in range(jobs)]
        self.summary, self.scouts = learning.blank(self.population), None
        directions = self.population.mean.shape[1] + 1
        self.step, self.sweeps = np.full(directions, 0.5, runtime.float_type()), 8
        self.carry_every = K.get("ce",3)
        jitter = 0.1 * rng.normal(size=(*self.population.broad.shape, 50))
        self.carry = learning.carry(self.population, self.summary, jitter, np.ones(directions))
        self.program: Any = None

    def _dispersed(self, chains: int) -> State:
        group = np.repeat(self.population.broad[..., None], chains, axis=-1)
        if self.population.pooled:
            coefficients = self.population.split(group)[0]
            coefficients += 0.5 * self.population.sd[..., None] * self.rng.normal(size=coefficients.shape)
        mean, sd = self.population.moments(group)
        latent = (mean + sd * self.rng.normal(size=mean.shape)).astype(group.dtype)
        return State(latent, np.full_like(latent[:, 0], IMPOSSIBLE), group)

    def _plan(self, sweeps: int, mix: Mix, *, power: Any = 1.0, free: bool = True, adapt: float = 0.0) -> Plan:
        real, whole = runtime.float_type().type, np.int32
        powers = np.broadcast_to(power, CALL).astype(real)
        return Plan(powers, whole(sweeps), Mix(*map(real, mix)), np.bool_(free), whole(self.carry_every), real(adapt))

    def _run(self, states: list[State], summary: learning.Summary, plan: Plan, calls: int) -> Draws:
        """Advance `states` in place, each on a core of its own."""
        t=time.time()
        inputs = self.target, *jax.device_put((learning.proposal(summary), self.carry, plan))
        seeds = self.rng.integers(2**32, size=(len(states), calls, 2), dtype=np.uint32)
        steps, chains = [self.step] * len(states), self.total // len(states)
        if self.program is None:
            lo = sweeps.advance.lower(seeds[0, 0], *inputs, states[0], self.step)
            if DEBUG: print("lower",time.time()-t)
            self.program = lo.compile()
            if DEBUG: print("compile",time.time()-t); open("/opt/w/k.hlo","w").write(self.program.as_text())
        draws = Draws.empty(states[0], self.total, calls * CALL)
        for call in range(calls):

            def job(index: int, call: int = call) -> None:
                states[index], steps[index], history = self.program(seeds[index, call], *inputs, states[index], steps[index])
                draws.write(history, slice(index * chains, (index + 1) * chains), slice(call * CALL, (call + 1) * CALL))

            runtime.in_parallel(job, range(len(states)))
        self.step = np.exp(np.log(np.array(steps)).mean(axis=0))
        if DEBUG: print(f"run {calls}x{plan.sweeps} {time.time()-t:.2f}s  ns/lane {(time.time()-t)/calls/CALL/plan.sweeps/chains/draws.latent.shape[2]*1e9:.0f}")
        return draws

    def _window(self, mix: Mix) -> Draws:
        plan = self._plan(self.sweeps, mix, adapt=0.05)
        return self._run(self.states, self.summary, plan, max(WINDOW // (self.total * CALL), 1))

    def _learn(self, draws: Draws, *, afresh: bool = False) -> float:
        """Learn from a window. Returns its slowest group quantity's draws per effective draw."""
        t=time.time()
        self.summary = learning.learn(self.population, self.summary, draws, self.scouts, afresh=afresh)
        if not self.population.pooled:
            return 1.0
        times = diagnostics.autocorrelation_time(draws.group)
        need = np.append(times.max(axis=0), times[: len(self.population.mean)].max())
        group = draws.group.reshape(*draws.group.shape[:2], -1)
        self.carry = learning.carry(self.population, self.summary, group, need**2)
        if DEBUG: print(f"learn {time.time()-t:.2f}",need.round(1),self.step.round(2))
        return float(times.max())

    def _annealing(self, sweeps: int, mix: Mix) -> Plan:
        return self._plan(sweeps, mix, power=np.r_[0, np.geomspace(0.01, 1, CALL - 8), np.ones(7)], free=False)

    def _scout(self) -> Draws:
        """The ends of many annealing runs, under a somewhat wider copy of each chain's population."""
        states = []
        for state in self.states:
            group = np.array(state.group)
            if self.population.pooled:
                _, sigma, partial = self.population.split(group)
                sigma *= 1.25
                partial *= 0
            states.append(state._replace(group=group))
        runs = max(K.get("sc",SCOUTS) // self.total, 1)
        draws = self._run(states, learning.without_mixture(self.summary), self._annealing(K.get("ss",8), SCOUT), runs)
        return Draws(*(part.reshape(*part.shape[:-2], -1, CALL)[..., -4:].copy() for part in draws))

    def warm_up(self) -> None:
        self._run(self.states, self.summary, self._annealing(8, GROPE), 1)
        self._learn(self._run(self.states, self.summary, self._plan(8, GROPE, adapt=0.1), 2), afresh=True)
        self.sweeps = 4
        self._learn(self._window(SAMPLE), afresh=True)
        self.scouts = self._scout()
        self._learn(self._window(SAMPLE), afresh=True)
        self.sweeps = 8
        for _ in range(2):
            tau = self._learn(self._window(SAMPLE))

    def sample(self) -> Draws:
        return self._run(self.states, self.summary, self._plan(K.get("sw",12), SAMPLE), CHAINS * DRAWS // (self.total * CALL))

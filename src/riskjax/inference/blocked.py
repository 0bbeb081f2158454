"""The default sampler. Given the group, people are independent, so each gets moves made for them alone.

1. Chains start dispersed, and are annealed from a broad population into the posterior.
2. Scouts anneal again and again from the prior, to find each person's other modes.
3. Each person's proposal, a mixture that covers those modes, is learnt from the draws over several windows.
4. Everything is frozen, and draws are kept. Every move is then an exact Metropolis-Hastings or Gibbs step.
5. If that falls short, the sampler learns from the kept draws and goes on, with everyone or with the few.
"""

import math
from collections.abc import Generator
from functools import partial

import numpy as np

from riskjax.inference import chains, diagnostics, flows, group_steps, learning, refinement, ridges, runtime
from riskjax.inference.chains import CALL, Runner
from riskjax.inference.group_moves import FLOWING
from riskjax.inference.person_moves import Mix
from riskjax.inference.placement import Placement
from riskjax.inference.request import Request, Shortfall
from riskjax.inference.target import CHAINS, Draws, Source, State

WINDOW = 800
# Annealing runs for each person. With pooling there are more, as a missed mode would bias the group too.
SCOUTS = {True: 96, False: 56}
# The autocorrelation time, in kept draws, at which R-hat stays under 1.01 in nearly every run of 4 x 1,000.
AIM = 2.5
# A large cohort's draws are dear, and its group quantities are few enough to pass at a higher time.
# Its group's posterior is also narrow enough for one flow to serve throughout.
LARGE, LARGE_AIM = 192, 3.5
# Up to so many likelihoods a draw, sampling costs less than starting up, and a pooled fit aims lower.
CHEAP, CHEAP_AIM = 2800, 1.4
# On a GPU every fit does.
GPU_CHEAP, GPU_AIM = 80_000, 0.7
# Between kept draws in the first round; later rounds go higher if they must.
MOST_SWEEPS = 96
# A group that takes more sweeps than this to mix is taken to lie along a ridge.
SLOW = 150
# The carrying moves that slides add to four sweeps, once the group has been found slow, and found slow again.
SLIDES = (0, 2, 6)
# How far behind the best, in SDs of one chain's total log-likelihood, a chain is given up in warm-up.
LAGGING = 5
# Among more people than this, fitted alone, someone nearly always needs `refine`.
LIKELY_SHORT = 64
# Up to so many, the moves that `refine` gives to someone who is stuck grow fourfold in a round.
MANY_MOVES = 768

GROPE = Mix(0.1, np.log(0.01), 0.0)
SCOUT = Mix(0.1, np.log(0.1), np.log(1.5))
ANNEAL = np.r_[0, np.geomspace(0.01, 1, CALL - 8), np.ones(7)]


def _layout(people: int, request: Request) -> tuple[int, int]:
    """How many jobs run side by side, and the chains in each: enough of them to fill the vector lanes."""
    wanted = 16 if people <= 64 else 8
    if not runtime.on_cpu():
        wanted = 160 if people <= 1000 else 32
    alone = not runtime.on_cpu() or len(request.devices) > 1
    jobs = 1 if alone else min(1 << runtime.cores().bit_length() - 1, 16)
    # Each of the four reported chains is a whole number of short ones, each a whole number of calls long.
    total = CHAINS * math.gcd(request.draws // CALL, max(wanted, jobs) // CHAINS)
    return min(jobs, total), total // min(jobs, total)


def _person_times(draws: Draws) -> np.ndarray:
    """Each slot's worst autocorrelation time, from the first lag alone: quick, and steady on short chains."""

    def of(slots: slice) -> np.ndarray:
        latent = draws.latent[:, :, slots]
        jumps = (np.diff(latent) ** 2).mean(axis=(3, 4)) / (latent.var(axis=(3, 4)) + 1e-30)
        return (4 / np.maximum(jumps, 1e-3) - 1).max(axis=(0, 1))

    return np.concatenate(runtime.in_batches(of, draws.latent.shape[2], 64))


class Sampler:
    """The chains of one posterior, and what they have learnt about it."""

    def __init__(self, source: Source, request: Request) -> None:
        self.source, self.request = source, request
        jobs, each = _layout(len(source.population.real), request)
        placement = Placement(request.devices)
        target, self.slot = source.target(each, devices=placement.count)
        self.population, self.total = target.population, jobs * each
        self.runner = Runner(target, request.rng, placement, request.progress)
        self.states = [chains.dispersed(request.rng, self.population, each) for _ in range(jobs)]
        self.summary = learning.blank(self.population)
        self.scout_count = SCOUTS[self.population.pooled]
        self.scouts: Draws | None = None
        self.flow = flows.still(self.population) if self.population.pooled and len(self.slot) > LARGE else None
        self.carry = group_steps.initial(request.rng, self.population, self.flow)
        self.sweeps, self.carries, self.slowness = 8, 2, 0

    def _run(self, draws: int, mix: Mix = chains.SAMPLE, adapt: float = 0.4) -> Draws:
        plan = chains.plan(self.sweeps, mix, carries=self.carries, adapt=adapt)
        calls = max(draws // (self.total * CALL), 1)
        return self.runner.run(self.states, self.summary, self.carry, plan, calls)

    def _window(
        self, draws: int = WINDOW, mix: Mix = chains.SAMPLE, *, afresh: bool = False, settled: bool = False
    ) -> np.ndarray:
        """Run and learn. Returns the sweeps that people, and the group, took per effective draw.

        Until the chains have `settled`, their drift would pass for slow mixing.
        """
        window = self._run(draws, mix)
        if self.population.pooled:
            self._recall_laggards(window)
        # The few hardest people are left to `refine`.
        time = np.quantile(_person_times(window)[self.slot], 0.98 if self.population.pooled else 0.8)
        group = diagnostics.autocorrelation_time(window.group).max() if self.population.pooled else 0
        self._escalate(settled and group * self.sweeps > SLOW)
        # The many chains of a GPU give more draws than the host needs.
        self._learn(window, afresh=afresh, settled=settled, every=max(window.group[0, 0].size // WINDOW, 1))
        return self.sweeps * np.array([time, group])

    def _escalate(self, slow: bool) -> None:
        self.slowness = min(self.slowness + bool(slow), len(SLIDES) - 1)

    def _learn(self, draws: Draws, *, afresh: bool, settled: bool, every: int = 1) -> None:
        population = self.population
        self.summary = learning.learn(population, self.summary, draws.thinned(every), self.scouts, afresh=afresh)
        if population.pooled:
            need = group_steps.need(population, self.summary, draws)
            ridge, count = None, 128 if len(self.slot) <= LARGE else 48
            if self.slowness:
                ridge = ridges.learn(population, draws, *self._with_slopes(draws, count))
            if self.flow is not None and self.scouts is not None and (afresh or settled):
                self.flow = flows.learn(population, *self._with_slopes(draws, WINDOW))
            step = self.runner.step[FLOWING]
            self.carry = group_steps.carry(population, self.summary, draws.group, need, ridge, self.flow, step)
            self.carries = SLIDES[self.slowness] + (4 if need.max() > 25 else 2 if need.max() > 6 else 1)

    def _recall_laggards(self, draws: Draws) -> None:
        """Restart, from one of the others, any chain whose group explains the data far worse than the best's."""
        late = draws.log_likelihood[..., draws.group.shape[-1] // 2 :].sum(axis=(0, 1), dtype=float)
        behind = late.mean(axis=1) < late.mean(axis=1).max() - LAGGING * max(np.median(late.std(axis=1)), 5)
        if behind.any():
            donors = self.request.rng.choice(np.flatnonzero(~behind), behind.sum())
            for part in draws:
                part[..., behind, :] = part[..., donors, :]
            last = Draws(*(part[..., -1:] for part in draws))
            self.states = [last.states(own) for own in np.arange(self.total).reshape(len(self.states), -1)]

    def _with_slopes(self, draws: Draws, count: int) -> tuple[State, np.ndarray]:
        """So many of the draws, and the log-likelihood's gradient at each."""
        states = draws.states(np.linspace(0, draws.group[0, 0].size - 1, count).astype(int))
        return states, self.runner.slopes(states.latent)

    def _scout(self) -> Draws:
        """The ends of many annealing runs, under a somewhat wider copy of each chain's population."""
        states = [state._replace(group=state.group.copy()) for state in self.states]
        for state in states if self.population.pooled else ():
            _, sigma, correlations = self.population.split(state.group)
            sigma *= 1.25
            correlations *= 0
        summary = self.summary._replace(mixture=learning.blank(self.population).mixture)
        plan, ends = chains.plan(8, SCOUT, power=ANNEAL), []
        for _ in range(max(self.scout_count // self.total, 1)):
            run = self.runner.run(states, summary, self.carry, plan, 1)
            ends.append([part[..., -4:].copy() for part in run])
        return Draws(*(np.concatenate(parts, axis=-2) for parts in zip(*ends, strict=True)))

    def warm_up(self) -> None:
        self.request.stage("warming up", 4 * WINDOW + (self.scout_count + 3 * self.total) * CALL)
        if self.flow is not None:
            self.runner.meanwhile.append(partial(self.runner.slopes, self.states[0].latent[:, :, [0] * chains.SLOPES]))
        elif not self.population.pooled and len(self.slot) > LIKELY_SHORT:
            self.runner.meanwhile.append(partial(refinement.prepare, self.source, self.request))
        self.runner.run(self.states, self.summary, self.carry, chains.plan(8, GROPE, power=ANNEAL), 1)
        self._window(2 * self.total * CALL, GROPE, afresh=True)
        self.sweeps = 4
        self._window(afresh=True)
        self.scouts = self._scout()
        self.sweeps = 8 if self.population.pooled else 4
        self._window(afresh=True)
        if self.population.pooled:
            self._window()
        # Windows lengthen until one spans many autocorrelation times, so that its estimates can be trusted.
        while (times := self._window(settled=True)).max() > 14 * self.sweeps and self.sweeps < MOST_SWEEPS // 3:
            self.sweeps *= 2
            self.request.progress.total += WINDOW
        self.sweeps = self._sweeps_for(times)

    def _sweeps_for(self, times: np.ndarray) -> int:
        wanted = (times / [AIM, LARGE_AIM if len(self.slot) > LARGE else AIM]).max()
        likelihoods = len(self.slot) * self.population.sessions * (1 + self.carries / 4)
        if not runtime.on_cpu():
            wanted = max(wanted, min(times.max() / GPU_AIM, GPU_CHEAP / likelihoods))
        elif self.population.pooled:
            wanted = max(wanted, min(times.max() / CHEAP_AIM, CHEAP / likelihoods))
        return int(np.clip(math.ceil(wanted), 3, MOST_SWEEPS))

    def sample(self, draws: int) -> Draws:
        self.request.stage("sampling", draws)
        return self._run(draws, adapt=0)

    def extend(self, draws: Draws, ess: float) -> Draws:
        """Sample on with more sweeps. If their `ess` nearly sufficed, earlier draws stay, thinned to the new rate."""
        short = draws.group.shape[-1] // 2 // CALL * CALL
        every = max(draws.group[0, 0].size // (2 * WINDOW), 1)
        self._escalate(self.sweeps * draws.group[0, 0].size / ess > 2 * SLOW)
        discard = ess < diagnostics.MIN_ESS / 2 or not short
        if discard and self.population.pooled:
            self._recall_laggards(draws)
        self._learn(draws.thinned(every), afresh=True, settled=True)
        self.sweeps *= 2
        if discard:
            # One stuck chain needs only the new proposals. If the typical chain is slow, go slower at once.
            typical = np.median(diagnostics.autocorrelation_time(draws.group[..., None, :]), axis=-1).max()
            self.sweeps = round(self.sweeps * np.clip(typical / AIM / 2, 0.75, 4))
            return self.sample(draws.group[0, 0].size)
        later = self.sample((draws.group.shape[-1] - short) * self.total)
        for old, new in zip(draws, later, strict=True):
            old[..., :short] = old[..., 1 - 2 * short :: 2]
            old[..., short:] = new
        return draws

    def refine(self, draws: Draws, people: np.ndarray, moves: int) -> None:
        assert self.scouts is not None
        slots = {person: self.slot[person] for person in people}
        refinement.refine(self.source, self.request, self.summary, self.scouts, draws, slots, moves)


def sample(source: Source, request: Request) -> Generator[tuple[Draws, np.ndarray], Shortfall, None]:
    sampler = Sampler(source, request)
    sampler.warm_up()
    draws, moves, refined = sampler.sample(CHAINS * request.draws), max(sampler.sweeps, 6), False
    while True:
        shortfall = yield draws.grouped(), sampler.slot
        # A person's poor mixing barely touches the group only if they are one among many.
        few = not sampler.population.pooled or len(shortfall.people) <= len(sampler.slot) // 50
        if few and not shortfall.group:
            stuck = refined and shortfall.ess < draws.group[0, 0].size / 10
            moves *= 4 if stuck and moves < MANY_MOVES else 2
            sampler.refine(draws, shortfall.people, moves)
            refined = True
        else:
            draws = sampler.extend(draws, shortfall.group_ess if few else shortfall.ess)

"""The default sampler: warm up, freeze the kernel, and keep draws. docs/sampler.md states it mathematically."""

import math
from collections.abc import Generator

import numpy as np

from riskjax.inference import diagnostics, sweeps
from riskjax.inference.adaptation.warm_up import WarmUp
from riskjax.inference.chains import CALL, Chains, dispersed
from riskjax.inference.compilation import on_cpu
from riskjax.inference.refinement import refine
from riskjax.inference.request import Request, Round, Shortfall
from riskjax.inference.target import CHAINS, Source
from riskjax.population import coordinates

# A GPU does about so many times the work of a core at once.
GPU = 100


def chains_in_superchain(source: Source, request: Request) -> int:
    """It depends on the device, and never on its cores. Chains have ten draws at least, and a CPU's a hundred."""
    wanted = request.config.lanes * (1 if on_cpu() else GPU) / len(source.population.real)
    most = min(max(int(wanted), 1), 10 if on_cpu() else 25)
    return max(count for count in range(1, most + 1) if request.draws % (count * CALL) == 0)


class Sampler:
    """One set of chains, with the draws that they have kept under the present kernel, `between` sweeps apart."""

    def __init__(self, source: Source, request: Request) -> None:
        self.source, self.request, self.config = source, request, request.config
        self.chains = Chains(source, request, chains_in_superchain(source, request))
        self.warm = WarmUp(self.chains, source.broad, source.typical, self.config)
        self.length = request.draws // self.chains.each

    def warm_up(self) -> int:
        """Returns the sweeps between draws to start with."""
        warm, config = self.warm, self.config
        if not self.source.population.pooled:
            warm.learn_sites(scout=True)
            warm.settle(config.few)
            return config.fewest_sweeps
        warm.disperse([dispersed(self.request.rng, self.source) for _ in range(CHAINS)])
        warm.window(3)
        warm.settle(config.few / 10)
        between, time = 6, warm.window(6, scout=True)
        # A posterior that is slow to sample repays more learning. Each chain must also have forgotten its start.
        thorough = config.thoroughness * self.request.draws
        while (thorough * time > between * warm.points and between < config.slowest_window) or (
            1.5 * time > between * warm.length and 2 * between <= config.most_sweeps
        ):
            if 2 * warm.points <= config.longest_window:
                warm.points *= 2
            else:
                between *= 2
            time = warm.window(between)
        self.expected = time
        runs = len(self.chains.slot) * self.source.population.sessions
        cheap = config.cheap * (1 if on_cpu() else GPU) / max(runs, config.lanes / 10)
        wanted = max(time / config.aim / 2, min(time, cheap))
        return math.ceil(np.clip(wanted, config.fewest_sweeps, config.most_sweeps))

    def sample(self, between: int) -> None:
        self.request.stage("sampling", CHAINS * self.request.draws)
        self.between, self.began, self.refined = between, self.chains.moves, dict[int, int]()
        kernel = self.warm.kernel._replace(sweeps=between)
        self.draws, self.counts = self.chains.run(self.warm.states, kernel, self.length)

    def relearn(self, between: int) -> None:
        """The draws so far become warm-up."""
        self.warm.points = self.config.longest_window
        self.warm.learn(self.draws, self.counts)
        self.sample(between)

    def check_kernel(self) -> None:
        """A short window can miss part of the posterior, which the kernel then mixes through far more slowly."""
        while (time := self.between * self._group_time()) > self.config.surprise * self.expected:
            self.expected = time
            self.relearn(self.between)

    def _group_time(self) -> float:
        return diagnostics.slowest_time(coordinates.flatten(self.draws.group))

    def extend(self, between: int) -> None:
        """Go on with the same kernel, and thin the earlier draws to the new spacing."""
        new = min(math.ceil(self.length * (1 - self.between / between) / CALL) * CALL, self.length)
        self.request.stage("sampling", CHAINS * self.chains.each * new)
        later, counts = self.chains.run(self.warm.states, self.warm.kernel._replace(sweeps=between), new)
        old = self.length - new
        for kept, added in zip(self.draws.along_draws(), later.along_draws(), strict=True):
            kept[..., :old] = kept[..., (np.arange(1, old + 1) * self.length) // max(old, 1) - 1]
            kept[..., old:] = added
        self.between, self.counts = between, sweeps.total([self.counts, counts])

    def sample_until(self, between: int, most: int) -> None:
        """Extend the draws until their autocorrelation time meets the aim, or `most` sweeps lie between them."""
        while between > self.between:
            self.extend(between)
            between = self.needed(most)

    def needed(self, most: int) -> int:
        """The spacing that the draws so far call for. From one look to the next it at most doubles."""
        if self.source.population.pooled:
            time = self._group_time()
        else:  # Among so many quantities some are unlucky, so people aim at half the time. The slowest are refined.
            times = diagnostics.jump_times(self.draws.latent[:, :, self.chains.slot[:200]]).max(axis=(0, 1))
            time = 2 * float(np.quantile(times, 1 - self.config.few))
        growth = 1 if time <= self.config.aim else min(1.15 * time / self.config.aim, 2)
        return min(math.ceil(self.between * growth), most)

    def refine(self, people: np.ndarray, moves: int) -> None:
        slots = {int(person): self.chains.slot[person] for person in people}
        refine(self.source, self.request, self.warm.reference, self.draws, slots, moves)
        self.refined |= {person: self.refined.get(person, 0) + moves for person in slots}

    def round(self) -> Round:
        run = self.chains.record(self.counts, self.began, self.chains.moves - self.began)
        run = run._replace(refined=len(self.refined), refinements=max(self.refined.values(), default=0))
        return Round(self.draws, self.chains.slot, run)


def sample(source: Source, request: Request) -> Generator[Round, Shortfall, None]:
    request.stage("warming up", 12 * request.config.window)
    sampler, config, people = Sampler(source, request), request.config, len(source.population.real)
    most, reach = config.most_sweeps, config.most_sweeps * 2 ** (request.rounds - 1)
    sampler.sample(sampler.warm_up())
    if source.population.pooled:
        sampler.check_kernel()
    sampler.sample_until(sampler.needed(most), most)
    while True:
        short, most = (yield sampler.round()), 2 * most
        # A person's poor mixing barely touches the group only if they are one among many.
        if not source.population.pooled or (not short.group and len(short.people) <= config.few * people):
            sampler.refine(short.people, 4 * max(sampler.between, 10, *sampler.refined.values()))
            continue
        # Chains that never mix at all still count as about half an effective draw each.
        if sampler.between * diagnostics.MIN_ESS > reach * (short.ess - CHAINS * sampler.chains.each / 2):
            return
        between = min(math.ceil(1.4 * sampler.between), most)
        if not short.group or short.ess < CHAINS * request.draws / config.aim / 8:
            # Chains that have barely mixed, or many slow people, need a better kernel.
            sampler.relearn(between)
        sampler.sample_until(max(between, sampler.needed(most)), most)

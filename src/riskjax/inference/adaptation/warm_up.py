"""Warm-up: windows of draws, after each of which the kernel is learnt anew. No chain is ever dropped or restarted."""

import numpy as np

from riskjax.inference import diagnostics
from riskjax.inference.adaptation import sites, steps
from riskjax.inference.adaptation.sites import Sample
from riskjax.inference.chains import CALL, Chains
from riskjax.inference.config import Config
from riskjax.inference.kernels.people import Mix
from riskjax.inference.sweeps import Counts, Kernel
from riskjax.inference.target import CHAINS, Draws, State
from riskjax.population import coordinates
from riskjax.population.definition import Group

# Scouts raise the likelihood to these powers in turn, and walk in steps of many sizes.
COOLING, SCOUTING = np.r_[0, np.geomspace(0.02, 1, CALL - 4), 1, 1, 1], Mix(0.1, np.log(0.02), np.log(1.5))


def first_kernel(chains: Chains, typical: Group, config: Config) -> Kernel:
    """Before anything is known: people are proposed from the population."""
    sessions, slots, prior = chains.population.sessions, len(chains.population.real), chains.population.prior
    mix = Mix(config.independent, np.log(0.05), np.log(1.2))
    flat = tuple(sites.flat(sessions, part.size, config.components + 1, slots) for part in chains.target.parts)
    kernel = Kernel(flat, mix, 1, 1, False, 0.0, 0, None)
    if prior is None:
        return kernel
    return kernel._replace(group_moves=True, steps=steps.none(len(coordinates.flatten(typical))))


def with_steps(kernel: Kernel, chains: Chains, draws: Draws, counts: Counts, config: Config) -> Kernel:
    """With the group's moves learnt from `draws`."""
    assert kernel.steps
    (tried, accepted), size = counts.transport.sum(axis=1), float(kernel.steps.size)
    learnt = steps.learn(chains, draws, steps.resized(size, accepted / tried, config) if tried else size, config)
    return kernel._replace(
        steps=learnt,
        transports=config.transports * max(chains.population.sessions - 1, 1),
        overrelaxation=config.overrelaxation,
    )


class WarmUp:
    """The chains' `states`, and the `kernel` that has been learnt so far."""

    def __init__(self, chains: Chains, broad: Group, typical: Group, config: Config) -> None:
        self.chains, self.config, self.reference = chains, config, broad
        self.kernel = first_kernel(chains, typical, config)
        self.points, self._flat = config.window, self.kernel.sites
        if chains.population.pooled:
            steps.compile_programs(chains, self.kernel, chains.drawn(broad))
        self.states, scouted = self._scout(broad)
        self._fit([scouted])
        self.learn_sites()

    @property
    def length(self) -> int:
        """Each chain's draws in a window of that many `points`."""
        return max(self.points // (CHAINS * self.chains.each), 2 * CALL)

    def _fit(self, samples: list[Sample]) -> None:
        learnt = sites.learn(self.chains.target.spans, self.chains.population, self.reference, samples, self.config)
        self.kernel = self.kernel._replace(sites=learnt)

    def _scout(self, group: Group) -> tuple[list[State], Sample]:
        """Simulated annealing of each person from `group`, many times over (Kirkpatrick, Gelatt & Vecchi, 1983)."""
        chains, config = self.chains, self.config
        kernel = self.kernel._replace(
            sites=self._flat, mix=SCOUTING, moves=config.scout_moves, sweeps=1, group_moves=False
        )
        runs = [chains.drawn(group) for _ in range(max(config.scouts // chains.each, CHAINS))]
        latent, log_likelihood = (
            part[..., -3:].reshape(*part.shape[:-2], -1) for part in chains.run(runs, kernel, CALL, COOLING)[0][:2]
        )
        # Runs that end far below a person's best are in modes without weight.
        plausible = 1e-4 + (log_likelihood > log_likelihood.max(axis=-1, keepdims=True) - 10)
        return runs[:CHAINS], Sample(latent, log_likelihood, 0.15 * plausible / plausible.sum(axis=-1, keepdims=True))

    def learn_sites(self, seen: Draws | None = None, *, scout: bool = False) -> np.ndarray:
        """Move the chains' people under the fixed `reference`, and fit the sites to that and to `seen`.

        Returns each slot's autocorrelation time in that run.
        """
        fixed = self.chains.repeated(self.reference)
        moved = [state._replace(group=fixed) for state in self.states]
        draws, _ = self.chains.run(moved, self.kernel._replace(moves=3, sweeps=1, group_moves=False), self.length)
        if seen is None:
            self.states = [new._replace(group=old.group) for new, old in zip(moved, self.states, strict=True)]
        samples = [Sample.of(draws, self.points, 1)]
        samples += [Sample.of(seen, self.points // 2, 0.6)] if seen else []
        self._fit(samples + ([self._scout(self.reference)[1]] if scout else []))
        return diagnostics.jump_times(draws.latent).max(axis=(0, 1))

    def settle(self, share: float) -> None:
        """Learn again and again, until at most this `share` of the people are slow. A thin ridge takes a few turns."""
        for _ in range(self.config.patience):
            if (self.learn_sites()[self.chains.slot] > self.config.slow_person).mean() <= share:
                break

    def disperse(self, starts: list[Group]) -> None:
        """Give each superchain one start, which its chains share, as nested R-hat needs."""
        for job, (state, group) in enumerate(zip(self.states, starts, strict=True)):
            latent, log_likelihood = (np.repeat(part[..., :1, :], self.chains.each, axis=-2) for part in state[:2])
            self.states[job] = State(latent, log_likelihood, self.chains.repeated(group))
        self.chains.run(self.states, self.kernel._replace(group_moves=False), CALL)

    def learn(self, draws: Draws, counts: Counts, *, scout: bool = False) -> None:
        late = draws.since(draws.latent.shape[-1] // 4)
        self.kernel = with_steps(self.kernel, self.chains, late, counts, self.config)
        self.reference = sites.covering(late.group, self.chains.target.spans)
        self.learn_sites(draws, scout=scout)

    def window(self, sweeps: int, *, scout: bool = False) -> float:
        """Run and learn. Returns the sweeps that the group's slowest quantity took per effective draw."""
        draws, counts = self.chains.run(self.states, self.kernel._replace(sweeps=sweeps), self.length)
        self.learn(draws, counts, scout=scout)
        return sweeps * diagnostics.slowest_time(coordinates.flatten(draws.since(self.length // 4).group))

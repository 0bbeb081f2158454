"""Running chains on one posterior: four superchains, each a thread that calls the compiled sweeps."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np

from riskjax.arrays import float_type
from riskjax.inference import seeds, sweeps
from riskjax.inference.placement import Placement
from riskjax.inference.request import Request, Run
from riskjax.inference.sweeps import Counts, Kernel
from riskjax.inference.target import CHAINS, IMPOSSIBLE, Draws, Source, State
from riskjax.inference.threads import heed_interrupt
from riskjax.population.definition import Group

# The draws in one call. Between calls the host can show progress and hear Ctrl-C.
CALL = 10


def dispersed(rng: np.random.Generator, source: Source) -> Group:
    """A start: the typical population, with its means shifted by about one SD, and its SDs up to doubled."""
    typical, prior = source.typical, source.population.prior
    if prior is None:
        return typical
    coefficients, (sessions, size) = typical.coefficients.copy(), typical.sigma.shape[1:]
    coefficients[:sessions] += typical.sigma[0] * rng.normal(size=size)
    sigma = [
        one.inside(values)
        for one, values in zip(prior.sigma, (typical.sigma * 2 ** rng.uniform(-0.5, 1, size)).T, strict=True)
    ]
    return typical._replace(coefficients=coefficients, sigma=np.stack(sigma).T)


class Chains:
    """A posterior laid out for superchains of `each` chains."""

    def __init__(
        self,
        source: Source,
        request: Request,
        each: int,
        people: np.ndarray | None = None,
        *,
        group_known: bool = False,
    ) -> None:
        self.request, self.each, self.placement = request, each, Placement(request.devices)
        target, self.slot = source.target(each, people=people, devices=self.placement.count)
        if group_known:
            target = replace(target, population=replace(target.population, prior=None))
        self.population, self.target = target.population, self.placement.target(target)
        self.blocks = self.population.sessions * len(target.parts)
        # How many moves each person of a chain has been offered.
        self.moves = 0

    def repeated(self, group: Group) -> Group:
        return group.map(lambda part: np.repeat(part[None], self.each, axis=0).astype(float_type()))

    def drawn(self, group: Group) -> State:
        """A superchain whose people are drawn from `group`."""
        groups = self.repeated(group)
        shape = (*group.sigma.shape[1:], self.each, len(self.population.real))
        latent = self.population.draw(groups, self.request.rng.normal(size=shape)).astype(float_type())
        return State(latent, np.full((self.blocks, *shape[2:]), IMPOSSIBLE, latent.dtype), groups)

    def run(self, states: list[State], kernel: Kernel, draws: int, powers: Any = 1) -> tuple[Draws, Counts]:
        """At least `draws` from each chain. The chains' last states are left in `states`."""
        calls, put = -(-draws // CALL), self.placement
        powers = np.broadcast_to(np.asarray(powers, float_type()), calls * CALL).reshape(calls, CALL)
        self.moves += calls * CALL * kernel.sweeps * kernel.moves
        kernel, keys = put.kernel(kernel), seeds.keys(self.request.rng, len(states), calls)
        kept = Draws.empty(states[0], len(states) * self.each, calls * CALL)

        def work(job: int) -> Counts:
            counts = []
            for call in range(calls):
                heed_interrupt()
                seed, power = put.whole((keys[job, call], powers[call]))
                history, found = put.fetch(sweeps.advance(seed, self.target, kernel, power, put.state(states[job])))
                states[job] = jax.tree.map(lambda part: part[-1], history)
                kept.write(
                    history, np.s_[job * self.each : (job + 1) * self.each], np.s_[call * CALL : (call + 1) * CALL]
                )
                counts.append(found)
                self.request.progress.update(self.each * CALL)
            return sweeps.total(counts)

        return kept, sweeps.total(put.in_parallel(work, range(len(states))))

    def record(self, counts: Counts, warm_up: int, count: int) -> Run:
        """What ran, from the `counts` of so many sweeps."""
        chains = CHAINS * self.each
        tries = chains * count * self.blocks * len(self.slot)
        rates = {"people": counts.people.accepted[:, self.slot].sum() / tries}
        rates |= zip(sweeps.group_kernels(self.target), counts.group.sum(axis=1) / (chains * count), strict=True)
        tried, accepted = counts.transport.sum(axis=1)
        rates |= {"transport": accepted / tried} if tried else {}
        undefined, rounded = (
            int(counts.people.undefined[:, self.slot].sum()),
            {name: round(float(rate), 3) for name, rate in rates.items()},
        )
        return Run(chains, warm_up, count, rounded, undefined, undefined / tries)

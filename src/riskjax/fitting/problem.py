"""An agent and a cohort as a posterior for the samplers: the one place where the two layers meet."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from riskjax.agents import packed
from riskjax.agents.agent import Agent
from riskjax.agents.packed import Encoded
from riskjax.arrays import float_type
from riskjax.inference.compilation import compiled, on_cpu
from riskjax.inference.target import Part, Target
from riskjax.parameters import Link, Parameter
from riskjax.population import priors
from riskjax.population.definition import Group, Population

_FRACTION = Link("logistic")


def to_natural(parameter: Parameter, latent: Any, fastest: Any) -> Any:
    """`fastest`, the shortest scored time, is given only for people who are fitted alone."""
    return fastest * _FRACTION(latent) if parameter.below_fastest and fastest is not None else parameter.link(latent)


def to_latent(parameter: Parameter, natural: np.ndarray, fastest: np.ndarray | None) -> np.ndarray:
    """The inverse. A value that was rounded to the end of its range comes back far out, but finite."""
    alone = parameter.below_fastest and fastest is not None
    with np.errstate(divide="ignore"):
        latent = _FRACTION.inverse(np.minimum(natural / fastest, 1)) if alone else parameter.link.inverse(natural)
    return np.nan_to_num(latent, nan=np.nan, posinf=8, neginf=-8)


@dataclass(frozen=True)
class Likelihood:
    """With `linked` false, it takes natural values in place of latent ones."""

    agent: Agent
    linked: bool = True

    def __call__(self, shared: Any, columns: Any, latent: Array, session: Any) -> Array:
        (chunks, switches), (trials, fastest) = shared, columns
        if self.linked:
            fastest = None if fastest is None else jnp.asarray(fastest)[session, None]
            pairs = zip(self.agent.parameters, latent, strict=True)
            latent = jnp.stack([to_natural(parameter, values, fastest) for parameter, values in pairs])
        return packed.log_likelihood(self.agent, switches, latent, chunks, trials, session)


@compiled("likelihood")
def _evaluate(likelihood: Likelihood, shared: Any, columns: Any, latent: Array) -> Array:
    return likelihood(shared, columns, latent, 0)


def fastest_times(agent: Agent, encoded: Encoded) -> np.ndarray | None:
    """Each run's shortest scored time, if the agent has a non-decision time."""
    if not any(parameter.below_fastest for parameter in agent.parameters):
        return None
    fastest = np.full(encoded.run.max() + 1, np.inf)
    np.minimum.at(fastest, encoded.run[encoded.scored], encoded.rt[encoded.scored])
    # A run of a joint model may lack the task with times.
    return np.where(np.isfinite(fastest), fastest, 1)


def in_slots(values: np.ndarray, slot: np.ndarray, slots: int) -> np.ndarray:
    """Values [..., person] as [..., slot]. Spare slots get the first person's, which are valid input."""
    placed = np.empty((*values.shape[:-1], slots), float_type())
    placed[:] = values[..., :1]
    placed[..., slot] = values
    return placed


def _program(agent: Agent, encoded: Encoded) -> Agent:
    """A user's agent may have inherited `broadcasts`, so its first few runs are scored with and without it."""
    claimed, safe = agent.program, replace(agent.program, broadcasts=False)
    if not claimed.broadcasts or agent.options is not None:
        return claimed
    runs = np.unique(encoded.run)[None, None, :5]
    (chunks, trials), (mean, sd) = packed.pack(encoded, runs), np.array([one.typical for one in claimed.parameters]).T
    latent = (mean + sd * np.random.default_rng(0).normal(size=(runs.size, 3, len(mean)))).T
    given = (chunks, dict(agent.switches)), (trials, None), latent
    try:
        fast, plain = (_evaluate(Likelihood(one), *given) for one in (claimed, safe))
        same = np.allclose(fast, plain, rtol=1e-3, equal_nan=True)
    except (TypeError, ValueError, IndexError):  # How JAX refuses shapes that do not fit.
        same = False
    return claimed if same else safe


@dataclass(frozen=True)
class Problem:
    """The posterior of the runs `run_of` [session, person], with -1 for a missed one.

    Without pooling, every run is a person of its own in one session.
    """

    agent: Agent
    encoded: Encoded
    run_of: np.ndarray
    population: Population
    broad: Group
    typical: Group
    fastest: np.ndarray | None = None
    linked: bool = True

    @classmethod
    def alone(cls, agent: Agent, encoded: Encoded, group: Group, fastest: np.ndarray | None = None) -> "Problem":
        """Every run by itself, with `group` as its prior."""
        runs = encoded.run.max() + 1
        return cls(agent, encoded, np.arange(runs)[None], Population.plain(runs), group, group, fastest)

    @classmethod
    def pooled(cls, agent: Agent, encoded: Encoded, run_of: np.ndarray, population: Population) -> "Problem":
        assert population.prior is not None
        broad, typical = priors.starts(agent, population.prior, population.sessions, len(population.member))
        return cls(agent, encoded, run_of, population, broad, typical)

    @cached_property
    def programs(self) -> list[Agent]:
        return [_program(*pair) for pair in zip(self.agent.parts, self.encoded.parts, strict=True)]

    def target(
        self,
        chains: int | None,
        *,
        people: np.ndarray | None = None,
        devices: int = 1,
    ) -> tuple[Target, np.ndarray]:
        chosen = slice(None) if people is None else people
        run_of = self.run_of[:, chosen]
        multiple = devices * (1 if chains is None or run_of.shape[1] == 1 else 8)
        runs, slot = packed.layout(self.encoded, run_of, chains, multiple)
        slots, parts = runs[0].size, []
        population = self.population.with_people(lambda values: in_slots(values[..., chosen], slot, slots))
        population = replace(population, real=np.bincount(slot, minlength=slots))
        population = jax.tree.map(lambda part: part.astype(float_type()), population)
        fastest = None if self.fastest is None else in_slots(self.fastest[run_of], slot, slots)
        for agent, program, encoded in zip(self.agent.parts, self.programs, self.encoded.parts, strict=True):
            chunks, trials = packed.pack(encoded, runs)
            switches = {name: np.asarray(value, float_type()) for name, value in agent.switches.items()}
            # A loop of unknown length makes a GPU report to the host on every turn.
            shared = chunks if on_cpu() else chunks._replace(count=None), switches
            parts.append(Part(Likelihood(program, self.linked), len(agent.names), shared, (trials, fastest)))
        return Target(tuple(parts), population), slot

"""An agent and a cohort as a posterior for the samplers: the one place where the two layers meet."""

from dataclasses import dataclass, replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from riskjax.agents import packed
from riskjax.agents.agent import Agent
from riskjax.agents.packed import Encoded
from riskjax.inference import runtime
from riskjax.inference.population import Population
from riskjax.inference.target import Target
from riskjax.parameters import Link, Parameter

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


def fastest_times(agent: Agent, encoded: Encoded) -> np.ndarray | None:
    """Each run's shortest scored time, if the agent has a non-decision time."""
    if not any(parameter.below_fastest for parameter in agent.parameters):
        return None
    starts = np.flatnonzero(np.diff(encoded.run, prepend=-1))
    return np.minimum.reduceat(np.where(encoded.scored, encoded.trials.rt, np.inf), starts)


def in_slots(values: np.ndarray, slot: np.ndarray, slots: int) -> np.ndarray:
    """Values [..., person] as [..., slot]. Spare slots get the first person's, which are valid input."""
    placed = np.empty((*values.shape[:-1], slots), runtime.float_type())
    placed[:] = values[..., :1]
    placed[..., slot] = values
    return placed


@dataclass(frozen=True)
class Problem:
    """The posterior of the runs `run_of` [session, person], with -1 for a missed one.

    Without pooling, every run is a person of its own in one session.
    """

    agent: Agent
    encoded: Encoded
    run_of: np.ndarray
    population: Population
    fastest: np.ndarray | None = None
    linked: bool = True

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
        chunks, trials, slot, slots = packed.pack(self.encoded, run_of, chains, multiple)
        population = self.population.with_people(lambda values: in_slots(values[..., chosen], slot, slots))
        population = replace(population, real=np.bincount(slot, minlength=slots).astype(runtime.float_type()))
        switches = {name: np.asarray(value, runtime.float_type()) for name, value in self.agent.switches.items()}
        # A loop of unknown length makes a GPU report to the host on every turn.
        shared = chunks if runtime.on_cpu() else chunks._replace(count=None), switches
        columns = trials, None if self.fastest is None else in_slots(self.fastest[run_of], slot, slots)
        return Target(Likelihood(self.agent.program, self.linked), shared, columns, population), slot

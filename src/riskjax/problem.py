"""An agent and a cohort as a posterior for the samplers: the one place where the two layers meet."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from riskjax.agents import packed
from riskjax.agents.agent import Agent
from riskjax.agents.packed import Encoded, Packed
from riskjax.inference import runtime
from riskjax.inference.population import Population
from riskjax.inference.target import Target
from riskjax.parameters import Link


class Data(NamedTuple):
    """`fastest` [session, slot] is each run's shortest scored time, where a link needs it."""

    packed: Packed
    switches: dict[str, Any]
    fastest: Any


def natural(agent: Agent, latent: Any, fastest: Any = None) -> list[Any]:
    """Each parameter on its natural scale. `fastest` is given only for people who are fitted alone."""
    return [
        fastest * Link("logistic")(values) if one.below_fastest and fastest is not None else one.link(values)
        for one, values in zip(agent.parameters, latent, strict=True)
    ]


@dataclass(frozen=True)
class Likelihood:
    agent: Agent

    def __call__(self, data: Data, latent: Array, session: Any) -> Array:
        fastest = None if data.fastest is None else jnp.asarray(data.fastest)[session, None]
        params = jnp.stack(natural(self.agent, latent, fastest))
        return packed.log_likelihood(self.agent, data.switches, params, data.packed, session)


def fastest_times(agent: Agent, encoded: Encoded) -> np.ndarray | None:
    """Each run's shortest scored time, if the agent has a non-decision time."""
    if not any(parameter.below_fastest for parameter in agent.parameters):
        return None
    starts = np.flatnonzero(np.diff(encoded.run, prepend=-1))
    return np.minimum.reduceat(np.where(encoded.scored, encoded.trials.rt, np.inf), starts)


def in_slots(values: np.ndarray, slot: np.ndarray, slots: int, spare: Any = None) -> np.ndarray:
    """Values [..., person] as [..., slot]. Spare slots get `spare`, or else the first person's values."""
    placed = np.empty((*values.shape[:-1], slots), runtime.float_type())
    placed[:] = values[..., :1] if spare is None else spare
    placed[..., slot] = values
    return placed


def build(
    agent: Agent,
    encoded: Encoded,
    run_of: np.ndarray,
    population: Population,
    *,
    width: int,
    multiple: int = 8,
    fastest: np.ndarray | None = None,
    differentiable: bool = False,
) -> tuple[Target, np.ndarray]:
    """The posterior of the runs `run_of` [session, person], and each person's slot in it."""
    layout, slot = packed.pack(encoded, run_of, width, multiple)
    slots = packed.slots(layout, slot)
    placed = {
        "design": in_slots(population.design, slot, slots),
        "member": in_slots(population.member, slot, slots),
        "real": in_slots(population.real, slot, slots, 0),
    }
    data = Data(
        layout._replace(chunks=None) if differentiable else layout,
        {name: np.asarray(value, runtime.float_type()) for name, value in agent.switches.items()},
        None if fastest is None else in_slots(fastest[run_of], slot, slots),
    )
    return Target(Likelihood(agent.program), data, Population(**vars(population) | placed)), slot

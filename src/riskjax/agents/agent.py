"""The agent protocol."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import jax.numpy as jnp
from jax import Array

from riskjax.parameters import Parameter
from riskjax.tasks import Task

# (parameters, state, trial) -> ...; the parameters are attributes, on their natural scale.
Rule = Callable[[Any, Any, Any], Any]
State = dict[str, Array]


@dataclass(frozen=True)
class Agent:
    """A model of one person, as three pure functions. Likelihood, simulation and traces all come from them.

    Attributes:
        start: parameters -> the state before the first trial: any pytree, best a dict of named arrays.
        policy: (parameters, state, trial) -> `Softmax`, `Logistic`, `Pumping`, `Intending` or `Diffusion`. It may read
            only what the trial shows before the choice.
        update: (parameters, state, trial) -> the state after the trial's outcome.
        before, after: (parameters, state, trial) -> a dict of named latent values that exist before the
            choice, or only after its outcome. Both get the state from before the trial.
        broadcasts: Whether the functions also work when every value has extra trailing axes, with decks
            on the first. They are then called for everyone at once, which is twice as fast as `vmap`.
            The claim is checked against `vmap` on the data, and `vmap` is used if they differ.
        window: If set, only trials whose time in seconds lies in this range are scored.
        timed: Whether the likelihood is of choices with their times.
        switches: Fixed values that the functions read as they do parameters. Agents that differ only in
            these share their compiled programs.
        needs_gain_and_loss: Whether it weighs a card's gain and loss apart, so that net outcomes will not do.
        needs_ceiling: Whether it reads a balloon's `ceiling` or `pop_rate`. Unless set, the pops give them.
        typical_r, typical_source: The correlations, by pair of names, that go with the parameters' `typical` values,
            and the cohort that all those describe.
        options: What `riskjax.agent` was given to make this agent; saved with a fit.

    Examples:
        >>> delta = rj.Agent(
        ...     "delta",
        ...     rj.tasks.Igt(),
        ...     [rj.parameters.bounded("rate", "learning rate")],
        ...     start=lambda p: jnp.zeros(4),
        ...     policy=lambda p, value, card: rj.agents.Softmax(value),
        ...     update=lambda p, value, card: value + p.rate * card.chosen * (card.net - value),
        ... )
        >>> rj.simulate(delta, people=3)
        igt: 3 people, 1 session, 300 rows
    """

    name: str
    task: Task
    parameters: tuple[Parameter, ...]
    start: Callable[[Any], Any]
    policy: Rule
    update: Rule
    before: Rule | None = None
    after: Rule | None = None
    broadcasts: bool = False
    window: tuple[float, float] | None = None
    timed: bool = False
    switches: Mapping[str, float] = field(default_factory=dict, hash=False)
    options: Mapping[str, Any] | None = field(default=None, compare=False)
    summary: str = field(default="", compare=False)
    paper: str = field(default="", compare=False)
    needs_gain_and_loss: bool = field(default=False, compare=False)
    needs_ceiling: bool = field(default=False, compare=False)
    typical_r: Mapping[tuple[str, str], float] = field(default_factory=dict, compare=False)
    typical_source: str = field(default="", compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "parameters", tuple(self.parameters))

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    @property
    def parts(self) -> tuple["Agent", ...]:
        """The agent of each task. Only a joint model has several."""
        return (self,)

    @property
    def program(self) -> "Agent":
        """The agent without its name and switches: the key to its compiled programs."""
        return replace(self, name="", switches={})


def power(base: Array, exponent: Array) -> Array:
    """`base ** exponent` for `base` >= 0, with value and gradient 0 at 0. It vectorises, unlike `**`."""
    return jnp.where(base > 0, jnp.exp(exponent * jnp.log(jnp.where(base > 0, base, 1))), 0)

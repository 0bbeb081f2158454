"""An agent run over trials with `lax.scan`: its likelihood, its latent values, and free play.

The public functions take one person: a dict of natural-scale parameters, and trials on the first axis.
They are plain JAX, and work under `jit`, `grad` and `vmap`.
"""

from collections.abc import Callable, Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from riskjax.agents.agent import Agent

Values = Mapping[str, Any]


def _floats(tree: Any) -> Any:
    """Python numbers and default-typed zeros become the float type in use, so that a carry keeps its type."""
    return jax.tree.map(lambda x: jnp.asarray(x, float if isinstance(x, int | float) else None), tree)


def _named(params: Values, switches: Values) -> SimpleNamespace:
    return SimpleNamespace(**_floats(dict(params)), **switches)


def start(agent: Agent, params: Values, switches: Values) -> Any:
    return _floats(agent.start(_named(params, switches)))


def step(agent: Agent, switches: Values, params: Values, state: Any, trial: Any) -> tuple[Any, Array]:
    """The next state, and the log probability of the trial's response."""
    named = _named(params, switches)
    return agent.update(named, state, trial), agent.policy(named, state, trial).log_prob(trial)


def accumulate(advance: Callable, state: Any, total: Array, trials: Any, scored: Array, unroll: int = 1) -> Any:
    """Scan `advance` over trials, adding the scored ones' log probabilities to `total`."""

    def body(carry: Any, inputs: Any) -> tuple[Any, None]:
        (state, total), (trial, counts) = carry, inputs
        state, log_prob = advance(state, trial)
        return (state, total + jnp.where(counts, log_prob, 0)), None

    return jax.lax.scan(body, (state, total), (trials, scored), unroll=unroll)[0]


def log_likelihood(agent: Agent, params: Values, trials: Any, scored: Array | None = None) -> Array:
    """The log probability of one person's responses. Trials that are not `scored` still update the state."""
    scored = jnp.ones(len(trials.choice), bool) if scored is None else scored
    advance = partial(step, agent, agent.switches, params)
    return accumulate(advance, start(agent, params, agent.switches), jnp.zeros(()), trials, scored)[1]


def trace(agent: Agent, params: Values, trials: Any, switches: Values | None = None) -> dict[str, dict[str, Array]]:
    """The latent values on each trial, under "before" (the choice) and "after" (the outcome)."""
    switches = agent.switches if switches is None else switches
    named = _named(params, switches)

    def body(state: Any, trial: Any) -> tuple[Any, Any]:
        own = state if isinstance(state, dict) else {}
        before = dict(agent.before(named, state, trial) if agent.before else own)
        before["probability"] = agent.policy(named, state, trial).probability(trial)
        after = agent.after(named, state, trial) if agent.after else {}
        return agent.update(named, state, trial), {"before": before, "after": after}

    return jax.lax.scan(body, start(agent, params, switches), trials)[1]


def play(
    agent: Agent, key: Array, params: Values, schedule: Any, steps: int, switches: Values | None = None
) -> tuple[Any, Array]:
    """One person plays a schedule freely. Returns `steps` trials, and which came before the run's end."""
    switches = agent.switches if switches is None else switches
    named, task = _named(params, switches), agent.task
    schedule = jax.tree.map(jnp.asarray, schedule)

    def body(carry: Any, key: Array) -> tuple[Any, Any]:
        state, world = carry
        trial, going = task.present(schedule, world)
        trial = agent.policy(named, state, trial).sample(key, trial)
        world, trial = task.respond(schedule, world, trial)
        return (agent.update(named, state, trial), world), (trial, going)

    return jax.lax.scan(body, (start(agent, params, switches), task.begin()), jax.random.split(key, steps))[1]

"""Variants of an agent: a parameter fixed or tied, or a lapse or a temperature added. The rules are not copied."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from riskjax.agents.agent import Agent, Rule
from riskjax.agents.offers import play_pass
from riskjax.agents.policies import Intending, Logistic, Pumping, Softmax
from riskjax.errors import InputError
from riskjax.parameters import bounded, positive

ADDED = {
    "lapse": bounded("lapse", "chance of a uniformly random choice", mean=(-1.5, 1), spread=1, typical=(-1.8, 0.4)),
    "temperature": positive("beta", "inverse temperature: a factor on the log-odds", mean=(0, 1), typical=(0, 0.3)),
}


@dataclass(frozen=True)
class _Tied:
    """`rule`, with the parameter `name` read from `source`."""

    rule: Callable
    name: str
    source: str

    def __call__(self, p: Any, *rest: Any) -> Any:
        return self.rule(SimpleNamespace(**vars(p), **{self.name: getattr(p, self.source)}), *rest)


def _with_logits(policy: Any, of_two: Callable[[Array], Array], of_decks: Callable[[], Array]) -> Any:
    if isinstance(policy, Softmax):
        return Softmax(of_decks())
    if isinstance(policy, Logistic):
        return Logistic(of_two(policy.logit))
    if isinstance(policy, Pumping | Intending):
        return Pumping(lambda number: of_two(policy.logit(number)))
    raise InputError("A lapse or a temperature needs a policy of choices alone: Softmax, Logistic or Pumping.")


@dataclass(frozen=True)
class _Tempered:
    rule: Rule

    def __call__(self, p: Any, state: Any, trial: Any) -> Any:
        policy = self.rule(p, state, trial)
        return _with_logits(policy, lambda logit: p.beta * logit, lambda: p.beta * policy.logits)


@dataclass(frozen=True)
class _Lapsing:
    rule: Rule

    def __call__(self, p: Any, state: Any, trial: Any) -> Any:
        policy = self.rule(p, state, trial)

        def mixed(share: Array, options: Any) -> Array:
            return jnp.log(jnp.maximum((1 - p.lapse) * share + p.lapse / options, 1e-37))

        def of_two(logit: Array) -> Array:
            pump = Logistic(logit).probability(trial)
            return mixed(pump, 2) - mixed(Logistic(-logit).probability(trial), 2)

        def of_decks() -> Array:
            left = 4 if trial.empty is None else 4 - sum(trial.empty >> deck & 1 for deck in range(4))
            return mixed(policy.probability(trial), jnp.maximum(left, 1))

        return _with_logits(policy, of_two, of_decks)


def _added(agent: Agent, change: str) -> tuple[Agent, str]:
    if change == "play_pass":
        return play_pass(agent), "a choice to play or pass"
    parameter = ADDED[change]
    if agent.timed or parameter.name in (*agent.names, *agent.switches):
        reason = "scores times as well as choices" if agent.timed else f"has a {parameter.name} already"
        raise InputError(f"{agent.name} {reason}, so it cannot take :{change}. Leave that out.")
    policy = _Lapsing(agent.policy) if change == "lapse" else _Tempered(agent.policy)
    return replace(agent, parameters=(*agent.parameters, parameter), policy=policy), f"a {change}"


def _removed(agent: Agent, name: str, value: str) -> tuple[Agent, str]:
    bounds = {one.name: one.link.bounds for one in agent.parameters}
    if name not in bounds or len(bounds) == 1:
        fault = "only the" if name in bounds else "no free"
        raise InputError(f"{agent.name} has {fault} parameter {name!r}. Change one of: {', '.join(bounds)}.")
    (low, high), rest = bounds.pop(name), tuple(one for one in agent.parameters if one.name != name)
    smaller = replace(agent, parameters=rest, typical_r={k: r for k, r in agent.typical_r.items() if name not in k})
    if value in bounds:
        if not low <= bounds[value][0] <= bounds[value][1] <= high:
            raise InputError(f"{value} can leave {name}'s range, {low:g} to {high:g}. Tie parameters of one range.")
        rules = ("start", "policy", "update", "before", "after")
        tied: dict[str, Any] = {one: _Tied(rule, name, value) for one in rules if (rule := getattr(agent, one))}
        return replace(smaller, **tied), f"{name} tied to {value}"
    try:
        number = float(value)
    except ValueError:
        number = np.nan
    if not (low <= number <= high and np.isfinite(number)):
        raise InputError(
            f"{agent.name}:{name}={value} needs a number from {low:g} to {high:g}, or one of {', '.join(bounds)}."
        )
    return replace(smaller, switches={**agent.switches, name: number}), f"{name} fixed at {number:g}"


def variant(agent: Agent, *changes: str) -> Agent:
    """The agent with each change made in turn. A built-in model also takes them in its name, as in "orl:k=0.5:lapse".

    Args:
        agent: A model of one task.
        changes: "k=0.5" fixes a natural value, which may be a bound. "a_pun=a_rew" ties the first to the second.
            "lapse" adds the chance of a uniformly random choice. "temperature" adds `beta`, a factor on the log-odds.
            "play_pass" takes a model of the free-choice IGT to the task that offers a deck, and adds `bias`.

    Examples:
        >>> rj.variant(rj.agent("orl"), "a_pun=a_rew", "lapse").names
        ['a_rew', 'k', 'beta_f', 'beta_p', 'lapse']
    """
    for change in changes:
        if len(agent.parts) > 1:
            raise InputError(f"{agent.name} is a joint model. Change its parts, as in orl:k=0.5+par4.")
        name, equals, value = (part.strip() for part in change.partition("="))
        if not equals and name not in (*ADDED, "play_pass"):
            raise InputError(
                f"{agent.name} has no variant {change!r}. "
                "Give NAME=VALUE, NAME=OTHER_NAME, lapse, temperature or play_pass."
            )
        changed, words = _removed(agent, name, value) if equals else _added(agent, name)
        summary = f"{agent.summary or agent.name}, with {words}"
        agent = replace(changed, name=f"{agent.name}:{name}{equals}{value}", summary=summary)
    return agent

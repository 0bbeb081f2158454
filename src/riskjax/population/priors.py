"""A fit's priors: the agent's own or the published ones, with the user's changes, and the population they define."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from riskjax.agents.agent import Agent
from riskjax.errors import InputError
from riskjax.parameters import Prior
from riskjax.population.definition import Group, Hyperprior

PUBLISHED = "hbayesdm"
Changes: TypeAlias = Mapping[str, Mapping[str, Any]]
# What a user may give: nothing, the published model's name, changes, or that name and then changes.
Choice: TypeAlias = str | Changes | Sequence[str | Changes] | None
# For each parameter: "mu", "sigma" and "effect" (priors) and "lkj" (a number), or "unpooled" alone.
Settled: TypeAlias = dict[str, dict[str, Any]]


def split(choice: Choice) -> tuple[bool, Changes]:
    """Whether the published model is asked for, and the changes to it or to the default."""
    parts = list(choice) if isinstance(choice, list | tuple) else [] if choice is None else [choice]
    published = parts[:1] == [PUBLISHED]
    changes, *extra = parts[published:] or [{}]
    if extra or not isinstance(changes, Mapping):
        raise InputError(
            f'priors is {choice!r}. Give "{PUBLISHED}", a dict of changes by parameter, or a list of both.'
        )
    return published, changes


def settle(agent: Agent, choice: Choice, *, pooled: bool) -> Settled:
    """The changes map a parameter's name, or "*" for all, to the priors that replace its own."""
    published, changes = split(choice)
    priors: Settled = {}
    for one in agent.parameters:
        mu, sigma, effect, unpooled = one.published if published else one.priors
        priors[one.name] = (
            {"mu": mu, "sigma": sigma, "effect": effect, "lkj": 1.0} if pooled else {"unpooled": unpooled}
        )
    for name, parts in sorted((changes or {}).items(), key=lambda item: item[0] != "*"):
        if name != "*" and name not in priors:
            raise InputError(f"priors: {agent.name} has no parameter {name!r}. It has {', '.join(priors)}.")
        if not isinstance(parts, Mapping):
            raise InputError(f'priors: give {name} a dict, such as {{"sigma": "HalfNormal(0.5)"}}.')
        for part, value in parts.items():
            for own in priors.values() if name == "*" else [priors[name]]:
                if part not in own:
                    kind = "a pooled" if pooled else "an unpooled"
                    raise InputError(f"priors: {kind} fit has no prior {part!r}. It has {', '.join(own)}.")
                own[part] = _checked(f"{name}.{part}", part, value)
    return priors


def _checked(label: str, part: str, value: Any) -> Any:
    if part == "lkj":
        try:
            if 0 < float(value) < np.inf:
                return float(value)
        except (TypeError, ValueError):
            pass
        raise InputError(f"priors: {label} is {value!r}. Give the LKJ concentration, a number above 0.")
    prior = Prior.of(value)
    if part != "sigma" and prior.family != "Normal":
        raise InputError(f"priors: {label} is {prior}. Give Normal(mean, sd), on the latent scale.")
    if part == "sigma" and (prior.family == "Normal" or (prior.family == "Uniform" and prior.arguments[0] < 0)):
        raise InputError(f"priors: {label} is {prior}, which allows a negative SD. Try HalfNormal(scale).")
    return prior


def as_text(priors: Settled) -> dict[str, dict[str, str]]:
    return {name: {part: str(value) for part, value in parts.items()} for name, parts in priors.items()}


def from_text(texts: dict[str, dict[str, str]]) -> Settled:
    return {name: {part: _checked(name, part, text) for part, text in parts.items()} for name, parts in texts.items()}


def alone(priors: Settled) -> Group:
    """The fixed population of people who are fitted alone."""
    mean, sd = np.array([parts["unpooled"].arguments for parts in priors.values()], float).T
    return Group.independent(mean[None], sd[None, None])


def hyperprior(
    priors: Settled, sessions: int, used: np.ndarray, correlation: np.ndarray, correlated: bool
) -> Hyperprior:
    """`used` [effect, parameter] says which effects each has, and `correlation` is that of the effects' prior."""
    kinds, size = ["mu"] * sessions + ["effect"] * len(used), len(priors)
    mean, sd = np.array([[parts[kind].arguments for kind in kinds] for parts in priors.values()], float).T
    used, whole = np.vstack([np.ones((sessions, size)), used]), np.eye(len(kinds))
    whole[sessions:, sessions:] = correlation
    correlations = np.where(np.outer(used, used), np.kron(whole, np.eye(size)), np.eye(used.size))
    return Hyperprior(
        mean * used,
        np.linalg.inv(correlations) / np.outer(sd, sd),
        used,
        np.array([parts["lkj"] for parts in priors.values()]),
        tuple(parts["sigma"] for parts in priors.values()),
        correlated and size > 1,
    )


def starts(agent: Agent, prior: Hyperprior, sessions: int, groups: int) -> tuple[Group, Group]:
    """A population wide enough to look for people's modes under, and a typical one."""
    mean, sd = np.array([one.typical for one in agent.parameters], float).T
    wide = [(one.priors.mu if one.below_fastest else one.priors.unpooled).arguments for one in agent.parameters]

    def group(mean: np.ndarray, sd: np.ndarray) -> Group:
        coefficients = np.vstack([np.tile(mean, (sessions, 1)), prior.mean[sessions:]])
        return Group.independent(coefficients, np.tile(sd, (groups, sessions, 1)))

    return group(*np.array(wide, float).T), group(mean, sd)

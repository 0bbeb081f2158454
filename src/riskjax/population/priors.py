"""A fit's priors: the agent's own, with the user's changes, and the population that they define."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from riskjax.agents.agent import Agent
from riskjax.errors import InputError
from riskjax.inference import runtime
from riskjax.inference.population import Population
from riskjax.parameters import Prior, normal
from riskjax.population.design import Design

# For each parameter: "mu", "sigma" and "effect" (priors) and "lkj" (a number), or "unpooled" alone.
Priors = dict[str, dict[str, Any]]


def settle(agent: Agent, changes: Mapping[str, Mapping[str, Any]] | None, *, pooled: bool) -> Priors:
    """`changes` maps a parameter's name, or "*" for all, to the priors that replace its own."""
    priors: Priors = {
        one.name: {"mu": one.mu, "sigma": one.sigma, "effect": normal(0, one.mu.arguments[1]), "lkj": 1.0}
        if pooled
        else {"unpooled": one.unpooled}
        for one in agent.parameters
    }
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


def as_text(priors: Priors) -> dict[str, dict[str, str]]:
    return {name: {part: str(value) for part, value in parts.items()} for name, parts in priors.items()}


def _population(sigma_priors: tuple[Prior, ...] | None, **arrays: Any) -> Population:
    typed = {name: np.asarray(values, runtime.float_type()) for name, values in arrays.items()}
    return Population(**typed, sigma_priors=sigma_priors)


def fixed_population(mean: np.ndarray, sd: np.ndarray, people: int) -> Population:
    """One session of people who each have this normal prior."""
    ones, each = np.ones(people), np.ones(len(mean))
    by_person = {"design": ones[None, None], "member": ones[None], "real": ones}
    by_parameter = {"mean": [mean], "sd": [sd], "used": [each], "concentration": each, "scales": each}
    return _population(None, **by_person, **by_parameter, broad=[mean, sd], typical=[mean, sd])


def unpooled_population(priors: Priors, people: int) -> Population:
    mean, sd = np.array([parts["unpooled"].arguments for parts in priors.values()]).T
    return fixed_population(mean, sd, people)


def _inside(prior: Prior, wanted: float) -> float:
    """An SD to start from, inside its prior's support."""
    if prior.family != "Uniform":
        return wanted
    low, high = prior.arguments
    return float(np.clip(wanted, 0.7 * low + 0.3 * high, 0.3 * low + 0.7 * high))


def pooled_population(agent: Agent, priors: Priors, design: Design) -> Population:
    sessions, effects, people = design.matrix.shape
    kinds = ["mu"] * sessions + ["effect"] * effects
    mean, sd = np.array([[parts[kind].arguments for kind in kinds] for parts in priors.values()]).T
    groups, (usual_mean, usual_sd) = (
        max(len(design.groups), 1),
        np.array([one.typical for one in agent.parameters]).T,
    )

    def start(means: Any, sds: Any) -> np.ndarray:
        spread = [_inside(parts["sigma"], value) for parts, value in zip(priors.values(), sds, strict=True)]
        rows = [*means, *mean[sessions:], *[spread] * (groups * sessions)]
        return np.vstack([rows, np.zeros((sessions * (sessions - 1) // 2, len(priors)))])

    return _population(
        tuple(parts["sigma"] for parts in priors.values()),
        design=np.concatenate([np.repeat(np.eye(sessions)[..., None], people, axis=2), design.matrix], axis=1),
        member=design.group_of == np.arange(groups)[:, None],
        real=np.ones(people),
        mean=mean,
        sd=sd,
        used=np.vstack([np.ones((sessions, len(priors))), design.used]),
        concentration=[parts["lkj"] for parts in priors.values()],
        scales=[abs(one.link(np.zeros(1))[0]) < 1e-9 for one in agent.parameters],
        broad=start(
            mean[:sessions],
            [(one.mu if one.below_fastest else one.unpooled).arguments[1] for one in agent.parameters],
        ),
        typical=start([usual_mean] * sessions, usual_sd),
    )

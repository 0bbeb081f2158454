"""Fenton's Predictive Linear Utility Model and its 32 variants, for choices and for choices with times.

    E = q(i) reward^gamma + future - theta p(i) held^gamma,    q = 1 - p
    future = mean_reward^gamma (q(i + 1) + q(i + 2) + ... up to the estimated pop point n)
    P(pump) = logistic(tau E), or a Wiener process with drift beta - E (or -beta E)

A variant is five switches. Two change the list of parameters. The other three are read at run time, so the
32 variants share four compiled programs.
"""

import math
from dataclasses import replace
from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from riskjax.agents.agent import Agent, power
from riskjax.agents.policies import Diffusion, Logistic
from riskjax.parameters import Link, Parameter, Priors, half_normal, normal
from riskjax.tasks import ThreeBag
from riskjax.tasks.three_bag import Decision

WINDOW = (0.2, 5.0)
PLUM = 3


class Variant(NamedTuple):
    """The five switches, in the order of the thesis's Table S1."""

    estimate_per_bag: bool
    exponential_belief: bool
    two_exponents: bool
    update_at_end: bool
    no_future: bool


VARIANTS = {number: Variant(*flags) for number, flags in enumerate(product((False, True), repeat=5), 1)}


def _parameter(name: str, meaning: str, link: Link, mean: float, sd: float, typical: Any) -> Parameter:
    """A person alone has the thesis's Normal(mean, sd). A population's priors are wider where that is narrow."""
    thesis = Priors(normal(mean, sd), half_normal(sd), normal(0, sd), normal(mean, sd))
    priors = Priors.weak((mean, max(sd, 1.5)), max(sd, 1))._replace(unpooled=thesis.unpooled)
    return Parameter(name, meaning, link, priors, thesis, typical)


ALPHA = _parameter("alpha", "learning rate of the pop point", Link("logistic"), 0, 1.4, (-0.3, 0.8))
GAMMA = _parameter("gamma", "curvature of utility", Link("logistic", scale=2), 0.5, 0.35, (0.3, 0.3))
THETA = _parameter("theta", "loss aversion", Link(), 0, 5, (1.5, 0.8))
N0 = _parameter("n0", "starting estimate of the pop point", Link("logistic", scale=60), -0.71, 0.8, (-0.4, 0.5))
TAU = _parameter("tau", "inverse temperature", Link("exp"), 1, 1, (2.1, 0.5))
T0 = _parameter("t0", "non-decision time in seconds", Link("exp"), math.log(0.2), 0.5, (math.log(0.2), 0.25))
DIFFUSION = (
    _parameter("beta", "drift bias or scale", Link("exp"), 1, 1, (1.0, 0.4)),
    _parameter("a", "boundary separation", Link("logistic", scale=25), -1.6, 1.5, (-2.8, 0.25)),
    _parameter("w", "starting point, from pump (0) to collect (1)", Link("logistic"), 0, 1.4, (-0.3, 0.3)),
    replace(
        T0,
        below_fastest=True,
        **{kind: getattr(T0, kind)._replace(unpooled=normal(1, 3)) for kind in ("priors", "published")},
    ),
)
# With the drift as printed, E is not scaled, and real blocks are fitted by other values.
TYPICAL_UNSCALED = {"alpha": (-0.8, 0.8), "theta": (3.5, 1.0), "beta": (-0.8, 0.4)}


def _estimate(state: tuple[Array, ...], trial: Decision) -> Array:
    """The estimated pop point of this trial's bag."""
    return jnp.select([trial.bag == bag for bag in range(len(state))], state)


def _pop_belief(p: Any, n: Array, i: Array) -> Array:
    return jnp.where(p.exponential_belief, 1, i) / jnp.where(
        p.exponential_belief, jnp.maximum(n - i + 1, 1), jnp.maximum(n, i)
    )


def _digamma_difference(x: Array, y: Array) -> Array:
    """digamma(x) - digamma(y) for x, y >= 1, to 1e-9: four steps of the recurrence, then the series."""

    def beyond_log(x: Array) -> Array:
        r = 1 / (x + 4)
        steps = (2 * x + 3) * (2 * x * (x + 3) + 2) / (x * (x + 3) * (x * (x + 3) + 2))
        return -steps - r / 2 - r**2 * (1 / 12 - r**2 * (1 / 120 - r**2 * (1 / 252 - r**2 / 240)))

    return jnp.log((x + 4) / (y + 4)) + beyond_log(x) - beyond_log(y)


def _future_pumps(p: Any, n: Array, i: Array) -> Array:
    """The sum of q(k) over whole k with i < k <= n."""

    def linear(last: Array, count: Array) -> Array:
        return count * (1 - (i + 1 + last) / (2 * jnp.maximum(n, 1)))

    def exponential(last: Array, count: Array) -> Array:
        return count - _digamma_difference(n - last + 1 + count, n - last + 1)

    kind = jnp.where(p.no_future, 0, 1 + p.exponential_belief).astype(jnp.int32)
    last = jnp.floor(n)
    branches, count = [lambda last, count: 0 * count, linear, exponential], jnp.maximum(last - i, 0)
    if jax.default_backend() == "cpu":
        return jax.lax.switch(kind, branches, last, count)
    # At a branch, a GPU would wait for the host on every trial.
    return jax.lax.select_n(kind, *(branch(last, count) for branch in branches))


def _before(p: Any, state: tuple[Array, ...], trial: Decision) -> dict[str, Array]:
    n, i = _estimate(state, trial), trial.number
    gain, loss = (p.gamma, p.gamma) if hasattr(p, "gamma") else (p.gamma_gain, p.gamma_loss)
    pop = _pop_belief(p, n, i)
    future = power(trial.mean_reward, gain) * _future_pumps(p, n, i)
    value = (1 - pop) * power(trial.reward, gain) + future - p.theta * pop * power(trial.held, loss)
    return {"pop_point": n, "pop_belief": pop, "value": value}


def _after(p: Any, state: tuple[Array, ...], trial: Decision) -> dict[str, Array]:
    n, i = _estimate(state, trial), trial.number
    pop = _pop_belief(p, n, i)
    error = jnp.where(trial.popped == 1, (1 - pop) * (i - n), pop * jnp.abs(n - i))
    return {"prediction_error": jnp.where(trial.ends | (p.update_at_end == 0), error, 0)}


def _update(p: Any, state: tuple[Array, ...], trial: Decision) -> tuple[Array, ...]:
    change = p.alpha * _after(p, state, trial)["prediction_error"]
    return tuple(n + jnp.where(trial.bag == bag, change, 0) for bag, n in enumerate(state))


def _start(names: tuple[str, ...], p: Any) -> tuple[Array, ...]:
    return tuple(getattr(p, name) for name in names)


def _choose(p: Any, state: tuple[Array, ...], trial: Decision) -> Logistic:
    return Logistic(p.tau * _before(p, state, trial)["value"])


def _diffuse(scaled: bool, window: Any, p: Any, state: tuple[Array, ...], trial: Decision) -> Diffusion:
    value = _before(p, state, trial)["value"]
    return Diffusion(-p.beta * value if scaled else p.beta - value, p.a, p.w, p.t0, window)


# Compiled programs are looked up by the identity of an agent's functions.
_bound = cache(partial)


def plum(family: str, number: int, task: ThreeBag, *, window: tuple[float, float] | None, renormalise: bool) -> Agent:
    """Variant `number` of "plum", "plum_rt" or "plum_rt_scaled"."""
    variant, timed = VARIANTS[number], family != "plum"
    starts = [replace(N0, name=f"n0_{low}_{high}") if variant.estimate_per_bag else N0 for low, high in task.bags]
    exponents = [replace(GAMMA, name=f"gamma_{side}") for side in ("gain", "loss")]
    diffuse = _bound(_diffuse, family == "plum_rt_scaled", window if renormalise else None)
    parameters = [ALPHA, *(exponents if variant.two_exponents else [GAMMA]), THETA, *dict.fromkeys(starts)]
    parameters += DIFFUSION if timed else [TAU]
    if family == "plum_rt":
        typical = (
            TYPICAL_UNSCALED
            | {one.name: (0.3, 0.5) for one in starts}
            | {one.name: (0, 0.3) for one in [GAMMA, *exponents]}
        )
        parameters = [replace(one, typical=typical.get(one.name, one.typical)) for one in parameters]
    return Agent(
        name=f"{family}:{number}",
        task=task,
        parameters=tuple(parameters),
        start=_bound(_start, tuple(parameter.name for parameter in starts)),
        policy=diffuse if timed else _choose,
        update=_update,
        before=_before,
        after=_after,
        broadcasts=True,
        window=window,
        timed=timed,
        switches={name: int(getattr(variant, name)) for name in ("exponential_belief", "update_at_end", "no_future")},
        summary={
            "plum": "Predictive Linear Utility Model",
            "plum_rt": "PLUM with times, drift beta - E",
            "plum_rt_scaled": "PLUM with times, drift -beta E",
        }[family],
        paper="Fenton, 2021",
    )

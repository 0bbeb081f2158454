"""Models of the classic BART whose belief follows from the pumps and pops of earlier balloons of the same kind.

par4:      P(pump j) = logistic(tau (-gamma / ln(1 - p) - j))
par2:      the same, where p is the task's own chance of a pop
per_pump:  P(pump j) = logistic(tau (1 - p - λ p (j - 1)^gamma))
ewmv:      P(pump j) = logistic(tau (1 - p - λ p (j - 1) + rho p (1 - p) (1 + λ (j - 1))²))

p is the belief that a pump pops the balloon, and λ is loss_aversion.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax.numpy as jnp
from jax import Array

from riskjax.agents.agent import Agent, State, power
from riskjax.agents.policies import Pumping
from riskjax.parameters import Link, bounded, positive
from riskjax.tasks import Bart
from riskjax.tasks.bart import Stretch


def _start(p: Any) -> State:
    return {}


def _update(p: Any, state: State, trial: Stretch) -> State:
    return state


def _par4_belief(p: Any, trial: Stretch) -> Array:
    # Carried as the chance of a pop, which float32 holds well; the chance of holding is too near 1.
    return jnp.clip((1 - p.phi + p.eta * trial.pops) / (1 + p.eta * trial.pumps), 1e-12, 1 - 1e-7)


def _toward_target(p: Any, pop: Array) -> Pumping:
    target = -p.gamma / jnp.log1p(-pop)
    return Pumping(lambda j: p.tau * (target - j))


def _per_pump_policy(p: Any, state: State, trial: Stretch) -> Pumping:
    pop = _par4_belief(p, trial)
    weight = pop * p.loss_aversion
    return Pumping(lambda j: p.tau * (1 - pop - weight * jnp.minimum(power(j - 1, p.gamma), 1e20)))


def _ewmv_belief(p: Any, trial: Stretch) -> Array:
    seen = trial.pops / jnp.maximum(trial.pumps, 1.0)
    return seen + jnp.exp(-p.eta * trial.pumps) * (p.phi - seen)


def _ewmv_policy(p: Any, state: State, trial: Stretch) -> Pumping:
    pop = _ewmv_belief(p, trial)

    def logit(j: Array) -> Array:
        loss = p.loss_aversion * (j - 1)
        return p.tau * (1 - pop - pop * loss + p.rho * pop * (1 - pop) * (1 + loss) ** 2)

    return Pumping(logit)


def _believing(belief: Callable[[Any, Stretch], Array]) -> dict[str, Any]:
    """All but the policy. The errors are of the pop, 0 or 1: for the whole balloon, and for its last decision alone."""

    def after(p: Any, state: State, trial: Stretch) -> State:
        pop = belief(p, trial)
        return {
            "prediction_error": trial.popped - pop * trial.total,
            "pump_error": trial.popped - pop * (trial.popped >= trial.collected),
        }

    def before(p: Any, state: State, trial: Stretch) -> State:
        return {"pop_belief": belief(p, trial)}

    return {"task": Bart(), "start": _start, "update": _update, "before": before, "after": after, "broadcasts": True}


PHI = bounded("phi", "prior belief that a pump holds", mean=(1.5, 1.5), spread=1, typical=(2.2, 0.2))
ETA = positive("eta", "weight of experience", mean=(-4, 3), spread=2, typical=(-5.5, 0.6))
TARGET = (
    positive("gamma", "risk propensity", typical=(-0.4, 0.35)),
    positive("tau", "inverse temperature", typical=(-2.0, 0.35)),
)
TAU = positive("tau", "inverse temperature", mean=(1, 2), typical=(1.9, 0.25))
LOSS_AVERSION = positive("loss_aversion", "weight of a loss against a gain", mean=(0, 1.5), typical=(0.4, 0.4))

PAR4 = Agent(
    name="par4",
    parameters=(PHI, ETA, *TARGET),
    policy=lambda p, state, trial: _toward_target(p, _par4_belief(p, trial)),
    **_believing(_par4_belief),
    summary="Four-parameter Bayesian sequential risk-taking",
    paper="Wallsten, Pleskac & Lejuez, 2005",
)
PAR2 = Agent(
    name="par2",
    parameters=TARGET,
    policy=lambda p, state, trial: _toward_target(p, trial.pop_rate),
    **_believing(lambda p, trial: trial.pop_rate),
    needs_ceiling=True,
    summary="Two-parameter risk-taking, with a known chance of a pop",
    paper="van Ravenzwaaij, Dutilh & Wagenmakers, 2011",
)
PER_PUMP = Agent(
    name="per_pump",
    parameters=(PHI, ETA, positive("gamma", "curvature of utility", mean=(0, 1), typical=(0, 0.2)), TAU, LOSS_AVERSION),
    policy=_per_pump_policy,
    **_believing(_par4_belief),
    summary="Bayesian risk-taking that weighs each pump",
    paper="Wallsten, Pleskac & Lejuez, 2005",
)
EWMV = Agent(
    name="ewmv",
    parameters=(
        bounded("phi", "prior belief that a pump pops", mean=(-1.5, 1.5), spread=1, typical=(-2.3, 0.2)),
        bounded("eta", "weight of experience", mean=(-1.5, 1.5), spread=1, typical=(-2.7, 0.3)),
        replace(
            bounded("rho", "risk preference", mean=(0, 0.1), spread=0.1, typical=(0.005, 0.005)),
            link=Link("probit", 0.5, -1),
        ),
        TAU,
        LOSS_AVERSION,
    ),
    policy=_ewmv_policy,
    **_believing(_ewmv_belief),
    summary="Exponential-Weight Mean-Variance",
    paper="Park et al., 2021",
)

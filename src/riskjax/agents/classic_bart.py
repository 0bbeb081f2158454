"""Two models of the classic BART. Their belief follows from the pumps and pops of earlier balloons.

par4:  P(pump j) = logistic(tau (-gamma / ln(1 - p) - j))
ewmv:  P(pump j) = logistic(tau (1 - p - λ p (j - 1) + rho p (1 - p) (1 + λ (j - 1))²))

p is the belief that a pump pops the balloon, and λ is loss_aversion.
"""

from dataclasses import replace
from typing import Any

import jax.numpy as jnp
from jax import Array

from riskjax.agents.agent import Agent, State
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


def _par4_policy(p: Any, state: State, trial: Stretch) -> Pumping:
    target = -p.gamma / jnp.log1p(-_par4_belief(p, trial))
    return Pumping(lambda j: p.tau * (target - j))


def _ewmv_belief(p: Any, trial: Stretch) -> Array:
    seen = trial.pops / jnp.maximum(trial.pumps, 1.0)
    return seen + jnp.exp(-p.eta * trial.pumps) * (p.phi - seen)


def _ewmv_policy(p: Any, state: State, trial: Stretch) -> Pumping:
    pop = _ewmv_belief(p, trial)

    def logit(j: Array) -> Array:
        loss = p.loss_aversion * (j - 1)
        return p.tau * (1 - pop - pop * loss + p.rho * pop * (1 - pop) * (1 + loss) ** 2)

    return Pumping(logit)


def _surprise(belief: Array, trial: Stretch) -> State:
    """The balloon's pops, 0 or 1, less those expected from its pumps."""
    return {"prediction_error": trial.popped - belief * trial.total}


PAR4 = Agent(
    name="par4",
    task=Bart(),
    parameters=(
        bounded("phi", "prior belief that a pump holds", mean=(1.5, 1.5), spread=1, typical=(2.2, 0.2)),
        positive("eta", "weight of experience", mean=(-4, 3), spread=2, typical=(-5.5, 0.6)),
        positive("gamma", "risk propensity", typical=(-0.4, 0.35)),
        positive("tau", "inverse temperature", typical=(-2.0, 0.35)),
    ),
    start=_start,
    policy=_par4_policy,
    update=_update,
    before=lambda p, state, trial: {"pop_belief": _par4_belief(p, trial)},
    after=lambda p, state, trial: _surprise(_par4_belief(p, trial), trial),
    broadcasts=True,
    summary="Four-parameter Bayesian sequential risk-taking",
    paper="Wallsten, Pleskac & Lejuez, 2005",
)
EWMV = Agent(
    name="ewmv",
    task=Bart(),
    parameters=(
        bounded("phi", "prior belief that a pump pops", mean=(-1.5, 1.5), spread=1, typical=(-2.3, 0.2)),
        bounded("eta", "weight of experience", mean=(-1.5, 1.5), spread=1, typical=(-2.7, 0.3)),
        replace(
            bounded("rho", "risk preference", mean=(0, 0.1), spread=0.1, typical=(0.005, 0.005)),
            link=Link("probit", 0.5, -1),
        ),
        positive("tau", "inverse temperature", mean=(1, 2), typical=(1.9, 0.25)),
        positive("loss_aversion", "weight of a loss against a gain", mean=(0, 1.5), typical=(0.4, 0.4)),
    ),
    start=_start,
    policy=_ewmv_policy,
    update=_update,
    before=lambda p, state, trial: {"pop_belief": _ewmv_belief(p, trial)},
    after=lambda p, state, trial: _surprise(_ewmv_belief(p, trial), trial),
    broadcasts=True,
    summary="Exponential-Weight Mean-Variance",
    paper="Park et al., 2021",
)

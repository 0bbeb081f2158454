"""Scaled Target Learning, with or without a decay of learning.

    P(pump j) = logistic(beta (w - j)),  where w starts at target M
    collected:  w *= 1 + v_win (n / M) / (1 + decay t)
    popped:     w *= 1 - v_loss (1 - n / M) / (1 + decay t)

A balloon had n pumps of at most M, and t balloons of its kind came before it.
"""

from dataclasses import replace
from typing import Any

import jax.numpy as jnp
from jax import Array

from riskjax.agents.agent import Agent, State
from riskjax.agents.policies import Pumping
from riskjax.cohort import MOST_KINDS
from riskjax.parameters import bounded, positive
from riskjax.tasks import Bart
from riskjax.tasks.bart import Stretch


def _start(p: Any) -> State:
    return {"share": jnp.full(MOST_KINDS, p.target)}


def _aim(state: State, trial: Stretch) -> Array:
    return trial.ceiling * sum(jnp.where(trial.own_kind, state["share"], 0))


def _policy(p: Any, state: State, trial: Stretch) -> Pumping:
    aim = _aim(state, trial)
    return Pumping(lambda j: p.beta * (aim - j))


def _change(p: Any, trial: Stretch) -> Array:
    used = jnp.minimum(trial.total / trial.ceiling, 1)
    change = jnp.where(trial.popped == 1, -p.v_loss * (1 - used), p.v_win * used)
    return trial.ends * change / (1 + p.decay * trial.balloons)


def _update(p: Any, state: State, trial: Stretch) -> State:
    return {"share": state["share"] * (1 + trial.own_kind * _change(p, trial))}


STL = Agent(
    name="stl",
    task=Bart(),
    parameters=(
        bounded("target", "first target, as a share of the most pumps", mean=(0, 1.5), spread=1, typical=(0.3, 0.8)),
        bounded("v_win", "learning rate after a collect", typical=(0, 1)),
        bounded("v_loss", "learning rate after a pop", typical=(-0.3, 0.7)),
        positive("beta", "inverse temperature", typical=(-1.8, 0.7)),
    ),
    start=_start,
    policy=_policy,
    update=_update,
    before=lambda p, state, trial: {"target_pumps": _aim(state, trial)},
    after=lambda p, state, trial: {"target_change": _aim(state, trial) * _change(p, trial)},
    broadcasts=True,
    switches={"decay": 0.0},
    needs_ceiling=True,
    summary="Scaled Target Learning",
    paper="Zhou, Myung & Pitt, 2021",
)
STL_DECAY = replace(
    STL,
    name="stl_decay",
    parameters=(*STL.parameters, positive("decay", "decay of learning", mean=(-1, 2), spread=1.5, typical=(-1.6, 1.4))),
    switches={},
    summary="Scaled Target Learning with decay",
)

"""Prospect Valence Learning with the delta rule or with decay, and Value-Plus-Perseverance, which extends it.

utility = |net|^alpha, times -loss_aversion for a loss
P(deck) = softmax((3^consistency - 1) value)
"""

import math
from typing import Any

import jax.numpy as jnp
from jax import Array

from riskjax.agents.agent import Agent, State, power
from riskjax.agents.policies import Softmax
from riskjax.parameters import bounded, free
from riskjax.tasks import Igt
from riskjax.tasks.decks import pick
from riskjax.tasks.igt import Card

LEARNING_RATE = bounded("learning_rate", "learning rate", typical=(-1.0, 0.4))
RETENTION = bounded("retention", "share of a trace kept from trial to trial", typical=(0.4, 0.4))
CONSISTENCY = bounded(
    "consistency", "how closely choices follow value", 0, 5, mean=(0, 1.5), spread=1, typical=(-1.0, 0.25)
)
PROSPECT = (
    bounded("alpha", "curvature of utility", 0, 2, typical=(-0.7, 0.35)),
    CONSISTENCY,
    bounded("loss_aversion", "weight of a loss against a gain", 0, 10, typical=(-1.2, 0.4)),
)


def sensitivity(p: Any) -> Array:
    return jnp.exp(math.log(3) * p.consistency) - 1


def _utility(p: Any, card: Card) -> Array:
    return power(jnp.abs(card.net), p.alpha) * jnp.where(card.net >= 0, 1, -p.loss_aversion)


def _start(p: Any) -> State:
    return {"value": jnp.zeros(4)}


def _policy(p: Any, state: State, card: Card) -> Softmax:
    return Softmax(sensitivity(p) * state["value"])


def _delta(p: Any, state: State, card: Card) -> State:
    error = _utility(p, card) - state["value"]
    return {"value": state["value"] + jnp.where(card.chosen, p.learning_rate * error, 0)}


def _decay(p: Any, state: State, card: Card) -> State:
    return {"value": p.retention * state["value"] + jnp.where(card.chosen, _utility(p, card), 0)}


def _after(p: Any, state: State, card: Card) -> State:
    utility = _utility(p, card)
    return {"utility": utility, "prediction_error": utility - pick(state["value"], card.choice)}


def _vpp_start(p: Any) -> State:
    return _start(p) | {"perseverance": jnp.zeros(4)}


def _vpp_policy(p: Any, state: State, card: Card) -> Softmax:
    return Softmax(sensitivity(p) * (p.w * state["value"] + (1 - p.w) * state["perseverance"]))


def _vpp_update(p: Any, state: State, card: Card) -> State:
    push = jnp.where(card.chosen, jnp.where(card.net >= 0, p.eps_gain, p.eps_loss), 0)
    return _delta(p, state, card) | {"perseverance": p.retention * state["perseverance"] + push}


PVL_DELTA = Agent(
    name="pvl_delta",
    task=Igt(),
    parameters=(LEARNING_RATE, *PROSPECT),
    start=_start,
    policy=_policy,
    update=_delta,
    after=_after,
    broadcasts=True,
    summary="Prospect Valence Learning, delta rule",
    paper="Ahn et al., 2008",
)
PVL_DECAY = Agent(
    name="pvl_decay",
    task=Igt(),
    parameters=(RETENTION, *PROSPECT),
    start=_start,
    policy=_policy,
    update=_decay,
    after=lambda p, state, card: {"utility": _utility(p, card)},
    broadcasts=True,
    summary="Prospect Valence Learning, decay rule",
    paper="Ahn et al., 2014",
)
VPP = Agent(
    name="vpp",
    task=Igt(),
    parameters=(
        LEARNING_RATE,
        *PROSPECT,
        free("eps_gain", "push to repeat a deck after a gain", mean=(0, 2), spread=2, typical=(0.5, 1.0)),
        free("eps_loss", "push to repeat a deck after a loss", mean=(0, 2), spread=2, typical=(-0.7, 1.0)),
        RETENTION,
        # Any change of w can be undone by consistency and the two pushes, so only its prior sets their scale.
        bounded("w", "weight of value against perseverance", mean=(0.5, 0.3), spread=0.3, typical=(0.5, 0.2)),
    ),
    start=_vpp_start,
    policy=_vpp_policy,
    update=_vpp_update,
    after=_after,
    broadcasts=True,
    summary="Value-Plus-Perseverance",
    paper="Worthy, Pang & Byrne, 2013",
)

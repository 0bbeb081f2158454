"""The Expectancy Valence model.

P(deck) = softmax((trial / 10)^consistency value)
value[deck] += learning_rate ((1 - w) gain - w loss - value[deck])
"""

from typing import Any

import jax.numpy as jnp
from jax import Array

from riskjax.agents.agent import Agent, State, power
from riskjax.agents.policies import Softmax
from riskjax.agents.pvl import LEARNING_RATE
from riskjax.parameters import bounded
from riskjax.tasks import Igt
from riskjax.tasks.decks import pick
from riskjax.tasks.igt import Card


def _start(p: Any) -> State:
    return {"value": jnp.zeros(4), "trial": jnp.ones(())}


def _policy(p: Any, state: State, card: Card) -> Softmax:
    return Softmax(power(state["trial"] / 10, p.consistency) * state["value"])


def _errors(p: Any, state: State, card: Card) -> Array:
    return (1 - p.w) * card.gain - p.w * card.loss - state["value"]


def _update(p: Any, state: State, card: Card) -> State:
    change = jnp.where(card.chosen, p.learning_rate * _errors(p, state, card), 0)
    return {"value": state["value"] + change, "trial": state["trial"] + 1}


EV = Agent(
    name="ev",
    task=Igt(),
    parameters=(
        bounded("w", "attention to losses", typical=(-0.3, 0.4)),
        LEARNING_RATE,
        bounded("consistency", "growth of consistency over trials", -2, 2, typical=(0.4, 0.3)),
    ),
    start=_start,
    policy=_policy,
    update=_update,
    before=lambda p, state, card: {"value": state["value"]},
    after=lambda p, state, card: {"prediction_error": pick(_errors(p, state, card), card.choice)},
    broadcasts=True,
    needs_gain_and_loss=True,
    summary="Expectancy Valence",
    paper="Busemeyer & Stout, 2002",
)

"""Value plus Sequential Exploration.

    P(deck) = softmax((3^consistency - 1) (value + bonus))

Values decay, and the chosen one adds gain^alpha - loss^alpha. Choosing a deck empties its exploration
bonus, and the others' bonuses move toward phi.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array

from riskjax.agents.agent import Agent, State, power
from riskjax.agents.policies import Softmax
from riskjax.agents.pvl import CONSISTENCY, RETENTION, sensitivity
from riskjax.parameters import bounded
from riskjax.tasks import Igt
from riskjax.tasks.igt import Card


def _start(p: Any) -> State:
    return {"value": jnp.zeros(4), "bonus": jnp.full(4, p.phi)}


def _policy(p: Any, state: State, card: Card) -> Softmax:
    return Softmax(sensitivity(p) * (state["value"] + state["bonus"]))


def _utility(p: Any, card: Card) -> Array:
    return power(card.gain, p.alpha) - power(card.loss, p.alpha)


def _update(p: Any, state: State, card: Card) -> State:
    return {
        "value": p.retention * state["value"] + jnp.where(card.chosen, _utility(p, card), 0),
        "bonus": jnp.where(card.chosen, 0, state["bonus"] + p.exploration_rate * (p.phi - state["bonus"])),
    }


VSE = Agent(
    name="vse",
    task=Igt(),
    parameters=(
        bounded("alpha", "curvature of utility", typical=(-0.3, 0.4)),
        RETENTION,
        bounded("exploration_rate", "rate at which the bonus returns", typical=(-0.3, 0.4)),
        bounded("phi", "the exploration bonus's limit", -10, 10, mean=(0, 1), spread=1, typical=(0.1, 0.2)),
        CONSISTENCY,
    ),
    start=_start,
    policy=_policy,
    update=_update,
    after=lambda p, state, card: {"utility": _utility(p, card)},
    broadcasts=True,
    needs_gain_and_loss=True,
    summary="Value plus Sequential Exploration",
    paper="Ligneul, 2019",
)

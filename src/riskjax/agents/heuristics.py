"""Two models of the IGT that learn no value.

wsls:       the same deck again with chance p_stay after a net of 0 or more, and 1 - p_shift after a loss
deck_bias:  P(deck) = softmax(bias_a, bias_b, bias_c, 0)
"""

from typing import Any

import jax.numpy as jnp

from riskjax.agents.agent import Agent, State
from riskjax.agents.policies import Softmax
from riskjax.parameters import bounded, free
from riskjax.tasks import Igt
from riskjax.tasks.igt import Card


def _react(p: Any, state: State, card: Card) -> State:
    def log_odds(chance: Any) -> Any:
        chance = jnp.clip(chance, 1e-7, 1 - 1e-7)
        return jnp.log(chance / (1 - chance))

    staying = jnp.where(card.net >= 0, log_odds(p.p_stay), -log_odds(p.p_shift)) + jnp.log(3)
    return {"preference": jnp.where(card.chosen, staying, 0)}


def _choose(p: Any, state: State, card: Card) -> Softmax:
    return Softmax(state["preference"])


WSLS = Agent(
    name="wsls",
    task=Igt(),
    parameters=(
        bounded("p_stay", "chance of staying after a gain", mean=(0, 1.5), spread=1, typical=(-0.1, 0.8)),
        bounded("p_shift", "chance of shifting after a loss", mean=(0, 1.5), spread=1, typical=(0.7, 0.6)),
    ),
    start=lambda p: {"preference": jnp.zeros(4)},
    policy=_choose,
    update=_react,
    broadcasts=True,
    summary="Win-stay, lose-shift",
    paper="Worthy, Hawthorne & Otto, 2013",
)
DECK_BIAS = Agent(
    name="deck_bias",
    task=Igt(),
    parameters=tuple(
        free(f"bias_{deck.lower()}", f"log-odds of deck {deck} against D", mean=(0, 2), spread=1.5) for deck in "ABC"
    ),
    start=lambda p: {"preference": jnp.stack([p.bias_a, p.bias_b, p.bias_c, 0 * p.bias_a])},
    policy=_choose,
    update=lambda p, state, card: state,
    broadcasts=True,
    summary="A fixed chance for each deck",
    paper="Busemeyer & Stout, 2002",
)

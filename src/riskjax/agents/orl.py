"""Outcome-Representation Learning, for free choice and for play or pass.

    P(deck) = softmax(value + beta_f frequency + beta_p perseverance)
    P(play) = logistic(value + beta_f frequency + beta_b), for the deck offered

A deck's value learns its net outcome, and its frequency learns the outcome's sign. The other decks'
frequencies learn a third of the opposite sign, at the opposite learning rate.
"""

import math
from dataclasses import replace
from typing import Any

import jax.numpy as jnp
from jax import Array

from riskjax.agents.agent import Agent, State
from riskjax.agents.policies import Logistic, Softmax
from riskjax.parameters import Priors, bounded, free
from riskjax.tasks import Igt, PlayPass
from riskjax.tasks.decks import one_hot, pick
from riskjax.tasks.igt import Card
from riskjax.tasks.play_pass import Offer

A_REW = bounded("a_rew", "learning rate after a gain", mean=(0, 1.5), spread=1, typical=(-0.9, 0.4))
A_PUN = bounded("a_pun", "learning rate after a loss", mean=(0, 1.5), spread=1, typical=(-1.6, 0.3))
BETA_F = free("beta_f", "weight of win frequency", mean=(0, 3), spread=2, typical=(1.3, 1.4))


def _errors(state: State, net: Array) -> State:
    """Each deck's prediction errors, had it dealt this outcome."""
    return {"prediction_error": net - state["value"], "frequency_error": jnp.sign(net) - state["frequency"]}


def _learn(p: Any, state: State, deck: Array, net: Array) -> State:
    own, other = jnp.where(net >= 0, p.a_rew, p.a_pun), jnp.where(net >= 0, p.a_pun, p.a_rew)
    errors, chosen = _errors(state, net), one_hot(deck)
    fictive = other * (-jnp.sign(net) / 3 - state["frequency"])
    return {
        "value": state["value"] + jnp.where(chosen, own * errors["prediction_error"], 0),
        "frequency": state["frequency"] + jnp.where(chosen, own * errors["frequency_error"], fictive),
    }


def _start(p: Any) -> State:
    zeros = jnp.zeros(4)
    return {"value": zeros, "frequency": zeros, "perseverance": zeros}


def _policy(p: Any, state: State, card: Card) -> Softmax:
    return Softmax(state["value"] + p.beta_f * state["frequency"] + p.beta_p * state["perseverance"])


def _update(p: Any, state: State, card: Card) -> State:
    perseverance = jnp.where(card.chosen, 1, state["perseverance"]) * jnp.exp(-math.log(3) * p.k)
    return _learn(p, state, card.choice, card.net) | {"perseverance": perseverance}


def _after(p: Any, state: State, card: Card) -> State:
    return {name: pick(error, card.choice) for name, error in _errors(state, card.net).items()}


ORL = Agent(
    name="orl",
    task=Igt(),
    parameters=(
        A_REW,
        A_PUN,
        bounded("k", "decay of perseverance", 0, 5, mean=(0, 1.5), spread=1, typical=(-1.1, 0.4)),
        BETA_F,
        free("beta_p", "weight of perseverance", spread=8, typical=(0.2, 2.0)),
    ),
    start=_start,
    policy=_policy,
    update=_update,
    after=_after,
    broadcasts=True,
    summary="Outcome-Representation Learning",
    paper="Haines, Vassileva & Ahn, 2018",
)


def _offer_start(p: Any) -> State:
    return {"value": jnp.zeros(4), "frequency": jnp.zeros(4)}


def _offer_policy(p: Any, state: State, offer: Offer) -> Logistic:
    return Logistic(pick(state["value"] + p.beta_f * state["frequency"], offer.deck) + p.beta_b)


def _offer_update(p: Any, state: State, offer: Offer) -> State:
    learnt = _learn(p, state, offer.deck, offer.net)
    return {name: jnp.where(offer.choice == 1, learnt[name], state[name]) for name in state}


def _offer_after(p: Any, state: State, offer: Offer) -> State:
    return {name: offer.choice * pick(error, offer.deck) for name, error in _errors(state, offer.net).items()}


ORL_PLAY_PASS = Agent(
    name="orl_play_pass",
    task=PlayPass(),
    parameters=(
        A_REW,
        A_PUN,
        replace(BETA_F, priors=Priors.weak((0, 5), 5)),
        free("beta_b", "bias toward playing", mean=(0, 3), spread=2, typical=(0.8, 0.6)),
    ),
    start=_offer_start,
    policy=_offer_policy,
    update=_offer_update,
    after=_offer_after,
    broadcasts=True,
    summary="ORL for the play-or-pass task",
    paper="Haynes et al., 2024",
)

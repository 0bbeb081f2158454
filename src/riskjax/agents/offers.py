"""Any agent of the free-choice IGT, on the task that offers a deck. It learns on a play alone.

P(play) = logistic(the agent's log-odds for the deck offered + bias)
"""

from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from riskjax.agents.agent import Agent, Rule
from riskjax.agents.policies import Logistic
from riskjax.errors import InputError
from riskjax.parameters import free
from riskjax.tasks import Igt, PlayPass
from riskjax.tasks.decks import pick
from riskjax.tasks.igt import Card
from riskjax.tasks.play_pass import Offer

BIAS = free("bias", "bias toward playing", mean=(0, 3), spread=2, typical=(0.8, 0.6))


@dataclass(frozen=True)
class _OnCard:
    """The task shows one amount, which is the card's gain or its loss."""

    rule: Rule

    def __call__(self, p: Any, state: Any, offer: Offer) -> Any:
        return self.rule(p, state, Card(offer.deck, jnp.maximum(offer.net, 0), jnp.maximum(-offer.net, 0)))


class _Policy(_OnCard):
    def __call__(self, p: Any, state: Any, offer: Offer) -> Logistic:
        return Logistic(pick(super().__call__(p, state, offer).logits, offer.deck) + p.bias)


class _Update(_OnCard):
    """A state's entry named `trial` is a clock, and runs on a pass too."""

    def __call__(self, p: Any, state: Any, offer: Offer) -> Any:
        learnt = super().__call__(p, state, offer)
        passed = state | {"trial": learnt["trial"]} if isinstance(state, dict) and "trial" in state else state
        return jax.tree.map(partial(jnp.where, offer.choice == 1), learnt, passed)


class _After(_OnCard):
    def __call__(self, p: Any, state: Any, offer: Offer) -> Any:
        return {name: offer.choice * value for name, value in super().__call__(p, state, offer).items()}


def play_pass(agent: Agent) -> Agent:
    if not isinstance(agent.task, Igt) or BIAS.name in (*agent.names, *agent.switches):
        raise InputError(f"{agent.name} cannot take :play_pass, which needs a free-choice IGT model with no bias.")
    shared = {one.name: getattr(agent.task, one.name) for one in fields(PlayPass) if one.name != "trials"}
    return replace(
        agent,
        task=PlayPass(**shared),
        parameters=(*agent.parameters, BIAS),
        policy=_Policy(agent.policy),
        update=_Update(agent.update),
        before=agent.before and _OnCard(agent.before),
        after=agent.after and _After(agent.after),
        needs_gain_and_loss=False,
        typical_source="",
    )

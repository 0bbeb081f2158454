"""The summary score as a generative model: a good deck is chosen with a fixed chance `theta`.

The two decks of a kind are equally likely, so the likelihood is the binomial one times a constant.
"""

from dataclasses import replace
from typing import Any

import jax.numpy as jnp

from riskjax.agents.agent import Agent, State
from riskjax.agents.policies import Softmax
from riskjax.parameters import Prior, bounded
from riskjax.tasks import Igt


def _start(p: Any) -> State:
    theta = jnp.clip(p.theta, 1e-7, 1 - 1e-7)
    return {"preference": jnp.log(jnp.stack([1 - theta, 1 - theta, theta, theta]))}


THETA = bounded("theta", "chance of choosing a good deck", mean=(0, 1), spread=1, typical=(0.2, 0.4))

GOOD_DECKS = Agent(
    name="good_decks",
    task=Igt(),
    parameters=(replace(THETA, published=THETA.published._replace(sigma=Prior("Uniform", (0, 5)))),),
    start=_start,
    policy=lambda p, state, card: Softmax(state["preference"]),
    update=lambda p, state, card: state,
    broadcasts=True,
    summary="Binomial share of good decks",
    paper="Sullivan-Toole, Haines, Dale & Olino, 2022",
)

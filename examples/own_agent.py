"""Your own model: Q-learning with a bonus for repeating a choice. It gets pooling, sessions and all the rest."""

import jax.numpy as jnp

import riskjax as rj
from riskjax.agents import Softmax
from riskjax.parameters import bounded, free, positive


def start(p):
    return {"value": jnp.zeros(4), "last": jnp.zeros(4)}


def policy(p, state, card):
    return Softmax(p.beta * state["value"] + p.stickiness * state["last"])


def update(p, state, card):
    error = card.net - state["value"][card.choice]
    return {"value": state["value"] + p.learning_rate * error * card.chosen, "last": 1.0 * card.chosen}


parameters = (
    bounded("learning_rate", "how fast values change", typical=(-1.0, 0.4)),
    positive("beta", "inverse temperature"),
    free("stickiness", "bonus for repeating the last choice"),
)
sticky = rj.Agent("sticky", rj.tasks.Igt(), parameters, start, policy, update)

if __name__ == "__main__":
    data = rj.simulate(sticky, people=24, sessions=2)
    fit = rj.fit(sticky, data)
    print(fit.verdict(), fit.reliability().round(2), sep="\n")
    print(rj.compare([sticky, "pvl_delta"], data.select(sessions=[1])))

"""Agents whose posteriors are known in closed form, or are quick to find."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import pandas as pd

import riskjax as rj
from riskjax.parameters import free


class Score(NamedTuple):
    value: object

    def log_prob(self, trial):
        return self.value


def _nothing(*_):
    return {}


def toy(name, parameters, log_likelihood):
    """An agent whose log-likelihood on a trial is any function of its parameters and the trial's `net`."""

    def policy(p, state, card):
        return Score(log_likelihood(p, card.net))

    return rj.Agent(name, rj.tasks.Igt(payscale=1), parameters, _nothing, policy, _nothing)


NOISE = 0.7
GAUSSIAN = toy(
    "gaussian",
    [free("x", "mean")],
    lambda p, y: -(((y - p.x) / NOISE) ** 2) / 2 - np.log(NOISE * np.sqrt(2 * np.pi)),
)
TWO_MODES = toy(
    "two_modes",
    [free("x", "first"), free("y", "second")],
    lambda p, share: jnp.logaddexp(
        jnp.log(share) - ((p.x - 4) ** 2 + (p.y - 3) ** 2) / 0.02 - jnp.log(0.01),
        jnp.log1p(-share) - ((p.x + 4) ** 2 + (p.y + 3) ** 2) / 0.5 - jnp.log(0.25),
    ),
)


def measurements(values):
    """A cohort of one trial per person and session, from [person, session]; NaN is a missed session."""
    person, session = np.nonzero(~np.isnan(values))
    y = values[person, session]
    columns = {"subject": [f"p{n}" for n in person], "session": session + 1, "trial": 1, "choice": 1}
    return rj.Cohort("igt", pd.DataFrame(columns | {"gain": np.maximum(y, 0), "loss": np.maximum(-y, 0)}))

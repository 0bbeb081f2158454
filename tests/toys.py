"""Agents whose posteriors are known in closed form, or are quick to find."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import scipy.stats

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
    [free("x", "mean", mean=(0, 1), spread=1)],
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


# One linear function of two parameters, which differs by the trial's deck, so that both can be told apart.
PAIR = rj.Agent(
    "pair",
    rj.tasks.Igt(payscale=1),
    [free("x", "first", mean=(0, 1), spread=1), free("y", "second", mean=(0, 1), spread=1)],
    _nothing,
    lambda p, state, card: Score(
        -(((card.net - p.x * (card.choice == 0) - p.y * (card.choice + 1) / 2) / NOISE) ** 2) / 2
    ),
    _nothing,
)
LOADINGS = np.array([[1, 0.5], [0, 1]])


def pairs(values):
    """A cohort for `PAIR` from [person, session, 2]."""
    first, second = (
        measurements(values[..., index]).trials.assign(trial=index + 1, choice=index + 1) for index in (0, 1)
    )
    return rj.Cohort("igt", pd.concat([first, second]).sort_index(kind="stable").reset_index(drop=True))


def exact(y, mu=(-3, 3), sigma=(0.002, 5)):
    """For `GAUSSIAN`, on a grid of (mu, sigma): the posterior weights, and each person's marginal log-likelihood."""
    mu, sigma = np.meshgrid(np.linspace(*mu, 101), np.linspace(*sigma, 300))
    marginal = scipy.stats.norm(mu, np.hypot(sigma, NOISE)).logpdf(y[:, :, None])
    weight = scipy.special.softmax(marginal.sum(0) - mu**2 / 2 - sigma**2 / 2)
    return mu, sigma, weight, marginal


def assert_moments(draws, values, weight):
    mean = (weight * values).sum()
    sd = np.sqrt((weight * (values - mean) ** 2).sum())
    assert abs(draws.mean() - mean) < 0.1 * sd
    assert float(draws.std()) == pytest.approx(sd, rel=0.1)


def measurements(values):
    """A cohort of one trial per person and session, from [person, session]; NaN is a missed session."""
    person, session = np.nonzero(~np.isnan(values))
    y = values[person, session]
    columns = {"subject": [f"p{n}" for n in person], "session": session + 1, "trial": 1, "choice": 1}
    return rj.Cohort("igt", pd.DataFrame(columns | {"gain": np.maximum(y, 0), "loss": np.maximum(-y, 0)}))

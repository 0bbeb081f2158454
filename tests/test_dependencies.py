"""A short use of the libraries that a default fit leaves alone, for the run at their lowest versions."""

import numpy as np
import pytest
from toys import GAUSSIAN, NOISE, measurements

import riskjax as rj


def test_blackjax_and_optax():
    values = np.array([[1.0], [-2.0]])
    fit = rj.fit(GAUSSIAN, measurements(values), pooling="none", sampler="nuts", draws=200, max_rounds=1)
    table = fit.subjects()
    share = 1.25**2 / (1.25**2 + NOISE**2)  # Of the data, against the prior.
    assert list(table["mean"]) == pytest.approx(share * values[:, 0], abs=0.2)
    assert list(table["sd"]) == pytest.approx([share**0.5 * NOISE] * 2, abs=0.15)

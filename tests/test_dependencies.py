"""A short use of the libraries that a default fit leaves alone, for the run at their lowest versions."""

import numpy as np
import pytest
from toys import GAUSSIAN, NOISE, measurements

import riskjax as rj


def test_blackjax_and_optax():
    values = np.array([[1.0], [-2.0]])
    fit = rj.fit(GAUSSIAN, measurements(values), pooling="none", sampler="nuts", draws=200, max_rounds=1)
    table = fit.subjects()
    assert list(table["mean"]) == pytest.approx(values[:, 0], abs=0.2)
    assert list(table["sd"]) == pytest.approx([NOISE, NOISE], abs=0.15)

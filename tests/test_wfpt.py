from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pandas as pd
import pytest
import scipy.stats
from scipy.special import expit, logsumexp

from riskjax import wfpt
from riskjax.agents import Diffusion

TABLE = pd.read_csv(Path(__file__).parent / "reference/wfpt.csv")
SETTINGS = np.array([(1.0, 1.5, 0.4), (-3.0, 0.6, 0.8), (0.0, 2.0, 0.3), (6.0, 3.0, 0.9), (-0.5, 8.0, 0.1)])


@pytest.mark.parametrize(("wide", "tolerance"), [(True, 1e-8), (False, 1e-4)])
def test_values_and_gradients(wide, tolerance):
    with jax.enable_x64(wide):
        inputs = TABLE[["t", "v", "a", "w"]].to_numpy().T
        value, gradient = jax.jit(jax.vmap(jax.value_and_grad(wfpt.log_density, range(4))))(*inputs)
    expected = TABLE[["log_density_lower", "d_t", "d_v", "d_a", "d_w"]].to_numpy().T
    assert (np.abs(np.array([value, *gradient]) - expected) / np.maximum(np.abs(expected), 1)).max() < tolerance


def quadrature(start, end, v, a, w):
    """Gauss-Legendre in log time."""
    nodes, weights = np.polynomial.legendre.leggauss(600)
    low, high = np.log(start), np.log(end)
    log_t = low + (high - low) * (nodes + 1) / 2
    with jax.enable_x64():
        density = np.asarray(jax.jit(wfpt.log_density)(np.exp(log_t), *(np.asarray(x)[:, None] for x in (v, a, w))))
    return logsumexp(density + log_t + np.log(weights * (high - low) / 2), axis=1)


def test_density_integrates_to_the_choice_probability():
    v, a, w = SETTINGS.T
    drift = np.where(v == 0, 1e-9, v)
    known = (np.exp(-2 * drift * a * w) - np.exp(-2 * drift * a)) / -np.expm1(-2 * drift * a)
    np.testing.assert_allclose(np.exp(quadrature(1e-6, 2000, v, a, w)), known, rtol=1e-6)
    np.testing.assert_allclose(wfpt.probability(v, a, w), known, rtol=1e-5)


@pytest.mark.parametrize(("wide", "tolerance"), [(True, 1e-8), (False, 1e-3)])
@pytest.mark.parametrize("start", [1e-7, 0.15])
def test_mass_in_a_window_even_when_it_is_tiny(wide, tolerance, start):
    rng = np.random.default_rng(0)
    v, a, w = rng.normal(0, 8, 300), np.exp(rng.uniform(-1.5, 3, 300)), rng.uniform(0.05, 0.95, 300)
    expected = quadrature(start, 4.9, v, a, w)
    with jax.enable_x64(wide):
        value, gradient = jax.jit(jax.vmap(jax.value_and_grad(wfpt.log_mass, range(5))))(
            start + 0 * v, 4.9 + 0 * v, v, a, w
        )
    assert expected.min() < -200
    np.testing.assert_allclose(value, expected, rtol=tolerance, atol=tolerance)
    assert np.isfinite(gradient).all()


def test_sampler_matches_the_density():
    law = wfpt.Wiener(*SETTINGS.T, 0.3)
    draws = np.asarray(jax.jit(lambda key: law.sample(key, (20_000,)))(jax.random.key(0)))
    times = np.geomspace(1e-4, 200, 8000)
    grid = np.r_[-0.3 - times[::-1], 0.3 + times]
    density = np.exp(np.asarray(jax.jit(law.log_prob)(grid[:, None]), float))
    cdf = scipy.integrate.cumulative_trapezoid(density, grid, axis=0, initial=0)
    np.testing.assert_allclose(cdf[-1], 1, atol=1e-3)
    for sample, own in zip(draws.T, cdf.T, strict=True):
        assert scipy.stats.kstest(sample, lambda x, own=own: np.interp(x, grid, own)).pvalue > 0.01


def test_no_passage_before_time_zero():
    assert (wfpt.log_density(np.array([0.0, -1.0]), 1, 1, 0.5) == -np.inf).all()


def test_rounding_makes_no_false_mode_far_out_in_the_prior():
    rng, count = np.random.default_rng(1), 200_000
    v, a, w = (
        rng.normal(size=count) * 10 ** rng.uniform(-3, 2.5, count),
        25 * expit(rng.normal(-1.6, 3, count)),
        expit(rng.normal(0, 8, count)),
    )
    rt = 0.201 + 4.7 * rng.uniform(size=count) ** 4
    inputs = np.float32([v, a, w, rt * expit(rng.normal(1, 3, count)), rt, rng.integers(2, size=count)])

    @jax.jit
    def log_prob(v, a, w, t0, rt, choice):
        return Diffusion(v, a, w, t0, (0.2, 5)).log_prob(SimpleNamespace(rt=rt, choice=choice))

    single = np.asarray(log_prob(*inputs))
    inputs[2] = inputs[2].clip(1e-3, 1 - 1e-3)
    with jax.enable_x64():
        double = np.asarray(log_prob(*inputs.astype(float)))
    assert not np.isnan(single).any()
    assert np.abs(single - double)[np.maximum(single, double) > -20].max() < 0.5

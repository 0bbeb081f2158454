"""The samplers against posteriors that are known exactly, against each other, and by calibration."""

import os
import threading
from concurrent.futures import CancelledError
from dataclasses import replace

import jax
import numpy as np
import numpyro
import pytest
import scipy.stats
from arviz_stats.base import array_stats
from numpyro import distributions as dist
from toys import GAUSSIAN, NOISE, TWO_MODES, measurements, toy

import riskjax as rj
from riskjax.fitting import call
from riskjax.inference import blocked, demc, diagnostics, flows, group_moves, runtime
from riskjax.inference.request import Request
from riskjax.inference.target import State
from riskjax.parameters import free, positive

RNG = np.random.default_rng(0)
Y = 0.5 + 0.6 * RNG.normal(size=(12, 1)) + NOISE * RNG.normal(size=(12, 1))


def exact(y):
    """On a grid of (mu, sigma): the posterior weights, and each person's marginal log-likelihood."""
    mu, sigma = np.meshgrid(np.linspace(-3, 3, 301), np.linspace(0.005, 5, 500))
    marginal = scipy.stats.norm(mu, np.hypot(sigma, NOISE)).logpdf(y[:, :, None])
    weight = np.exp(marginal.sum(0)) * scipy.stats.norm.pdf(mu) * scipy.stats.halfcauchy.pdf(sigma)
    return mu, sigma, weight / weight.sum(), marginal


def assert_moments(draws, values, weight):
    mean = (weight * values).sum()
    sd = np.sqrt((weight * (values - mean) ** 2).sum())
    assert abs(draws.mean() - mean) < 0.1 * sd
    assert float(draws.std()) == pytest.approx(sd, rel=0.1)


@pytest.mark.parametrize("sampler", ["auto", "nuts", "de"])
def test_a_normal_hierarchy(sampler):
    fit, (mu, sigma, weight, _) = rj.fit(GAUSSIAN, measurements(Y), sampler=sampler), exact(Y)
    assert fit.converged
    assert_moments(fit.variable("mu"), mu, weight)
    assert_moments(fit.variable("sigma"), sigma, weight)
    person = (weight * (mu * NOISE**2 + Y[0] * sigma**2) / (NOISE**2 + sigma**2)).sum()
    assert fit.subjects()["mean"][0] == pytest.approx(person, abs=0.04)


def sampler_of(setup):
    request = Request(np.random.default_rng(1), 1000, 50, (), runtime.progress_bar(False), {})
    return blocked.Sampler(setup.problem, request)


@pytest.mark.parametrize("flowing", [False, True])
def test_slides_and_flows_keep_the_posterior_along_a_curved_ridge(flowing, monkeypatch):
    """The data see only x exp(u) + v. With x and v normal given u, the group's posterior is found by weighting."""
    parameters = [free("x", "scaled"), positive("u", "scale"), free("v", "added")]
    agent = toy("product", parameters, lambda p, y: -(((y - p.x * p.u - p.v) / 0.3) ** 2) / 2)
    y, rng = 2 + Y[:6], np.random.default_rng(0)
    priors = {"x": {"sigma": "HalfNormal(1)"}, "v": {"mu": "Normal(0, 0.3)", "sigma": "HalfNormal(0.3)"}}
    monkeypatch.setattr(blocked, "LARGE", 0 if flowing else 100)
    sampler = sampler_of(call.set_up(agent, measurements(y), priors=priors))
    sampler.slowness = 2
    sampler.warm_up()
    draws = sampler.sample(8000)
    assert sampler.carry.edges[3:5] == pytest.approx([0.1 if flowing else 0.5, 0.5])
    assert np.abs(sampler.carry.ridge.surface[:, 0]).max() > 0

    mu = rng.normal(size=(3, 200_000)) * [[1], [1], [0.3]]
    sigma = np.abs(rng.normal(size=mu.shape)) * [[1], [0.2], [0.3]]
    nodes, weights = np.polynomial.hermite_e.hermegauss(15)
    u = np.exp(mu[1] + sigma[1] * nodes[:, None])
    law = scipy.stats.norm(mu[0] * u + mu[2], np.sqrt((sigma[0] * u) ** 2 + sigma[2] ** 2 + 0.09))
    weight = np.prod([weights @ law.pdf(one) for one in y[:, 0]], axis=0)
    for found, values in zip(draws.group.reshape(6, -1), [*mu, *sigma], strict=True):
        assert_moments(found, values, weight / weight.sum())


def test_a_flow_can_be_undone_and_knows_its_jacobian():
    agent, rng = toy("two", [free("x", "first"), free("y", "second")], lambda p, y: 0 * p.x), np.random.default_rng(0)
    population = call.set_up(agent, measurements(np.ones((2, 2)))).problem.population
    flow = flows.Flow(*(part + 0.3 * rng.normal(size=part.shape) for part in flows.still(population)))
    old, new = jax.numpy.asarray(rng.uniform(0.3, 0.9, (2, *population.broad.shape, 1)))

    @jax.jit
    def moved(scores, old, new):
        mean, sd = population.moments(new)
        shift, log_jacobian = flows.move(population, flow, old, new, mean + sd * scores)
        return scores + shift / sd, log_jacobian.sum()

    scores = rng.normal(size=(2, 2, 1, 2))
    there, log_jacobian = moved(scores, old, new)
    assert np.abs(there - scores).max() > 0.1
    np.testing.assert_allclose(moved(there, new, old)[0], scores, atol=1e-5)
    matrix = jax.jacfwd(lambda scores: moved(scores, old, new)[0])(scores).reshape(8, 8)
    assert np.linalg.slogdet(matrix)[1] == pytest.approx(float(log_jacobian), abs=1e-4)


@jax.custom_vjp
def square(x):
    return x**2


square.defvjp(lambda x: (x**2, x), lambda x, weight: (2 * x * weight,))
NO_GRADIENT = toy("no_gradient", [free("x", "mean")], lambda p, y: -square((y - p.x) / NOISE) / 2)


@pytest.mark.parametrize("agent", [GAUSSIAN, NO_GRADIENT], ids=["flowing", "no gradient"])
def test_a_large_cohort_has_the_exact_posterior(agent):
    y = 0.5 + np.hypot(0.25, NOISE) * np.random.default_rng(4).normal(size=(200, 1))
    sampler, (mu, sigma, weight, _) = sampler_of(call.set_up(agent, measurements(y))), exact(y)
    sampler.warm_up()
    draws = sampler.sample(4000)
    assert sampler.flow.field.any() == (agent is GAUSSIAN)
    assert_moments(draws.group[0], mu, weight)
    assert_moments(draws.group[1], sigma, weight)


@pytest.mark.parametrize("ess", [300.0, 50.0])
def test_further_rounds_keep_the_posterior(ess):
    sampler = sampler_of(call.set_up(GAUSSIAN, measurements(Y)))
    sampler.warm_up()
    draws = sampler.extend(sampler.sample(4000), ess)
    mu, sigma, weight, _ = exact(Y)
    assert_moments(draws.group[0], mu, weight)
    assert_moments(draws.group[1], sigma, weight)

    before, slot = draws.latent.copy(), sampler.slot[3]
    sampler.refine(draws, np.array([3]), 32)
    assert np.flatnonzero((draws.latent != before).any(axis=(0, 1, 3, 4))).tolist() == [slot]
    variance = 1 / (NOISE**-2 + draws.group[1, 0] ** -2)
    scores = (
        draws.latent[0, 0, slot] - variance * (Y[3] / NOISE**2 + draws.group[0, 0] / draws.group[1, 0] ** 2)
    ) / variance**0.5
    assert scipy.stats.kstest(scores.ravel(), "norm").pvalue > 0.001


def test_held_out_people_is_the_exact_leave_one_out_density():
    fit, (_, _, weight, marginal) = rj.fit(GAUSSIAN, measurements(Y)), exact(Y)
    expected = -np.log((weight * np.exp(-marginal)).sum(axis=(1, 2)))
    np.testing.assert_allclose(rj.compare([fit, fit]).pointwise["gaussian (1)"], expected, atol=0.12)


def test_distant_narrow_modes_get_their_weights():
    shares = np.array([0.1, 0.3, 0.5, 0.9])
    fit = rj.fit(TWO_MODES, measurements(shares[:, None]), pooling="none")
    assert fit.converged
    np.testing.assert_allclose((fit.by_run("x") > 0).mean(axis=1), shares, atol=0.04)


@pytest.mark.parametrize("large", [100, pytest.param(0, marks=pytest.mark.slow)])
def test_three_sessions_groups_and_coupled_parameters_agree_with_nuts(large, monkeypatch):
    monkeypatch.setattr(blocked, "LARGE", large)
    agent = toy("sum", [free("x", "first"), free("y", "second")], lambda p, y: -((y - p.x - 0.5 * p.y) ** 2))
    rng = np.random.default_rng(2)
    y = rng.normal(size=(14, 1)) + 0.8 * rng.normal(size=(14, 3))
    y[0, 0] = y[1, 2] = np.nan
    data = measurements(y)
    people = data.runs[["subject"]].drop_duplicates().assign(group=["a", "b"] * 7, age=rng.normal(size=14))
    priors = {"*": {"sigma": "HalfNormal(1)"}, "y": {"lkj": 2}}
    options = {"formula": {"x": "~ group + age"}, "covariates": people, "group_sd": "group", "priors": priors}
    ours, nuts = (rj.fit(agent, data, sampler=sampler, **options) for sampler in ("auto", "nuts"))
    assert ours.converged and nuts.converged
    for name in ours.draws["posterior"].data_vars:
        (mean, sd), (other_mean, other_sd) = (
            (fit.variable(name).mean(("chain", "draw")), fit.variable(name).std(("chain", "draw")))
            for fit in (ours, nuts)
        )
        assert (abs(mean - other_mean) / sd).max() < 0.15, name
        assert abs(sd / other_sd - 1).max() < 0.12, name
    assert ours.subjects().query("not has_data")[["subject", "session"]].drop_duplicates().values.tolist() == [
        ["p0", 1],
        ["p1", 3],
    ]


def test_an_sd_near_zero_does_not_throw_the_coefficients():
    data, rng = measurements(np.ones((14, 3))), np.random.default_rng(0)
    people = data.runs[["subject"]].drop_duplicates().assign(group=["a", "b"] * 7)
    population = call.set_up(GAUSSIAN, data, formula="~ group", covariates=people, group_sd="group").problem.population
    group = np.zeros((*population.broad.shape, 2000), np.float32)
    sigma = population.split(group)[1]
    sigma[:], sigma[0, 2], group[-3:] = rng.uniform(0.1, 1, sigma.shape), np.geomspace(3e-4, 0.3, 2000), 0.95
    sd, rows = population.moments(group)[1], population.factor(group)
    scores = rng.normal(size=sd.shape)
    scores = np.stack([sum(weight[..., None] * scores[s] for s, weight in enumerate(row)) for row in rows])
    state = State((sd * scores).astype(np.float32), None, group)
    for noise in rng.normal(size=(20, group_moves.noise_size(population), 1, 2000)):
        state = jax.jit(group_moves.given_people)(noise, population, state)
    drawn = population.split(state.group)[0]
    assert np.abs(drawn).max() < 4 and (drawn[..., -1] != 0).all()


def test_calibration():
    """With truths drawn from the prior, their ranks among the draws are uniform."""
    agent, rng, ranks = rj.agent("ev", trials=40), np.random.default_rng(0), []
    for seed in range(24):
        mu, sigma = rng.normal(size=3), 0.2 * np.abs(rng.normal(size=3))
        population = {
            "mu": dict(zip(agent.names, mu, strict=True)),
            "sigma": dict(zip(agent.names, sigma, strict=True)),
        }
        data = rj.simulate(agent, people=6, seed=seed, **population)
        fit = rj.fit(agent, data, seed=seed, draws=100, max_rounds=1)
        group = [(fit.variable(name) < truth).mean(("chain", "draw")) for name, truth in (("mu", mu), ("sigma", sigma))]
        ranks.append([*group, [(fit.by_run(name)[0] < data.truth[name][0]).mean() for name in agent.names]])
    for kind in np.array(ranks).swapaxes(0, 1):
        assert scipy.stats.kstest(kind.ravel(), "uniform").pvalue > 0.01


def test_the_numpyro_model_is_the_same_posterior(small):
    model = rj.numpyro_model("orl", small)
    trace = numpyro.handlers.trace(numpyro.handlers.seed(jax.tree_util.Partial(model), 0)).get_trace()
    params = small.truth.assign(**{name: np.asarray(trace[name]["value"][0]) for name in rj.agent("orl").names})
    expected = rj.log_likelihood("orl", small, params)["log_likelihood"].sum()
    assert float(trace["responses"]["fn"].log_factor) == pytest.approx(expected, rel=1e-4)
    assert isinstance(trace["sigma_3"]["fn"].base_dist.base_dist, dist.HalfCauchy)


def test_de_mcmc_on_its_own():
    algorithm = demc.demc(lambda x: -((x[0] - x[1]) ** 2) / 0.02 - x[1] ** 2 / 2)

    def step(state, key):
        state, _ = algorithm.step(key, state)
        return state, state.position

    start = algorithm.init(jax.random.normal(jax.random.key(0), (2, 20, 3)))
    draws = np.asarray(jax.lax.scan(step, start, jax.random.split(jax.random.key(1), 2000))[1][500:])
    assert [(draws[:, 0] - draws[:, 1]).std(), draws[:, 1].std()] == pytest.approx([0.1, 1], rel=0.03)


def test_seeds_and_float64():
    data = measurements(Y)
    first, again, other = (rj.fit(GAUSSIAN, data, seed=seed, draws=100, max_rounds=1).by_run("x") for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).any()
    with jax.enable_x64():
        wide = rj.fit(replace(GAUSSIAN, name="wide"), data)
    assert wide.converged and wide.variable("x").dtype == np.float64


def test_diagnostics_agree_with_arviz():
    draws = np.random.default_rng(0).normal(size=(6, 4, 500))
    for index, rho in enumerate((0.0, 0.5, 0.9, 0.99, -0.4)):
        draws[index] = scipy.signal.lfilter([1], [1, -rho], draws[index])
    draws[5] = np.round(draws[5] * [[1], [1], [1], [2]])
    found, axes = diagnostics.mixing(draws), {"chain_axis": 1, "draw_axis": 2}
    np.testing.assert_allclose(found.r_hat, array_stats.rhat(draws, **axes), rtol=1e-4)
    np.testing.assert_allclose(found.ess_bulk, array_stats.ess(draws, method="bulk", **axes), rtol=1e-3)
    np.testing.assert_allclose(diagnostics.hdi(draws[1].ravel()), array_stats.hdi(draws[1].ravel(), 0.95))
    assert not diagnostics.mixing(np.zeros((1, 4, 500))).converged.any()


def test_a_likelihood_that_is_never_finite_is_an_error():
    broken = toy("broken", [free("x", "mean")], lambda p, y: jax.numpy.log(y) - p.x**2)
    with pytest.raises(rj.InputError, match="gives p1 a likelihood of 0 or NaN"):
        rj.fit(broken, measurements(np.array([[1.0], [-1.0]])), pooling="none")


def test_the_many_short_chains_of_a_gpu_sample_the_same_posterior(monkeypatch):
    monkeypatch.setattr(blocked, "_layout", lambda people, request: (1, 160))
    fit, (mu, sigma, weight, _) = rj.fit(GAUSSIAN, measurements(Y)), exact(Y)
    assert fit.converged and fit.variable("mu").shape == (4, 1000, 1)
    assert_moments(fit.variable("mu"), mu, weight)
    assert_moments(fit.variable("sigma"), sigma, weight)


def test_matrix_products_keep_full_precision_on_any_device():
    text = runtime.compiled()(lambda a: a @ a).program().lower(np.eye(3, dtype=np.float32)).as_text()
    assert "HIGHEST" in text


def test_threads_keep_the_callers_device():
    with jax.default_device(device := jax.devices()[-1]):
        assert runtime.in_parallel(lambda _: jax.config.values["jax_default_device"], range(2)) == [device] * 2


def test_a_failure_stops_work_nested_in_other_threads(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    started, stopped = threading.Event(), []

    def endless(_):
        started.set()
        with pytest.raises(CancelledError):
            while True:
                runtime.heed_interrupt()
        stopped.append(runtime.cores())

    def work(job):
        if job:
            return runtime.in_parallel(endless, range(2))
        started.wait()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        runtime.in_parallel(work, range(2))
    assert stopped == [1]


@pytest.mark.slow
def test_float32_holds_over_thousands_of_people():
    """Each person's log-likelihood is offset to the size of a real one, so that a plain sum would round badly."""
    y = 0.5 + np.hypot(0.6, NOISE) * np.random.default_rng(3).normal(size=(3000, 1))
    agent = toy("offset", [free("x", "mean")], lambda p, y: -(((y - p.x) / NOISE) ** 2) / 2 - 1000)
    fit = rj.fit(agent, measurements(y))
    mu, sigma = np.meshgrid(np.linspace(0.3, 0.7, 201), np.linspace(0.4, 0.8, 201))
    variance = sigma**2 + NOISE**2
    density = -len(y) / 2 * (np.log(variance) + (y.var() + (y.mean() - mu) ** 2) / variance)
    weight = np.exp(density - density.max()) * scipy.stats.norm.pdf(mu) * scipy.stats.halfcauchy.pdf(sigma)
    assert fit.converged and fit.variable("mu").dtype == np.float32
    assert_moments(fit.variable("mu"), mu, weight / weight.sum())
    assert_moments(fit.variable("sigma"), sigma, weight / weight.sum())

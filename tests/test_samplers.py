"""The samplers against posteriors that are known exactly, against each other, and by calibration."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pytest
import scipy.stats
from numpyro import distributions as dist
from toys import GAUSSIAN, LOADINGS, NOISE, PAIR, TWO_MODES, assert_moments, exact, measurements, pairs, toy

import riskjax as rj
from riskjax.fitting import call, psis
from riskjax.inference import blocked, demc, machine
from riskjax.inference.config import Config
from riskjax.inference.progress import progress_bar
from riskjax.inference.request import Request
from riskjax.parameters import free, positive
from riskjax.report import methods

RNG = np.random.default_rng(0)
Y = 0.5 + 0.6 * RNG.normal(size=(12, 1)) + NOISE * RNG.normal(size=(12, 1))
slow = pytest.mark.slow


@pytest.mark.parametrize("sampler", ["auto", pytest.param("nuts", marks=slow), "de"])
def test_a_normal_hierarchy(sampler):
    fit, (mu, sigma, weight, _) = rj.fit(GAUSSIAN, measurements(Y), sampler=sampler), exact(Y)
    assert fit.converged
    assert_moments(fit.variable("mu"), mu, weight)
    assert_moments(fit.variable("sigma"), sigma, weight)
    person = (weight * (mu * NOISE**2 + Y[0] * sigma**2) / (NOISE**2 + sigma**2)).sum()
    assert fit.subjects()["mean"][0] == pytest.approx(person, abs=0.04)
    text = methods.paragraph(fit.settings)
    assert f"Each of {fit.diagnostics['chains']} chains" in text and ("BlackJAX" in text) == (sampler == "nuts")
    assert all(0.1 < rate <= 1 for rate in fit.diagnostics["acceptance"].values())


@pytest.mark.parametrize("sampler", ["auto", pytest.param("nuts", marks=slow), pytest.param("de", marks=slow)])
def test_correlated_parameters_have_the_exact_posterior(sampler):
    """People can be integrated out, so draws from the prior are weighted by a normal likelihood."""
    rng = np.random.default_rng(1)
    y = rng.multivariate_normal([0.3, -0.2], [[1, 0.7], [0.7, 0.8]], 14) @ LOADINGS.T + NOISE * rng.normal(size=(14, 2))
    mu, sigma, r = rng.normal(size=(2, 400_000)), np.abs(rng.normal(size=(2, 400_000))), rng.uniform(-1, 1, 400_000)
    covariance = (sigma[:, None] * sigma * np.where(np.eye(2)[..., None], 1, r)).T
    covariance, offsets = LOADINGS @ covariance @ LOADINGS.T + NOISE**2 * np.eye(2), y - (LOADINGS @ mu).T[:, None]
    misfit = (offsets @ np.linalg.inv(covariance) * offsets).sum(axis=(1, 2))
    weight = scipy.special.softmax(-(misfit + len(y) * np.linalg.slogdet(covariance)[1]) / 2)
    fit = rj.fit(PAIR, pairs(y[:, None]), sampler=sampler)
    assert fit.converged and fit.variable("parameter_r").dims == ("chain", "draw", "parameter_pair")
    assert_moments(fit.variable("parameter_r"), r, weight)
    for index in (0, 1):
        assert_moments(fit.variable("mu")[..., index], mu[index], weight)
        assert_moments(fit.variable("sigma")[..., index], sigma[index], weight)
    row = fit.parameter_correlations().iloc[0]
    assert (row["first"], row["second"]) == ("x", "y") and row["p_positive"] == pytest.approx(
        weight @ (r > 0), abs=0.03
    )


@slow
def test_a_curved_ridge():
    """The data see only x exp(u) + v. With x and v normal given u, the group's posterior is found by weighting."""
    parameters = [free("x", "scaled"), positive("u", "scale"), free("v", "added")]
    agent = toy("product", parameters, lambda p, y: -(((y - p.x * p.u - p.v) / 0.3) ** 2) / 2)
    y, rng = 2 + Y[:6], np.random.default_rng(0)
    priors = {"x": {"sigma": "HalfNormal(1)"}, "v": {"mu": "Normal(0, 0.3)", "sigma": "HalfNormal(0.3)"}}
    fit = rj.fit(agent, measurements(y), priors=["hbayesdm", priors])
    draws = np.concatenate([fit.variable(name) for name in ("mu", "sigma")], axis=-1).T
    mu = rng.normal(size=(3, 200_000)) * [[1], [1], [0.3]]
    sigma = np.abs(rng.normal(size=mu.shape)) * [[1], [0.2], [0.3]]
    nodes, weights = np.polynomial.hermite_e.hermegauss(15)
    u = np.exp(mu[1] + sigma[1] * nodes[:, None])
    law = scipy.stats.norm(mu[0] * u + mu[2], np.sqrt((sigma[0] * u) ** 2 + sigma[2] ** 2 + 0.09))
    weight = np.prod([weights @ law.pdf(one) for one in y[:, 0]], axis=0)
    for found, values in zip(draws, [*mu, *sigma], strict=True):
        assert_moments(found, values, weight / weight.sum())


@jax.custom_vjp
def square(x):
    return x**2


square.defvjp(lambda x: (x**2, x), lambda x, weight: (2 * x * weight,))
NO_GRADIENT = toy("no_gradient", GAUSSIAN.parameters, lambda p, y: -square((y - p.x) / NOISE) / 2)


@slow
def test_a_large_cohort_has_the_exact_posterior_and_needs_no_gradient():
    y = 0.5 + np.hypot(0.25, NOISE) * np.random.default_rng(4).normal(size=(420, 1))
    fit, (mu, sigma, weight, _) = rj.fit(NO_GRADIENT, measurements(y)), exact(y, (0.2, 0.8), (0.002, 0.7))
    assert fit.converged and fit.diagnostics["chains"] == 4
    assert_moments(fit.variable("mu"), mu, weight)
    assert_moments(fit.variable("sigma"), sigma, weight)


def test_extending_keeps_the_kernel_and_the_posterior():
    request = Request(np.random.default_rng(1), 1000, 5, 50, (), progress_bar(False))
    attempts = blocked.sample(call.set_up(GAUSSIAN, measurements(Y)).problem, request)
    first = next(attempts)
    last_kept = first.draws.group.sigma[:, -1].copy()
    second = attempts.send(blocked.Shortfall(True, np.zeros(0, int), 500))
    assert second.run.warm_up == first.run.warm_up and second.run.sweeps > first.run.sweeps
    assert (second.draws.group.sigma[:, 40:-10] == last_kept[:, None]).all(axis=(0, 2, 3, 4)).sum() == 1
    # A kernel that is learnt from draws keeps none of them.
    earlier = second.draws.group.sigma.copy()
    third = attempts.send(blocked.Shortfall(True, np.zeros(0, int), 50))
    assert third.run.warm_up > second.run.warm_up + second.run.sweeps
    assert np.isin(third.draws.group.sigma, earlier).mean() < 0.01
    mu, sigma, weight, _ = exact(Y)
    for attempt in (second, third):
        assert_moments(attempt.draws.group.coefficients, mu, weight)
        assert_moments(attempt.draws.group.sigma, sigma, weight)


@pytest.mark.parametrize("refitting", [False, True])
def test_held_out_people_is_the_exact_leave_one_out_density(refitting, monkeypatch):
    if refitting:
        monkeypatch.setattr(psis, "reliability", lambda values: (np.ones(len(values)), np.arange(len(values)) < 2))
        monkeypatch.setattr(psis, "reweighted", lambda values, _: np.zeros(len(values)))
    fit, (_, _, weight, marginal) = rj.fit(GAUSSIAN, measurements(Y)), exact(Y)
    expected, people = -np.log((weight * np.exp(-marginal)).sum(axis=(1, 2))), slice(2 if refitting else None)
    found = rj.compare([fit, fit])
    np.testing.assert_allclose(found.pointwise["gaussian (1)"][people], expected[people], atol=0.12)
    assert not found.table["unreliable"].any()


def test_distant_narrow_modes_get_their_weights():
    shares = np.array([0.1, 0.3, 0.5, 0.9])
    fit = rj.fit(TWO_MODES, measurements(shares[:, None]), pooling="none")
    assert fit.converged
    np.testing.assert_allclose((fit.by_run("x") > 0).mean(axis=1), shares, atol=0.04)


def test_people_who_fall_short_alone_are_refined():
    request = Request(np.random.default_rng(1), 1000, 5, 50, (), progress_bar(False))
    attempts = blocked.sample(
        call.set_up(TWO_MODES, measurements(np.full((4, 1), 0.3)), pooling="none").problem, request
    )
    before = next(attempts).draws.latent.copy()
    draws, slot, run = attempts.send(blocked.Shortfall(False, np.array([2]), np.inf))
    assert np.flatnonzero((draws.latent != before).any(axis=(0, 1, 3, 4))).tolist() == [slot[2]]
    assert (draws.latent[0, 0, slot[2]] > 0).mean() == pytest.approx(0.3, abs=0.04) and run.refined == 1


@pytest.mark.slow
@pytest.mark.parametrize("seeds", [[0], [1, 2, 3, 4]])
def test_a_narrow_high_mode_is_never_reported_in_place_of_the_one_with_the_mass(seeds):
    """Each of 40 people has a narrow peak at +1.5, and a broad one at -1.5 with 1.6 times its mass."""
    density = jax.scipy.stats.norm.logpdf
    agent = toy(
        "rivals",
        [free("x", "mean")],
        lambda p, y: jnp.logaddexp(density(p.x, 1.5 + y, 0.03), density(p.x, y - 1.5, 0.25) + np.log(1.6)),
    )
    data, priors = (
        measurements(0.1 * np.random.default_rng(0).normal(size=(40, 1))),
        {"x": {"sigma": "HalfNormal(0.2)"}},
    )
    for seed in seeds:
        fit = rj.fit(agent, data, priors=["hbayesdm", priors], seed=seed)
        assert not fit.converged or (fit.variable("mu") < 0).all(), seed
        assert fit.converged or (fit.settings["exhausted"] and "stopped early" in fit.verdict()), seed


@slow
def test_three_sessions_groups_and_correlated_parameters_agree_with_nuts():
    rng = np.random.default_rng(2)
    y = rng.normal(size=(14, 1, 1)) + 0.8 * rng.normal(size=(14, 3, 2))
    y[0, 0] = y[1, 2] = np.nan
    data = pairs(y)
    people = data.runs[["subject"]].drop_duplicates().assign(group=["a", "b"] * 7, age=rng.normal(size=14))
    priors = {"y": {"lkj": 2}}
    options = {"formula": {"x": "~ group + age"}, "covariates": people, "group_sd": "group", "priors": priors}
    ours, nuts = (rj.fit(PAIR, data, sampler=sampler, **options) for sampler in ("auto", "nuts"))
    assert ours.converged and not nuts.diagnostics["unconverged_quantities"]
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


@slow
def test_calibration():
    """With truths drawn from the prior, their ranks among the draws are uniform."""
    agent, rng, ranks = rj.agent("ev", trials=40), np.random.default_rng(0), []
    for seed in range(24):
        mu, sigma = 2 * rng.normal(size=3), 1.5 * np.abs(rng.normal(size=3))
        r = scipy.stats.wishart(4, np.eye(3)).rvs(random_state=rng)
        r = (r / np.sqrt(np.outer(np.diag(r), np.diag(r))))[np.triu_indices(3, 1)]
        population = {
            "mu": dict(zip(agent.names, mu, strict=True)),
            "sigma": dict(zip(agent.names, sigma, strict=True)),
        }
        data = rj.simulate(
            agent, people=6, seed=seed, parameter_r=dict(zip(agent.typical_r, r, strict=True)), **population
        )
        fit = rj.fit(agent, data, seed=seed, draws=100, max_rounds=1)
        truths = {"mu": mu, "sigma": sigma, "parameter_r": r}
        group = [(fit.variable(name) < truth).mean(("chain", "draw")) for name, truth in truths.items()]
        ranks.append([*group, [(fit.by_run(name)[0] < data.truth[name][0]).mean() for name in agent.names]])
    for kind in np.array(ranks).swapaxes(0, 1):
        assert scipy.stats.kstest(kind.ravel(), "uniform").pvalue > 0.01


def test_the_numpyro_model_is_the_same_posterior(small):
    model = rj.numpyro_model("orl", small, priors="hbayesdm")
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


def test_a_seed_gives_the_same_draws_on_any_number_of_cores(monkeypatch):
    def draws(seed, cores):
        monkeypatch.setattr(machine, "cores", lambda: cores)
        return rj.fit(GAUSSIAN, measurements(Y), seed=seed, max_rounds=1).by_run("x")

    first = draws(1, 1)
    assert (first == draws(1, 2)).all() and (first == draws(1, 7)).all() and (first != draws(2, 1)).any()


@slow
def test_float64():
    with jax.enable_x64():
        wide = rj.fit(replace(PAIR, name="wide"), pairs(np.random.default_rng(0).normal(size=(8, 2, 2))))
    assert wide.converged and wide.variable("x").dtype == np.float64


def test_a_likelihood_that_is_never_finite_is_an_error():
    broken = toy("broken", [free("x", "mean")], lambda p, y: jax.numpy.log(y) - p.x**2)
    with pytest.raises(rj.InputError, match="gives p1 a likelihood of 0 or NaN"):
        rj.fit(broken, measurements(np.array([[1.0], [-1.0]])), pooling="none")


def test_nan_likelihoods_are_counted_and_fail_the_fit():
    broken = toy("broken", [free("x", "mean")], lambda p, y: jnp.log(y - p.x) - p.x**2)
    fit = rj.fit(broken, measurements(np.array([[1.0], [2.0]])), pooling="none")
    assert fit.diagnostics["undefined"] > 0 and not fit.converged and "NaN" in fit.verdict()


def test_the_verdict_names_a_prior_that_the_data_fight():
    fit = rj.fit(GAUSSIAN, measurements(Y + 8))
    assert "x.mu ~ Normal(0, 1)" in fit.verdict() or "x.sigma ~ HalfNormal(1)" in fit.verdict()
    assert not rj.fit(GAUSSIAN, measurements(Y)).diagnostics["prior_conflicts"]


def test_a_round_that_falls_short_is_kept_and_too_large_a_fit_is_refused(tmp_path, monkeypatch):
    setup, config = call.set_up(GAUSSIAN, measurements(Y)), Config(most_sweeps=1)
    call.sample(setup, max_rounds=2, checkpoint=tmp_path / "round.nc", config=replace(config, transports=0))
    kept = rj.load(tmp_path / "round.nc")
    assert kept.settings["rounds"] == 1 and not kept.converged
    monkeypatch.setattr(machine, "memory", lambda: 1e5)
    with pytest.raises(rj.InputError, match="GB of memory"):
        call.sample(setup)


@slow
def test_the_many_short_chains_of_a_gpu_sample_the_same_posterior(monkeypatch):
    monkeypatch.setattr(blocked, "on_cpu", lambda: False)
    fit, (mu, sigma, weight, _) = rj.fit(GAUSSIAN, measurements(Y)), exact(Y)
    assert fit.converged and fit.variable("mu").shape == (4, 1000, 1) and fit.diagnostics["chains"] == 100
    assert_moments(fit.variable("mu"), mu, weight)
    assert_moments(fit.variable("sigma"), sigma, weight)


@pytest.mark.slow
def test_float32_holds_over_thousands_of_people():
    """Each person's log-likelihood is offset to the size of a real one, so that a plain sum would round badly."""
    y = 0.5 + np.hypot(0.6, NOISE) * np.random.default_rng(3).normal(size=(3000, 1))
    agent = toy("offset", [free("x", "mean")], lambda p, y: -(((y - p.x) / NOISE) ** 2) / 2 - 1000)
    fit = rj.fit(agent, measurements(y), priors="hbayesdm")
    mu, sigma = np.meshgrid(np.linspace(0.3, 0.7, 201), np.linspace(0.4, 0.8, 201))
    variance = sigma**2 + NOISE**2
    density = -len(y) / 2 * (np.log(variance) + (y.var() + (y.mean() - mu) ** 2) / variance)
    weight = np.exp(density - density.max()) * scipy.stats.norm.pdf(mu) * scipy.stats.halfcauchy.pdf(sigma)
    assert fit.converged and fit.variable("mu").dtype == np.float32
    assert_moments(fit.variable("mu"), mu, weight / weight.sum())
    assert_moments(fit.variable("sigma"), sigma, weight / weight.sum())

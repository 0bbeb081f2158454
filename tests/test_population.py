"""The one definition of the population, against dense algebra written out from its equation."""

from dataclasses import replace

import jax
import numpy as np
import pytest
import scipy.linalg
import scipy.stats
from toys import GAUSSIAN, PAIR, measurements, pairs

import riskjax as rj
from riskjax.fitting.setup import set_up
from riskjax.inference import marginal
from riskjax.inference.kernels import coefficients
from riskjax.inference.sites import Normal, Sites
from riskjax.inference.target import State
from riskjax.parameters import FAMILIES, Prior
from riskjax.population import coordinates, correlations
from riskjax.population.definition import Group, Population


def random_group(rng, groups, sessions, size):
    def factor(count, *leading):
        return correlations.from_free(0.6 * rng.normal(size=(*leading, count * (count - 1) // 2)), count)[0]

    sigma = rng.uniform(0.3, 2, (1, groups, sessions, size))
    return Group(rng.normal(size=(1, sessions + 1, size)), sigma, factor(sessions, 1, size), factor(size, 1))


def covariance(group, g):
    roots = np.array([scipy.linalg.sqrtm(one @ one.T) for one in group.retest[0]])
    sigma, c = group.sigma[0, g], group.correlation[0] @ group.correlation[0].T
    return np.einsum("sp,tq,psu,qtu,pq->sptq", sigma, sigma, roots, roots, c).reshape(sigma.size, -1)


@pytest.mark.parametrize("sessions", [1, 2, 3])
def test_draws_density_and_conditionals_are_one_normal(sessions):
    rng, size = np.random.default_rng(sessions), 3
    group, effects = random_group(rng, 2, sessions, size), rng.normal(size=(sessions, 1, 2))
    population = Population.of(effects, np.array([0, 1]))
    latent = population.draw(group, rng.normal(size=(sessions, size, 1, 2)))
    given = jax.jit(lambda group: population.given_rest(group, group.precision(), latent, 0, slice(0, size)))(group)
    density = jax.jit(population.log_density)(group, latent)
    for person in (0, 1):
        mean = (group.coefficients[0, :sessions] + effects[..., person] * group.coefficients[0, -1]).ravel()
        dense, values, factor = covariance(group, person), latent[..., 0, person].ravel(), group.factor()[0, person]
        np.testing.assert_allclose(factor @ factor.T, dense, atol=1e-9)
        expected = scipy.stats.multivariate_normal(mean, dense).logpdf(values) + len(mean) / 2 * np.log(2 * np.pi)
        assert density[0, person] == pytest.approx(expected, rel=1e-3)
        precision = np.linalg.inv(dense)
        np.testing.assert_allclose(
            given[1][:, 0, person], -precision[:size, size:] @ (values - mean)[size:], rtol=2e-3, atol=1e-3
        )
        np.testing.assert_allclose(given[2][..., 0, person], precision[:size, :size], rtol=2e-3, atol=1e-3)
    for own, again in zip(group, jax.jit(coordinates.unflatten)(coordinates.flatten(group), group), strict=True):
        np.testing.assert_allclose(own, again, atol=1e-5)


def test_the_jacobian_of_partial_correlations():
    free = np.random.default_rng(0).normal(size=6).astype(np.float32) / 2
    matrix = jax.jit(jax.jacfwd(lambda x: correlations.values(correlations.from_free(x, 4)[0], correlations.pairs(4))))(
        free
    )
    factor, log_jacobian = correlations.from_free(free, 4)
    assert np.linalg.slogdet(matrix)[1] == pytest.approx(log_jacobian, abs=1e-4)
    np.testing.assert_allclose(correlations.to_free(factor), free, atol=1e-5)


def test_normal_algebra_with_people_last():
    rng = np.random.default_rng(0)
    precision, pull, x = scipy.stats.wishart(6, np.eye(4)).rvs(random_state=rng), *rng.normal(size=(2, 4))

    @jax.jit
    def found(pull, precision, x):
        normal = Normal.of(pull, precision)
        return (
            normal.from_standard(normal.centre()),
            normal.distance(x),
            normal.log_mass(),
        )

    mean, distance, mass = found(pull[:, None], precision[..., None], x[:, None])
    offset = x - np.linalg.solve(precision, pull)
    np.testing.assert_allclose(mean[:, 0], x - offset, atol=1e-4)
    assert distance[0] == pytest.approx(offset @ precision @ offset, rel=1e-4)
    assert mass[0] == pytest.approx(
        (pull @ np.linalg.solve(precision, pull) - np.linalg.slogdet(precision)[1]) / 2, abs=1e-4
    )


def test_a_persons_marginal_likelihood_over_correlated_sessions():
    from toys import LOADINGS, NOISE

    rng = np.random.default_rng(0)
    y, group = rng.normal(size=(8, 2, 2)), random_group(rng, 1, 2, 2)
    group = group._replace(coefficients=0.2 * group.coefficients[:, :2])
    target, slot = set_up(PAIR, pairs(y)).problem.target(200)
    # Sites that are right in shape, and too weak by half.
    precision = np.broadcast_to((LOADINGS.T @ LOADINGS / NOISE**2 / 2)[..., None, None, None], (2, 2, 2, 1, 1, 8))
    centre = np.zeros((2, 2, 1, 1, 8))
    centre[..., 0, 0, slot] = (y @ np.linalg.inv(LOADINGS).T).transpose(1, 2, 0)
    sites, groups = Sites(0 * centre[:, 0], centre, 0 * centre, precision), group.map(lambda part: part.repeat(200, 0))
    estimates = np.exp(marginal._estimates(np.zeros(2, np.uint32), target, (sites,), groups)).mean(axis=(0, 1))[slot]
    loadings = np.kron(np.eye(2), LOADINGS)
    law = scipy.stats.multivariate_normal(
        loadings @ group.coefficients.ravel(), loadings @ covariance(group, 0) @ loadings.T + NOISE**2 * np.eye(4)
    )
    np.testing.assert_allclose(estimates / (2 * np.pi * NOISE**2) ** 2, law.pdf(y.reshape(8, 4)), rtol=0.06)


def test_an_sd_near_zero_does_not_throw_the_coefficients():
    data, rng = measurements(np.ones((14, 3))), np.random.default_rng(0)
    people = data.runs[["subject"]].drop_duplicates().assign(group=["a", "b"] * 7)
    population = set_up(GAUSSIAN, data, formula="~ group", covariates=people, group_sd="group").problem.population
    sigma = rng.uniform(0.1, 1, (2000, 2, 3, 1))
    sigma[:, 0, 2, 0] = np.geomspace(3e-4, 0.3, 2000)
    group = Group.independent(np.zeros((2000, 4, 1)), sigma)._replace(
        retest=correlations.from_free(np.full((2000, 1, 3), 1.8), 3)[0]
    )
    state = State(population.draw(group, rng.normal(size=(3, 1, 2000, 14))), None, group)
    for key in jax.random.split(jax.random.key(0), 20):
        state, _ = jax.jit(coefficients.step)(key, state, population, 0.8)
    assert np.abs(state.group.coefficients).max() < 4 and (state.group.coefficients[-1] != 0).all()


def test_the_published_model_and_the_default(small):
    published, default = set_up("orl", small, priors="hbayesdm").described(), set_up("orl", small).described()
    assert not published["correlated"] and default["correlated"]
    assert {parts["mu"] for parts in published["priors"].values()} == {"Normal(0, 1)"}
    assert [parts["sigma"] for parts in published["priors"].values()] == ["HalfNormal(0.2)"] * 3 + ["HalfCauchy(1)"] * 2
    assert set_up("good_decks", small, priors="hbayesdm").described()["priors"]["theta"]["sigma"] == "Uniform(0, 5)"
    changed = set_up("orl", small, priors=["hbayesdm", {"k": {"sigma": "HalfNormal(3)"}}], correlated=True).described()
    assert changed["correlated"] and changed["priors"]["k"] == published["priors"]["k"] | {"sigma": "HalfNormal(3)"}
    assert not set_up("orl", small, correlated=False).described()["correlated"]
    with pytest.raises(rj.InputError, match="hbayesdm"):
        set_up("orl", small, priors="stan")


def test_no_real_cohort_fights_a_default_prior():
    for agent in map(rj.agent, rj.agents.catalogue.NAMES):
        assert bool(agent.typical_source) == (agent.task.name != "three_bag")
        for one in agent.parameters:
            assert 0.025 < one.priors.mu.below(one.typical[0]) < 0.975, (agent.name, one.name)
            assert one.priors.sigma.below(one.typical[1]) < 0.95, (agent.name, one.name)


def test_distribution_functions_agree_with_densities():
    grid = np.linspace(0.55, 1.4, 500)
    for family, arguments in FAMILIES.items():
        prior = Prior(family, (0.5, 1.5)[: len(arguments)])
        mass = np.trapezoid(np.exp(jax.jit(prior.distribution().log_prob)(grid)), grid)
        assert prior.below(grid[-1]) - prior.below(grid[0]) == pytest.approx(mass, rel=1e-3), family


def test_simulated_people_have_the_asked_correlations():
    agent = rj.agent("orl", trials=1)

    def latent(**options):
        truth = rj.simulate(agent, people=4000, sessions=2, retest_r=0.6, **options).truth
        return np.array([one.link.inverse(truth[one.name]) for one in agent.parameters]).reshape(5, -1, 2)

    default, asked = latent(), latent(correlated=False, parameter_r={("beta_p", "k"): -0.5})
    np.testing.assert_allclose(
        np.corrcoef(default[..., 0])[np.triu_indices(5, 1)], list(agent.typical_r.values()), atol=0.06
    )
    np.testing.assert_allclose(np.corrcoef(asked[..., 1])[2], [0, 0, 1, 0, -0.5], atol=0.06)
    np.testing.assert_allclose([np.corrcoef(one.T)[0, 1] for one in default], 0.6, atol=0.04)
    assert "Steingroever" in rj.simulate(agent, people=2).account()
    impossible = {("a_rew", "a_pun"): 0.9, ("a_rew", "k"): 0.9, ("a_pun", "k"): -0.9}
    for wrong, message in ((impossible, "No population"), ({("k", "k"): 0.1}, "Name two")):
        with pytest.raises(rj.InputError, match=message):
            rj.simulate(agent, parameter_r=wrong)


def test_an_inherited_claim_to_broadcast_is_checked(small):
    def policy(p, state, card):
        return rj.agents.Softmax(jax.numpy.log(jax.nn.softmax(state["value"])))

    mine = replace(rj.agent("orl"), policy=policy)
    inherited, plain = (rj.log_likelihood(one, small, small.truth) for one in (mine, replace(mine, broadcasts=False)))
    np.testing.assert_allclose(inherited["log_likelihood"], plain["log_likelihood"], rtol=1e-5)


@pytest.mark.parametrize("power", [1, -1])
@pytest.mark.parametrize("spread", [0, 0.5])
def test_the_root_has_its_derivative_even_at_the_identity(power, spread):
    def root(free):
        return correlations.symmetric_root(correlations.from_free(free, 4)[0], power)

    free, direction = np.random.default_rng(0).normal(size=(2, 6)) * [[spread], [1]]
    expected = (root(free + 1e-5 * direction) - root(free - 1e-5 * direction)) / 2e-5
    found = jax.jit(lambda free: jax.jacrev(root)(free) @ direction)(free)
    np.testing.assert_allclose(found, expected, atol=1e-3, rtol=1e-3)

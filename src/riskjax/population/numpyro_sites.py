"""The population as sites of a NumPyro model."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpyro
from numpyro import distributions as dist

from riskjax.population import correlations
from riskjax.population.definition import Group, Hyperprior, Population


def _group(prior: Hyperprior, groups: int, sessions: int) -> Group:
    size, law = len(prior.sigma), dist.MultivariateNormal(prior.mean.ravel(), precision_matrix=prior.precision)
    coefficients = jnp.reshape(numpyro.sample("coefficients", law), (-1, size)) * prior.used
    sigma = [
        numpyro.sample(f"sigma_{index}", one.distribution().expand((groups, sessions)).to_event(2))
        for index, one in enumerate(prior.sigma)
    ]
    group = Group(coefficients, jnp.stack(sigma, axis=-1), jnp.ones((size, 1, 1)), jnp.eye(size))
    numpyro.deterministic("mu", coefficients[:sessions])
    numpyro.deterministic("sigma", group.sigma)
    if sessions > 1:
        retest = numpyro.sample("cholesky", dist.LKJCholesky(sessions, prior.concentration).to_event(1))
        numpyro.deterministic("retest_r", correlations.values(retest, correlations.session_pairs(sessions)).T)
        group = group._replace(retest=retest)
    if prior.correlated:
        correlation = numpyro.sample("parameter_cholesky", dist.LKJCholesky(size, 1.0))
        numpyro.deterministic("parameter_r", correlations.values(correlation, correlations.pairs(size)))
        group = group._replace(correlation=correlation)
    return group


def model(
    population: Population, known: Group, log_likelihood: Callable[[jax.Array], jax.Array]
) -> tuple[jax.Array, Group]:
    """The non-centred model. Returns the latent values [session, parameter, slot] and the group.

    `log_likelihood` maps latent values to log-likelihoods of any shape. `known` is the group if there is no prior.
    The sites are `coefficients`, `sigma_0`, `sigma_1`, ..., `cholesky` (with several sessions), `parameter_cholesky`
    and `noise`. `mu`, `sigma`, `retest_r`, `parameter_r` and `latent` are recorded.
    """
    population, group = jax.tree.map(jnp.asarray, (population, known))
    if population.prior is not None:
        group = _group(population.prior, len(population.member), population.sessions)
    shape = (*group.sigma.shape[1:], 1, len(population.real))
    noise = numpyro.sample("noise", dist.Normal().expand(shape).to_event(4))
    latent = population.draw(group.map(lambda part: part[None]), noise)[:, :, 0]
    numpyro.deterministic("latent", latent)
    numpyro.factor("responses", log_likelihood(latent).sum())
    return latent, group

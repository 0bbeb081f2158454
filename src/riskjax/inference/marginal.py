"""The probability of a person's responses under a given group, with their own parameters integrated out.

It is estimated by sequential importance sampling (Kong, Liu & Wong, 1994): block by block, from the person's sites
times their population given the earlier blocks. The proposal so follows each group, however narrow that is.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import logsumexp

from riskjax.arrays import float_type
from riskjax.inference import seeds
from riskjax.inference.adaptation import sites as learning
from riskjax.inference.adaptation.warm_up import WarmUp
from riskjax.inference.chains import Chains
from riskjax.inference.compilation import compiled
from riskjax.inference.kernels import noise
from riskjax.inference.kernels.people import FREEDOM, Conditional
from riskjax.inference.sites import Normal, Sites, choose
from riskjax.inference.target import IMPOSSIBLE, Draws, Target
from riskjax.inference.threads import in_parallel
from riskjax.population.definition import Group

POINTS = 16


@compiled()
def _estimates(seed: Array, target: Target, sites: tuple[Sites, ...], group: Group) -> Array:
    """Two independent ones, [2, chain, slot], for a group in each chain."""
    population, start = target.population, target.population.mean(group)

    def log_weight(point: Array) -> Array:
        def extend(task: int, latent: Array, session: Array) -> tuple[Array, Array]:
            span, key = target.spans[task], noise.stream(seed, point, session * len(sites) + task)
            mean, pull, precision = population.given_rest(
                group, group.precision_up_to(session, span), latent, session, span
            )
            given = Conditional.of(sites[task].of_session(session), mean, pull, precision)
            uniform = noise.uniforms(key, (3 + len(mean), *mean.shape[1:]), mean.dtype)
            value = jnp.add(*given.draw(uniform[1:], choose(jnp.exp(given.log_weights), uniform[0])))
            prior = sum(given.slope((mean + value) / 2) * (value - mean)) - Normal.of(pull, precision).log_mass()
            proposal = jnp.log(sum(given.terms(value))) - logsumexp(given.log_weights, axis=0)
            # The Student-t's constant, less the normal's.
            proposal += (
                math.lgamma((FREEDOM + len(mean)) / 2)
                - math.lgamma(FREEDOM / 2)
                - len(mean) / 2 * math.log(FREEDOM / 2)
            )
            ratio = target.parts[task].log_likelihood(value, session) + prior - proposal
            return latent.at[session, span].set(value), jnp.nan_to_num(ratio, nan=IMPOSSIBLE)

        def in_session(latent: Array, session: Array) -> tuple[Array, Array]:
            total = jnp.zeros_like(latent[0, 0])
            for task in range(len(sites)):
                latent, ratio = extend(task, latent, session)
                total += ratio
            return latent, total

        return jax.lax.scan(in_session, start, jnp.arange(population.sessions))[1].sum(axis=0)

    weights = jax.lax.map(log_weight, jnp.arange(2 * POINTS))
    return logsumexp(weights.reshape(2, POINTS, *weights.shape[1:]), axis=1) - np.log(POINTS)


def log_marginals(chains: Chains, groups: Group, seen: Draws | None = None) -> np.ndarray:
    """[2, person, draw]: two independent estimates for each of `groups` [draw], a multiple of `chains.each` in number.

    `seen` are the people's posterior draws, in the chains' slots. They help the sites to cover every mode.
    """
    reference = learning.covering(groups.map(lambda part: part[None]), chains.target.spans)
    warm = WarmUp(chains, reference, reference, chains.request.config)
    warm.learn_sites(seen)
    sites, firsts = jax.device_put(warm.kernel.sites), range(0, len(groups.sigma), chains.each)

    def of(job: tuple[int, np.ndarray]) -> np.ndarray:
        group = groups.map(lambda part: part[job[0] : job[0] + chains.each].astype(float_type()))
        return np.asarray(_estimates(job[1], chains.target, sites, group))[..., chains.slot]

    parts = in_parallel(of, zip(firsts, seeds.keys(chains.request.rng, len(firsts)), strict=True))
    return np.concatenate(parts, axis=1, dtype=float).mT

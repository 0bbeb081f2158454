"""People given the group: a mixture of independence and random-walk Metropolis-Hastings kernels (Tierney, 1994).

The independence proposal is a person's sites times their population. The random walk takes its
shape from one component, and its size at random. Everyone moves at once, and each is accepted alone.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from riskjax.arrays import Array
from riskjax.inference.kernels import noise
from riskjax.inference.sites import Normal, Sites, choose, pick
from riskjax.inference.target import State, Target


class Mix(NamedTuple):
    """The share of independence proposals, and the range of the random walk's log size."""

    independent: Array
    smallest: Array
    largest: Array


class Info(NamedTuple):
    """[chain, slot]: whether the proposal was accepted, and whether its likelihood was NaN."""

    accepted: Array
    undefined: Array


class Conditional(NamedTuple):
    """One session's population given the rest, and that times each site. All describe offsets from `mean`."""

    sites: Sites
    mean: Array
    pull: Array
    precision: Array
    components: Normal
    log_weights: Array
    centres: Array

    @classmethod
    def of(cls, sites: Sites, mean: Array, pull: Array, precision: Array) -> "Conditional":
        height, gradient = sites.at(mean)
        components = Normal.of(gradient + pull[:, None], sites.precision + precision[:, :, None])
        centres = components.from_standard(components.centre())
        return cls(sites, mean, pull, precision, components, height + components.log_mass(), centres)

    def draw(self, uniform: Array) -> tuple[Array, Array]:
        """From 1 + parameter uniform numbers: a component's centre, and a random offset from it."""
        # As a loop, XLA cannot fuse the transform into its uses, and repeat it in each.
        scores, index = jax.lax.map(noise.normals, uniform[1:])[:, None], choose(self.log_weights, uniform[0])
        return self.mean + pick(self.centres, index), pick(self.components.from_standard(scores), index)


def step(
    key: Array, state: State, target: Target, session: Array, given: Conditional, mix: Mix, power: Array
) -> tuple[State, Info]:
    """One move in one session, with the likelihood raised to `power`."""
    latent, log_likelihood, size = state.latent[session], state.log_likelihood[session], len(given.mean)
    uniform = noise.uniforms(key, (3 + size, *latent.shape[1:]), latent.dtype)
    # Given that it chose the random walk, the first number is again uniform, and sizes the step.
    independent = uniform[0] < mix.independent
    stride = jnp.exp(mix.smallest + (mix.largest - mix.smallest) * (1 - uniform[0]) / (1 - mix.independent))
    centre, offset = given.draw(uniform[2:])
    there = jnp.where(independent, centre + offset, latent + stride * offset)

    proposed = target.log_likelihood(there, session)
    heights = jax.vmap(given.sites.at, out_axes=1)(jnp.stack([latent, there]))[0]
    back, forth = jnp.unstack(jnp.asarray(sum(jnp.exp(heights - heights.max(axis=(0, 1))))))
    pull = given.pull - sum(given.precision * ((latent + there) / 2 - given.mean)[:, None])
    # The population is a factor of the independence proposal, and cancels.
    log_ratio = power * (proposed - log_likelihood) + jnp.where(
        independent, jnp.log(back / forth), sum(pull * (there - latent))
    )
    accepted = jnp.log(uniform[1]) < log_ratio

    state = state._replace(
        latent=state.latent.at[session].set(jnp.where(accepted, there, latent)),
        log_likelihood=state.log_likelihood.at[session].set(jnp.where(accepted, proposed, log_likelihood)),
    )
    return state, Info(accepted, jnp.isnan(proposed))

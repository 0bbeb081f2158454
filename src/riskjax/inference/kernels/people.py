"""People given the group: a mixture of independence and random-walk Metropolis-Hastings kernels (Tierney, 1994).

The independence proposal is a person's sites times their population, with Student-t tails. The random walk takes its
shape from a component that is near the present point, so it can follow a curved ridge, and its size at random.
Everyone moves at once, and each is accepted alone.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from riskjax.arrays import Array
from riskjax.inference.kernels import noise
from riskjax.inference.sites import Normal, Sites, choose, pick
from riskjax.inference.target import State, Target

# Degrees of freedom of the tails. With four, their chi-square is made of two uniform numbers.
FREEDOM = 4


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
    """One block's population given the rest, and that times each site. All describe offsets from `mean`."""

    mean: Array
    pull: Array
    precision: Array
    components: Normal
    centres: Array
    log_weights: Array

    @classmethod
    def of(cls, sites: Sites, mean: Array, pull: Array, precision: Array) -> "Conditional":
        height, gradient = sites.at(mean)
        components = Normal.of(gradient + pull[:, None], sites.precision + precision[:, :, None])
        log_weights, centres = height + components.log_mass(), components.from_standard(components.centre())
        return cls(mean, pull, precision, components, centres, log_weights - log_weights.max(axis=0))

    def draw(self, uniform: Array, component: Array) -> tuple[Array, Array]:
        """From 2 + parameter uniform numbers: the component's centre, and a Student-t offset from it."""
        # As a loop, XLA cannot fuse the transform into its uses, and repeat it in each.
        scores = jax.lax.map(noise.normals, uniform[2:])[:, None]
        scale = jax.lax.rsqrt(-2 * jnp.log(uniform[0] * uniform[1]) / FREEDOM)
        return self.mean + pick(self.centres, component), scale * pick(self.components.from_standard(scores), component)

    def terms(self, point: Array) -> Array:
        """Each weighted component's density, up to a constant that all share."""
        distances = self.components.distance((point - self.mean)[:, None])
        peaks = jnp.exp(self.log_weights + self.components.log_root())
        return peaks * jax.lax.rsqrt(1 + distances / FREEDOM) ** (FREEDOM + len(point)) + 1e-30

    def slope(self, point: Array) -> Array:
        """The gradient of the population's log density."""
        return self.pull - sum(self.precision * (point - self.mean)[:, None])


def step(
    key: Array, state: State, target: Target, session: Array, task: int, given: Conditional, mix: Mix, power: Array
) -> tuple[State, Info]:
    """One move of one task's parameters in one session, with the likelihood raised to `power`."""
    (latent, log_likelihood), size = state.of_block(target, session, task), len(given.mean)
    uniform = noise.uniforms(key, (5 + size, *latent.shape[1:]), latent.dtype)
    # Given that it chose the random walk, the first number is again uniform, and sizes the step.
    independent = uniform[0] < mix.independent
    stride = jnp.exp(mix.smallest + (mix.largest - mix.smallest) * (1 - uniform[0]) / (1 - mix.independent))
    back = given.terms(latent)
    component = choose(jnp.where(independent, jnp.exp(given.log_weights), back), uniform[2])
    centre, offset = given.draw(uniform[3:], component)
    there = jnp.where(independent, centre + offset, latent + stride * offset)

    proposed, forth = target.parts[task].log_likelihood(there, session), given.terms(there)
    hastings = sum(back) / sum(forth) * jnp.where(independent, 1, pick(forth / back, component))
    log_ratio = power * (proposed - log_likelihood) + sum(given.slope((latent + there) / 2) * (there - latent))
    accepted = jnp.log(uniform[1] / hastings) < log_ratio

    moved = jnp.where(accepted, there, latent), jnp.where(accepted, proposed, log_likelihood)
    state = state.with_block(target, session, task, *moved)
    return state, Info(accepted, jnp.isnan(proposed) & jnp.isfinite(sum(there)))

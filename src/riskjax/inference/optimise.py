"""Gradient ascent with Optax: starting points, MAP estimates and maximum likelihoods."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from riskjax.inference.compilation import compiled
from riskjax.inference.target import IMPOSSIBLE, Target
from riskjax.population.definition import Group

GENERATIONS, STEPS = 350, 100
# How far, at most, a member is drawn toward the best. More would converge sooner, and on lower hills.
PULL = 0.15


def ascend(objective: Callable[[Array], Array], start: Array, optimiser: Any, steps: int) -> Array:
    """The best point met on the way up. Each element of `objective` may belong to a separate problem.

    The points of separate problems lie on the trailing axes of `start`.
    """

    def step(carry: Any, _: None) -> Any:
        point, state, best, highest = carry
        value, pull_back = jax.vjp(objective, point)
        better = value > highest
        best = jnp.where(jnp.broadcast_to(better, point.shape), point, best)
        gradient = jnp.nan_to_num(pull_back(jnp.ones_like(value))[0], posinf=0, neginf=0)
        change, state = optimiser.update(-gradient, state)
        return (point + change, state, best, jnp.where(better, value, highest)), None

    lowest = jnp.full_like(jax.eval_shape(objective, start), -jnp.inf)
    return jax.lax.scan(step, (start, optimiser.init(start), start, lowest), length=steps)[0][2]


def evolve(key: Array, objective: Callable[[Array], Array], points: Array, generations: int) -> tuple[Array, Array]:
    """Differential evolution of `points` [dimension, member, problem]. Returns them and their heights.

    It needs values alone, and steps over the kinks and small hills at which a gradient stops.
    """
    members = points.shape[1]

    def generation(carry: tuple[Array, Array], key: Array) -> Any:
        points, heights = carry
        uniform = jax.random.uniform(key, (3, *heights.shape), points.dtype)
        one, two = (uniform[0, :2, 0] * (members - 1)).astype(int) + 1
        gap = jnp.roll(points, one, axis=1) - jnp.roll(points, one + two, axis=1)
        best = jnp.take_along_axis(points, jnp.argmax(heights, axis=0)[None, None], axis=1)
        trial = points + (0.3 + 0.7 * uniform[1]) * gap + PULL * uniform[2] * (best - points)
        reached = objective(trial)
        return (jnp.where(reached > heights, trial, points), jnp.maximum(reached, heights)), None

    lowest = jnp.full(points.shape[1:], -jnp.inf, points.dtype)
    return jax.lax.scan(generation, (points, lowest), jax.random.split(key, generations))[0]


@compiled()
def peaks(
    key: Array, target: Target, prior: Group, starts: Array, scale: Array, prior_weight: Any
) -> tuple[Array, Array]:
    """Each person's highest point and its height, from `starts` [parameter, start, slot].

    With `prior_weight` 1 that is the MAP estimate on the latent scale, and with 0 the maximum likelihood.
    `scale` [parameter, 1, slot] sets the size of the steps.
    """

    def objective(standard: Array) -> Array:
        latent, groups = standard * scale, prior.map(lambda part: jnp.repeat(part[None], standard.shape[1], axis=0))
        value = target.log_likelihood(latent, 0) + prior_weight * target.population.log_density(groups, latent[None])
        return jnp.where(jnp.isnan(value), IMPOSSIBLE, value)

    points, heights = evolve(key, objective, starts / scale, GENERATIONS)
    best = jnp.take_along_axis(points, jnp.argmax(heights, axis=0)[None, None], axis=1)
    end = ascend(objective, best, optax.adam(optax.cosine_decay_schedule(0.2, STEPS, 0.01), b1=0.85, b2=0.85), STEPS)
    return (end * scale)[:, 0], objective(end)[0]

"""Gradient ascent with Optax: starting points, MAP estimates and maximum likelihoods."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from riskjax.inference.target import Target

STEPS = 200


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


@jax.jit
def peaks(target: Target, starts: Array, scale: Array, prior_weight: Any) -> tuple[Array, Array]:
    """Each person's highest point and its height, from `starts` [parameter, start, slot] in a fixed population.

    With `prior_weight` 1 that is the MAP estimate on the latent scale, and with 0 the maximum likelihood.
    `scale` [parameter, 1, slot] sets the size of the steps.
    """
    mean, sd = (part[0] for part in target.population.moments(target.population.broad[..., None]))

    def objective(standard: Array) -> Array:
        latent = standard * scale
        return target.log_likelihood(latent, 0) - prior_weight * sum(((latent - mean) / sd) ** 2) / 2

    optimiser = optax.adam(optax.cosine_decay_schedule(0.4, STEPS, 0.01), b1=0.85, b2=0.85)
    ends = ascend(objective, starts / scale, optimiser, STEPS)
    heights = objective(ends)
    best = jnp.argmax(heights, axis=0)
    return jnp.take_along_axis(ends * scale, best[None, None], axis=1)[:, 0], heights.max(axis=0)

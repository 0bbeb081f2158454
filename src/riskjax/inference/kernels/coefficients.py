"""The means and effects given the people: a Gibbs draw from their normal conditional (Lindley & Smith, 1972).

The draw is overrelaxed (Adler, 1981): it lands on the far side of the conditional mean, which hastens a slow drift.
"""

import jax
import jax.numpy as jnp

from riskjax.arrays import Array
from riskjax.inference.kernels import noise
from riskjax.inference.target import State
from riskjax.population.definition import Population


def step(key: Array, state: State, population: Population, overrelaxation: Array) -> tuple[State, Array]:
    """The info is whether each chain moved. The draw is found as a change, which float32 holds better."""
    prior, group = population.prior, state.group
    assert prior is not None
    (pull, precision), used = population.coefficients_given(group, group.precision(), state.latent), prior.used.ravel()
    root = jnp.linalg.cholesky(precision, symmetrize_input=False)
    scores = noise.normals(noise.uniforms(key, (*pull.shape, 1), pull.dtype))
    shaken = (1 + overrelaxation) * pull[..., None] + jnp.sqrt(1 - overrelaxation**2) * (root @ scores)
    change = jax.scipy.linalg.cho_solve((root, True), shaken)[..., 0] * used
    # With an SD near 0 or a correlation near 1, rounding swamps a pivot. Staying put is then a valid move,
    # because whether it does so does not depend on the coefficients.
    pivots = jnp.einsum("cii->ci", root) ** 2 / jnp.einsum("cii->ci", precision)
    moved = (pivots > 1000 * jnp.finfo(root.dtype).eps).all(axis=-1)
    coefficients = group.coefficients + jnp.where(moved[:, None], change, 0).reshape(group.coefficients.shape)
    return state._replace(group=group._replace(coefficients=coefficients)), moved

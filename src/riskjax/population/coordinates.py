"""A `Group` as one vector of the quantities that a fit reports: coefficients, SDs and correlations."""

import jax.numpy as jnp
import numpy as np

from riskjax.arrays import Array
from riskjax.population import correlations
from riskjax.population.definition import Group


def flatten(group: Group) -> Array:
    leading, matrices = group.correlation.shape[:-2], (group.retest, group.correlation)
    parts = [
        group.coefficients,
        group.sigma,
        *(correlations.values(one, correlations.pairs(one.shape[-1])) for one in matrices),
    ]
    flat = [part.reshape(*leading, np.prod(part.shape[len(leading) :])) for part in parts]
    return group.sigma.__array_namespace__().concat(flat, axis=-1)


def _factor(r: Array, size: int) -> Array:
    first, second = correlations.pairs(size)
    place = np.zeros((len(first), size, size), r.dtype)
    place[np.arange(len(first)), second, first] = 1
    matrix = jnp.tensordot(r, place, 1) + np.eye(size, dtype=r.dtype)
    return matrix if size == 1 else jnp.linalg.cholesky(matrix, symmetrize_input=False)


def unflatten(vector: Array, like: Group) -> Group:
    """Correlations that no matrix can have give NaN."""
    leading, (groups, sessions, size) = vector.shape[:-1], like.sigma.shape[-3:]
    shapes = like.coefficients.shape[-2:], (groups, sessions, size), (size, sessions * (sessions - 1) // 2)
    parts = jnp.split(vector, np.cumsum([np.prod(shape) for shape in shapes]), axis=-1)
    coefficients, sigma, retest = (part.reshape(*leading, *shape) for part, shape in zip(parts, shapes, strict=False))
    return Group(coefficients, sigma, _factor(retest, sessions), _factor(parts[-1], size))

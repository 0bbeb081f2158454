"""Correlation matrices, held as Cholesky factors [..., row, column]. NumPy input stays in NumPy."""

from typing import Any

import jax
import numpy as np

from riskjax.arrays import Array


def pairs(size: int) -> tuple[np.ndarray, np.ndarray]:
    """The order of correlations between parameters: (0, 1), (0, 2), ... (1, 2), ..."""
    first, second = np.triu_indices(size, 1)
    return first, second


def session_pairs(size: int) -> tuple[np.ndarray, np.ndarray]:
    """The order of correlations between sessions: (0, 1), (0, 2), (1, 2), (0, 3), ..."""
    late, early = np.tril_indices(size, -1)
    return early, late


def values(factor: Array, order: tuple[np.ndarray, np.ndarray]) -> Array:
    return (factor @ factor.mT)[..., *order]


def from_values(r: np.ndarray, size: int, order: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """The factor of the nearest matrix that has one: rounding can leave saved correlations just past singular."""
    matrix = np.tile(np.eye(size), (*r.shape[:-1], 1, 1))
    matrix[..., *order] = matrix[..., *order[::-1]] = r
    roots, axes = np.linalg.eigh(matrix)
    return np.linalg.cholesky((axes * np.maximum(roots, 1e-9)[..., None, :]) @ axes.mT)


def completed(matrix: np.ndarray, cliques: list[np.ndarray]) -> np.ndarray:
    """With the entries outside the `cliques` of rows set so that those pairs are independent given all the rest.

    This is covariance selection (Dempster, 1972), by iterative proportional scaling. If no such matrix exists, the
    cliques' own entries do not come back.
    """
    precision = np.eye(len(matrix))
    for own in 200 * [np.ix_(clique, clique) for clique in cliques]:
        precision[own] += np.linalg.pinv(matrix[own]) - np.linalg.pinv(np.linalg.pinv(precision)[own])
    return np.linalg.pinv(precision)


def to_free(factor: Array) -> Array:
    """The Fisher transforms of the canonical partial correlations (Lewandowski, Kurowicka & Joe, 2009)."""
    xp, size = factor.__array_namespace__(), factor.shape[-1]
    first, second = pairs(size)
    beyond = factor**2 @ np.tri(size, k=-1, dtype=factor.dtype)
    return xp.asinh(factor[..., second, first] / xp.sqrt(beyond[..., second, first]))


def from_free(free: Array, size: int) -> tuple[Array, Array]:
    """The factor, and the log Jacobian from `free` to the correlations."""
    xp, (first, second) = free.__array_namespace__(), pairs(size)
    place = np.zeros((len(first), size, size), free.dtype)
    place[np.arange(len(first)), second, first] = 1
    log_cosh = xp.log(xp.cosh(free))
    left = xp.tensordot(log_cosh, place.cumsum(axis=2) - place, 1)
    factor = (xp.tensordot(xp.tanh(free), place, 1) + np.eye(size, dtype=free.dtype)) * xp.exp(-left)
    return factor, -log_cosh @ (size - first).astype(free.dtype)


def log_determinant(factor: Array) -> Array:
    xp = factor.__array_namespace__()
    return 2 * xp.log((factor * np.eye(factor.shape[-1], dtype=factor.dtype)).sum(axis=-1)).sum(axis=-1)


def symmetric_root(factor: Array, power: int = 1) -> Array:
    """The matrix's symmetric square root, or with `power` -1 its inverse. No row comes first in it."""
    xp: Any = factor.__array_namespace__()
    size, matrix = factor.shape[-1], factor @ factor.mT
    if size == 1:
        return factor
    if size == 2:  # In closed form, which is twenty times as fast.
        r, residual, identity = factor[..., 1:, :1], factor[..., 1:, 1:], np.eye(2, dtype=factor.dtype)
        root = ((1 + residual) * identity + power * r * (1 - identity)) / xp.sqrt(2 + 2 * residual)
        return root if power == 1 else root / residual
    return (_root if xp is np else _smooth_root)(matrix, power)


def _spectrum(matrix: Array) -> tuple[Array, Array]:
    """The eigenvalues' roots as a row, and the eigenvectors."""
    xp = matrix.__array_namespace__()
    values, axes = xp.linalg.eigh(matrix)
    return xp.sqrt(xp.maximum(values, 1e-7))[..., None, :], axes


def _root(matrix: Array, power: int) -> Array:
    roots, axes = _spectrum(matrix)
    return (axes * roots**power) @ axes.mT


_smooth_root = jax.custom_jvp(_root, nondiff_argnums=(1,))


@_smooth_root.defjvp
def _derivative(power: int, primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    """The eigenvectors have no derivative where eigenvalues are equal, as at the identity, but the root has one."""
    roots, axes = _spectrum(*primals)
    slopes = 1 / (roots + roots.mT) if power == 1 else -1 / (roots * roots.mT * (roots + roots.mT))
    return (axes * roots**power) @ axes.mT, axes @ (axes.mT @ tangents[0] @ axes * slopes) @ axes.mT

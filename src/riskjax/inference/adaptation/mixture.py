"""Gaussian mixtures fitted to many small sets of points at once, by expectation-maximisation.

This runs in NumPy between calls of the compiled sampler: it is needed only a few times, and compiling it
would take longer than running it. Points are [set, point, dimension].
"""

from typing import NamedTuple

import numpy as np


class Mixture(NamedTuple):
    """weight [set, component], mean [set, component, dimension] and covariance."""

    weight: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray


class Points:
    """Weighted points, held as the terms of a quadratic so that each EM step is one matrix product."""

    def __init__(self, points: np.ndarray, weight: np.ndarray) -> None:
        """`points` is [set, dimension, point], and `weight` [set, point]."""
        sets, self.size, count = points.shape
        self.weight = (weight / weight.sum(axis=1, keepdims=True)).astype(np.float32)[:, None]
        self.origin = (points * self.weight).sum(axis=2, dtype=float)
        centred = (points - self.origin[..., None]).astype(np.float32)
        self.spread = ((centred * self.weight) @ centred.mT).astype(float)
        self.spread += np.eye(self.size) * (1e-5 * np.einsum("sii->si", self.spread)[:, None] + 1e-10)
        # Whitened, the quadratic's terms are of order 1 and float32 suffices.
        self.root = np.linalg.cholesky(self.spread)
        self.inverse = np.linalg.inv(self.root)
        self.white = self.inverse.astype(np.float32) @ centred
        self.rows, self.columns = np.tril_indices(self.size)
        self.terms = np.empty((sets, 1 + self.size + len(self.rows), count), np.float32)
        self.terms[:, 0], self.terms[:, 1 : 1 + self.size] = 1, self.white
        for term, (i, j) in enumerate(zip(self.rows, self.columns, strict=True), 1 + self.size):
            np.multiply(self.white[:, i], self.white[:, j], out=self.terms[:, term])

    def far_apart(self, components: int) -> np.ndarray:
        """Shares [set, component, point] around seeds that are each the farthest point from the earlier ones.

        A rare, distant mode so gets a component of its own.
        """
        distances = [(self.white**2).sum(axis=1)]
        for _ in range(components - 1):
            farthest = (np.min(distances, axis=0) * (self.weight[:, 0] > 0)).argmax(axis=1)
            seed = np.take_along_axis(self.white, farthest[:, None, None], axis=2)
            distances.append(((self.white - seed) ** 2).sum(axis=1))
        return (np.argmin(distances, axis=0)[:, None] == np.arange(components)[:, None]).astype(np.float32)

    def shares(self, mixture: Mixture) -> tuple[np.ndarray, np.ndarray]:
        """The E step: each component's share of each point, and the mixture's log density there, up to a constant."""
        inverse = self.inverse[:, None]
        mean = (inverse @ (mixture.mean - self.origin[:, None])[..., None])[..., 0]
        covariance = inverse @ mixture.covariance @ inverse.mT
        precision = np.linalg.inv(covariance)
        linear = (precision @ mean[..., None])[..., 0]
        constant = np.log(mixture.weight) - (np.linalg.slogdet(covariance)[1] + (linear * mean).sum(-1)) / 2
        quadratic = -precision[..., self.rows, self.columns] * np.where(self.rows == self.columns, 0.5, 1)
        shares = np.concatenate([constant[..., None], linear, quadratic], axis=-1).astype(np.float32) @ self.terms
        top = shares.max(axis=1, keepdims=True)
        shares -= top
        # The floor keeps denormal numbers, which are slow, out of the products.
        np.exp(np.maximum(shares, -30, out=shares), out=shares)
        total = shares.sum(axis=1, keepdims=True)
        shares /= total
        return shares, (top + np.log(total))[:, 0]

    def reweight(self, log_ratio: np.ndarray, floor: np.ndarray) -> None:
        """By the square root of a truncated importance ratio, which is safe to repeat (Ionides, 2008)."""
        log_ratio = log_ratio - np.median(log_ratio[:, ::8], axis=1, keepdims=True)
        self.weight = np.maximum(self.weight * np.exp(np.clip(log_ratio, -3, 2) / 2)[:, None], floor)
        self.weight /= self.weight.sum(axis=2, keepdims=True)

    def maximise(self, shares: np.ndarray) -> Mixture:
        """The M step. Each covariance is shrunk toward the pooled one, by three points for each dimension."""
        shrinkage = 3 * self.size / shares.shape[-1]
        sums = ((shares * self.weight) @ self.terms.mT).astype(float)
        weight = sums[..., 0] + 1e-6
        mean = sums[..., 1 : 1 + self.size] / weight[..., None]
        scatter = np.empty((*mean.shape, self.size))
        scatter[..., self.rows, self.columns] = scatter[..., self.columns, self.rows] = sums[..., 1 + self.size :]
        rounding = 2e-5 * np.einsum("skii->sk", scatter)[..., None, None] * np.eye(self.size)
        scatter += rounding - weight[..., None, None] * mean[..., None] * mean[..., None, :]
        pooled = scatter.sum(axis=1, keepdims=True) + 1e-3 * np.eye(self.size)
        covariance = (scatter + shrinkage * pooled) / (weight + shrinkage)[..., None, None]
        root = self.root[:, None]
        return Mixture(weight, self.origin[:, None] + (root @ mean[..., None])[..., 0], root @ covariance @ root.mT)

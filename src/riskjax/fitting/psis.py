"""Reweighting draws, as to leave one out, by Pareto-smoothed importance sampling (Vehtari et al. 2024)."""

import numpy as np
from scipy.special import logsumexp, softmax


def _pareto(excess: np.ndarray) -> tuple[float, float]:
    """The shape and scale of a generalised Pareto fit to sorted values (Zhang & Stephens 2009)."""
    count, points = len(excess), 30 + int(len(excess) ** 0.5)
    grid = 1 / excess[-1] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * excess[int(count / 4 + 0.5) - 1])
    shapes = np.log1p(-grid[:, None] * excess).mean(axis=1)
    rate = softmax(count * (np.log(-grid / shapes) - shapes - 1)) @ grid
    shape = np.log1p(-rate * excess).mean()
    return (count * shape + 5) / (count + 10), -shape / rate


def _smoothed(log_likelihood: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The normalised log weights [unit, draw] that leave each unit out, and their Pareto k."""
    weights = log_likelihood.min(axis=1, keepdims=True) - log_likelihood.astype(float)
    tail, shapes = int(min(weights.shape[1] / 5, 3 * weights.shape[1] ** 0.5)), np.zeros(len(weights))
    for unit, (row, order) in enumerate(zip(weights, np.argsort(weights, axis=1), strict=True)):
        floor = np.exp(max(row[order[-tail - 1]], -700))
        excess = np.exp(row[order[-tail:]]) - floor
        if excess[int(tail / 4 + 0.5) - 1] > 0:
            shapes[unit], scale = _pareto(excess)
            quantiles = scale * np.expm1(-shapes[unit] * np.log1p(-(np.arange(tail) + 0.5) / tail)) / shapes[unit]
            row[order[-tail:]] = np.minimum(np.log(floor + quantiles), 0)
        elif excess[-1] > 0:
            shapes[unit] = np.inf
    return weights - logsumexp(weights, axis=1, keepdims=True), shapes


def reweighted(log_likelihood: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The log mean of exp(`values`) [unit, draw], under the weights that leave each unit out."""
    return logsumexp(_smoothed(log_likelihood)[0] + values, axis=1)


def _unreliable(log_weights: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """k has no scale, so it can be high for nearly equal weights. Those that keep half the draws' worth pass."""
    count = log_weights.shape[1]
    return (shapes > min(0.7, 1 - 1 / np.log10(count))) & (np.exp(2 * log_weights).sum(axis=1) > 2 / count)


def reliability(log_likelihood: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each unit's Pareto k, and whether its score is unreliable."""
    log_weights, shapes = _smoothed(log_likelihood)
    return shapes, _unreliable(log_weights, shapes)


def weights(log_ratios: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The normalised log weights for importance ratios [unit, draw], and whether each unit's are unreliable."""
    log_weights, shapes = _smoothed(-log_ratios)
    return log_weights, _unreliable(log_weights, shapes)

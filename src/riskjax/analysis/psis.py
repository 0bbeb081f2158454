"""Leave-one-out predictive densities by Pareto-smoothed importance sampling (Vehtari et al. 2024)."""

import numpy as np
from scipy.special import logsumexp, softmax

UNRELIABLE = 0.7


def _pareto(excess: np.ndarray) -> tuple[float, float]:
    """The shape and scale of a generalised Pareto fit to sorted values (Zhang & Stephens 2009)."""
    count, points = len(excess), 30 + int(len(excess) ** 0.5)
    grid = 1 / excess[-1] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * excess[int(count / 4 + 0.5) - 1])
    shapes = np.log1p(-grid[:, None] * excess).mean(axis=1)
    rate = softmax(count * (np.log(-grid / shapes) - shapes - 1)) @ grid
    shape = np.log1p(-rate * excess).mean()
    return (count * shape + 5) / (count + 10), -shape / rate


def leave_one_out(log_likelihood: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For [unit, draw]: each unit's log predictive density, and the Pareto k that says whether to trust it."""
    ordered = -np.sort(-log_likelihood.astype(float), axis=1)
    weights = ordered[:, -1:] - ordered
    tail, shapes = (
        int(min(ordered.shape[1] / 5, 3 * ordered.shape[1] ** 0.5)),
        np.zeros(len(ordered)),
    )
    for unit, row in enumerate(weights):
        floor = np.exp(max(row[-tail - 1], -700))
        excess = np.exp(row[-tail:]) - floor
        if excess[int(tail / 4 + 0.5) - 1] > 0:
            shapes[unit], scale = _pareto(excess)
            quantiles = scale * np.expm1(-shapes[unit] * np.log1p(-(np.arange(tail) + 0.5) / tail)) / shapes[unit]
            row[-tail:] = np.minimum(np.log(floor + quantiles), 0)
        elif excess[-1] > 0:
            shapes[unit] = np.inf
    return logsumexp(weights + ordered, axis=1) - logsumexp(weights, axis=1), shapes

"""Learning the steps of the transport kernel from the group's draws."""

import numpy as np
import scipy.linalg
from scipy.special import ndtri

from riskjax.arrays import float_type
from riskjax.inference.config import Config
from riskjax.inference.kernels.transport import Info, Steps


def learn(vectors: np.ndarray, blocks: np.ndarray, size: np.ndarray, config: Config) -> Steps:
    """From the draws `vectors` [chain, draw, entry]: steps in each of `blocks` [block, entry], and in one more.

    The last holds the directions whose jumps are smallest for their spread (Molgedey & Schuster, 1994), and gets half
    the steps. It follows a ridge that joins several parameters.
    """
    flat = vectors.reshape(-1, vectors.shape[-1]).astype(float)
    covariance, free = np.cov(flat.T), np.ptp(flat, axis=0) > 0
    covariance += np.diag(0.01 * np.diag(covariance) + 1e-12)
    directions, scores = np.zeros((2, len(size), len(free), max(config.slow_directions, *blocks.sum(axis=1))))
    for index, block in enumerate(blocks):
        root = np.linalg.cholesky(covariance[np.ix_(block, block)])
        directions[index, block, : len(root)], scores[index, block, : len(root)] = root, np.linalg.inv(root).T
    jumps = np.diff(vectors, axis=1).reshape(-1, len(free))[:, free].astype(float)
    axes = scipy.linalg.eigh(jumps.T @ jumps, covariance[np.ix_(free, free)])[1][:, : config.slow_directions]
    directions[-1, :, : axes.shape[1]], scores[-1, free, : axes.shape[1]] = covariance[:, free] @ axes, axes
    share = np.append(np.ones(len(blocks)), len(blocks) * bool(axes.size))
    return Steps(*(part.astype(float_type()) for part in (flat.mean(axis=0), directions, scores, size, share)))


def resized(steps: Steps, info: Info, config: Config) -> np.ndarray:
    """A step whose log ratio is normal is accepted at the rate 2 Φ(-c size) (Roberts, Gelman & Gilks, 1997)."""
    rate = (info.accepted.sum(axis=1) + config.acceptance) / (info.tried.sum(axis=1) + 1)
    # At the cap, two steps in three are fresh draws. The rest lead a chain out of a heavy tail.
    return np.minimum(steps.size * ndtri(config.acceptance / 2) / ndtri(rate / 2), 1.5)

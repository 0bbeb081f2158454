"""Bayes factors for a standardised effect against none, from one fit.

The Savage-Dickey density ratio compares the fitted model with one that lacks the effect. Importance sampling compares
it with one whose prior is normal on d, the effect over sigma. The Bayes factor is the second over the first.
"""

import numpy as np
from scipy.special import logsumexp

from riskjax.fitting import psis

# Each column's factor on the SD of d's prior.
WIDTHS = {"bf10": 1.0, "bf10_narrow": 0.5, "bf10_wide": 2.0}
# Past this, 0 lies beyond every draw, and the figure would be an extrapolation.
LARGEST = 1000.0


def _log_normal(value: np.ndarray | float, mean: np.ndarray | float, sd: np.ndarray) -> np.ndarray:
    return -(((value - mean) / sd) ** 2) / 2 - np.log(sd * np.sqrt(2 * np.pi))


def bayes_factors(
    centres: np.ndarray, variances: np.ndarray, sigma: np.ndarray, fitted: np.ndarray, scale: np.ndarray
) -> dict[str, np.ndarray]:
    """For an effect whose prior had the mean and SD `fitted` [2, row], and d's prior SD `scale` [row].

    Its posterior is the mixture of its normal conditionals [row, draw] given the people (Gelfand & Smith, 1990).
    They are NaN where the fit's prior is too unlike d's to stand in for it.
    """
    (middle, spread), mean, between = fitted[..., None], centres.mean(axis=1)[:, None], centres.var(axis=1)[:, None]
    whole = between + variances.mean(axis=1)[:, None]
    # Narrow conditionals are widened, keeping the whole variance. Draws thin out in a tail, so there they widen most.
    kept = np.minimum((1 - np.clip(mean**2 / whole / 25, 0.1, 1)) * whole / between, 1)
    centres, width = mean + np.sqrt(kept) * (centres - mean), np.sqrt(variances + (1 - kept) * between)
    none, found = logsumexp(_log_normal(0, centres, width) - _log_normal(0, middle, spread), axis=1), {}
    for name, factor in WIDTHS.items():
        # A kernel times one normal prior over another is a normal curve, whose integral is known.
        prior = factor * scale[:, None] * sigma
        precision = np.maximum(1 / width**2 + 1 / prior**2 - 1 / spread**2, 1e-6 / width**2)
        peak = (centres / width**2 - middle / spread**2) / precision
        ratios = _log_normal(peak, centres, width) + _log_normal(peak, 0, prior) - _log_normal(peak, middle, spread)
        ratios += np.log(2 * np.pi / precision) / 2
        log_factor = np.minimum(logsumexp(ratios, axis=1) - none, np.log(LARGEST) + 1)
        found[name] = np.where(psis.weights(ratios)[1], np.nan, np.minimum(np.exp(log_factor), LARGEST))
    return found

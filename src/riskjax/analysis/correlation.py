"""Pearson correlations with SciPy's BCa bootstrap intervals."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy.stats


def _pearson(x: np.ndarray, y: np.ndarray, axis: int = -1) -> np.ndarray:
    """NaN where either is constant."""
    varies = (np.ptp(x, axis) > 0) & (np.ptp(y, axis) > 0)
    x, y = x - x.mean(axis, keepdims=True), y - y.mean(axis, keepdims=True)
    return (x * y).sum(axis) / np.where(varies, np.sqrt((x**2).sum(axis) * (y**2).sum(axis)), np.nan)


def correlate(x: pd.Series, y: pd.Series, rng: np.random.Generator) -> dict[str, Any]:
    """Over the labels that both have values for. Fewer than four pairs, or a constant, give NaN."""
    pairs = pd.concat([x, y], axis=1, join="inner").dropna().to_numpy(float).T
    found = {"r": np.nan, "low": np.nan, "high": np.nan, "p": np.nan, "n": pairs.shape[1]}
    if pairs.shape[1] < 4 or (np.ptp(pairs, axis=1) == 0).any():
        return found
    bootstrap = partial(scipy.stats.bootstrap, tuple(pairs), _pearson, paired=True, batch=1000, rng=rng)
    # A correlation that is perfect, or rests on one person, has no BCa interval; SciPy then gives NaN.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        boot = bootstrap(method="percentile")
        # A constant resample has no correlation, so it is left out.
        boot.bootstrap_distribution = boot.bootstrap_distribution[~np.isnan(boot.bootstrap_distribution)]
        boot = bootstrap(method="BCa", n_resamples=0, bootstrap_result=boot)
    test, (low, high) = scipy.stats.pearsonr(*pairs), boot.confidence_interval
    return found | {"r": test.statistic, "low": low, "high": high, "p": test.pvalue}

"""Random-effects model selection: people may differ in which model describes them.

The models' frequencies get a flat Dirichlet prior, and a variational posterior (Stephan et al., 2009). Exceedance
probabilities are protected against the chance that all models are equally frequent (Rigoux et al., 2014).
"""

import numpy as np
import pandas as pd
import scipy.stats
from scipy.special import digamma, gammaln, logsumexp, softmax


def _exceedance(alpha: np.ndarray) -> np.ndarray:
    """A Dirichlet is independent gammas over their sum, so a frequency is highest when its gamma is."""
    laws = scipy.stats.gamma(alpha[:, None, None])
    below = laws.logcdf(scipy.stats.gamma.ppf((np.arange(2000) + 0.5) / 2000, alpha[:, None]))
    chances = np.exp(np.where(np.eye(len(alpha), dtype=bool)[..., None], 0, below).sum(axis=0)).mean(axis=1)
    return chances / chances.sum()


def select(evidence: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """From log evidences, a row a person: the table of frequencies, and each person's probability of each model."""
    heights = evidence.sub(evidence.max(axis=1), axis=0).to_numpy(float)
    models = heights.shape[1]
    alpha = np.ones(models)
    for _ in range(100_000):
        weighted = heights + digamma(alpha)
        alpha, last = 1 + (shares := softmax(weighted, axis=1)).sum(axis=0), alpha
        if np.abs(alpha - last).max() < 1e-6:
            break
    # The free energy at its fixed point, against the evidence for equal frequencies.
    varied = (logsumexp(weighted, axis=1) - shares @ digamma(alpha)).sum()
    varied += gammaln(alpha).sum() - gammaln(alpha.sum()) + gammaln(models)
    risk = softmax([(logsumexp(heights, axis=1) - np.log(models)).sum(), varied])[0]
    exceedance, (low, high) = _exceedance(alpha), scipy.stats.beta.interval(0.95, alpha, alpha.sum() - alpha)
    columns = {"frequency": alpha / alpha.sum(), "low": low, "high": high, "exceedance": exceedance}
    columns |= {"protected_exceedance": (1 - risk) * exceedance + risk / models, "omnibus_risk": risk}
    table = pd.DataFrame({"model": evidence.columns, **columns}).sort_values(
        "frequency", ascending=False, ignore_index=True
    )
    return table, pd.DataFrame(shares, evidence.index, evidence.columns).reset_index()

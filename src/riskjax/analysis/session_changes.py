"""How the group changed between sessions, by the summary score and by separate fits."""

from itertools import combinations
from typing import Any

import pandas as pd
import scipy.stats

from riskjax.fitting import summaries
from riskjax.fitting.result import Fit


def score_tests(scores: pd.DataFrame, sessions: list) -> pd.DataFrame:
    """Of each score's `estimate`. `low` and `high` are Welch's 95% interval of the later mean less the earlier."""
    rows = []
    for name, own in scores.groupby("parameter", sort=False):
        for early, late in combinations(sessions, 2):
            first, second = (own.loc[own["session"] == one, "estimate"].dropna() for one in (early, late))
            welch, levene = scipy.stats.ttest_ind(second, first, equal_var=False), scipy.stats.levene(first, second)
            tests = {
                ("Welch's t, of means", "mean"): (*welch, welch.df, *welch.confidence_interval()),
                ("Levene's W, of SDs", "std"): (*levene, len(first) + len(second) - 2),
            }
            for (test, summary), figures in tests.items():
                labels = {"score": name, "session_pair": f"{early} to {late}", "test": test}
                values = {"earlier": first.agg(summary), "later": second.agg(summary)}
                rows.append(labels | values | dict(zip(("statistic", "p", "df", "low", "high"), figures, strict=False)))
    return pd.DataFrame(rows)


def separate_differences(fits: dict[Any, Fit]) -> pd.DataFrame:
    """Sessions that were fitted apart have independent posteriors, so their draws are paired as they come."""
    return summaries.differences({session: summaries.group_quantities(fit) for session, fit in fits.items()})

"""A results paragraph that a paper can quote, and what a reader must know before relying on it."""

from collections.abc import Iterator

import pandas as pd

from riskjax.errors import listing
from riskjax.fitting import summaries
from riskjax.fitting.bayes_factors import LARGEST
from riskjax.fitting.result import Fit

# A Bayes factor this far from 1, either way, counts as evidence.
EVIDENCE = 3
# Estimates that capture less than this share of the variance between people are nearly all alike.
LEAST_RELIABILITY = 0.3


def _names(table: pd.DataFrame) -> pd.Series:
    several = table["session"].nunique() > 1
    return table["parameter"] + (" in session " + table["session"].astype(str) if several else "")


def _sentences(table: pd.DataFrame) -> Iterator[str]:
    figures = [
        f"{name} (d = {row.d:.2f}, 95% HDI {row.d_low:.2f} to {row.d_high:.2f}"
        + (
            ""
            if pd.isna(row.bf10)
            else f", BF10 > {LARGEST:,.0f}"
            if row.bf10 == LARGEST
            else f", BF10 = {row.bf10:.3g}"
        )
        + ")"
        for name, row in zip(_names(table), table.to_records(), strict=True)
    ]
    table = table.assign(text=figures)
    supported, against = table["bf10"] > EVIDENCE, table["bf10"] < 1 / EVIDENCE
    for (kind, term), rows in table.groupby(["kind", "term"], sort=False):
        findings = {
            "favoured an effect on": supported,
            "favoured no effect on": against,
            "were inconclusive for": ~supported & ~against,
        }
        parts = [f"{words} {', '.join(own)}" for words, chosen in findings.items() if len(own := rows["text"][chosen])]
        yield f"For the {kind} {'of ' * (kind == 'slope')}{term}, the data {'; '.join(parts)}."


def paragraph(fit: Fit, sensitivity: pd.DataFrame) -> str:
    changed = sensitivity[sensitivity["changed"]]
    check = (
        f"Whether the HDI excluded 0 depended on the priors for {listing(changed['parameter'].unique(), 30)}."
        if len(changed)
        else "No HDI changed in whether it excluded 0."
    )
    checked = ["We also halved and doubled the priors' variances.", check]
    return " ".join([*_sentences(fit.effects()), *(checked if fit.converged else ["The fit has NOT converged."])])


def alike(fit: Fit) -> list[str]:
    """Of the parameters about which one person's data say little."""
    shares = summaries.reliability_of_estimates(fit).groupby("parameter", sort=False)["mean"].max()
    if not fit.pooled or (weak := shares[shares < LEAST_RELIABILITY]).empty:
        return []
    named = listing((f"{name} ({share:.0%})" for name, share in weak.items()), 30)
    return [
        f"The data say little about a person's {named}. The estimates capture only that share of the variance "
        "between people, so everyone's is nearly the same."
    ]

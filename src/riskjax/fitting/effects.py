"""What a formula's terms do: contrasts between levels, correlations with measurements, and standardised effects."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from riskjax.fitting.bayes_factors import WIDTHS, bayes_factors
from riskjax.fitting.record import Record
from riskjax.fitting.summaries import COLUMNS, arranged, medians, summarise
from riskjax.inference import diagnostics
from riskjax.parameters import Prior

# The SD of the normal prior on d for a Bayes factor. Two groups that differ by d have a slope of d / 2.
DIFFERENCE, SLOPE = 0.7, 0.35
LABELS = ["kind", "factor", "term", "parameter", "session"]
STANDARDISED = ["d", "d_low", "d_high", *WIDTHS]


class Combinations(NamedTuple):
    """Every contrast, slope and interaction of a fit, as `weights` [row, term] on one parameter's effects."""

    labels: pd.DataFrame
    weights: np.ndarray
    parameter: np.ndarray
    session: np.ndarray

    def of(self, effect: np.ndarray, sigma: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[row, draw]: from `effect` [draw, term, parameter] and `sigma` [draw, group, session, parameter].

        Groups with SDs of their own share their root mean square.
        """
        pooled = np.sqrt((sigma**2).mean(axis=1))[:, self.session, self.parameter]
        return np.einsum("rt,ntr->rn", self.weights, effect[..., self.parameter]), pooled.T


def _weights(fit: Record) -> Iterator[tuple[str, str, str, np.ndarray]]:
    """With each one's kind, factor and name: [session, term]."""
    terms, covered = list(fit.settings["units"]), set[int]()
    for factor, levels in fit.settings["levels"].items():
        for first, second in combinations(levels, 2):
            weights = np.subtract(levels[second], levels[first])
            covered.update(np.flatnonzero(np.abs(weights).max(axis=0) > 1e-9).tolist())
            yield "contrast", factor, f"{second} - {first}", weights
    for index, term in enumerate(terms):
        if index not in covered or ":" in term:
            kind = "slope" if term in fit.settings["measured"] else "interaction" if ":" in term else "contrast"
            yield kind, "", term, np.tile(np.eye(len(terms))[index], (len(fit.settings["sessions"]), 1))


def linear(fit: Record) -> Combinations:
    used = fit.variable("effect")[0, 0].notnull().to_numpy() if fit.settings["units"] else np.zeros((0, 0))
    rows = [
        ((kind, factor, term, name, label), own, parameter, session)
        for kind, factor, term, weights in _weights(fit)
        for parameter, name in enumerate(fit.links)
        for session, label in enumerate(fit.settings["sessions"])
        if np.abs(own := weights[session] * used[:, parameter]).max() > 1e-9
    ]
    labels, weights, *places = zip(*rows, strict=True) if rows else ((), (), (), ())
    return Combinations(
        pd.DataFrame(list(labels), columns=LABELS), np.reshape(weights, (len(rows), len(used))), *np.array(places, int)
    )


def _given_people(fit: Record, found: Combinations) -> tuple[np.ndarray, np.ndarray]:
    """Each row's conditional mean and variance, at each draw. Format 1 did not record them."""
    mean, covariance = (
        fit.variable(name, "sample_stats").to_numpy().astype(float) for name in ("effect_mean", "effect_covariance")
    )
    centres = np.einsum("rt,cdtr->rcd", found.weights, mean[..., found.parameter])
    variances = [covariance[..., p] @ own @ own for own, p in zip(found.weights, found.parameter, strict=True)]
    return centres.reshape(len(centres), -1), np.reshape(variances, (len(centres), -1))


def standardised(fit: Record) -> pd.DataFrame:
    found = linear(fit)
    if found.labels.empty:
        return pd.DataFrame(columns=[*LABELS, *STANDARDISED, "p_positive"])
    effect, sigma = found.of(
        fit.flat("effect", "term", "parameter"), fit.flat("sigma", "group", "session", "parameter")
    )
    mean, sd = np.array([Prior.of(one["effect"]).arguments for one in fit.settings["priors"].values()]).T
    spread = np.sqrt(((found.weights @ fit.settings["effect_correlation"]) * found.weights).sum(axis=1))
    fitted = np.array([mean[found.parameter] * found.weights.sum(axis=1), sd[found.parameter] * spread])
    centres, variances = _given_people(fit, found) if "sample_stats" in fit.draws else (effect, 0 * effect)
    (low, high), scale = diagnostics.hdi(effect / sigma), np.where(found.labels["kind"] == "slope", SLOPE, DIFFERENCE)
    table = found.labels.assign(d=(effect / sigma).mean(axis=1), d_low=low, d_high=high)
    return table.assign(**bayes_factors(centres, variances, sigma, fitted, scale), p_positive=(effect > 0).mean(axis=1))


def level_means(fit: Record, factor: str) -> xr.DataArray:
    """The latent mean at each level of a factor, with the other covariates as they are in the cohort."""
    levels, effect = fit.settings["levels"][factor], fit.variable("effect").fillna(0)
    coords = {"level": list(levels), "session": fit.settings["sessions"], "term": effect["term"].to_numpy()}
    rows = xr.DataArray(list(levels.values()), coords, dims=list(coords))
    return fit.with_sessions(fit.variable("mu")) + xr.dot(rows, effect, dim="term")


def contrasts(fit: Record) -> pd.DataFrame:
    tables = []
    for factor, levels in fit.settings["levels"].items():
        median = medians(fit, level_means(fit, factor))
        moves = [name for name in fit.links if median.sel(parameter=name).diff("level").any()]
        median = median.sel(parameter=moves)
        for level in levels:
            table = summarise(median.sel(level=level, drop=True))
            tables.append(table.assign(factor=factor, quantity="median", level=level))
        for first, second in combinations(levels, 2):
            table = summarise(median.sel(level=second, drop=True) - median.sel(level=first, drop=True), sign=True)
            tables.append(table.assign(factor=factor, quantity="difference", level=f"{second} - {first}"))
    labels = ["factor", "quantity", "level", "parameter", "session"]
    return arranged(tables, labels) if tables else pd.DataFrame(columns=[*labels, *COLUMNS, "p_positive"])


def correlations(fit: Record) -> pd.DataFrame:
    measured = fit.settings["measured"]
    if not measured:
        return pd.DataFrame(columns=["term", "parameter", "session", *COLUMNS, "p_positive"])
    design = fit.with_sessions(fit.variable("design", "constant_data"))
    effect, sigma = fit.variable("effect"), fit.with_sessions(fit.variable("sigma"))
    tables = []
    for term in measured:
        for name in effect.sel(term=term).dropna("parameter")["parameter"].to_numpy():
            own = effect.sel(parameter=name, drop=True).dropna("term")
            slope = xr.concat([_slope_per_sd(x, own, term) for x in design.sel(term=own["term"])], design["session"])
            r = slope / np.sqrt(slope**2 + sigma.sel(parameter=name, drop=True) ** 2)
            tables.append(summarise(r, sign=True).assign(term=term, parameter=name))
    return arranged(tables, ["term", "parameter", "session", "group"])


def _slope_per_sd(design: xr.DataArray, effect: xr.DataArray, term: str) -> xr.DataArray:
    """In one session, per SD of what the other effects leave unexplained of the term; NaN if it does not vary there.

    Within a session, the term's interaction with session is a multiple of it, and adds to its slope.
    """
    columns, column = design.to_numpy(), design.sel(term=term).to_numpy()
    size = column @ column if np.abs(column).max() > 1e-9 else np.nan
    multiple = columns @ column / size
    same = np.abs(columns - np.outer(multiple, column)).max(axis=1) < 1e-9
    others = columns[~same].T
    spread = np.std(column - others @ np.linalg.lstsq(others, column)[0], ddof=1)
    return spread * xr.dot(effect, xr.DataArray(multiple * same, dims="term"), dim="term")

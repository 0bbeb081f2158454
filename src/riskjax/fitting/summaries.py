"""Draws to tables: a row for each quantity, with its mean, SD, 95% HDI, R-hat and ESS."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from riskjax.cohort import KEYS
from riskjax.errors import InputError
from riskjax.fitting.record import Record
from riskjax.inference import diagnostics
from riskjax.parameters import Prior

COLUMNS = ["mean", "sd", "hdi_low", "hdi_high", "r_hat", "ess_bulk"]
# The rows of a long table of draws. So many take about 3 GB.
MOST_DRAWS = 20_000_000


def summarise(draws: xr.DataArray, mixing: Any = None, *, sign: bool = False) -> pd.DataFrame:
    """`mixing` is the R-hat and ESS, where they are known already. `sign` adds the chance of being above 0."""
    draws = draws.transpose(..., "chain", "draw")
    dims, values = draws.dims[:-2], draws.to_numpy()
    labels = [draws[dim].to_numpy() for dim in dims]
    table = pd.MultiIndex.from_product(labels, names=dims).to_frame(index=False) if dims else pd.DataFrame(index=[0])
    r_hat, ess = (np.ravel(part) for part in mixing or diagnostics.mixing(values)[:2])
    table = table.assign(**diagnostics.describe(values), r_hat=r_hat, ess_bulk=ess)
    if sign:
        table["p_positive"] = (values > 0).mean(axis=(-2, -1)).ravel()
    return table[table["mean"].notna()].reset_index(drop=True)


def stored(fit: Record, name: str) -> pd.DataFrame:
    mixing = [fit.draws[group][name].to_numpy() for group in ("r_hat", "ess_bulk")]
    return summarise(fit.variable(name), mixing)


def arranged(tables: list[pd.DataFrame], labels: list[str]) -> pd.DataFrame:
    """One table, with those of `labels` that any has first. Sessions stay as they are beside blanks."""
    table = pd.concat(
        [one.astype({"session": object} if "session" in one else {}) for one in tables], ignore_index=True
    )
    first = [label for label in labels if label in table]
    table = table[first + [column for column in table if column not in first]]
    return table if "session" in table and table["session"].hasnans else table.infer_objects()


def long_draws(fit: Record, names: Sequence[str]) -> pd.DataFrame:
    known = list(map(str, fit.draws["posterior"].data_vars))
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"The posterior has no {unknown[0]!r}. It has {', '.join(known)}.")
    if (rows := sum(fit.variable(name).size for name in names or known)) > MOST_DRAWS:
        raise InputError(f"That table would have {rows:,} rows, and the limit is {MOST_DRAWS:,}. Name fewer variables.")
    tables = [
        fit.variable(name)
        .transpose(..., "chain", "draw")
        .to_series()
        .dropna()
        .rename("value")
        .reset_index()
        .assign(variable=name)
        for name in names or known
    ]
    labels = ["variable", "subject", "parameter", "parameter_pair", "term", "group", "session", "session_pair"]
    return arranged(tables, [*labels, "chain", "draw"])


def by_parameter(fit: Record, function: Callable[..., Any], *latent: xr.DataArray) -> xr.DataArray:
    """`function(link, *values)` for each parameter, with its own link."""
    latent = xr.broadcast(*latent)
    parts = [
        latent[0].sel(parameter=name).copy(data=function(link, *(one.sel(parameter=name).values for one in latent)))
        for name, link in fit.links.items()
    ]
    return xr.concat(parts, "parameter")


def medians(fit: Record, mu: xr.DataArray) -> xr.DataArray:
    return by_parameter(fit, lambda link, values: link(values), mu)


def _quadrature(count: int = 61) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Hermite points, for expectations over a normal population."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(count)
    return nodes, weights / weights.sum()


def _natural(fit: Record, power: int) -> xr.DataArray:
    """The population's mean of a power of the natural value."""
    nodes, weights = _quadrature()

    def moment(link: Any, mu: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        return link(mu[..., None] + sigma[..., None] * nodes) ** power @ weights

    return by_parameter(fit, moment, fit.variable("mu"), fit.variable("sigma"))


def group_quantities(fit: Record) -> dict[str, xr.DataArray]:
    """With a formula, the population is a mixture, and has no one mean and SD."""
    found = {"mu": fit.variable("mu"), "sigma": fit.variable("sigma")}
    found["population_median"] = medians(fit, found["mu"])
    if "constant_data" not in fit.draws:
        found["population_mean"] = mean = _natural(fit, 1)
        found["population_sd"] = (_natural(fit, 2) - mean**2).clip(0) ** 0.5
    return found


def subjects(fit: Record) -> pd.DataFrame:
    tables = [stored(fit, name).assign(parameter=name) for name in fit.links]
    table = pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)
    if "session" not in table:
        table["session"] = fit.settings["sessions"][0]
    played = pd.concat(data.runs.assign(task=task) for task, data in fit.data.parts.items())[[*KEYS, "task"]]
    asked = table[KEYS].assign(task=table["parameter"].map(fit.tasks))
    table["has_data"] = pd.MultiIndex.from_frame(asked).isin(pd.MultiIndex.from_frame(played))
    return table[["subject", "session", "parameter", *COLUMNS, "has_data"]]


def group(fit: Record) -> pd.DataFrame:
    labels = ["quantity", "parameter", "session", "group", "term", "scale"]
    if not fit.pooled:
        return pd.DataFrame(columns=["quantity", "parameter", "session", "scale", *COLUMNS])
    tables = [stored(fit, name).assign(quantity=name, scale="latent") for name in ("mu", "sigma")]
    natural = {"population_median": medians(fit, fit.variable("mu"))}
    if "constant_data" not in fit.draws:
        natural["population_mean"] = _natural(fit, 1)
    tables += [summarise(draws).assign(quantity=name, scale="natural") for name, draws in natural.items()]
    if len(fit.settings["sessions"]) == 1:
        tables = [table.assign(session=fit.settings["sessions"][0]) for table in tables]
    if fit.settings["units"]:
        tables.append(stored(fit, "effect").assign(quantity="effect", scale="latent"))
    return arranged(tables, labels)


def _by_pair(fit: Record) -> tuple[xr.DataArray, list[tuple[Any, Any]]]:
    sessions = fit.settings["sessions"]
    pairs = [(sessions[early], late) for index, late in enumerate(sessions) for early in range(index)]
    r = fit.variable("retest_r")
    return (r if "session_pair" in r.dims else r.expand_dims(session_pair=["{} to {}".format(*pairs[0])])), pairs


def reliability(fit: Record) -> pd.DataFrame:
    labels = ["parameter", "session_pair", "measure"]
    if "retest_r" not in fit.draws["posterior"]:
        return pd.DataFrame(columns=[*labels, *COLUMNS, "weakly_informed"])
    table = stored(fit, "retest_r").assign(measure="latent_correlation")
    if "session_pair" not in table:
        table["session_pair"] = _by_pair(fit)[0]["session_pair"].item()
    # Under LKJ, a correlation's prior variance is 1 / (2 concentration + sessions - 1).
    concentration = table["parameter"].map(lambda name: float(fit.settings["priors"][name]["lkj"]))
    table["weakly_informed"] = table["sd"] > 0.7 / np.sqrt(2 * concentration + len(fit.settings["sessions"]) - 1)
    return arranged([table], labels)


def _natural_agreement(intraclass: bool, link: Any, r: np.ndarray, *moments: np.ndarray) -> np.ndarray:
    nodes, weights = _quadrature(25)
    mu_1, sigma_1, mu_2, sigma_2 = (one[..., None] for one in moments)
    first, second = link(mu_1 + sigma_1 * nodes), link(mu_2 + sigma_2 * nodes)
    mixed = r[..., None, None] * nodes[:, None] + np.sqrt(1 - r[..., None, None] ** 2) * nodes
    second_given_first = link(mu_2[..., None] + sigma_2[..., None] * mixed) @ weights
    mean_1, mean_2 = first @ weights, second @ weights
    first, second = first - mean_1[..., None], second - mean_2[..., None]
    covariance, variance_1, variance_2 = (part @ weights for part in (first * second_given_first, first**2, second**2))
    if intraclass:
        return 2 * covariance / (variance_1 + variance_2 + (mean_2 - mean_1) ** 2)
    return covariance / np.sqrt(variance_1 * variance_2)


def _prior_variance(fit: Record, name: str) -> float:
    """On the natural scale, for a person fitted alone."""
    (nodes, weights), (mean, sd) = _quadrature(), Prior.of(fit.settings["priors"][name]["unpooled"]).arguments
    values = fit.links[name](mean + sd * nodes)
    return np.inf if name in fit.settings["below_fastest"] else (values - values @ weights) ** 2 @ weights


def reliability_of_estimates(fit: Record) -> pd.DataFrame:
    """Pooled means are shrunk, and vary less than the truth by their error. Means fitted alone vary more, by it."""
    people = subjects(fit).query("has_data").assign(error=lambda table: table["sd"] ** 2)
    if not fit.pooled:
        # The share of a posterior's variance that is the prior's does not move its mean.
        prior = people["parameter"].map({name: _prior_variance(fit, name) for name in fit.links})
        people["error"] *= (1 - people["error"] / prior).clip(lower=0)
    spread = people.groupby(["parameter", "session"], sort=False).agg(between=("mean", "var"), error=("error", "mean"))
    between, error = spread["between"], spread["error"]
    share = between / (between + error) if fit.pooled else (1 - error / between).clip(lower=0)
    return share.rename("mean").reset_index()


def reliability_measures(fit: Record) -> pd.DataFrame:
    tables = [reliability(fit)] if "retest_r" in fit.draws["posterior"] else []
    if tables:
        r, pairs = _by_pair(fit)
        for label, pair in zip(r["session_pair"].to_numpy(), pairs, strict=True):
            moments = [fit.variable(name).sel(session=one, drop=True) for one in pair for name in ("mu", "sigma")]
            for measure, intraclass in (
                ("natural_scale_correlation", False),
                ("intraclass_correlation", True),
            ):
                values = by_parameter(
                    fit,
                    lambda *given, kind=intraclass: _natural_agreement(kind, *given),
                    r.sel(session_pair=label, drop=True),
                    *moments,
                )
                tables.append(summarise(values).assign(session_pair=label, measure=measure))
    tables.append(reliability_of_estimates(fit).assign(measure="reliability_of_estimates"))
    return arranged(tables, ["parameter", "session_pair", "session", "group", "measure"])


def differences(by_session: dict[Any, dict[str, xr.DataArray]]) -> pd.DataFrame:
    """Each later session less each earlier one, in the quantities of `group_quantities`."""
    tables = [
        summarise(by_session[late][name] - by_session[early][name], sign=True).assign(
            quantity=name, difference=f"{late} - {early}"
        )
        for name in next(iter(by_session.values()))
        for index, late in enumerate(by_session)
        for early in list(by_session)[:index]
    ]
    return arranged(tables, ["quantity", "parameter", "difference", "group"])


def session_differences(fit: Record) -> pd.DataFrame:
    if "retest_r" not in fit.draws["posterior"]:
        raise InputError("Session differences need a pooled fit of several sessions.")
    quantities = group_quantities(fit).items()
    sessions = fit.settings["sessions"]
    return differences(
        {one: {name: draws.sel(session=one, drop=True) for name, draws in quantities} for one in sessions}
    )

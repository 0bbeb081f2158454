"""The analyses of Fenton's (2021) thesis, on three-bag data. `riskjax.plots` draws each of these tables.

The ranking of variants is `riskjax.compare("plum:all", data)`.

Examples:
    >>> len(rj.thesis.m_and_adjusted_score(rj.simulate("plum", people=6, sessions=2))) > 0
    True
"""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.stats

from riskjax.agents import packed
from riskjax.analysis import drawn, evaluation
from riskjax.analysis.modes import map_estimates
from riskjax.analysis.predictive import replays
from riskjax.cohort import KEYS, Cohort
from riskjax.errors import InputError, require_counts
from riskjax.fitting.result import Fit
from riskjax.inference import diagnostics
from riskjax.io import read
from riskjax.tasks import ThreeBag
from riskjax.tasks.task import Rows, mean_by


class Contrast(NamedTuple):
    """A quantity under the choice model and under the RT model, for each block, and tests of the difference.

    Mann-Whitney's U is the thesis's test. The values come in pairs, which Wilcoxon's test respects.
    """

    values: pd.DataFrame
    tests: pd.DataFrame


class PredictedPlay(NamedTuple):
    """`m`: each block's predictive mean and 95% HDI. `stops`: each balloon's quartiles and 95% range of pumps."""

    m: pd.DataFrame
    stops: pd.DataFrame


def _three_bag(cohort: Cohort) -> Cohort:
    if cohort.task != ThreeBag.name:
        raise InputError(f"The thesis's analyses need three-bag data, and these are {cohort.task} data.")
    return cohort


def _task(fit: Fit) -> ThreeBag:
    _three_bag(fit.data)
    assert isinstance(fit.agent.task, ThreeBag)
    return fit.agent.task


def _observed_m(fit: Fit) -> np.ndarray:
    return _task(fit).scores(Rows.of(fit.data), len(fit.data.runs))["m"]


def _best(fit: Fit) -> np.ndarray:
    """[parameter, 1, run]: MAP estimates, or a pooled fit's posterior means."""
    _task(fit)
    if fit.pooled:
        return drawn.natural(fit).mean(axis=1, keepdims=True)
    return map_estimates(fit)[list(fit.links)].to_numpy().T[:, None]


def _pearson(pairs: pd.DataFrame) -> dict[str, Any]:
    pairs = pairs.dropna()
    usable = len(pairs) > 2 and (pairs.nunique() > 1).all()
    found = {"r": np.nan, "low": np.nan, "high": np.nan, "p": np.nan, "n": len(pairs)}
    if usable:
        test = scipy.stats.pearsonr(*pairs.to_numpy().T)
        found |= dict(zip(("r", "p", "low", "high"), (*test, *test.confidence_interval()), strict=True))
    return found


def m_and_adjusted_score(data: Any) -> pd.DataFrame:
    """Both scores of each block. Their correlation is in `attrs`."""
    table = evaluation.scores(_three_bag(read(data)))[[*KEYS, "adjusted_score", "m"]]
    table.attrs = _pearson(table[["adjusted_score", "m"]])  # type: ignore[assignment]
    return table


def simulated_m(fit: Fit, *, runs: int = 1000, seed: int = 0) -> pd.DataFrame:
    """Each block's observed M, and its mean over `runs` plays at the MAP. Their correlation is in `attrs`."""
    require_counts(runs=runs)
    task, blocks, total = _task(fit), len(fit.data.runs), np.zeros(len(fit.data.runs))
    sets = int(np.gcd(runs, 50))
    for rows, _ in replays(fit, np.repeat(_best(fit), sets, axis=1), seed, repeats=runs // sets):
        columns, run = task.balloons(rows)
        total += np.bincount(run % blocks, columns["m"] / np.bincount(run)[run], blocks)
    table = fit.data.runs[KEYS].assign(observed=_observed_m(fit), simulated=total / runs)
    table.attrs = _pearson(table[["observed", "simulated"]])  # type: ignore[assignment]
    return table


def parameters_and_m(fit: Fit) -> pd.DataFrame:
    """Each block's MAP estimates, and its M."""
    return fit.data.runs[KEYS].assign(**dict(zip(fit.links, _best(fit)[:, 0], strict=True)), m=_observed_m(fit))


def pairwise_correlations(table: pd.DataFrame) -> pd.DataFrame:
    """Between the columns of `parameters_and_m`, within each block and then over "all", with Fisher's 95% intervals."""
    return pd.DataFrame(
        {"session": session, "first": first, "second": second} | _pearson(rows[[first, second]])
        for session, rows in [*table.groupby("session"), ("all", table)]
        for first, second in combinations(table.columns.drop(KEYS), 2)
    )


def _times_before_collect(rows: Rows, window: tuple[float, float]) -> pd.DataFrame:
    pump, rt = rows.columns["pump"], rows.columns["rt"]
    ends = np.flatnonzero((pump == 0) | (rows.columns["popped"] == 1))
    end = ends[np.searchsorted(ends, np.arange(len(pump)))]
    kept = (pump[end] == 0) & (rt >= window[0]) & (rt <= window[1])
    return pd.DataFrame({"distance": (end - np.arange(len(pump)))[kept], "rt": rt[kept]})


def times_by_distance(fit: Fit, *, runs: int = 50, seed: int = 0) -> pd.DataFrame:
    """Observed and simulated times in the window, on collected balloons, by decisions before the collect."""
    require_counts(runs=runs)
    if not fit.agent.timed:
        raise InputError(f"{fit.agent.name} has no times. Fit plum_rt or plum_rt_scaled.")
    window = fit.agent.window or (0, np.inf)
    batches = replays(fit, np.repeat(_best(fit), runs, axis=1), seed, times=True)
    sources = {
        "observed": _times_before_collect(Rows.of(fit.data), window),
        "simulated": pd.concat([_times_before_collect(rows, window) for rows, _ in batches]),
    }
    tables = {
        name: times.groupby("distance")["rt"].agg(["mean", "median", "sem", "count"]) for name, times in sources.items()
    }
    return pd.concat(tables, names=["source"]).reset_index()


def _contrast(values: pd.DataFrame, by: str) -> Contrast:
    values, tests = values.assign(difference=values["rt"] - values["choice"]), []
    for name, rows in values.groupby(by, sort=False):
        u, paired = (
            scipy.stats.mannwhitneyu(rows["choice"], rows["rt"]),
            scipy.stats.wilcoxon(rows["difference"]),
        )
        figures = {"mann_whitney_u": u.statistic, "mann_whitney_p": u.pvalue, "wilcoxon_w": paired.statistic}
        medians = rows[["choice", "rt", "difference"]].median().add_prefix("median_")
        tests.append({by: name, **medians, **figures, "wilcoxon_p": paired.pvalue})
    return Contrast(values, pd.DataFrame(tests))


def hdi_widths(choice_fit: Fit, rt_fit: Fit) -> Contrast:
    """The widths of the 95% HDIs of the parameters that both fits have."""
    scored = [packed.encode(fit.agent, fit.data).scored for fit in (choice_fit, rt_fit)]
    if not np.array_equal(scored[0], scored[1]):
        raise InputError(
            "The two fits score different decisions. Fit riskjax.agent('plum', window=(0.2, 5)) to the same data."
        )
    tables = [
        fit.subjects().assign(**{name: lambda table: table["hdi_high"] - table["hdi_low"]})[[*KEYS, "parameter", name]]
        for name, fit in (("choice", choice_fit), ("rt", rt_fit))
    ]
    return _contrast(tables[0].merge(tables[1]), "parameter")


def predicted_play(fit: Fit, *, draws: int = 100, runs: int = 100, seed: int = 0) -> PredictedPlay:
    """The posterior predictive M and stopping points, from `runs` plays at each of `draws` posterior draws.

    `stray` is the distance from the observed M to the farther end of its predictive HDI.
    """
    require_counts(draws=draws, runs=runs)
    task, blocks = _task(fit), len(fit.data.runs)
    real = task.balloons(Rows.of(fit.data))
    size = max(np.max(task.bags), real.columns["pumps"].max()) + 2
    counts, scores = np.zeros(len(real.run) * size, int), []
    for rows, cohorts in replays(fit, drawn.natural(fit, drawn.spaced(fit, draws)), seed, repeats=runs):
        columns, run = task.balloons(rows)
        scores.append(mean_by(run, columns["m"], cohorts * blocks).reshape(cohorts, blocks))
        counts += np.bincount(np.arange(len(run)) % len(real.run) * size + columns["pumps"], minlength=len(counts))

    simulated, observed = np.vstack(scores).T, _observed_m(fit)
    low, high = diagnostics.hdi(simulated)
    m = fit.data.runs[KEYS].assign(observed=observed, mean=simulated.mean(axis=1), hdi_low=low, hdi_high=high)
    shares = counts.reshape(-1, size).cumsum(axis=1) / (draws * runs)
    levels = {"low_95": 0.025, "low_50": 0.25, "median": 0.5, "high_50": 0.75, "high_95": 0.975}
    stops = fit.data.runs[KEYS].iloc[real.run].reset_index(drop=True)
    stops = stops.assign(**{name: real.columns[name] for name in ("balloon", "bag_low", "bag_high", "pumps", "popped")})
    stops = stops.assign(**{name: (shares < level).sum(axis=1) for name, level in levels.items()})
    return PredictedPlay(m.assign(stray=np.maximum(high - observed, observed - low)), stops)


def predictive_strays(choice: PredictedPlay, rt: PredictedPlay) -> Contrast:
    """How far each model's predictive HDI strays from the observed M."""
    tables = [
        play.m[[*KEYS, "stray"]].rename(columns={"stray": name}) for name, play in (("choice", choice), ("rt", rt))
    ]
    return _contrast(tables[0].merge(tables[1]).assign(quantity="stray"), "quantity")

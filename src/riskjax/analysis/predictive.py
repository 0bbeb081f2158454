"""Posterior predictive checks, in which each person's model plays the task freely on the schedule they met."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
import xarray as xr

from riskjax.agents import packed
from riskjax.analysis import drawn, simulation
from riskjax.cohort import KEYS
from riskjax.errors import InputError, require_counts
from riskjax.fitting.result import Fit
from riskjax.inference.seeds import generator, keys
from riskjax.inference.target import CHAINS
from riskjax.inference.threads import in_parallel, numpy_threads
from riskjax.population.covariates import label
from riskjax.tasks.task import Rows, Statistic, mean_by

RUNS_AT_ONCE = 4096
QUANTILES = {"low_95": 0.025, "low_50": 0.25, "high_50": 0.75, "high_95": 0.975}


class Predictive(NamedTuple):
    """Observed values beside the mean and the central 50% and 95% bands of the simulated ones.

    Attributes:
        curves: The cohort's mean of each statistic, by session, perhaps by group, and by block, trial or balloon.
        people: Each person's summary scores.
    """

    curves: pd.DataFrame
    people: pd.DataFrame


def replays(
    fit: Fit,
    values: np.ndarray,
    seed: int,
    *,
    repeats: int = 1,
    times: bool = False,
    summarise: Callable[[Rows, int], Any] = lambda *batch: batch,
) -> Iterator[Any]:
    """Free play with `values` [parameter, set, run], `repeats` times each, in batches of whole cohorts.

    Yields what `summarise` makes of the rows, in which cohort `c` holds the runs from `c * runs` on, and of how
    many cohorts there are. Each set meets its own draw of whatever the data do not show, such as unseen cards.
    """
    parameters, sets, runs = values.shape
    cohorts, at_once = np.repeat(np.arange(sets), repeats), max(RUNS_AT_ONCE // runs, 1)
    batches = np.split(cohorts, range(at_once, len(cohorts), at_once))
    rngs = generator(seed).spawn(len(batches))
    threads = max(numpy_threads() // -(-runs // RUNS_AT_ONCE), 1)

    def played(index: int) -> Any:
        batch, rng = batches[index], rngs[index]
        dealt = [fit.agent.task.replay(rng, fit.data) for _ in range(batch[0], batch[-1] + 1)]
        schedules = jax.tree.map(lambda *parts: np.concatenate(parts), *dealt)
        which = ((batch - batch[0])[:, None] * runs + np.arange(runs)).ravel()
        params = values[:, batch].reshape(parameters, -1)
        rows = simulation.play(fit.agent, keys(rng), params, schedules, which, times=times)
        return summarise(rows, len(batch))

    # The first compiles for all. The rest go a few at a time, which bounds the memory.
    for wave in np.split(np.arange(len(batches)), range(1, len(batches), threads)):
        yield from in_parallel(played, wave)


def bands(simulated: np.ndarray) -> dict[str, np.ndarray]:
    """Of [simulation, quantity]. A simulation in which the quantity does not exist (NaN) is passed over."""
    ordered, counts = np.sort(simulated, axis=0), np.isfinite(simulated).sum(axis=0)
    mean = np.nansum(simulated, axis=0) / np.where(counts > 0, counts, np.nan)
    places = {name: np.rint(level * np.maximum(counts - 1, 0)).astype(int) for name, level in QUANTILES.items()}
    return {"mean": mean} | {name: ordered[at, np.arange(len(at))] for name, at in places.items()}


def predictive(fit: Fit, *, draws: int = 200, block: int = 20, by: str | None = None, seed: int = 0) -> Predictive:
    """Simulate the cohort once from each of `draws` posterior draws.

    For the IGT the curves are deck shares, win-stay and lose-shift in blocks of `block` trials. For the BART
    they are pumps, pops and earnings by balloon.

    Args:
        fit: Any fit.
        draws: How many simulations.
        block: The IGT's trials in a block.
        by: A factor of the fit, whose levels each get curves.
        seed: For the simulations.

    Examples:
        >>> curves, people = rj.predictive(fit, draws=20)
        >>> people["score"].unique().tolist()
        ['good_decks', 'net_score']
    """
    return _simulated(fit, draws, block, by, seed)[0]


def kept(fit: Fit, by: str | None = None) -> Predictive:
    """The report's check. Its simulated scores join the fit's draws, where ArviZ looks for them."""
    # A large cohort's mean curves vary little, so it needs fewer simulations.
    runs, each = len(fit.data.runs), min(max(5_000 // len(fit.data.runs), 10), 25)
    check, scores = _simulated(fit, CHAINS * each, 20, by, fit.settings["seed"])
    observed = dict(check.people.groupby("score", sort=False)["observed"].apply(np.array))
    simulated = np.moveaxis(scores.reshape(CHAINS, each, -1, runs), 2, 0)
    coords = {"chain": np.arange(CHAINS), "draw": drawn.spaced(fit, CHAINS * each)[:each], "run": np.arange(runs)}
    names = [name.replace("/", "_") for name in observed]  # netCDF has no slash in a name.
    predicted = xr.Dataset({name: (tuple(coords), one) for name, one in zip(names, simulated, strict=True)}, coords)
    real = {
        name: xr.DataArray(values, {"run": coords["run"]})
        for name, values in zip(names, observed.values(), strict=True)
    }
    # ArviZ plots every observed variable, so the trials become coordinates.
    trials = fit.draws["observed_data"].to_dataset().drop_dims("run", errors="ignore")
    # A new tree, since other threads may be reading the old one.
    groups = {
        "/posterior_predictive": predicted,
        "/observed_data": trials.set_coords(list(trials)).assign(real),
    }
    fit.draws = xr.DataTree.from_dict(fit.draws.to_dict() | groups)
    return check


def _simulated(fit: Fit, draws: int, block: int, by: str | None, seed: int) -> tuple[Predictive, np.ndarray]:
    """Also the simulated scores [draw, score and run]."""
    require_counts(draws=draws, block=block)
    task, cohort, runs = fit.agent.task, fit.data, len(fit.data.runs)
    if by is not None and by not in fit.covariates.columns.drop(KEYS):
        raise InputError(f"by is {by!r}, and the fit has no such covariate. Name a factor of its formula.")
    level, levels = pd.factorize(fit.covariates[by].map(label) if by else np.zeros(runs))
    # Each level of each session is a stratum with curves of its own.
    stratum = pd.Index(cohort.sessions).get_indexer(pd.Index(cohort.runs["session"])) * len(levels) + level
    strata = len(cohort.sessions) * len(levels)
    real = Rows.of(cohort)
    observed = task.statistics(real, block)
    length = max(statistic.x.max(initial=1) for statistic in observed)

    def curves(statistics: list[Statistic], cohorts: int) -> np.ndarray:
        """[cohort, statistic and stratum and x]."""
        means = []
        for one in statistics:
            cell = (one.run // runs * strata + stratum[one.run % runs]) * length + np.minimum(one.x, length) - 1
            means.append(mean_by(cell, one.value, cohorts * strata * length).reshape(cohorts, -1))
        return np.hstack(means)

    def scores(rows: Rows, cohorts: int) -> np.ndarray:
        return np.hstack([values.reshape(cohorts, runs) for values in task.scores(rows, cohorts * runs).values()])

    values = drawn.natural(fit, drawn.spaced(fit, draws))
    batches = replays(
        fit, values, seed, summarise=lambda rows, n: (curves(task.statistics(rows, block), n), scores(rows, n))
    )
    simulated_curves, simulated_scores = (np.vstack(parts) for parts in zip(*batches, strict=True))

    axes = [[one.name for one in observed], cohort.sessions, levels, range(1, length + 1)]
    by_x = pd.MultiIndex.from_product(axes, names=["statistic", "session", "group", "x"]).to_frame(index=False)
    by_x = by_x if by else by_x.drop(columns="group")
    by_x = by_x.assign(
        x_name=by_x["statistic"].map({one.name: one.x_name for one in observed}),
        observed=curves(observed, 1)[0],
        **bands(simulated_curves),
    )
    people = pd.concat([cohort.runs[KEYS].assign(score=name) for name in task.scores(real, runs)], ignore_index=True)
    people = people.assign(observed=scores(real, 1)[0], **bands(simulated_scores))
    return Predictive(by_x.dropna(subset="observed").reset_index(drop=True), people), simulated_scores


def against_chance(fit: Fit) -> pd.DataFrame:
    """For each run, the posterior mean log-likelihood less that of choosing at random."""
    encoded = packed.encode(fit.agent, fit.data)
    gain = fit.by_run("responses", "log_likelihood").mean(axis=1) - packed.chance(fit.agent, encoded)
    return fit.data.runs[KEYS].assign(gain=gain)

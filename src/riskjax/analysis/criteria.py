"""The ways to score a model. Each returns a fit, and a table with a `score` for each person or run."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from riskjax.agents import packed
from riskjax.agents.packed import Encoded
from riskjax.analysis import drawn, evidence, modes
from riskjax.analysis.evaluation import log_likelihoods
from riskjax.cohort import KEYS, Cohort
from riskjax.errors import InputError
from riskjax.fitting import call, psis
from riskjax.fitting.problem import fastest_times
from riskjax.fitting.result import Fit
from riskjax.fitting.setup import Setup
from riskjax.tasks.task import Rows, place_in_group

LATER = 0.25


def _runs(fit: Fit, encoded: Encoded, score: np.ndarray, cohort: Cohort | None = None, **more: Any) -> pd.DataFrame:
    chance = np.nan if fit.agent.timed else packed.chance(fit.agent, encoded)
    return (cohort or fit.data).runs[KEYS].assign(score=score, chance=chance, **more)


def _people(fit: Fit, score: np.ndarray, **more: Any) -> pd.DataFrame:
    runs = _runs(fit, packed.encode(fit.agent, fit.data), np.zeros(len(fit.data.runs)))
    if fit.pooled:
        runs = runs.groupby("subject", sort=False)[["chance"]].sum(min_count=1).reset_index()
    return runs.assign(score=score, **more)


def held_out_people(fit: Fit, seed: int) -> pd.DataFrame:
    return _people(fit, **evidence.held_out(fit, seed))


def loo(fit: Fit, seed: int) -> pd.DataFrame:
    likelihood = fit.by_run("responses", "log_likelihood")
    score, (shape, unreliable) = psis.reweighted(likelihood, likelihood), psis.reliability(likelihood)
    return _runs(fit, packed.encode(fit.agent, fit.data), score, pareto_k=shape, unreliable=unreliable)


def bpic(fit: Fit, seed: int) -> pd.DataFrame:
    mean = -2 * fit.by_run("responses", "log_likelihood").mean(axis=1, dtype=float)
    table = _runs(fit, packed.encode(fit.agent, fit.data), mean + 2 * (mean + 2 * modes.maximum_log_likelihood(fit)))
    return table.assign(chance=-2 * table["chance"])


def _predicted(
    fit: Fit, encoded: Encoded, values: np.ndarray, fastest: np.ndarray | None, cohort: Cohort | None = None
) -> pd.DataFrame:
    """Of held-out trials. `fastest` is each run's shortest time among the trials that were fitted.

    A non-decision time may be anything below that, and a faster response would then be impossible. Those responses are
    left unscored, by a rule that is the same for every model.
    """
    too_fast = (
        np.zeros_like(encoded.scored) if fastest is None else encoded.scored & (encoded.rt < fastest[encoded.run])
    )
    encoded = encoded._replace(scored=encoded.scored & ~too_fast)
    score = logsumexp(log_likelihoods(fit.agent, encoded, values).astype(float), axis=0) - np.log(values.shape[1])
    more = {} if fastest is None else {"too_fast": np.bincount(encoded.run, too_fast).astype(int)}
    return _runs(fit, encoded, score, cohort, **more)


def later_trials(setup: Setup, options: dict[str, Any], sampling: dict[str, Any]) -> tuple[Fit, pd.DataFrame]:
    problem, run = setup.problem, Rows.of(setup.cohort).block
    later = (place_in_group(run) >= np.ceil((1 - LATER) * np.bincount(run))[run])[problem.encoded.row]
    earlier, held_out = (problem.encoded._replace(scored=problem.encoded.scored & part) for part in (~later, later))
    fastest = fastest_times(problem.agent, earlier)
    problem = replace(problem, encoded=earlier, fastest=None if problem.fastest is None else fastest)
    fit = call.sample(setup._replace(problem=problem), **sampling)
    return fit, _predicted(fit, held_out, drawn.natural(fit), fastest)


def next_session(setup: Setup, options: dict[str, Any], sampling: dict[str, Any]) -> tuple[Fit, pd.DataFrame]:
    cohort, agent = setup.cohort, setup.problem.agent
    returned = (cohort.run_of[:2] >= 0).sum(axis=0) == 2
    if not returned.any():
        raise InputError("next_session needs people who played two sessions. Choose another method.")
    fit = call.sample(call.set_up(agent, cohort.select(sessions=cohort.sessions[:1]), **options), **sampling)
    second = cohort.select(sessions=cohort.sessions[1:2], subjects=np.array(cohort.subjects)[returned])
    runs = pd.Index(fit.data.subjects).get_indexer(pd.Index(second.subjects))
    fastest = fastest_times(agent, packed.encode(agent, fit.data))
    values, fastest = drawn.natural(fit)[..., runs], None if fastest is None else fastest[runs]
    return fit, _predicted(fit, packed.encode(agent, second), values, fastest, second)


class Criterion(NamedTuple):
    """`of_fit` scores a finished fit. Where it is None, `refit` fits part of the data and predicts the rest."""

    description: str
    of_fit: Callable[[Fit, int], pd.DataFrame] | None = None
    refit: Callable[..., tuple[Fit, pd.DataFrame]] | None = None
    sign: int = 1


CRITERIA = {
    "held_out_people": Criterion(
        "the log probability of each person's responses, predicted from everyone else's, with that person's "
        "parameters integrated out (without pooling, under the prior); higher is better",
        held_out_people,
    ),
    "later_trials": Criterion(
        "the log probability of the last quarter of each session, from a fit to the rest; higher is better",
        refit=later_trials,
    ),
    "next_session": Criterion(
        "the log probability of the second session, at each person's parameters from a fit to the first; "
        "higher is better",
        refit=next_session,
    ),
    "bpic": Criterion("the Bayesian predictive information criterion of each session; lower is better", bpic, sign=-1),
    "loo": Criterion(
        "PSIS-LOO of each session given that person's own parameters, as hBayesDM reports it (its LOOIC is -2 "
        "times this); higher is better. It is unreliable wherever Pareto k exceeds 0.7, which is usual",
        loo,
    ),
}

"""The test-retest study of Sullivan-Toole, Haines, Dale & Olino (2022), for any model.

Model 1: the summary score, correlated between sessions.
Model 2: that score as a generative model of both sessions jointly (free-choice IGT only).
Model 3: the cognitive model fitted to each session alone, and its estimates correlated.
Model 4: the cognitive model fitted to all sessions jointly.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from riskjax.agents import catalogue
from riskjax.agents.agent import Agent
from riskjax.analysis import session_changes
from riskjax.analysis.checkpoints import Checkpoint
from riskjax.analysis.correlation import correlate
from riskjax.analysis.predictive import predictive
from riskjax.cohort import KEYS, Cohort
from riskjax.errors import InputError
from riskjax.fitting import call
from riskjax.fitting.result import Fit
from riskjax.fitting.setup import paired
from riskjax.inference.seeds import generator
from riskjax.io import read
from riskjax.population.covariate_checks import refuse_missing_codes
from riskjax.population.covariates import Joined
from riskjax.tasks.task import Rows
from riskjax.writable import Writable

DEFAULT_MODELS = {"igt": "orl", "play_pass": "orl_play_pass", "bart": "par4", "three_bag": "plum"}
MORE_SCORES = {"play_pass": ("play_good", "play_bad")}
APPROACHES = {1: "two-stage", 2: "joint", 3: "two-stage", 4: "joint"}


@dataclass(frozen=True, eq=False)
class Retest(Writable):
    """What `riskjax.retest` returns. In each table, `model` is the paper's number, 1 to 4.

    Attributes:
        joint, separate, binomial: The fits of Model 4, of Model 3 by session, and of Model 2 (or None).
        reliability: Two-stage Pearson correlations with BCa intervals, beside latent ones with HDIs.
        estimates: Each person's value under each model, for the sessions that they played.
        group_by_model: The group-level quantities of Models 2 to 4, by session.
        session_tests: Welch's and Levene's tests of the summary score between sessions.
        session_differences: Posterior differences in the group's mean and SD.
        shrinkage: Each two-stage estimate beside its joint one.
        score_correlations: Each parameter against the same session's summary score.
        self_report_correlations: Each estimate against the same session's self-reports.
        self_report_descriptives: Each measure's n, mean, SD and range, by session.
        predicted_scores: Model 2's predictive check of each person's score (Model 4's, without a Model 2).
        predicted_curves: Model 3's predictive check, trial by trial.
        account, files: How the tables of self-reports were read, and their paths.
    """

    joint: Fit
    separate: dict[Any, Fit]
    binomial: Fit | None
    reliability: pd.DataFrame
    estimates: pd.DataFrame
    group_by_model: pd.DataFrame
    session_tests: pd.DataFrame
    session_differences: pd.DataFrame
    shrinkage: pd.DataFrame
    score_correlations: pd.DataFrame
    self_report_correlations: pd.DataFrame
    self_report_descriptives: pd.DataFrame
    predicted_scores: pd.DataFrame
    predicted_curves: pd.DataFrame
    account: tuple[str, ...] = ()
    files: tuple[str, ...] = ()

    @property
    def fits(self) -> dict[str, Fit]:
        separate = {f"Model 3, session {session}": fit for session, fit in self.separate.items()}
        return ({"Model 2": self.binomial} if self.binomial else {}) | separate | {"Model 4": self.joint}

    @property
    def converged(self) -> bool:
        return all(fit.converged for fit in self.fits.values())

    def verdict(self) -> str:
        short = [f"{name}: {fit.verdict()}" for name, fit in self.fits.items() if not fit.converged]
        return " ".join(short) or f"Converged: all {len(self.fits)} fits."

    def __repr__(self) -> str:
        table = self.reliability.drop(columns=["measure", "interval"])
        return f"{table.to_string(index=False, float_format='{:.2f}'.format)}\n{self.verdict()}"


def default_model(cohort: Cohort) -> str:
    return "+".join(DEFAULT_MODELS[task] for task in cohort.parts)


def _series(estimates: pd.DataFrame) -> Iterator[tuple[dict[str, Any], pd.Series]]:
    keys = ["model", "parameter", "session"]
    for labels, rows in estimates.groupby(keys, sort=False):
        yield dict(zip(keys, labels, strict=True)), rows.set_index("subject")["estimate"]


def _reliability(
    rng: np.random.Generator, estimates: pd.DataFrame, joint: dict[int, Fit], sessions: list
) -> pd.DataFrame:
    rows = []
    for (model, parameter), own in estimates.query("model in (1, 3)").groupby(["model", "parameter"], sort=False):
        wide = own.pivot(index="subject", columns="session", values="estimate")
        for early, late in combinations(sessions, 2):
            found = correlate(wide[early], wide[late], rng)
            labels = {"model": model, "parameter": parameter, "session_pair": f"{early} to {late}"}
            rows.append(labels | {name: found[name] for name in ("r", "low", "high", "n")})
    tables = [pd.DataFrame(rows).assign(measure="correlation_of_estimates", interval="95% BCa", weakly_informed=False)]
    for model, fit in joint.items():
        table = fit.reliability().rename(columns={"mean": "r", "hdi_low": "low", "hdi_high": "high"})
        played = dict(zip(sessions, fit.data.run_of >= 0, strict=True))
        both = {f"{early} to {late}": (played[early] & played[late]).sum() for early, late in combinations(sessions, 2)}
        table = table.assign(model=model, n=table["session_pair"].map(both), interval="95% HDI")
        tables.append(table[tables[0].columns])
    table = pd.concat(tables).sort_values("model", kind="stable", ignore_index=True)
    table.insert(1, "approach", table["model"].map(APPROACHES))
    return table


def _predicted_scores(fit: Fit, seed: int) -> pd.DataFrame:
    """Someone who missed a session is predicted for it too, on the schedule of one that they played."""
    data, runs = fit.data, fit.data.run_of
    rows = data.trials.groupby(data.run_of_row)
    borrowed = [
        rows.get_group(runs[:, person].max()).assign(session=data.sessions[session])
        for session, person in np.argwhere(runs < 0)
    ]
    everyone = replace(data, trials=pd.concat([data.trials, *borrowed], ignore_index=True), order=tuple(data.sessions))
    people = predictive(Fit(fit.draws, fit.agent, everyone), seed=seed).people
    return people.assign(observed=people["observed"].where(people.index % len(everyone.runs) < len(data.runs)))


def _described(reports: pd.DataFrame) -> pd.DataFrame:
    values = reports.melt(var_name="self_report", ignore_index=False).reset_index()
    figures = values.groupby(["self_report", "session"], sort=False)["value"].agg(
        ["count", "mean", "std", "min", "max"]
    )
    return figures.rename(columns={"count": "n", "std": "sd"}).reset_index()


def _shrinkage(estimates: pd.DataFrame) -> pd.DataFrame:
    two_stage = estimates.query("model in (1, 3)").rename(columns={"estimate": "two_stage"})
    two_stage = two_stage.assign(
        model=two_stage["model"] + 1, parameter=two_stage["parameter"].where(two_stage["model"] == 3, "theta")
    )
    return two_stage.merge(estimates.rename(columns={"estimate": "joint"}))


def _self_reports(tables: Joined) -> pd.DataFrame:
    """A column for each measure, by session and person."""
    reports = {}
    for column in map(tables.column, tables.names):
        numbers = pd.to_numeric(column.values.astype(object), errors="coerce")
        remedy = "Give a number, leave the cell blank, or remove the column."
        column.refuse(column.values.notna() & numbers.isna(), "and a self-report must be a number", remedy)
        remedy = "Leave the cell blank. If it is real, add 0.5 to the whole column, which changes no correlation."
        refuse_missing_codes(column._replace(values=numbers), remedy)
        reports[column.name] = numbers
    return tables.grid.join(pd.DataFrame(reports, tables.grid.index)).set_index(["session", "subject"])


def retest(
    data: Any,
    model: str | Agent | None = None,
    *,
    self_reports: Any = None,
    exclude: Iterable[str] = (),
    priors: Any = None,
    correlated: bool | None = None,
    formula: str | Mapping[str, str] | None = None,
    covariates: Any = None,
    group_sd: str | None = None,
    seed: int = 0,
    checkpoint: str | PathLike | None = None,
    **sampling: Any,
) -> Retest:
    """Fit the four models to two or more sessions, and run the paper's analyses.

    Args:
        model: The cognitive model; by default orl, orl_play_pass, par4 or plum, by task.
        self_reports: A table, its path, or a list of such: `subject`, perhaps `session`, and a column for each measure.
        exclude: People to leave out of everything, such as an outlier.
        priors, correlated: For the cognitive model, as for `fit`. "hbayesdm" holds for Model 2 as well.
        formula, covariates, group_sd: For Model 4, as for `fit`. The other models know no group or covariate.
        checkpoint: A folder that keeps each fit as it finishes, as for `compare`.
        data: Whatever `read` takes.
        seed: For the fits and the bootstrap.
        **sampling: `sampler`, `draws`, `max_rounds` and `progress`, as for `fit`.

    Examples:
        >>> study = rj.retest(rj.simulate("good_decks", people=12, sessions=2), "good_decks")
        >>> study.reliability["approach"].tolist()
        ['two-stage', 'joint', 'two-stage', 'joint']
    """
    cohort, rng = (read(data) if model is None else paired(model, data)[1]).select(exclude=exclude), generator(seed)
    given = Joined(cohort, self_reports, "self-reports")
    reports = _self_reports(given)
    sessions, agent = cohort.sessions, catalogue.resolve(model or default_model(cohort), cohort)
    if len(sessions) < 2 or (cohort.run_of >= 0).sum(axis=1).min() < 2 or (cohort.run_of >= 0).sum(axis=0).max() < 2:
        raise InputError(
            f"Test-retest needs two or more sessions of several people, under the same ids; these data are {cohort!r}. "
            "Add a session column, or read a file for each session with same_id='sessions' (--same-id sessions)."
        )

    def planned(name: str, own: Agent | str, people: Cohort, changes: Any, **design: Any) -> Checkpoint:
        options: dict[str, Any] = {"priors": changes, "correlated": correlated, **design}
        setup = call.set_up(own, people if design else people.ungrouped(), **options)
        return Checkpoint.of(checkpoint, name, setup, sampling | {"seed": seed}, options)

    plans = {4: planned("model4", agent, cohort, priors, formula=formula, covariates=covariates, group_sd=group_sd)}
    if cohort.task == "igt":
        published = "hbayesdm" in (priors if isinstance(priors, list | tuple) else [priors])
        plans[2] = planned("model2", "good_decks", cohort, "hbayesdm" if published else None)
    joint = {number: plan.fit() for number, plan in plans.items()}
    separate = {
        one: planned(f"model3_{number}", agent, cohort.select(sessions=[one]), priors).fit()
        for number, one in enumerate(sessions, 1)
    }

    score, found = agent.task.score, agent.task.scores(Rows.of(cohort), len(cohort.runs))
    named = [score, *MORE_SCORES.get(cohort.task, ())]
    scores = pd.concat([cohort.runs[KEYS].assign(model=1, parameter=name, estimate=found[name]) for name in named])
    fits = sorted([*joint.items(), *((3, fit) for fit in separate.values())], key=lambda pair: pair[0])
    tables = [fit.subjects().query("has_data").assign(model=n, estimate=lambda t: t["mean"]) for n, fit in fits]
    estimates = pd.concat([scores, *(table[scores.columns] for table in tables)], ignore_index=True)

    by_session = {labels["session"]: values for labels, values in _series(scores) if labels["parameter"] == score}
    with_score = [
        labels | correlate(values, by_session[labels["session"]], rng)
        for labels, values in _series(estimates.query("model > 1"))
    ]
    with_reports = []
    for labels, values in _series(estimates):
        for name, column in reports.xs(str(labels["session"])).items():
            with_reports.append(labels | {"self_report": name} | correlate(values, column, rng))
    differences = [fit.session_differences().assign(model=number) for number, fit in sorted(joint.items())]
    differences.insert(-1, session_changes.separate_differences(separate).assign(model=3))
    return Retest(
        joint=joint[4],
        separate=separate,
        binomial=joint.get(2),
        reliability=_reliability(rng, estimates, joint, sessions),
        estimates=estimates,
        group_by_model=pd.concat([fit.group().assign(model=n) for n, fit in fits]).set_index("model").reset_index(),
        session_tests=session_changes.score_tests(scores, sessions),
        session_differences=pd.concat(differences).set_index("model").reset_index(),
        shrinkage=_shrinkage(estimates),
        score_correlations=pd.DataFrame(with_score),
        self_report_correlations=pd.DataFrame(with_reports),
        self_report_descriptives=_described(reports),
        predicted_scores=_predicted_scores(joint.get(2, joint[4]), seed).query("score in @named"),
        predicted_curves=pd.concat(
            [predictive(fit, block=1, seed=seed).curves for fit in separate.values()], ignore_index=True
        ),
        account=tuple(given.account(given.names)),
        files=tuple(given.files),
    )

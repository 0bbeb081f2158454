"""Parameter and model recovery: simulate many studies of a design, fit them, and compare with the truth."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import pandas as pd

from riskjax.agents import catalogue, packed
from riskjax.agents.agent import Agent
from riskjax.analysis import simulation
from riskjax.analysis.comparison import compare, distinct
from riskjax.analysis.criteria import CRITERIA
from riskjax.analysis.simulation import Simulation
from riskjax.cohort import KEYS, Cohort
from riskjax.errors import require_counts
from riskjax.fitting import call
from riskjax.inference.progress import progress_bar
from riskjax.inference.seeds import generator
from riskjax.inference.threads import in_parallel
from riskjax.writable import Writable

# Larger studies fill every core alone, and several at once would fill the memory.
SIDE_BY_SIDE = 200


@dataclass(frozen=True, eq=False)
class Recovery(Writable):
    """What `riskjax.recover` returns.

    Attributes:
        estimates: A row for each study, person, session and parameter, with the `truth`.
        group_estimates: The same for `mu`, `sigma`, `retest_r` and `parameter_r`; empty without pooling.
        contests: A row for each generating model and study, with the `winner`; empty unless rivals were named.
    """

    estimates: pd.DataFrame
    group_estimates: pd.DataFrame
    contests: pd.DataFrame

    @property
    def parameters(self) -> pd.DataFrame:
        """For people's values: the correlation with the truth, bias, RMSE, and coverage of the 95% HDI."""
        table = _accuracy(self.estimates, ["parameter"])
        by_parameter = self.estimates.groupby("parameter", sort=False)
        table.insert(1, "correlation", [rows["mean"].corr(rows["truth"]) for _, rows in by_parameter])
        return table

    @property
    def group(self) -> pd.DataFrame:
        """Bias, RMSE and coverage of the group-level quantities."""
        return _accuracy(self.group_estimates, ["quantity", "parameter"])

    @property
    def confusion(self) -> pd.DataFrame:
        """The share of studies from each generating model (rows) that each model won."""
        models = self.contests["generated_by"].unique()
        shares = {name: self.contests["winner"] == name for name in models}
        return self.contests[["generated_by"]].assign(**shares).groupby("generated_by", sort=False).mean().reset_index()

    @property
    def converged(self) -> bool:
        return all(table["converged"].all() for table in vars(self).values())

    def __repr__(self) -> str:
        tables = [table for table in (self.parameters, self.group, self.confusion) if len(table)]
        return "\n\n".join(table.to_string(index=False, float_format="{:.3f}".format) for table in tables)


def _accuracy(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    error, covered = rows["mean"] - rows["truth"], rows["truth"].between(rows["hdi_low"], rows["hdi_high"])
    parts = rows[by].assign(bias=error, rmse=error**2, coverage=covered, converged=rows["converged"])
    table = parts.groupby(by, sort=False).mean().reset_index()
    return table.assign(rmse=table["rmse"] ** 0.5)


def _studies(
    rng: np.random.Generator,
    agent: Agent,
    population: simulation.Truth,
    runs: pd.DataFrame,
    like: Cohort | None,
    count: int,
) -> Simulation:
    """All studies as one cohort, played in one vectorised call. An id is study/person."""
    everyone = pd.concat([runs.assign(subject=f"{study}/" + runs["subject"]) for study in range(1, count + 1)])
    everyone = everyone.reset_index(drop=True)
    values = simulation.draw_people(rng, agent, population, everyone)
    if like is None:
        schedules = agent.task.schedules(rng, len(everyone))
    else:
        packed.require_task(agent, like)
        schedules = jax.tree.map(
            lambda *parts: np.concatenate(parts), *(agent.task.replay(rng, like) for _ in range(count))
        )
    return simulation.played(rng, agent, everyone, values, schedules)


def _study(table: pd.DataFrame) -> pd.Series:
    return table["subject"].str.partition("/")[0].astype(int).rename("study")


def _each_study(cohort: Cohort) -> list[Cohort]:
    study = _study(cohort.runs).to_numpy()[cohort.run_of_row]
    return [Cohort(cohort.task, rows.reset_index(drop=True)) for _, rows in cohort.trials.groupby(study)]


def _estimates(agent: Agent, cohort: Cohort, **options: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Of people, and of the group."""
    fit = call.fit(agent, cohort, **options)
    people = fit.subjects().query("has_data").drop(columns="has_data")
    reliability = fit.reliability().assign(quantity="retest_r")
    pairs = fit.parameter_correlations().rename(columns={"parameter_pair": "parameter"}).assign(quantity="parameter_r")
    parts = [part for part in (fit.group().query("scale == 'latent'"), reliability, pairs) if len(part)]
    return (
        people.assign(converged=~people["subject"].isin(fit.diagnostics["unconverged_people"])),
        pd.concat(parts or [reliability]).assign(study=_study(people).iloc[0], converged=fit.converged),
    )


def _contest(agents: list[Agent], cohort: Cohort, **options: Any) -> pd.DataFrame:
    found = compare(agents, cohort, **options)
    totals = found.pointwise[list(found.settings)].groupby(_study(found.pointwise)).sum()
    winner = (CRITERIA[found.method].sign * totals).idxmax(axis=1)
    return winner.rename("winner").reset_index().assign(converged=found.converged)


def recover(
    model: str | Agent,
    *,
    studies: int = 20,
    people: int = 40,
    sessions: int = 1,
    like: Any = None,
    mu: Any = None,
    sigma: Any = None,
    retest_r: Any = None,
    parameter_r: Any = None,
    pooling: str = "partial",
    against: str | Sequence[str | Agent] = (),
    seed: int = 0,
    **sampling: Any,
) -> Recovery:
    """How well a design recovers a model's parameters and, with rivals in `against`, the model itself.

    Args:
        model: A name or an agent.
        studies: How many to simulate and fit.
        people, sessions, like: The design, as for `simulate`.
        mu, sigma, retest_r, parameter_r: The population, as for `simulate`. Rivals get their typical ones.
        pooling: Without it, all studies are fitted as one cohort. With it, a study runs on each core.
        against: Rival models.
        seed: For the simulations and the fits.
        **sampling: `priors`, `correlated`, `sampler`, `draws`, `max_rounds` and `progress`, as for `fit`.

    Examples:
        >>> print(rj.recover("good_decks", studies=2, people=12).parameters["correlation"][0] > 0.8)
        True
    """
    require_counts(studies=studies)
    (model, design), rng = simulation.designed(model, like), generator(seed)
    runs = simulation.numbered_runs(people, sessions) if design is None else design.runs[KEYS]
    simulation.require_size(len(runs) * studies)
    agents = [catalogue.resolve(one, design) for one in [model, *catalogue.expand(against)]]
    population = simulation.population_values(agents[0], mu, sigma, retest_r, parameter_r)
    everyone = _studies(rng, agents[0], population, runs, design, studies)
    pooling = pooling if runs["subject"].nunique() > 1 else "none"
    # NumPyro traces NUTS's model on one stack for the whole process, and devices must meet their calls in order.
    threads_are_safe = sampling.get("sampler") != "nuts" and sampling.get("devices") is None

    def by_study(function: Callable, subject: Any, whole: Cohort, label: str) -> list[Any]:
        cohorts = [whole] if pooling == "none" else _each_study(whole)
        together = len(cohorts) > 1 and len(runs) <= SIDE_BY_SIDE and threads_are_safe
        options = sampling | {"pooling": pooling} | ({"progress": False} if together else {})
        with progress_bar(sampling.get("progress"), len(cohorts), label) as bar:

            def one(index: int) -> Any:
                result = function(subject, cohorts[index], seed=seed + index + 1, **options)
                bar.update()
                return result

            return list((in_parallel if together else map)(one, range(len(cohorts))))

    estimates, groups = zip(*by_study(_estimates, agents[0], everyone, "studies"), strict=True)
    table = pd.concat(estimates).merge(everyone.truth.melt(KEYS, var_name="parameter", value_name="truth"))
    table.insert(0, "study", _study(table))
    table["subject"] = table["subject"].str.partition("/")[2]
    pairs = [
        {"parameter": ", ".join(pair), "quantity": "parameter_r", "truth": r}
        for pair, r in population.parameter_r.items()
    ]
    truths = population.by_parameter.reset_index().melt("parameter", var_name="quantity", value_name="truth")
    group = pd.concat(groups).merge(pd.concat([truths, pd.DataFrame(pairs)]))
    group = group.drop(
        columns=["scale", "measure", "weakly_informed", "first", "second", "p_positive"], errors="ignore"
    )

    contests: list[pd.DataFrame] = []
    for name, agent in zip(distinct([one.name for one in agents]), agents, strict=True) if len(agents) > 1 else ():
        typical = simulation.population_values(agent)
        cohort = _studies(rng, agent, typical, runs, design, studies) if contests else everyone
        contests += [part.assign(generated_by=name) for part in by_study(_contest, agents, cohort, name)]
    rows = pd.concat(contests, ignore_index=True) if contests else pd.DataFrame()
    return Recovery(table, group, rows.reindex(columns=["generated_by", "study", "winner", "converged"]))

"""Parameter and model recovery: simulate many studies of a design, fit them, and compare with the truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import jax
import numpy as np
import pandas as pd

from riskjax import fitting, simulation
from riskjax.agents import catalogue, packed
from riskjax.agents.agent import Agent
from riskjax.analysis.comparison import compare
from riskjax.analysis.criteria import CRITERIA
from riskjax.cohort import KEYS, Cohort
from riskjax.errors import require_counts
from riskjax.inference import runtime
from riskjax.io import read
from riskjax.simulation import Simulation


@dataclass(frozen=True, eq=False)
class Recovery:
    """What `riskjax.recover` returns.

    Attributes:
        estimates: A row for each study, person, session and parameter, with the `truth`.
        group_estimates: The same for `mu`, `sigma` and `retest_r`; empty without pooling.
        confusion: The share of studies from each generating model (rows) that each model won; empty unless
            rivals were named.
    """

    estimates: pd.DataFrame
    group_estimates: pd.DataFrame
    confusion: pd.DataFrame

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
    def converged(self) -> bool:
        return bool(self.estimates["converged"].all() and self.group_estimates["converged"].all())

    def write(self, folder: str | PathLike, *, overwrite: bool = False) -> None:
        """Write what `riskjax recover` writes."""
        from riskjax.report.outputs import write_recovery

        write_recovery(self, folder, overwrite=overwrite)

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
    population: pd.DataFrame,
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


def _each_study(cohort: Cohort) -> list[Cohort]:
    study = cohort.runs["subject"].str.partition("/")[0].to_numpy()[cohort.run_of_row]
    return [Cohort(cohort.task, rows.reset_index(drop=True)) for _, rows in cohort.trials.groupby(study, sort=False)]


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
    pooling: str = "partial",
    against: str | Sequence[str | Agent] = (),
    seed: int = 0,
    **sampling: Any,
) -> Recovery:
    """How well a design recovers a model's parameters and, with rivals in `against`, the model itself.

    The design and population are given as for `simulate`; rivals get their typical populations. Without
    pooling, all studies are fitted as one cohort. With it, they share one compiled sampler.
    `sampling` takes `sampler`, `draws`, `max_rounds` and `progress`, as for `fit`.
    """
    require_counts(studies=studies)
    design, rng = None if like is None else read(like), runtime.generator(seed)
    runs = simulation.numbered_runs(people, sessions) if design is None else design.runs[KEYS]
    simulation.require_size(len(runs) * studies)
    agents = [catalogue.resolve(one, design) for one in [model, *catalogue.expand(against)]]
    population = simulation.population_values(agents[0], mu, sigma, retest_r)
    everyone = _studies(rng, agents[0], population, runs, design, studies)
    pooling = pooling if runs["subject"].nunique() > 1 else "none"
    cohorts = [everyone] if pooling == "none" else _each_study(everyone)

    estimates, groups = [], []
    with runtime.progress_bar(sampling.get("progress"), len(cohorts), "studies") as bar:
        for study, cohort in enumerate(cohorts, 1):
            fit = fitting.fit(agents[0], cohort, pooling=pooling, seed=seed + study, **sampling)
            table = fit.subjects().query("has_data").drop(columns="has_data")
            estimates.append(table.assign(converged=~table["subject"].isin(fit.diagnostics["unconverged_people"])))
            reliability = fit.reliability().assign(quantity="retest_r")
            parts = [part for part in (fit.group().query("scale == 'latent'"), reliability) if len(part)]
            groups.append(pd.concat(parts or [reliability]).assign(study=study, converged=fit.converged))
            bar.update()
    table = pd.concat(estimates).merge(everyone.truth.melt(KEYS, var_name="parameter", value_name="truth"))
    ids = table["subject"].str.partition("/")
    table = table.assign(subject=ids[2])
    table.insert(0, "study", ids[0].astype(int))
    group = pd.concat(groups).merge(population.reset_index().melt("parameter", var_name="quantity", value_name="truth"))
    group = group.drop(columns=["scale", "measure", "weakly_informed"], errors="ignore")

    shares = {}
    for agent in agents if len(agents) > 1 else ():
        typical = simulation.population_values(agent, None, None, None)
        cohort = everyone if agent is agents[0] else _studies(rng, agent, typical, runs, design, studies)
        winners = []
        for part in [cohort] if pooling == "none" else _each_study(cohort):
            found = compare(agents, part, pooling=pooling, seed=seed, **sampling)
            totals = found.pointwise.groupby(found.pointwise["subject"].str.partition("/")[0])[
                list(found.settings)
            ].sum()
            winners.append((CRITERIA[found.method].sign * totals).idxmax(axis=1))
        shares[agent.name] = (
            pd.concat(winners).value_counts(normalize=True).reindex(list(found.settings), fill_value=0.0)
        )
    return Recovery(table, group, pd.DataFrame(shares).T.rename_axis("generated_by").reset_index())

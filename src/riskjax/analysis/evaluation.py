"""A cohort's summary scores, and its log-likelihood at given parameters."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import jax
import numpy as np
import pandas as pd

from riskjax.agents import catalogue, packed
from riskjax.agents.agent import Agent
from riskjax.agents.packed import Encoded
from riskjax.cohort import KEYS
from riskjax.errors import InputError, listing
from riskjax.fitting.problem import Problem, in_slots
from riskjax.fitting.setup import paired
from riskjax.inference.compilation import compiled, on_cpu
from riskjax.inference.threads import in_parallel
from riskjax.io import read, read_table
from riskjax.population.definition import Group
from riskjax.tasks import TASKS, Battery, ThreeBag
from riskjax.tasks.task import Rows


def scores(data: Any, *, by_balloon: bool = False, **settings: Any) -> pd.DataFrame:
    """The task's summary scores for each person and session.

    Args:
        data: Whatever `read` takes.
        by_balloon: For the three-bag task, gives a row for each balloon, with its M.
        **settings: The task's: `pop_range=(0, 127)` adds M to a classic BART.

    Examples:
        >>> list(rj.scores(data))
        ['subject', 'session', 'good_decks', 'net_score']
    """
    cohort = read(data)
    tasks, keys = [], cohort.runs[KEYS]
    for (name, data), own in zip(
        cohort.parts.items(), catalogue.shared_out([TASKS[name]() for name in cohort.parts], settings), strict=True
    ):
        tasks.append(TASKS[name].configured((ThreeBag.settings_shown(data) if name == ThreeBag.name else {}) | own))
    task = Battery(tuple(tasks)) if len(tasks) > 1 else tasks[0]
    if not by_balloon:
        return keys.assign(**task.scores(Rows.of(cohort), len(keys)))
    if not isinstance(task, ThreeBag):
        raise InputError("Only the three-bag task has scores by balloon. Leave by_balloon out.")
    columns, run = task.balloons(Rows.of(cohort))
    return keys.iloc[run].reset_index(drop=True).assign(**columns)


def parameter_values(agent: Agent, runs: pd.DataFrame, params: Any) -> np.ndarray:
    """[parameter, run] from one set of values, or from a table with a row for each person or run."""
    if isinstance(params, Mapping | pd.Series) and all(np.ndim(value) == 0 for value in dict(params).values()):
        if extra := sorted(set(dict(params)) - set(agent.names)):
            raise InputError(f"{agent.name} has no parameter {extra[0]!r}. It has {', '.join(agent.names)}.")
        table = pd.DataFrame(dict(params), index=runs.index)
    else:
        table = pd.DataFrame(params) if isinstance(params, Mapping) else params
        if isinstance(table, pd.DataFrame) and "subject" not in table and table.index.inferred_type == "string":
            table = table.rename_axis("subject")
        table = read_table(table)
        if keys := [key for key in KEYS if key in table]:
            table = table.astype(dict.fromkeys(keys, str))
            if "parameter" in table and "mean" in table:
                table = table.pivot(index=keys, columns="parameter", values="mean").reset_index()
            if (twice := table.duplicated(keys)).any():
                raise InputError(f"The parameters have several rows for {listing(table[twice][keys[0]])}. Keep one.")
            table = runs[keys].astype(str).merge(table, how="left", on=keys)
        elif len(table) != len(runs):
            raise InputError(f"The parameters have {len(table)} rows for {len(runs)} sessions. Add a subject column.")
    if missing := [name for name in agent.names if name not in table]:
        raise InputError(f"{agent.name} also needs a value for {', '.join(missing)}.")
    values = table[agent.names].apply(pd.to_numeric, errors="coerce").to_numpy(float).T
    for parameter, own in zip(agent.parameters, values, strict=True):
        low, high = parameter.link.bounds
        if (bad := ~((own >= low) & (own <= high) & np.isfinite(own))).any():
            raise InputError(
                f"{parameter.name} is {own[bad][0]} for {listing(runs['subject'][bad].unique())}. "
                f"Give a value on its natural scale, from {low:g} to {high:g}."
            )
    return values


@compiled()
def _evaluate(target: Any, values: jax.Array) -> Any:
    pairs = zip(target.parts, target.spans, strict=True)
    return sum(part.function(part.shared, part.columns, values[span], 0) for part, span in pairs)


def log_likelihoods(agent: Agent, encoded: Encoded, values: np.ndarray) -> np.ndarray:
    """[set, run] for natural-scale `values` [parameter, set, run]."""
    size, sets, _ = values.shape
    each, unused = min(sets, 16 if on_cpu() else 256), Group.independent(np.zeros((1, size)), np.ones((1, 1, size)))
    target, slot = replace(Problem.alone(agent, encoded, unused), linked=False).target(each)
    target, slots = jax.device_put(target), len(target.population.real)

    def of(first: int) -> np.ndarray:
        chosen = values[:, np.arange(first, first + each) % sets]
        return np.asarray(_evaluate(target, in_slots(chosen, slot, slots)))[:, slot]

    return np.concatenate([of(0), *in_parallel(of, range(each, sets, each))])[:sets]


def log_likelihood(model: str | Agent, data: Any, params: Any) -> pd.DataFrame:
    """The log-likelihood of each person and session.

    Args:
        model: A name or an agent.
        data: Whatever `read` takes.
        params: Natural values: a dict for everyone, or a table with `subject`, perhaps `session`, and a column for each
            parameter. A table from `Fit.subjects` serves too, by its means.

    Examples:
        >>> print(rj.log_likelihood("good_decks", data, {"theta": 0.5})["log_likelihood"][0].round(1))
        -138.6
    """
    agent, cohort = paired(model, data)
    encoded, values = packed.encode(agent, cohort), parameter_values(agent, cohort.runs, params)
    return cohort.runs[KEYS].assign(log_likelihood=log_likelihoods(agent, encoded, values[:, None])[0].astype(float))

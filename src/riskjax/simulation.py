"""Simulated cohorts: people drawn from a population, playing the task freely."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
import pandas as pd

from riskjax.agents import catalogue, packed, scans
from riskjax.agents.agent import Agent
from riskjax.cohort import KEYS, Cohort
from riskjax.errors import InputError
from riskjax.evaluation import parameter_values
from riskjax.inference import runtime
from riskjax.io import limits, read, read_table
from riskjax.tasks.task import Rows

BATCH = 256


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Simulation(Cohort):
    """A cohort with its `truth`: subject, session and each parameter's natural value."""

    truth: pd.DataFrame


@partial(jax.jit, static_argnames=("agent", "steps", "times"))
def _play(agent: Agent, switches: Any, seed: Any, values: Any, schedules: Any, steps: int, times: bool) -> Any:
    def one(key: Any, values: Any, schedule: Any) -> Any:
        return scans.play(agent, key, dict(zip(agent.names, values, strict=True)), schedule, steps, switches)

    trials, going = jax.vmap(one)(jax.random.split(seed, len(values)), values, schedules)
    # Drawing a time costs a hundred times more than drawing the choice; XLA drops it if nothing uses it.
    return (trials._replace(rt=0 * trials.reward) if agent.timed and not times else trials), going


class Player:
    """Plays runs in batches of one size, so that one compiled program serves them all."""

    def __init__(self, agent: Agent, schedules: Any, *, times: bool = True) -> None:
        self.agent, self.times = agent, times
        self.schedules = jax.tree.map(lambda x: x.astype(jax.dtypes.canonicalize_dtype(x.dtype)), schedules)
        self.steps = -(-agent.task.steps(schedules) // 20) * 20

    def play(self, seed: np.ndarray, values: np.ndarray, which: np.ndarray) -> Rows:
        """Runs with the parameters `values` [parameter, run] on the schedules `which` [run]."""
        batch = BATCH if runtime.on_cpu() else 64 * BATCH
        schedules, played, runs = jax.tree.map(lambda x: x[which], self.schedules), [], []
        for first in range(0, len(which), batch):
            chosen = np.arange(first, first + batch)
            real, chosen = chosen < len(which), chosen % len(which)
            inputs = values.T[chosen].astype(runtime.float_type()), jax.tree.map(lambda x, at=chosen: x[at], schedules)
            key, switches = seed + np.array([0, first], np.uint32), dict(self.agent.switches)
            trials, going = jax.device_get(_play(self.agent.program, switches, key, *inputs, self.steps, self.times))
            going = going & real[:, None]
            played.append(jax.tree.map(lambda x, at=going: x[at], trials))
            runs.append(np.repeat(chosen, going.sum(axis=1)))
        trials = jax.tree.map(lambda *parts: np.concatenate(parts), *played)
        return self.agent.task.decode(trials, np.concatenate(runs), schedules)


def seeds(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return rng.integers(2**32, size=(*shape, 2), dtype=np.uint32)


def by_name(agent: Agent, given: Any, default: list[float], label: str) -> np.ndarray:
    """One number for each parameter, from None, one number for all, or a dict of some."""
    if given is not None and not isinstance(given, Mapping):
        given = dict.fromkeys(agent.names, given)
    if unknown := sorted(set(given or {}) - set(agent.names)):
        raise InputError(f"{label}: {agent.name} has no parameter {unknown[0]!r}. It has {', '.join(agent.names)}.")
    values = [(given or {}).get(name, value) for name, value in zip(agent.names, default, strict=True)]
    if not all(isinstance(value, int | float | np.number) and np.isfinite(value) for value in values):
        raise InputError(f"{label} is {given!r}. Give a number for each parameter that you name.")
    return np.array(values, float)


def population_values(agent: Agent, mu: Any, sigma: Any, retest_r: Any) -> pd.DataFrame:
    """The latent `mu`, `sigma` and `retest_r` of each parameter, with defaults where they are not given."""
    typical_mu, typical_sigma = np.array([parameter.typical for parameter in agent.parameters], float).T.tolist()
    table = {
        "mu": by_name(agent, mu, typical_mu, "mu"),
        "sigma": by_name(agent, sigma, typical_sigma, "sigma"),
        "retest_r": by_name(agent, retest_r, [0.7] * len(agent.names), "retest_r"),
    }
    if (table["sigma"] < 0).any() or (np.abs(table["retest_r"]) > 1).any():
        raise InputError("sigma cannot be negative, and retest_r lies from -1 to 1.")
    return pd.DataFrame(table, index=pd.Index(agent.names, name="parameter"))


def draw_people(rng: np.random.Generator, agent: Agent, population: pd.DataFrame, sessions: int, people: int) -> np.ndarray:
    """Natural values [parameter, session, person]. Every pair of sessions has the same correlation."""
    values = []
    for parameter, (mu, sigma, r) in zip(agent.parameters, population.to_numpy(), strict=True):
        if r * (sessions - 1) < -1:
            raise InputError(f"{sessions} sessions cannot all correlate at {r:g}. Raise retest_r.")
        noise = rng.normal(size=(sessions, people))
        shared = noise.mean(axis=0)
        mixed = np.sqrt(1 - r) * (noise - shared) + np.sqrt(1 + r * (sessions - 1)) * shared
        values.append(parameter.link(mu + sigma * mixed))
    return np.array(values)


def cohort_of(agent: Agent, runs: pd.DataFrame, rows: Rows, values: np.ndarray) -> Simulation:
    columns = {name: part.astype(int) if part.dtype.kind in "ib" else part for name, part in rows.columns.items()}
    trials = runs.iloc[rows.run].reset_index(drop=True).assign(trial=rows.position + 1, **columns)
    truth = runs.assign(**dict(zip(agent.names, values, strict=True)))
    return Simulation(agent.task.name, trials, (f"simulated from {agent.name}",), truth=truth)


def numbered_runs(people: int, sessions: int) -> pd.DataFrame:
    if not all(isinstance(count, int | np.integer) and count > 0 for count in (people, sessions)):
        raise InputError(f"people is {people!r} and sessions is {sessions!r}. Give whole numbers above 0.")
    if people * sessions > (most := limits.LIMITS["people"]):
        raise InputError(f"A simulation takes at most {most:,} sessions in all. Ask for fewer people or sessions.")
    ids = [f"s{number:0{max(len(str(people)), 3)}}" for number in range(1, people + 1)]
    return pd.MultiIndex.from_product([ids, range(1, sessions + 1)], names=KEYS).to_frame(index=False)


def simulate(
    model: str | Agent,
    *,
    people: int = 40,
    sessions: int = 1,
    params: Any = None,
    mu: Any = None,
    sigma: Any = None,
    retest_r: Any = None,
    like: Any = None,
    seed: int = 0,
) -> Simulation:
    """A cohort that plays the agent's task freely. Its `truth` holds the parameters.

    Args:
        model: A name or an agent. `riskjax.agent("orl", trials=150)` changes the task's settings.
        params: Natural values: a dict for everyone, or a table with a row for each person. Without it,
            people are drawn from a normal population on the latent scale.
        mu, sigma, retest_r: That population, as dicts by parameter. Defaults are typical of real cohorts,
            with a correlation of 0.7 between sessions.
        like: Real data whose people, sessions and schedules to use, in place of `people` and `sessions`.
    """
    design = None if like is None else read(like)
    agent, rng = catalogue.resolve(model, design), runtime.generator(seed)
    if params is not None and any(given is not None for given in (mu, sigma, retest_r)):
        raise InputError("Give either params, or a population to draw them from (mu, sigma, retest_r).")
    if design is not None:
        packed.require_task(agent, design)
        runs = design.runs[KEYS]
    elif params is not None and not isinstance(params, Mapping | pd.Series):
        table = read_table(params)
        runs = numbered_runs(len(table), 1).assign(**{key: table[key] for key in KEYS if key in table})
        runs = runs.drop_duplicates(ignore_index=True)
    else:
        runs = numbered_runs(people, sessions)
    if params is None:
        (session, labels), (person, ids) = pd.factorize(runs["session"]), pd.factorize(runs["subject"])
        population = population_values(agent, mu, sigma, retest_r)
        values = draw_people(rng, agent, population, len(labels), len(ids))[:, session, person]
    else:
        values = parameter_values(agent, runs, params)
    runtime.keep_compilations()
    schedules = agent.task.schedules(rng, len(runs)) if design is None else agent.task.replay(rng, design)
    return cohort_of(agent, runs, Player(agent, schedules).play(seeds(rng), values, np.arange(len(runs))), values)

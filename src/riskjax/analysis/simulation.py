"""Simulated cohorts: people drawn from a population, playing the task freely."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from numbers import Real
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from riskjax.agents import catalogue, joint, packed, scans
from riskjax.agents.agent import Agent
from riskjax.analysis.evaluation import parameter_values
from riskjax.cohort import KEYS, Cohort
from riskjax.errors import InputError, require_counts
from riskjax.fitting.setup import paired
from riskjax.inference.compilation import compiled, on_cpu
from riskjax.inference.seeds import generator, keys
from riskjax.inference.threads import in_parallel
from riskjax.io import limits, read_table
from riskjax.population import correlations
from riskjax.population.definition import Group, Population
from riskjax.tasks import battery
from riskjax.tasks.task import Rows

BATCH = 256


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Simulation(Cohort):
    """A cohort with its `truth`: subject, session and each parameter's natural value."""

    truth: pd.DataFrame


@compiled("agent", "steps", "times")
def _play(agent: Agent, switches: Any, seeds: Any, values: Any, schedules: Any, steps: int, times: bool) -> Any:
    def one(key: Any, values: Any, schedule: Any) -> Any:
        return scans.play(agent, key, dict(zip(agent.names, values, strict=True)), schedule, steps, switches)

    keys = jax.vmap(lambda seed: jax.random.split(seed, BATCH))(seeds).reshape(len(values), -1)
    trials, going = jax.vmap(one)(keys, values, schedules)
    # Drawing a time costs a hundred times more than drawing the choice; XLA drops it if nothing uses it.
    return (trials._replace(rt=0 * trials.reward) if agent.timed and not times else trials), going


def play(
    agent: Agent,
    seed: np.ndarray,
    values: np.ndarray,
    schedules: Any,
    which: np.ndarray,
    *,
    times: bool = True,
) -> Rows:
    """Runs with the parameters `values` [parameter, run] on the schedules `which` [run].

    They are played in batches of one size, and of few lengths, so that compiled programs are used again.
    """
    if len(agent.parts) > 1:
        found = {}
        for task, (one, span) in enumerate(zip(agent.parts, joint.parameter_spans(agent), strict=True)):
            runs, own = np.flatnonzero(schedules.done[which, task]), seed + np.array([task, 0], np.uint32)
            rows = play(one, own, values[span, runs], schedules.each[task], which[runs], times=times)
            found[one.task.name] = rows._replace(run=runs[rows.run])
        return battery.merged(found)
    longest, batch = agent.task.steps(schedules), BATCH if on_cpu() else 16 * BATCH
    steps = -(-longest // 20) * 20 if longest <= 120 else packed.rounded_up(longest)
    schedules = chosen(schedules, which)

    def batch_from(first: int) -> tuple[Any, np.ndarray]:
        runs = np.arange(first, first + batch)
        inputs = jax.tree.map(lambda part: part[runs % len(which)], (values.T, schedules))
        # So that every device, whatever its batch, gives a run the same key.
        seeds = seed + np.outer(runs[::BATCH], [0, 1]).astype(np.uint32)
        trials, going = jax.device_get(_play(agent.program, dict(agent.switches), seeds, *inputs, steps, times))
        going = going & (runs < len(which))[:, None]
        return jax.tree.map(lambda part: part[going], trials), np.repeat(runs, going.sum(axis=1))

    parts = [batch_from(0), *in_parallel(batch_from, range(batch, len(which), batch))]
    trials, run = jax.tree.map(lambda *pieces: np.concatenate(pieces), *parts)
    return agent.task.decode(trials, run, schedules)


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


class Truth(NamedTuple):
    """A population to simulate: `mu`, `sigma` and `retest_r` by parameter, and the correlations by pair."""

    by_parameter: pd.DataFrame
    parameter_r: dict[tuple[str, str], float]


def _correlations(agent: Agent, given: Mapping[tuple[str, str], float] | None, correlated: bool) -> dict:
    """Those that are given replace the agent's typical ones, or 0 without `correlated`.

    One between two tasks carries over to the parameters that correlate with its pair.
    """
    chosen = {frozenset(pair): value for pair, value in agent.typical_r.items() if correlated}
    for pair, value in (given or {}).items():
        if not (
            isinstance(pair, tuple)
            and len(pair) == 2 == len(set(pair) & set(agent.names))
            and isinstance(value, Real)
            and abs(value) <= 1
        ):
            raise InputError(
                f"parameter_r gives {pair!r} the value {value!r}. "
                f"Name two of {', '.join(agent.names)}, and a number from -1 to 1."
            )
        chosen[frozenset(pair)] = float(value)
    pairs, order, matrix = (
        list(combinations(agent.names, 2)),
        correlations.pairs(len(agent.names)),
        np.eye(len(agent.names)),
    )
    matrix[order] = matrix[order[::-1]] = [chosen.get(frozenset(pair), 0.0) for pair in pairs]
    tasks = np.repeat(np.arange(len(agent.parts)), [len(one.names) for one in agent.parts])
    named, across = np.array([frozenset(pair) in chosen for pair in pairs], bool), tasks[order[0]] != tasks[order[1]]
    if correlated and (named & across).any():
        cliques = [*(np.flatnonzero(tasks == task) for task in set(tasks)), *np.array(order).T[named & across]]
        matrix[order] = np.where(across & ~named, correlations.completed(matrix, cliques)[order], matrix[order])
    if np.linalg.eigvalsh(matrix, "U")[0] < -1e-6:
        raise InputError(
            "No population can have parameter_r together with the model's other correlations. "
            "Change those too, or set them to 0 with correlated=False (--independent)."
        )
    return dict(zip(pairs, matrix[order].tolist(), strict=True))


def population_values(
    agent: Agent,
    mu: Any = None,
    sigma: Any = None,
    retest_r: Any = None,
    parameter_r: Any = None,
    correlated: bool = True,
) -> Truth:
    """With the agent's typical values where none are given."""
    typical_mu, typical_sigma = np.array([parameter.typical for parameter in agent.parameters], float).T.tolist()
    table = {
        "mu": by_name(agent, mu, typical_mu, "mu"),
        "sigma": by_name(agent, sigma, typical_sigma, "sigma"),
        "retest_r": by_name(agent, retest_r, [0.7] * len(agent.names), "retest_r"),
    }
    if (table["sigma"] < 0).any() or (np.abs(table["retest_r"]) > 1).any():
        raise InputError("sigma cannot be negative, and retest_r lies from -1 to 1.")
    return Truth(
        pd.DataFrame(table, index=pd.Index(agent.names, name="parameter")),
        _correlations(agent, parameter_r, correlated),
    )


def as_group(truth: Truth, sessions: int = 1) -> Group:
    """Every pair of sessions has the same correlation."""
    mu, sigma, r = truth.by_parameter.to_numpy().T
    if r.min() * (sessions - 1) < -1:
        raise InputError(f"{sessions} sessions cannot all correlate at {r.min():g}. Raise retest_r.")
    return Group(
        np.tile(mu, (sessions, 1)),
        np.tile(sigma, (1, sessions, 1)),
        correlations.from_values(r[:, None], sessions, correlations.pairs(sessions)),
        correlations.from_values(np.array(list(truth.parameter_r.values())), len(mu), correlations.pairs(len(mu))),
    )


def draw_people(rng: np.random.Generator, agent: Agent, truth: Truth, runs: pd.DataFrame) -> np.ndarray:
    """Natural values [parameter, run]."""
    (session, labels), (person, ids) = pd.factorize(runs["session"]), pd.factorize(runs["subject"])
    sessions, size, group = len(labels), len(agent.names), as_group(truth, len(labels))
    noise = rng.normal(size=(sessions, size, 1, len(ids)))
    latent = Population.plain(len(ids), sessions).draw(group.map(lambda part: part[None]), noise)[session, :, 0, person]
    return np.array([parameter.link(values) for parameter, values in zip(agent.parameters, latent.T, strict=True)])


def played(
    rng: np.random.Generator, agent: Agent, runs: pd.DataFrame, values: np.ndarray, schedules: Any
) -> Simulation:
    """The cohort in which each run plays its own schedule."""
    rows = play(agent, keys(rng), values, schedules, np.arange(len(runs)))
    columns = {name: part.astype(int) if part.dtype.kind in "ib" else part for name, part in rows.columns.items()}
    trials = runs.iloc[rows.run].reset_index(drop=True).assign(trial=rows.position + 1, **columns)
    truth = runs.assign(**dict(zip(agent.names, values, strict=True)))
    return Simulation(agent.task.name, trials, (f"Simulated from {agent.name}.",), truth=truth)


def require_size(runs: int) -> None:
    if runs > (most := limits.LIMITS["people"]):
        raise InputError(f"A simulation takes at most {most:,} sessions in all, not {runs:,}. Ask for fewer.")


def numbered_runs(people: int, sessions: int) -> pd.DataFrame:
    require_counts(people=people, sessions=sessions)
    require_size(people * sessions)
    ids = [f"s{number:0{max(len(str(people)), 3)}}" for number in range(1, people + 1)]
    return pd.MultiIndex.from_product([ids, range(1, sessions + 1)], names=KEYS).to_frame(index=False)


def chosen(schedules: Any, runs: np.ndarray) -> Any:
    return jax.tree.map(
        lambda part: part[runs].astype(jax.dtypes.canonicalize_dtype(part.dtype), copy=False), schedules
    )


def designed(model: str | Agent, like: Any) -> tuple[Agent, Cohort | None]:
    return (catalogue.resolve(model), None) if like is None else paired(model, like)


def simulate(
    model: str | Agent,
    *,
    people: int = 40,
    sessions: int = 1,
    params: Any = None,
    mu: Any = None,
    sigma: Any = None,
    retest_r: Any = None,
    parameter_r: Mapping[tuple[str, str], float] | None = None,
    correlated: bool = True,
    like: Any = None,
    seed: int = 0,
) -> Simulation:
    """A cohort that plays the agent's task freely. Its `truth` holds the parameters.

    Args:
        model: A name or an agent. `riskjax.agent("orl", trials=150)` changes the task's settings.
        params: Natural values: a dict for everyone, or a table with a row for each person. Without it,
            people are drawn from a normal population on the latent scale.
        mu, sigma, retest_r: That population, as dicts by parameter. The defaults are those of a real cohort,
            with a correlation of 0.7 between sessions.
        parameter_r: Correlations between parameters, such as `{("k", "beta_p"): 0.5}`. The others stay the real
            cohort's, or are 0 with `correlated=False`.
        like: Real data whose people, sessions and schedules to use, in place of `people` and `sessions`.
        people, sessions: How many of each.
        correlated: Whether people's parameters correlate as the real cohort's do.
        seed: The same one gives the same cohort.

    Examples:
        >>> rj.simulate("par4", people=5, sessions=2).truth.shape
        (10, 6)
    """
    (agent, design), rng = designed(model, like), generator(seed)
    if params is not None and any(given is not None for given in (mu, sigma, retest_r, parameter_r)):
        raise InputError("Give either params, or a population to draw them from (mu, sigma, retest_r).")
    if design is not None:
        runs = design.runs[KEYS]
    elif params is not None and not isinstance(params, Mapping | pd.Series):
        table = read_table(params)
        runs = numbered_runs(len(table), 1).assign(**{key: table[key] for key in KEYS if key in table})
        runs = runs.drop_duplicates(ignore_index=True)
    else:
        runs = numbered_runs(people, sessions)
    if params is None:
        values = draw_people(rng, agent, population_values(agent, mu, sigma, retest_r, parameter_r, correlated), runs)
    else:
        values = parameter_values(agent, runs, params)
    schedules = agent.task.schedules(rng, len(runs)) if design is None else agent.task.replay(rng, design)
    cohort = played(rng, agent, runs, values, schedules)
    credit = (f"The default population is that of {agent.typical_source}.",) * bool(
        params is None and agent.typical_source
    )
    return replace(cohort, notes=cohort.notes + credit)

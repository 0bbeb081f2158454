"""The power of a planned study, from the Fisher information in one simulated person's responses.

By the missing information principle (Orchard & Woodbury, 1972), the information about the population's mean is
Σ⁻¹ Cov(E[z | responses]) Σ⁻¹. One pool of simulated people, each fitted under the known population, gives that. The
posterior of any effect in a study of any size then follows from normal theory, with the fit's own prior.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.stats

from riskjax.agents import catalogue, packed
from riskjax.agents.agent import Agent
from riskjax.analysis import drawn, simulation
from riskjax.cohort import Cohort
from riskjax.errors import InputError, require_counts
from riskjax.fitting.problem import Problem
from riskjax.fitting.result import Fit
from riskjax.inference import blocked
from riskjax.inference.progress import progress_bar
from riskjax.inference.request import Request
from riskjax.inference.seeds import generator
from riskjax.population import priors as prior_sets
from riskjax.population.definition import Group, Population
from riskjax.tasks.task import place_in_group
from riskjax.writable import Writable

POOL = 1000
# The normal theory has not been checked on smaller studies.
FEWEST = 10


@dataclass(frozen=True, eq=False)
class Power(Writable):
    """What `riskjax.power` returns.

    Attributes:
        table: For each number of `people` and `trials`, and each parameter: its true `effect`, and the `power`:
            the chance that the effect's 95% interval excludes 0.
        reliability: The share of each parameter's variance between people that one session's estimates capture.
        kind: "difference" or "correlation".
        model, population: The model's name, and where its population is from.
    """

    table: pd.DataFrame
    reliability: pd.DataFrame
    kind: str
    model: str
    population: str

    def __repr__(self) -> str:
        rows = ["trials"] * (self.table["trials"].nunique() > 1) + ["people"]
        return self.table.pivot_table("power", rows, "parameter", sort=False).to_string(float_format="{:.2f}".format)


def _of_pilot(fit: Fit) -> Group:
    """The posterior mean of the first session's population. With a formula, it is that within a group."""
    if not fit.pooled:
        raise InputError("The pilot has no population. Fit several people with pooling='partial' first.")
    groups, size = drawn.groups(fit, drawn.spaced(fit, 400)), len(fit.links)
    factor = groups.factor()[:, :, :size]
    return Group.of_moments(groups.coefficients[:, 0].mean(axis=0), (factor @ factor.mT).mean(axis=(0, 1)))


def _resized(cohort: Cohort, trials: int) -> Cohort:
    """With each session cut short, or begun again."""
    lengths = cohort.runs["rows"].to_numpy()
    run = np.repeat(np.arange(len(lengths)), trials)
    rows = (np.cumsum(lengths) - lengths)[run] + place_in_group(run) % lengths[run]
    return replace(cohort, trials=cohort.trials.iloc[rows].reset_index(drop=True))


def _pool(rng: np.random.Generator, agent: Agent, group: Group, pilot: Cohort | None, trials: int | None) -> Cohort:
    if trials is not None and (len(agent.parts) > 1 or (pilot is not None and pilot.task == "three_bag")):
        raise InputError("trials cannot resize this design. Leave it out, and give the task's own settings (--set).")
    if pilot is None:
        task = agent.task if trials is None else replace(agent.task, **{agent.task.length: trials})
        schedules = task.schedules(rng, POOL)
    else:
        design = pilot if trials is None else _resized(pilot, trials)
        schedules = simulation.chosen(agent.task.replay(rng, design), np.arange(POOL) % len(design.runs))
    noise = rng.normal(size=(1, len(agent.names), 1, POOL))
    latent = Population.plain(POOL).draw(group.map(lambda part: part[None]), noise)[0, :, 0]
    values = np.array([one.link(own) for one, own in zip(agent.parameters, latent, strict=True)])
    return simulation.played(rng, agent, simulation.numbered_runs(POOL, 1), values, schedules)


def _captured(request: Request, agent: Agent, pool: Cohort, group: Group) -> np.ndarray:
    """Cov(E[e | responses]) of the standard scores e, whose own covariance is the identity."""
    draws, slot, _ = next(blocked.sample(Problem.alone(agent, packed.encode(agent, pool), group), request))
    scores = np.tensordot(np.linalg.inv(group.factor()[0]), draws.latent[0][:, slot].astype(float), 1)
    scores -= scores.mean(axis=(1, 2, 3), keepdims=True)
    # The product of two independent means has no Monte Carlo error in it.
    first, second = (half.mean(axis=(2, 3)) for half in np.split(scores, 2, axis=2))
    between, flat = (first @ second.T + second @ first.T) / (2 * len(slot)), scores.reshape(len(scores), -1)
    # Scaled by the pool's own spread, which takes out most of its sampling error.
    values, axes = np.linalg.eigh(flat @ flat.T / flat.shape[1])
    whiten = (axes / np.sqrt(values)) @ axes.T
    shares, axes = np.linalg.eigh(whiten @ between @ whiten)
    return (axes * np.clip(shares, 1e-4, 1)) @ axes.T


def _chances(effect: np.ndarray, noise: np.ndarray, prior: np.ndarray, people: int) -> np.ndarray:
    """For an estimate of `effect` with the covariance `noise`, and a normal `prior` [mean or SD, parameter]."""
    posterior = np.linalg.inv(np.linalg.inv(noise) + np.diag(prior[1] ** -2))
    weight = posterior @ np.linalg.inv(noise)
    mean, sd = prior[0] + weight @ (effect - prior[0]), np.sqrt(np.diag(weight @ noise @ weight.T))
    edge = scipy.stats.t.ppf(0.975, people - 2) * np.sqrt(np.diag(posterior)) / sd
    return scipy.stats.nct.sf(edge, people - 2, [mean / sd, -mean / sd]).sum(axis=0)


def _counts(name: str, given: Any) -> list[int]:
    counts = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for count in counts or [given]:
        require_counts(**{name: count})
    return sorted(set(counts))


def power(
    model: str | Agent | Fit,
    *,
    effect: Mapping[str, float] | float | None = None,
    correlation: Mapping[str, float] | None = None,
    people: int | Iterable[int] = (16, 32, 64, 128),
    trials: int | Iterable[int] | None = None,
    priors: prior_sets.Choice = None,
    seed: int = 0,
    progress: bool | None = None,
) -> Power:
    """The chance that a study of one session finds a difference between two groups, or a correlation with a measure.

    Args:
        model: A name or an agent, for its default population; or a pilot's fit, for its population, priors and task.
        effect: The true difference d, in latent SDs, by parameter. The others have none.
        correlation: In place of `effect`, each parameter's true latent correlation with a measure.
        people: The sizes to try: in each group for a difference, and in all for a correlation.
        trials: The lengths to try, in trials, balloons or balloons a bag. By default the task's, or the pilot's.
        priors: Changes to the priors of the planned fit, as for `fit`. Those of effects matter here.
        seed: For the simulated people.
        progress: Whether to show a bar.

    Examples:
        >>> found = rj.power("good_decks", effect={"theta": 0.5}, people=[32, 64])
        >>> found.table["power"].round(1).tolist()
        [0.5, 0.8]
    """
    if effect is not None and correlation is not None:
        raise InputError("Give either effect (--effect) or correlation (--correlation). Each is a study of its own.")
    if isinstance(model, Fit):
        agent, group, pilot = model.agent, _of_pilot(model), model.data
        source, priors = f"a pilot of {len(pilot.subjects):,} people", priors or model.settings["priors"]
    else:
        agent, pilot = catalogue.resolve(model), None
        group = simulation.as_group(simulation.population_values(agent))
        source = agent.typical_source or "the model's typical values, which are from no real cohort"
    if prior_sets.split(priors)[0] or (isinstance(model, Fit) and model.settings["published"]):
        raise InputError(
            "hBayesDM's priors find effects that are not there, so they have no power to state. Use the defaults."
        )
    kind, factor = "difference" if correlation is None else "correlation", group.factor()[0]
    given = effect if correlation is None else correlation
    sizes, lengths = _counts("people", people), [None] if trials is None else _counts("trials", trials)
    standard = simulation.by_name(agent, given, [0] * len(agent.names), "effect" if correlation is None else kind)
    latent = standard * group.sigma[0, 0]
    if sizes[0] < FEWEST:
        raise InputError(f"people has {sizes[0]}. Give sizes of {FEWEST} or more.")
    if correlation is not None and (np.linalg.solve(factor, latent) ** 2).sum() >= 1:
        raise InputError(
            "No measure can have those correlations and none with the other parameters, which correlate too. "
            "Name those as well, or give less."
        )
    settled = prior_sets.settle(agent, priors, pooled=True)
    prior, rng, tables, shares = (
        np.array([one["effect"].arguments for one in settled.values()], float).T,
        generator(seed),
        [],
        [],
    )
    with progress_bar(progress) as bar:
        for length in lengths:
            captured = _captured(
                Request(rng, 100, 1, 0, (), bar), agent, _pool(rng, agent, group, pilot, length), group
            )
            one_person = factor @ np.linalg.solve(captured, factor.T)
            shown = length or (
                getattr(agent.task, agent.task.length) if pilot is None and len(agent.parts) == 1 else np.nan
            )
            labels = pd.DataFrame({"trials": shown, "parameter": agent.names})
            shares.append(labels.assign(reliability=np.diag(factor @ captured @ factor.T) / group.sigma[0, 0] ** 2))
            for size in sizes:
                noise = 2 * one_person / size if correlation is None else (one_person - np.outer(latent, latent)) / size
                chances = _chances(latent, noise, prior, size * (2 if correlation is None else 1))
                tables.append(labels.assign(people=size, effect=standard, power=chances))
    table = pd.concat(tables, ignore_index=True)[["people", "trials", "parameter", "effect", "power"]]
    return Power(table, pd.concat(shares, ignore_index=True), kind, agent.name, source)

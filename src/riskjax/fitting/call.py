"""The one call: an agent and a cohort to a fit that has converged, or says that it has not."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import jax
import numpy as np
import numpyro

from riskjax.agents import catalogue, packed
from riskjax.agents.agent import Agent
from riskjax.cohort import Cohort
from riskjax.errors import InputError, require_counts
from riskjax.fitting import posterior
from riskjax.fitting.posterior import Setup
from riskjax.fitting.problem import Problem, fastest_times, to_natural
from riskjax.fitting.result import Fit
from riskjax.inference import population, runtime
from riskjax.inference.request import Request
from riskjax.inference.target import CHAINS
from riskjax.io import read
from riskjax.population import design as designs
from riskjax.population import priors as prior_sets

SAMPLERS = {"auto": "blocked", "nuts": "nuts", "de": "de"}
MOST_SESSIONS = 12
MOST_VALUES = 8_000_000_000


def set_up(
    model: str | Agent,
    data: Any,
    *,
    pooling: str = "partial",
    priors: Mapping[str, Mapping[str, Any]] | None = None,
    formula: str | Mapping[str, str] | None = None,
    covariates: Any = None,
    group_sd: str | None = None,
) -> Setup:
    """Check everything that was asked for, and compile nothing."""
    if pooling not in ("partial", "none"):
        raise InputError(f"pooling is {pooling!r}. Use 'partial' or 'none'.")
    catalogue.resolve(model)
    cohort: Cohort = read(data)
    agent = catalogue.resolve(model, cohort)
    if len(set(agent.names) - posterior.RESERVED) < len(agent.names):
        raise InputError(f"Parameters need distinct names, and none of {', '.join(sorted(posterior.RESERVED))}.")
    encoded, pooled = packed.encode(agent, cohort), pooling == "partial" and len(cohort.subjects) > 1
    sessions = len(cohort.sessions)
    if sessions > MOST_SESSIONS and (pooled or cohort.run_of.size > 4 * len(cohort.runs)):
        raise InputError(
            f"The data have {sessions} session labels. A fit takes at most {MOST_SESSIONS}, or more without pooling "
            "if most people share them. Number each person's sessions 1, 2, ..."
        )
    settled = prior_sets.settle(agent, priors, pooled=pooled)
    if not pooled:
        if formula or covariates is not None or group_sd:
            raise InputError("Groups and covariates describe a population. They need pooling, and several people.")
        runs = len(cohort.runs)
        alone = prior_sets.unpooled_population(settled, runs)
        problem = Problem(agent, encoded, np.arange(runs)[None], alone, fastest_times(agent, encoded))
        return Setup(cohort, problem, settled, None, None)
    design = designs.build(cohort, agent.names, formula, covariates, group_sd)
    problem = Problem(agent, encoded, cohort.run_of, prior_sets.pooled_population(agent, settled, design))
    return Setup(cohort, problem, settled, design, dict(formula) if isinstance(formula, Mapping) else formula)


def fit(
    model: str | Agent,
    data: Any,
    *,
    pooling: str = "partial",
    sampler: str = "auto",
    priors: Mapping[str, Mapping[str, Any]] | None = None,
    formula: str | Mapping[str, str] | None = None,
    covariates: Any = None,
    group_sd: str | None = None,
    seed: int = 0,
    draws: int = 1000,
    max_rounds: int = 5,
    devices: Sequence[Any] | None = None,
    progress: bool | None = None,
) -> Fit:
    """Fit a model to a cohort. Several sessions are fitted jointly.

    Args:
        model: A name that `riskjax models` lists, or an `Agent`.
        data: A `Cohort`, or whatever `riskjax.read` takes.
        pooling: "partial" for a hierarchical model; "none" fits each person and session alone.
        sampler: "auto", the blocked sampler; "nuts"; or "de", DE-MCMC with the thesis's settings.
        priors: Changes by parameter, such as `{"k": {"mu": "Normal(-1, 0.5)", "sigma": "HalfNormal(1)"}}`.
        formula: Effects on the latent means, such as "~ group + age"; or a dict of formulas by parameter.
        covariates: A table or its path, with `subject`, perhaps `session`, and the formula's columns.
        group_sd: A column of `covariates` whose groups each get SDs of their own.
        seed: The same seed gives the same draws on the same machine.
        draws: Kept in each of the four chains; a multiple of 100.
        max_rounds: The cap. Each round after the first spends 1.5 to 8 times as much on what has not converged.
        devices: JAX devices to split the people across. By default, all GPUs if each gets 500 people or more.
        progress: Whether to show a bar. By default, on a terminal and in a notebook.

    Example:
        fit = riskjax.fit("orl", riskjax.simulate("orl", people=20))
    """
    setup = set_up(
        model, data, pooling=pooling, priors=priors, formula=formula, covariates=covariates, group_sd=group_sd
    )
    return sample(
        setup,
        sampler=sampler,
        seed=seed,
        draws=draws,
        max_rounds=max_rounds,
        devices=devices,
        progress=progress,
    )


def sample(
    setup: Setup,
    *,
    sampler: str = "auto",
    seed: int = 0,
    draws: int = 1000,
    max_rounds: int = 5,
    devices: Sequence[Any] | None = None,
    progress: bool | None = None,
) -> Fit:
    """Sample until every quantity has converged or `max_rounds` is reached."""
    problem, began = setup.problem, time.perf_counter()
    _check(setup, sampler, draws, max_rounds, devices)
    rng = runtime.generator(seed)
    runtime.keep_compilations()
    if devices is None:
        shared = not runtime.on_cpu() and problem.run_of.shape[1] >= 500 * jax.device_count() and sampler == "auto"
        devices = jax.devices() if shared else ()
    with runtime.progress_bar(progress) as bar:
        request = Request(rng, draws, 80 if problem.agent.timed else 50, devices, bar, {})
        attempts = import_module(f"riskjax.inference.{SAMPLERS[sampler]}").sample(problem, request)
        rounds, found = 1, posterior.Posterior.of(setup, *next(attempts))
        while (shortfall := found.shortfall()) is not None and rounds < max_rounds:
            del found
            rounds, found = rounds + 1, posterior.Posterior.of(setup, *attempts.send(shortfall))
        attempts.close()
    run = {
        "sampler": sampler,
        "seed": int(seed),
        "draws": draws,
        "rounds": rounds,
        "seconds": round(time.perf_counter() - began, 2),
    }
    return Fit(found.tree(run | request.findings), problem.agent, setup.cohort)


def _check(setup: Setup, sampler: str, draws: int, max_rounds: int, devices: Sequence[Any] | None) -> None:
    if sampler not in SAMPLERS:
        raise InputError(f"sampler is {sampler!r}. Use 'auto', 'nuts' or 'de'.")
    require_counts(draws=draws, max_rounds=max_rounds)
    if draws % 100:
        raise InputError(f"draws is {draws!r}. Give a multiple of 100.")
    if devices is not None and sampler != "auto":
        raise InputError("Only sampler='auto' takes devices. Leave devices out, or use that sampler.")
    if (values := setup.cohort.run_of.size * (len(setup.priors) + 1) * CHAINS * draws) > MOST_VALUES:
        raise InputError(
            f"This fit would keep {values:,} numbers, and the limit is {MOST_VALUES:,}. "
            "Ask for fewer draws, or fit the cohort in parts."
        )


def numpyro_model(model: str | Agent, data: Any, **options: Any) -> Callable[[], dict[str, jax.Array]]:
    """The hierarchical model as a NumPyro model with no arguments, for `numpyro.infer.MCMC` or a larger model.

    It takes `fit`'s `pooling`, `priors`, `formula`, `covariates` and `group_sd`. It records `mu`, `sigma`, and
    each parameter on its natural scale as [session, subject] (without pooling, [1, row of `cohort.runs`]),
    and returns those parameters.
    """
    problem = set_up(model, data, **options).problem
    target, slot = problem.target(None)
    # Back in the people's own order, so that the sites mean what they say.
    target = target.with_people(lambda array: array[..., slot])
    return partial(_with_named_sites, problem, target)


def _with_named_sites(problem: Problem, target: Any) -> dict[str, jax.Array]:
    latent = population.model(target.population, lambda latent: target.log_likelihoods(latent[:, :, None]))
    _, fastest = target.columns
    return {
        parameter.name: numpyro.deterministic(parameter.name, to_natural(parameter, latent[:, index], fastest))
        for index, parameter in enumerate(problem.agent.parameters)
    }

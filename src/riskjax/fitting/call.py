"""The one call: an agent and a cohort to a fit that has converged, or says that it has not."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib import import_module
from importlib.metadata import version
from typing import Any

import jax
import numpy as np
import numpyro

from riskjax.agents.agent import Agent
from riskjax.arrays import float_type
from riskjax.errors import InputError, require_counts
from riskjax.fitting import storage
from riskjax.fitting.posterior import Posterior
from riskjax.fitting.problem import Problem, to_natural
from riskjax.fitting.result import Fit
from riskjax.fitting.settings import Sampling
from riskjax.fitting.setup import Setup, set_up
from riskjax.inference import machine
from riskjax.inference.compilation import on_cpu
from riskjax.inference.config import Config
from riskjax.inference.diagnostics import MIN_ESS
from riskjax.inference.progress import progress_bar
from riskjax.inference.request import Request
from riskjax.inference.seeds import generator
from riskjax.inference.target import CHAINS, Target
from riskjax.population import numpyro_sites
from riskjax.population.priors import Choice
from riskjax.version import __version__

SAMPLERS = {"auto": "blocked", "nuts": "nuts", "de": "de"}
# At its peak a fit holds the sampler's draws, their natural values, and a third copy while it extends or saves them.
COPIES = 3


def fit(
    model: str | Agent,
    data: Any,
    *,
    pooling: str = "partial",
    sampler: str = "auto",
    priors: Choice = None,
    correlated: bool | None = None,
    formula: str | Mapping[str, str] | None = None,
    covariates: Any = None,
    group_sd: str | None = None,
    seed: int = 0,
    draws: int = 1000,
    max_rounds: int = 5,
    devices: Sequence[Any] | None = None,
    progress: bool | None = None,
    checkpoint: str | os.PathLike | None = None,
) -> Fit:
    """Fit a model to a cohort. Several sessions are fitted jointly.

    Args:
        model: A name that `riskjax models` lists, or an `Agent`.
        data: A `Cohort`, or whatever `riskjax.read` takes. For a joint model, a list with each task's.
        pooling: "partial" for a hierarchical model; "none" fits each person and session alone.
        sampler: "auto", the blocked sampler; "nuts"; or "de", DE-MCMC with the thesis's settings.
        priors: Changes by parameter, such as `{"k": {"mu": "Normal(-1, 0.5)", "sigma": "HalfNormal(1)"}}`;
            "hbayesdm" for the published model; or a list of that name and changes to it.
        correlated: Whether a person's parameters correlate. By default they do, except under "hbayesdm".
        formula: Effects on the latent means, such as "~ group + age"; or a dict of formulas by parameter.
        covariates: A table or its path, with `subject`, perhaps `session`, and the formula's columns.
        group_sd: A column of `covariates` whose groups each get SDs of their own.
        seed: The same seed gives the same draws on the same machine, with any number of cores.
        draws: Kept in each of the four superchains; a multiple of 100.
        max_rounds: The cap. Each round after the first spends up to four times as much.
        devices: JAX devices to split the people across. By default, all GPUs if each gets 500 people or more.
        progress: Whether to show a bar. By default, on a terminal and in a notebook.
        checkpoint: A file in which to save the fit after each round that falls short.

    Examples:
        >>> rj.fit("good_decks", data, seed=1).verdict()
        'Converged: ...'
    """
    setup = set_up(
        model,
        data,
        pooling=pooling,
        priors=priors,
        correlated=correlated,
        formula=formula,
        covariates=covariates,
        group_sd=group_sd,
    )
    return sample(
        setup,
        sampler=sampler,
        seed=seed,
        draws=draws,
        max_rounds=max_rounds,
        devices=devices,
        progress=progress,
        checkpoint=checkpoint,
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
    checkpoint: str | os.PathLike | None = None,
    config: Config = Config(),  # noqa: B008
) -> Fit:
    """Sample until every quantity has converged, `max_rounds` is reached, or more rounds cannot help."""
    problem, began = setup.problem, time.perf_counter()
    _check(setup, sampler, draws, max_rounds, devices)
    # So few draws could not reach the threshold however long they ran.
    rng, max_rounds = generator(seed), max_rounds if CHAINS * draws > MIN_ESS else 1
    if devices is None:
        shared = not on_cpu() and problem.run_of.shape[1] >= 500 * jax.device_count() and sampler == "auto"
        devices = jax.devices() if shared else ()

    def result(exhausted: bool = False) -> Fit:
        sampling: Sampling = {
            "sampler": sampler,
            "seed": int(seed),
            "draws": draws,
            "rounds": rounds,
            "exhausted": exhausted,
            "seconds": round(time.perf_counter() - began, 2),
            "run": found.run._asdict(),
            "device": jax.local_devices()[0].device_kind,
            "precision": str(float_type()),
            "versions": {"riskjax": __version__, "jax": jax.__version__, "numpy": np.__version__}
            | {name: version(name) for name in ("numpyro", "blackjax") if sampler == "nuts"},
        }
        return Fit(found.tree(sampling), problem.agent, setup.cohort)

    with progress_bar(progress) as bar:
        request = Request(rng, draws, max_rounds, 80 if problem.agent.timed else 50, devices, bar, config)
        attempts = import_module(f"riskjax.inference.{SAMPLERS[sampler]}").sample(problem, request)
        rounds, found = 1, Posterior.of(setup, next(attempts))
        while (shortfall := found.shortfall()) is not None and rounds < max_rounds:
            if checkpoint is not None:
                storage.save(result().draws, checkpoint, overwrite=True)
            try:
                attempt = attempts.send(shortfall)
            except StopIteration:
                return result(exhausted=True)
            del found
            rounds, found = rounds + 1, Posterior.of(setup, attempt)
        attempts.close()
    return result()


def _check(setup: Setup, sampler: str, draws: int, max_rounds: int, devices: Sequence[Any] | None) -> None:
    if sampler not in SAMPLERS:
        raise InputError(f"sampler is {sampler!r}. Use 'auto', 'nuts' or 'de'.")
    require_counts(draws=draws, max_rounds=max_rounds)
    if draws % 100:
        raise InputError(f"draws is {draws!r}. Give a multiple of 100.")
    if devices is not None and sampler != "auto":
        raise InputError("Only sampler='auto' takes devices. Leave devices out, or use that sampler.")
    values = setup.cohort.run_of.size * (len(setup.priors) + 1) * CHAINS * draws
    if (needed := COPIES * values * float_type().itemsize) > (memory := machine.memory()):
        raise InputError(
            f"This fit would need {needed / 1e9:,.1f} GB of memory, and there are {memory / 1e9:,.1f}. "
            "Ask for fewer draws (--draws), or fit the cohort in parts."
        )


def numpyro_model(model: str | Agent, data: Any, **options: Any) -> Callable[[], dict[str, jax.Array]]:
    """The hierarchical model as a NumPyro model with no arguments, for `numpyro.infer.MCMC` or a larger model.

    It takes `fit`'s `pooling`, `priors`, `correlated`, `formula`, `covariates` and `group_sd`. It records
    `mu`, `sigma`, the correlations, and each parameter on its natural scale as [session, subject] (without pooling,
    [1, row of `cohort.runs`]), and returns those parameters.

    Args:
        model: A name or an agent.
        data: As for `fit`.
        **options: Those of `fit` that are named above.

    Examples:
        >>> from numpyro import handlers
        >>> handlers.seed(rj.numpyro_model("ev", data), 0)()["w"].shape
        (1, 12)
    """
    problem = set_up(model, data, **options).problem
    target, slot = problem.target(None)
    # Back in the people's own order, so that the sites mean what they say.
    target = target.with_people(lambda array: array[..., slot])
    return partial(_with_named_sites, problem, target)


def _with_named_sites(problem: Problem, target: Target) -> dict[str, jax.Array]:
    latent, _ = numpyro_sites.model(
        target.population, problem.typical, lambda latent: target.log_likelihoods(latent[:, :, None])
    )
    _, fastest = target.parts[0].columns
    return {
        parameter.name: numpyro.deterministic(parameter.name, to_natural(parameter, latent[:, index], fastest))
        for index, parameter in enumerate(problem.agent.parameters)
    }

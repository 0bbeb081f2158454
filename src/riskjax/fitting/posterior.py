"""A sampler's draws as named variables on their natural scale, with diagnostics, in ArviZ's layout."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from riskjax.cohort import Cohort
from riskjax.errors import InputError, listing
from riskjax.fitting.formats import FORMAT
from riskjax.fitting.problem import to_natural
from riskjax.fitting.settings import Sampling
from riskjax.fitting.setup import GROUP_VARIABLES, Setup
from riskjax.inference import diagnostics
from riskjax.inference.diagnostics import Mixing
from riskjax.inference.request import Round, Run, Shortfall
from riskjax.inference.target import CHAINS, IMPOSSIBLE, Draws
from riskjax.inference.threads import in_batches
from riskjax.population import correlations
from riskjax.population.definition import Group, Population


class Variable(NamedTuple):
    """`values` is [*dims, chain, draw]. A value that does not exist is NaN, and so are its diagnostics."""

    dims: tuple[str, ...]
    values: np.ndarray
    mixing: Mixing

    @classmethod
    def of(cls, dims: tuple[str, ...], values: np.ndarray, exists: Any = True) -> "Variable":
        """From `values` [*dims, real chain, draw]."""
        each, values = values.shape[-2] // CHAINS, values.reshape(*values.shape[:-2], CHAINS, -1)
        mixing = Mixing(*(np.where(exists, part, np.nan) for part in diagnostics.mixing(values, each)))
        values[~np.broadcast_to(exists, values.shape[:-2])] = np.nan
        return cls(dims, values, mixing)

    @property
    def short(self) -> np.ndarray:
        return ~self.mixing.converged & ~np.isnan(self.mixing.ess_bulk)


def _person_variables(setup: Setup, draws: Draws, slot: np.ndarray) -> Iterator[tuple[str, Variable]]:
    problem, run_of = setup.problem, setup.cohort.run_of.T
    fastest = None if problem.fastest is None else problem.fastest[run_of][..., None, None].astype(draws.latent.dtype)
    for index, parameter in enumerate(problem.agent.parameters):
        values = _by_person(setup, draws.latent[:, index], slot)

        def convert(people: slice, values: np.ndarray = values, parameter: Any = parameter) -> None:
            values[people] = to_natural(parameter, values[people], None if fastest is None else fastest[people])

        in_batches(convert, len(values), 128)
        yield (
            parameter.name,
            Variable.of(("subject", "session"), values, problem.population.pooled or run_of >= 0),
        )


def _by_person(setup: Setup, values: np.ndarray, slot: np.ndarray) -> np.ndarray:
    """[session, slot, ...] as a new array [subject, session, ...]."""
    if setup.problem.population.pooled:
        return values[np.arange(len(values)), slot[:, None]]
    return values[0, slot[setup.cohort.run_of.T]]


def _group_variables(setup: Setup, group: Group) -> Iterator[tuple[str, Variable]]:
    prior, (sessions, size) = setup.problem.population.prior, group.sigma.shape[-2:]
    if prior is None:
        return

    def variable(values: np.ndarray, *dims: str, exists: Any = True) -> Variable:
        return Variable.of(dims, np.moveaxis(values, (0, 1), (-2, -1)).copy(), exists)

    yield "mu", variable(group.coefficients[:, :, :sessions], "session", "parameter")
    yield "sigma", variable(group.sigma, "group", "session", "parameter")
    if sessions > 1:
        r = correlations.values(group.retest, correlations.session_pairs(sessions))
        yield "retest_r", variable(r.mT, "session_pair", "parameter")
    if prior.correlated:
        yield (
            "parameter_r",
            variable(correlations.values(group.correlation, correlations.pairs(size)), "parameter_pair"),
        )
    if len(prior.used) > sessions:
        yield (
            "effect",
            variable(group.coefficients[:, :, sessions:], "term", "parameter", exists=prior.used[sessions:] > 0),
        )


def _given_people(population: Population, draws: Draws, slot: np.ndarray) -> dict[str, Any]:
    """For Bayes factors: the normal conditional of each parameter's effects, given the people and their covariance."""
    (sessions, size), terms = draws.latent.shape[:2], population.design.shape[1]
    if terms == sessions:
        return {}

    def of(chain: int) -> tuple[np.ndarray, np.ndarray]:
        group = draws.group.map(lambda part: part[chain].astype(float))
        whitening, latent = np.linalg.inv(group.factor()), draws.latent[:, :, slot, chain].mT
        pull, precision = population.coefficients_given(group, whitening.mT @ whitening, latent)
        covariance = np.linalg.inv(precision)
        mean = group.coefficients + (covariance @ pull[..., None]).reshape(-1, terms, size)
        return mean[:, sessions:], np.einsum("nspup->nsup", covariance.reshape(-1, terms, size, terms, size))[
            :, sessions:, sessions:
        ]

    parts = (np.concatenate(one).astype(np.float32) for one in zip(*map(of, range(draws.latent.shape[3])), strict=True))
    mean, covariance = (part.reshape(CHAINS, -1, *part.shape[1:]) for part in parts)
    return {
        "effect_mean": (("chain", "draw", "term", "parameter"), mean),
        "effect_covariance": (("chain", "draw", "term", "other_term", "parameter"), covariance),
    }


@dataclass
class Posterior:
    setup: Setup
    variables: dict[str, Variable]
    log_likelihood: np.ndarray
    run: Run
    given_people: dict[str, tuple[tuple[str, ...], np.ndarray]]

    @classmethod
    def of(cls, setup: Setup, attempt: Round) -> "Posterior":
        draws, slot, run = attempt
        variables = dict(_person_variables(setup, draws, slot)) | dict(_group_variables(setup, draws.group))
        by_session = draws.log_likelihood.reshape(len(draws.latent), -1, *draws.log_likelihood.shape[1:]).sum(axis=1)
        log_likelihood = _by_person(setup, by_session, slot).reshape(*setup.cohort.run_of.T.shape, CHAINS, -1)
        log_likelihood[setup.cohort.run_of.T < 0] = 0
        if (impossible := (log_likelihood.max(axis=(2, 3)) < IMPOSSIBLE / 2).any(axis=1)).any():
            raise InputError(
                f"{setup.problem.agent.name} gives {listing(np.array(setup.cohort.subjects)[impossible])} a likelihood "
                "of 0 or NaN at every value tried. Check the model's equations on those people's trials."
            )
        return cls(setup, variables, log_likelihood, run, _given_people(setup.problem.population, draws, slot))

    def shortfall(self) -> Shortfall | None:
        group = any(variable.short.any() for name, variable in self.variables.items() if name in GROUP_VARIABLES)
        short = np.any([self.variables[name].short for name in self.setup.problem.agent.names], axis=0)
        if not group and not short.any() and not self.run.divergences:
            return None
        pooled = self.setup.problem.population.pooled
        people = np.flatnonzero(short.any(axis=1)) if pooled else self.setup.cohort.run_of.T[short]
        sizes = [np.nanmin(one.mixing[1:]) for name, one in self.variables.items() if name in GROUP_VARIABLES]
        return Shortfall(group, people, min(sizes, default=np.inf))

    def tree(self, sampling: Sampling) -> xr.DataTree:
        """The fit as it is saved. docs/results.md describes this format."""
        cohort, design, agent = self.setup.cohort, self.setup.design, self.setup.problem.agent
        pairs = zip(*correlations.session_pairs(len(cohort.sessions)), strict=True)
        coords = {
            "subject": np.array(cohort.subjects, object),
            "session": _labels(cohort.sessions),
            "parameter": _labels(agent.names),
            "session_pair": _labels([f"{cohort.sessions[a]} to {cohort.sessions[b]}" for a, b in pairs]),
            "parameter_pair": _labels([f"{first}, {second}" for first, second in combinations(agent.names, 2)]),
            "group": _labels(design.groups if design and design.groups else [""]),
            **dict.fromkeys(["term", "other_term"], _labels(design.effects if design else [])),
        }
        chains, draws = self.log_likelihood.shape[-2:]
        sample = {"chain": np.arange(chains), "draw": np.arange(draws)}

        def dataset(arrays: dict[str, tuple[tuple[str, ...], Any]]) -> xr.Dataset:
            """Chain and draw come first; a session, pair or group that is the only one gets no dimension."""
            data = xr.Dataset(arrays)
            data = data.assign_coords({dim: (coords | sample)[dim] for dim in data.dims})  # type: ignore[index]
            single = [dim for dim in ("session", "session_pair", "group") if data.sizes.get(dim) == 1]
            return data.squeeze(single, drop=True).transpose(*sample, ..., missing_dims="ignore")

        items, people = self.variables.items(), ("subject", "session")
        groups = {
            "posterior": dataset({name: ((*one.dims, *sample), one.values) for name, one in items}),
            "log_likelihood": dataset({"responses": ((*people, *sample), self.log_likelihood)}),
            **{
                field: dataset({name: (one.dims, getattr(one.mixing, field)) for name, one in items})
                for field in Mixing._fields
            },
            "observed_data": _trials(cohort),
        }
        if self.given_people:
            groups["sample_stats"] = dataset(self.given_people)
        if (cohort.run_of < 0).any():
            # ArviZ takes every cell for an observation, and a missed session is none.
            played = {key: xr.DataArray(cohort.runs[key].tolist(), dims="run") for key in people}
            groups["log_likelihood"] = groups["log_likelihood"].sel(played)
        if design is not None and (design.effects or design.groups):
            arrays = {
                "design": (("session", "term", "subject"), design.matrix),
                "sd_group": (("subject",), design.group_of),
            }
            groups["constant_data"] = dataset(arrays)  # type: ignore[arg-type]
        attrs = {
            "riskjax_format": FORMAT,
            "settings": json.dumps({**self.setup.described(), **sampling}, default=_plain),
        }
        return xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **groups})


def _plain(value: Any) -> Any:
    return value.tolist()


def _labels(values: list[Any]) -> np.ndarray:
    return np.array(values, int if values and isinstance(values[0], int) else object)


def _trials(cohort: Cohort) -> xr.Dataset:
    """The cohort's table. A column of text is kept as codes, and its labels as `<column>_labels`."""
    arrays: dict[str, Any] = {}
    for name, column in cohort.trials.items():
        if pd.api.types.is_numeric_dtype(column):
            arrays[str(name)] = ("observation", column.to_numpy())
        else:
            codes, labels = pd.factorize(column)
            arrays[str(name)] = ("observation", codes.astype(np.int32))
            arrays[f"{name}_labels"] = (f"{name}_code", _labels(list(labels)))
    return xr.Dataset(arrays)


def cohort_of(tree: xr.DataTree, task: str, notes: list[str], sessions: list[Any]) -> Cohort:
    arrays = {
        str(name): array.to_numpy() for name, array in tree["observed_data"].variables.items() if array.dims != ("run",)
    }
    columns = {
        name: arrays[f"{name}_labels"][values] if f"{name}_labels" in arrays else values
        for name, values in arrays.items()
        if not name.endswith("_labels")
    }
    return Cohort(task, pd.DataFrame(columns), tuple(notes), order=tuple(sessions))

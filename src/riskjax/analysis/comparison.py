"""Ranking models on the same observations."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskjax.agents import catalogue, packed
from riskjax.agents.agent import Agent
from riskjax.analysis.checkpoints import Checkpoint
from riskjax.analysis.criteria import CRITERIA
from riskjax.analysis.frequencies import select
from riskjax.cohort import KEYS, Cohort
from riskjax.errors import InputError, listing
from riskjax.fitting import call, storage
from riskjax.fitting.result import Fit
from riskjax.fitting.settings import Settings
from riskjax.fitting.setup import paired
from riskjax.inference.progress import progress_bar
from riskjax.inference.target import IMPOSSIBLE
from riskjax.io import read
from riskjax.writable import Writable


@dataclass(frozen=True, eq=False)
class Comparison(Writable):
    """What `riskjax.compare` returns.

    Attributes:
        table: A row for each model, best first, and one for chance: the total `score` and its standard error,
            the `difference` from the best with its paired standard error, the people or sessions that it
            `wins`, and whether its fit converged.
        pointwise: The score of each person or session, with a column for each model.
        settings: Those of each model's fit.
        agents: Each model's agent.
        kept: Each model's fit, or its file in the checkpoint folder. `fit(model)` gives it either way.
    """

    method: str
    data: Cohort
    table: pd.DataFrame
    pointwise: pd.DataFrame
    settings: dict[str, Settings]
    agents: dict[str, Agent]
    kept: dict[str, Fit | Path]

    def fit(self, model: str) -> Fit:
        """The fit of a model as `table` labels it; under later_trials and next_session, to part of the data."""
        found = self.kept[model]
        return found if isinstance(found, Fit) else Fit(storage.read(found), self.agents[model])

    @property
    def centred(self) -> pd.DataFrame:
        """`pointwise` less each row's mean over the models."""
        models = self.pointwise[list(self.settings)]
        return self.pointwise.assign(**models.sub(models.mean(axis=1), axis=0))

    @property
    def wins(self) -> pd.DataFrame:
        """How many people each model predicts best, with a column for each session that is scored apart."""
        scores = CRITERIA[self.method].sign * self.pointwise[list(self.settings)]
        best = pd.Categorical(scores.idxmax(axis=1), list(self.settings))
        sessions = self.pointwise.get("session", pd.Series("all", scores.index))
        return pd.crosstab(best, sessions, dropna=False).rename_axis(index="model", columns=None).reset_index()

    @cached_property
    def _selection(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        # BPIC is a deviance. A person has one model, in all their sessions.
        evidence = self.pointwise.groupby("subject", sort=False)[list(self.settings)].sum()
        return select(evidence / (1 if CRITERIA[self.method].sign > 0 else -2))

    @property
    def frequencies(self) -> pd.DataFrame:
        """The share of the population that each model describes, with its 95% interval, and the (protected)
        probability that it is the most frequent. `omnibus_risk` is the chance that all are equally frequent."""
        return self._selection[0].copy()

    @property
    def probabilities(self) -> pd.DataFrame:
        """Each person's probability of each model, given those frequencies."""
        return self._selection[1].copy()

    @property
    def converged(self) -> bool:
        return bool(self.table["converged"].all())

    @property
    def reliable(self) -> bool:
        return "unreliable" not in self.table or not self.table["unreliable"].any()

    def verdict(self) -> str:
        first, second = (self.table[self.table["model"].isin(self.settings)].iloc[rank] for rank in (0, 1))
        clear = "predicts best" if abs(second["difference"]) > 2 * second["difference_se"] else "leads, but not clearly"
        error = f" (standard error {second['difference_se']:.1f})" if np.isfinite(second["difference_se"]) else ""
        text = f"{first['model']} {clear}: {second['model']} is {abs(second['difference']):.1f} behind{error}."
        if self.table["model"].iloc[0] not in self.settings:
            text = f"No model beats random choice. Among the models, {text}"
        if not self.converged:
            short = ", ".join(self.table["model"][~self.table["converged"]])
            text = f"NOT converged: {short}. Raise max_rounds (--max-rounds) before relying on this. {text}"
        if not self.reliable:
            doubted = ", ".join(
                f"{count} of {model}'s" for model, count in self.table[["model", "unreliable"]].to_numpy() if count
            )
            text = f"UNRELIABLE: {doubted} scores have a high Pareto k. Try method='later_trials'. {text}"
        return text

    def __repr__(self) -> str:
        return f"{self.table.to_string(index=False, float_format='{:.1f}'.format)}\n{self.verdict()}"


def _require_same_observations(pairs: list[tuple[Agent, Cohort]]) -> None:
    def observations(agent: Agent, cohort: Cohort) -> tuple[Any, pd.DataFrame, np.ndarray]:
        conditional = agent.timed and (agent.options or {}).get("renormalise", True)
        table = cohort.trials.drop(columns=["file", "row"], errors="ignore").astype(dict.fromkeys(KEYS, str))
        return (agent.timed, conditional and agent.window), table, packed.encode(agent, cohort).scored

    kind, table, scored = observations(*pairs[0])
    for agent, cohort in pairs[1:]:
        other = observations(agent, cohort)
        reason = (
            "one scores choices with their times and the other does not, or not in the same way"
            if kind != other[0]
            else "they were fitted to different data"
            if not table.equals(other[1])
            else "they score different trials"
            if not np.array_equal(scored, other[2])
            else None
        )
        if reason:
            raise InputError(
                f"{pairs[0][0].name} and {agent.name} cannot be ranked against each other: {reason}. "
                "Compare only models of the same observations."
            )


def distinct(names: list[str]) -> list[str]:
    """Names that repeat are numbered."""
    return [
        name if names.count(name) == 1 else f"{name} ({names[: at + 1].count(name)})" for at, name in enumerate(names)
    ]


def _told_apart(fits: list[Fit]) -> list[str]:
    """Fits of one model are labelled by the settings in which they differ."""

    def traits(settings: Settings) -> list[str]:
        return [
            ", ".join(f"{name}={value}" for name, value in (settings["options"] or {}).items()),
            str(settings["formula"] or "no formula"),
            "hbayesdm" if settings["published"] else "",
            "correlated" if settings["correlated"] else "independent",
            "SDs by group" if settings["sd_groups"] else "",
        ]

    labels = []
    for fit in fits:
        alike = zip(*(traits(one.settings) for one in fits if one.agent.name == fit.agent.name), strict=True)
        own = [
            trait for trait, others in zip(traits(fit.settings), alike, strict=True) if trait and len(set(others)) > 1
        ]
        labels.append(fit.agent.name + f" ({', '.join(own)})" * bool(own))
    return labels


def file_stems(labels: list[str], method: str | None) -> list[str]:
    """A name for each model's fit that any disk takes, and that says so if the fit is to part of the data."""
    stems = [re.sub(r"\W+", "-", label.lower()).strip("-")[:80] for label in labels]
    stems = stems if all(stems) and len(set(stems)) == len(stems) else [f"{n}-{s}" for n, s in enumerate(stems, 1)]
    return [stem + f".{method}" * (method is not None and CRITERIA[method].refit is not None) for stem in stems]


def _own(given: Any, agent: Agent, agents: list[Agent]) -> Any:
    """Priors or formulas, without those of parameters that only other models have."""
    if isinstance(given, list | tuple):
        return [_own(one, agent, agents) for one in given]
    if not isinstance(given, Mapping):
        return given
    if unknown := set(given) - {"*", *(name for one in agents for name in one.names)}:
        raise InputError(f"None of these models has a parameter {min(unknown)!r}. `riskjax models` lists them.")
    return {name: parts for name, parts in given.items() if name in ("*", *agent.names)}


def default_pooling(cohort: Cohort) -> str:
    return "none" if cohort.task == "three_bag" else "partial"


def options_for(agent: Agent, agents: list[Agent], **options: Any) -> dict[str, Any]:
    """`fit`'s options for one of the models. One that no formula reaches has no use for covariates."""
    own = options | {name: _own(options.get(name), agent, agents) for name in ("priors", "formula")}
    return own | {"covariates": None} if own["formula"] == {} and not own.get("group_sd") else own


def _ranked(sign: int, scored: dict[str, pd.DataFrame], converged: list[bool]) -> tuple[pd.DataFrame, pd.DataFrame]:
    first = next(iter(scored.values()))
    scores = pd.DataFrame({name: table["score"] for name, table in scored.items()})
    for name, column in scores.items():
        if (impossible := ~(column.abs() < -IMPOSSIBLE / 2)).any():
            raise InputError(
                f"{name} gives {listing(first['subject'][impossible].unique())} a probability of 0 or NaN, so the "
                "models cannot be ranked. Check its equations, or leave those people out."
            )
    wins, best = (sign * scores).idxmax(axis=1).value_counts(), (sign * scores.sum()).idxmax()
    everything = scores.assign(chance=first["chance"]).dropna(axis=1, how="all")
    gaps = everything.sub(scores[best], axis=0)

    def error(table: pd.DataFrame) -> pd.Series:
        """A person's sessions are not independent, so they are summed first."""
        people = table.groupby(first["subject"]).sum()
        return people.std() * np.sqrt(len(people))

    columns = {
        "score": everything.sum(),
        "se": error(everything),
        "difference": gaps.sum(),
        "difference_se": error(gaps),
    }
    table = pd.DataFrame(columns).assign(wins=wins.reindex(everything.columns, fill_value=0))
    if "too_fast" in first:
        table["too_fast"] = first["too_fast"].sum()
    if "pareto_k" in first:
        counts = pd.Series({name: one["unreliable"].sum() for name, one in scored.items()})
        table["unreliable"] = counts.reindex(table.index, fill_value=0)
    table["converged"] = pd.Series(converged, list(scored)).reindex(table.index, fill_value=True)
    table = table.sort_values("score", ascending=sign < 0).rename_axis("model").reset_index()
    return table, first[[key for key in KEYS if key in first]].join(scores)


def compare(
    models: str | Sequence[str | Agent] | Sequence[Fit],
    data: Any = None,
    *,
    method: str | None = None,
    pooling: str | None = None,
    priors: Any = None,
    correlated: bool | None = None,
    formula: str | Mapping[str, str] | None = None,
    covariates: Any = None,
    group_sd: str | None = None,
    seed: int = 0,
    checkpoint: str | PathLike | None = None,
    **sampling: Any,
) -> Comparison:
    """Fit several models to the same data and rank them.

    Args:
        models: Names or agents; "plum:all" stands for the 32 variants, and "all" for every built-in model of
            choices that takes the data. Or finished fits, with no `data`.
        method: "held_out_people" (the default with pooling), "later_trials", "next_session", "bpic" (the
            default without) or "loo".
        pooling: By default "partial", and "none" for the three-bag task, as in the thesis.
        priors, correlated, formula, covariates, group_sd: As for `fit`. What names a parameter holds in each model
            that has it.
        checkpoint: A folder that keeps each fit as it finishes. A later call reuses those whose data, built-in
            model and options are the same.
        data: As for `fit`.
        seed: As for `fit`.
        **sampling: `sampler`, `draws`, `max_rounds` and `progress`, as for `fit`.

    Examples:
        >>> rj.compare(["good_decks", "ev"], data).table["model"].tolist()
        ['ev', 'good_decks', 'chance']
    """
    entries: list[Any] = catalogue.expand(models)
    if data is not None:
        named = [one for one in entries if not isinstance(one, Fit) and one != "all"]
        data = paired(named[0], data)[1] if named else read(data)
        entries = catalogue.expand(entries, data)
    finished = bool(entries) and all(isinstance(entry, Fit) for entry in entries)
    if len(entries) < 2 or finished != (data is None):
        raise InputError("Give two or more models and the data, or two or more finished fits and no data.")
    if finished:
        pairs, pooled = [(fit.agent, fit.data) for fit in entries], {fit.pooled for fit in entries}
    else:
        cohort = read(data)
        pooling = pooling or default_pooling(cohort)
        pairs = [(catalogue.resolve(model, cohort), cohort) for model in entries]
        pooled = {pooling == "partial" and len(cohort.subjects) > 1}
    method = method or ("held_out_people" if any(pooled) else "bpic")
    if method not in CRITERIA:
        raise InputError(f"method is {method!r}. Use one of {', '.join(CRITERIA)}.")
    criterion = CRITERIA[method]
    if finished and (criterion.of_fit is None or len(pooled) > 1):
        raise InputError(f"{method} cannot rank these finished fits. Give the models and the data, to be fitted alike.")
    given = {
        "priors": priors,
        "correlated": correlated,
        "formula": formula,
        "covariates": covariates,
        "group_sd": group_sd,
    }
    if finished and any(value is not None for value in given.values()):
        raise InputError(
            "Finished fits keep their own priors and formulas. Give the models and the data, to be fitted afresh."
        )
    _require_same_observations(pairs)

    agents, sampling = [agent for agent, _ in pairs], sampling | {"seed": seed}
    labels = distinct(_told_apart(entries) if finished else [agent.name for agent in agents])
    options = [options_for(one, agents, pooling=pooling, **given) for one in agents]
    # Every model is checked before the first is sampled.
    setups = [] if finished else [call.set_up(*pair, **own) for pair, own in zip(pairs, options, strict=True)]
    scored, settings, converged = {}, {}, []
    kept: dict[str, Fit | Path] = {}

    def score(fit: Fit) -> pd.DataFrame:
        assert criterion.of_fit is not None
        return criterion.of_fit(fit, seed)

    with progress_bar(sampling.get("progress"), len(labels), "models") as bar:
        for at, (label, stem) in enumerate(zip(labels, file_stems(labels, method), strict=True)):
            if finished:
                fit, scored[label] = entries[at], score(entries[at])
            else:
                place = Checkpoint.of(checkpoint, stem, setups[at], sampling, method, options[at])
                refit = criterion.refit and partial(criterion.refit, setups[at], options[at])
                fit, scored[label] = place.refitted(refit) if refit else place.scored(score)
            kept[label] = fit if finished or checkpoint is None else place.file
            settings[label] = fit.settings
            converged.append(fit.converged)
            bar.update()
    table, pointwise = _ranked(criterion.sign, scored, converged)
    return Comparison(method, pairs[0][1], table, pointwise, settings, dict(zip(labels, agents, strict=True)), kept)

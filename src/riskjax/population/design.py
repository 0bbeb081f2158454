"""Groups and covariates: from formulas and tables of people to the population's design matrix."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from riskjax.cohort import Cohort
from riskjax.errors import InputError, listing
from riskjax.population.covariate_checks import settled
from riskjax.population.covariates import Covariates, Joined, label
from riskjax.population.formulas import Block, Formula, Part


class Design(NamedTuple):
    """Every column is centred, so `mu` stays the mean of the whole cohort.

    Attributes:
        effects: The columns' names.
        matrix: [session, effect, person]. Measurements are in their own SDs; products are of centred parts.
        unit: [effect]: that SD, 1 for a factor, and their product for an interaction.
        measured: The effects that are the slope of one measurement.
        used: [effect, parameter]: whether the parameter's formula has it.
        levels: For each factor and each of its levels, the mean row [session, effect] if everyone had it.
        groups, group_of: The groups that have SDs of their own, and each person's.
        effect_correlation: [effect, effect]: the prior correlation under which no level is special.
        account: How the tables and each covariate were taken, in lines for the user.
        files: The tables' paths, which no result may replace.
        values: Each covariate that is used, for each session and within that for each person.
    """

    effects: list[str]
    matrix: np.ndarray
    unit: np.ndarray
    measured: list[str]
    used: np.ndarray
    levels: dict[str, dict[str, Any]]
    groups: list[str]
    group_of: np.ndarray
    effect_correlation: np.ndarray
    account: list[str]
    files: list[str]
    values: dict[str, list[Any]]


# Each block under its effects' names, with the formula that evaluates it.
Blocks = dict[tuple[str, ...], tuple[Formula, Block]]


def _texts(formula: Any, names: list[str]) -> dict[str, str]:
    texts = dict(formula) if isinstance(formula, Mapping) else dict.fromkeys(names if formula else (), formula)
    if not all(isinstance(text, str) for text in texts.values()):
        raise InputError(f"formula is {formula!r}. Give text such as '~ group', or a dict of such by parameter.")
    if unknown := sorted(set(texts) - set(names)):
        raise InputError(f"formula: the model has no parameter {unknown[0]!r}. It has {', '.join(names)}.")
    return texts


def _grid(tables: Joined, formulas: list[Formula], group_sd: str | None, reference: Mapping) -> pd.DataFrame:
    """A row for every session and person, with the covariates that are used."""
    uses: dict[str, set[str]] = {}
    for name, ways in (item for formula in formulas for item in formula.uses.items()):
        uses.setdefault(name, set()).update(ways)
    if group_sd is not None:
        if group_sd not in tables.names:
            raise InputError(f"There is no covariate {group_sd!r}. Give its table in covariates= (--covariates).")
        uses.setdefault(group_sd, set()).add("C")
    uses.pop("session", None)
    if unused := [name for name in reference if name not in uses]:
        raise InputError(f"A reference was given for {unused[0]}, which no formula has. Add it, or check the spelling.")
    grid = tables.grid.astype({"session": pd.CategoricalDtype(tables.grid["session"].unique())})
    columns = {name: settled(tables.complete(name), ways, reference.get(name)) for name, ways in uses.items()}
    return grid.join(pd.DataFrame(columns, grid.index))


def _require_one_each(grid: pd.DataFrame, column: str) -> None:
    if (several := grid.groupby("subject")[column].nunique() > 1).any():
        raise InputError(f"{listing(several.index[several])}: in more than one {column}. Give each person one.")


def _groups(grid: pd.DataFrame, column: str | None, people: int) -> tuple[list[str], np.ndarray]:
    if column is None:
        return [], np.zeros(people, int)
    _require_one_each(grid, column)
    codes, labels = pd.factorize(grid[column][:people], sort=True)
    if np.bincount(codes).min() < 2:
        raise InputError(f"Some {column} has one person, who cannot have an SD. Name a column of groups.")
    return [label(level) for level in labels], codes


def _columns(blocks: Blocks, grid: pd.DataFrame) -> np.ndarray:
    return np.hstack([np.zeros((len(grid), 0)), *(formula.columns(block, grid) for formula, block in blocks.values())])


def _check_rank(text: str, blocks: Blocks, grid: pd.DataFrame, played: np.ndarray) -> None:
    columns = pd.DataFrame(_columns(blocks, grid))[played]
    centred = (columns - columns.groupby(grid["session"], observed=True).transform("mean")).to_numpy()
    # The columns are of size 1, so the tolerance is absolute: what centring leaves of a constant must count as 0.
    if centred.size and np.linalg.matrix_rank(centred / np.sqrt(len(centred)), tol=1e-7) < centred.shape[1]:
        raise InputError(
            f"In {text!r} the effects {listing(name for names in blocks for name in names)} cannot be told apart: "
            "one is the same for everyone in a session, or follows from the others. Drop it from the formula."
        )


def _together(each: list[Blocks], grid: pd.DataFrame) -> Blocks:
    blocks: Blocks = {}
    for names, (formula, block) in (item for own in each for item in own.items()):
        first, same = blocks.setdefault(names, (formula, block))
        if first is not formula and not np.allclose(first.columns(same, grid), formula.columns(block, grid)):
            raise InputError(
                f"{names[0]} means one thing in {first.text!r} and another in {formula.text!r}. "
                "Give its variables terms of their own in both."
            )
    return blocks


def _factors(blocks: Blocks, grid: pd.DataFrame) -> dict[str, list[Any]]:
    """Each factor's levels, with the reference first: the one that its coding gives only zeros."""
    factors: dict[str, list[Any]] = {}
    parts: list[tuple[Formula, Part]] = [(formula, part) for formula, block in blocks.values() for part in block.parts]
    for formula, part in parts:
        if part.kind != "measurement" and (name := part.variable) and name != "session" and name not in factors:
            if "group" in name.lower():  # Other factors, such as a drug condition, may change between sessions.
                _require_one_each(grid, name)
            rows = grid.drop_duplicates(name).sort_values(name)
            coded = formula.coded(part, rows).any(axis=1) & (part.kind == "factor")
            factors[name] = rows[name].iloc[np.argsort(coded, kind="stable")].tolist()
    return dict(sorted(factors.items()))


def _described(name: str, played: pd.DataFrame, levels: list[Any] | None, has_sds: bool) -> str:
    values = played[name]
    if levels is None and not has_sds and values.dtype.kind in "if":
        return (
            f"{name} is a measurement from {values.min():g} to {values.max():g}, with mean {values.mean():g} and "
            f"SD {values.std():.3g}. Its effects are per SD."
        )
    people = played["subject"].groupby(values, observed=True).nunique()
    counts = listing((f"{label(level)} ({people.get(level, 0):,})" for level in levels or people.index), 30)
    reference = f" The reference is {label(levels[0])}." if levels else ""
    return f"{name} is a factor, with people in {counts}.{reference}" + " Each level has its own SDs." * has_sds


def build(cohort: Cohort, names: list[str], formula: Any, covariates: Any, group_sd: str | None) -> Design:
    """`formula` is one for all parameters, or a dict of them by parameter."""
    sessions, people = len(cohort.sessions), len(cohort.subjects)
    if covariates is not None and not formula and group_sd is None:
        raise InputError("Covariates were given with no formula to use them. Add one, such as '~ group'.")
    texts, given = _texts(formula, names), covariates if isinstance(covariates, Covariates) else Covariates(covariates)
    tables = Joined(cohort, given.tables, "covariates")
    tables.add_groups(cohort)
    formulas = [Formula(text, [*tables.names, "session"]) for text in dict.fromkeys(texts.values())]
    grid, played = _grid(tables, formulas, group_sd, given.reference), tables.played
    each = {one.text: {tuple(block.names): (one, block) for block in one.blocks(grid, played)} for one in formulas}
    for text, own in each.items():
        _check_rank(text, own, grid, played)
    blocks = _together(list(each.values()), grid)
    effects, factors = [name for own in blocks for name in own], _factors(blocks, grid)

    def by_session(rows: pd.DataFrame) -> np.ndarray:
        return _columns(blocks, rows).reshape(sessions, people, len(effects)).swapaxes(1, 2)

    def mean_row(factor: str, level: Any) -> np.ndarray:
        everyone = grid.copy()
        everyone.loc[:, factor] = pd.Series(level, grid.index, grid[factor].dtype)
        return by_session(everyone).mean(axis=2)

    matrix, correlation, start = by_session(grid), np.eye(len(effects)), 0
    centre = matrix.mean(axis=2)
    for own_names, (_, block) in blocks.items():
        span = slice(start, start := start + len(own_names))
        correlation[span, span] = block.kronecker("correlation")
    used = [[own in each.get(texts.get(name, ""), ()) for name in names] for own in blocks for _ in own]
    taken = [name for name in grid if name not in tables.grid]
    return Design(
        effects,
        matrix - centre[..., None],
        np.array([unit for _, block in blocks.values() for unit in block.kronecker("unit")]),
        [name for own, (_, block) in blocks.items() if block.is_measurement for name in own],
        np.reshape(used, (-1, len(names))),
        {name: {label(one): (mean_row(name, one) - centre).tolist() for one in own} for name, own in factors.items()},
        *_groups(grid, group_sd, people),
        correlation,
        tables.account(taken) + [_described(name, grid[played], factors.get(name), name == group_sd) for name in taken],
        tables.files,
        {name: grid[name].tolist() for name in taken},
    )

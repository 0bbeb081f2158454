"""Groups and covariates: from formulas and a table of people to the population's design matrix."""

import re
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from riskjax.cohort import KEYS, Cohort
from riskjax.errors import InputError, listing


class Design(NamedTuple):
    """Every column is centred, so `mu` stays the mean of the whole cohort.

    Attributes:
        effects: The columns' names.
        matrix: [session, effect, person]. A column of measurements is in its own SDs.
        unit: [effect]: that SD, or 1 for a column of zeros and ones.
        measured: The effects that are measurements.
        used: [effect, parameter]: whether the parameter's formula has it.
        levels: For each factor and each of its levels, the mean row [session, effect] if everyone had it.
        groups, group_of: The groups that have SDs of their own, and each person's.
    """

    effects: list[str]
    matrix: np.ndarray
    unit: np.ndarray
    measured: list[str]
    used: np.ndarray
    levels: dict[str, dict[str, Any]]
    groups: list[str]
    group_of: np.ndarray


def matched(cohort: Cohort, table: Any, what: str) -> pd.DataFrame:
    """A side table with at most one row for each person, or for each person and session if it has sessions."""
    from riskjax.io import read_table

    rows = read_table(table)
    if "subject" not in rows:
        raise InputError(f"The {what} have no id column. Name it 'subject'; they have {listing(rows.columns)}.")
    keys = [key for key in KEYS if key in rows]
    rows = rows.astype(dict.fromkeys(keys, str)).drop_duplicates()
    rows = rows[~rows["subject"].isin(cohort.excluded)]
    if (twice := rows.duplicated(keys, keep=False)).any():
        differing = rows[twice].groupby(keys).nunique(dropna=False).max() > 1
        raise InputError(
            f"The {what} give more than one {listing(differing.index[differing])} for "
            f"{listing(rows.loc[twice, 'subject'].unique())}. Keep one row for each; a person is in one group."
        )
    if strangers := sorted(set(rows["subject"]) - set(cohort.subjects)):
        raise InputError(
            f"The {what} name {listing(strangers)}, with no trials in the data. Ids must match exactly, "
            "leading zeros too: correct them, or remove those rows."
        )
    if "session" in rows and (strangers := sorted(set(rows["session"]) - set(map(str, cohort.sessions)))):
        raise InputError(
            f"The {what} name the session {listing(strangers)}, and the data have {listing(cohort.sessions)}. "
            "Use the same labels in both."
        )
    return rows


def _grid(cohort: Cohort, covariates: Any) -> tuple[pd.DataFrame, np.ndarray]:
    """A row for every session and person, with their covariates, and whether that session was played."""
    labels = [str(session) for session in cohort.sessions]
    grid = pd.MultiIndex.from_product([labels, cohort.subjects], names=KEYS[::-1]).to_frame(index=False)
    played = pd.MultiIndex.from_frame(grid[KEYS]).isin(pd.MultiIndex.from_frame(cohort.runs[KEYS].astype(str)))
    if covariates is not None:
        rows = matched(cohort, covariates, "covariates")
        grid = grid.merge(rows, how="left", on=[key for key in KEYS if key in rows])
        # A missed session needs a mean to be estimated from. It takes the person's values from another.
        own = grid.drop(columns=KEYS).groupby(grid["subject"]).transform("first")
        for name in own:
            grid[name] = grid[name].where(played | grid[name].notna(), own[name])
    for name in grid.columns[grid.columns.str.lower().str.contains("group")]:
        grid[name] = grid[name].map(_label, na_action="ignore")  # Groups are often coded 1, 2, 3.
    grid["session"] = pd.Categorical(grid["session"], labels)
    return grid, played


def _require(grid: pd.DataFrame, names: Any) -> None:
    for name in sorted(names):
        if name not in grid:
            known = listing(grid.columns.drop("subject"))
            raise InputError(f"There is no covariate {name!r}, only {known}. Give its column in covariates=.")
        text = grid[name].notna() & pd.to_numeric(grid[name].astype(object), errors="coerce").isna()
        # One typing error would otherwise turn a measurement into a factor with a level for each value.
        if "group" not in name.lower() and 0 < text.sum() < grid[name].count() / 2 and grid[name][~text].nunique() > 2:
            raise InputError(
                f"The covariate {name} is mostly numbers, but {grid[name][text].iloc[0]!r} for "
                f"{listing(grid.loc[text, 'subject'].unique())}. Give a number."
            )
        if (missing := grid[name].isna()).any():
            raise InputError(
                f"The covariate {name} is missing for {listing(grid.loc[missing, 'subject'].unique())}. "
                "Fill it in, or leave those people out of both the data and the covariates."
            )


def _columns(formula: str, grid: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, dict[str, pd.DataFrame]]]:
    """The formula's columns, and what they would be with each factor set to each of its levels."""
    import formulaic

    try:
        parsed = formulaic.Formula(formula)
        if not isinstance(parsed, formulaic.SimpleFormula):
            raise InputError(f"The formula {formula!r} must have a right-hand side only, such as '~ group + age'.")
        _require(grid, {str(name) for name in parsed.required_variables})
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            matrix = parsed.get_model_matrix(grid, na_action="raise")
    except (formulaic.errors.FormulaicError, SyntaxError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"The formula {formula!r} cannot be used: {str(error).splitlines()[0]}") from None
    spec = matrix.model_spec
    if "Intercept" not in matrix:
        raise InputError(f"The formula {formula!r} has no intercept. Keep it: every parameter has a mean.")
    categorical = [factor for factor, (kind, _) in spec.encoder_state.items() if kind.value == "categorical"]
    factors = {re.sub(r"^C\(([^,()]+)[,)].*", r"\1", factor).strip("` ") for factor in categorical}
    factors = (factors & set(grid)) - {"session"}
    for factor in factors:
        if grid[factor].nunique() < 2:
            raise InputError(
                f"Everyone has the same {factor}, so it has no effect to estimate. Drop it from the formula."
            )
    # Each session has a mean of its own already.
    own = [term for term in spec.terms if str(term) not in ("1", "session", "C(session)")]
    kept = [matrix.columns[index] for term in own for index in spec.term_indices[term]]
    levels = {
        factor: {
            _label(level): spec.get_model_matrix(grid.assign(**{factor: level}))[kept]
            for level in grid[factor].drop_duplicates().sort_values()
        }
        for factor in sorted(factors)
    }
    return pd.DataFrame(matrix[kept]), levels


def _label(level: Any) -> str:
    return f"{level:g}" if isinstance(level, float) else str(level)


def _require_one_each(grid: pd.DataFrame, column: str) -> None:
    if (several := grid.groupby("subject")[column].nunique() > 1).any():
        raise InputError(f"{listing(several.index[several])}: in more than one {column}. Give each person one.")


def _groups(grid: pd.DataFrame, column: str | None, people: int) -> tuple[list[str], np.ndarray]:
    if column is None:
        return [], np.zeros(people, int)
    _require(grid, [column])
    _require_one_each(grid, column)
    codes, labels = pd.factorize(grid[column][:people], sort=True)
    if np.bincount(codes).min() < 2:
        raise InputError(f"Some {column} has one person, who cannot have an SD. Name a column of groups.")
    return [_label(label) for label in labels], codes


def build(cohort: Cohort, names: list[str], formula: Any, covariates: Any, group_sd: str | None) -> Design:
    """`formula` is one for all parameters, or a dict of them by parameter."""
    sessions, people = len(cohort.sessions), len(cohort.subjects)
    if covariates is not None and not formula and group_sd is None:
        raise InputError("Covariates were given with no formula to use them. Add one, such as '~ group'.")
    formulas = dict(formula) if isinstance(formula, Mapping) else dict.fromkeys(names if formula else (), formula)
    if not all(isinstance(text, str) for text in formulas.values()):
        raise InputError(f"formula is {formula!r}. Give text such as '~ group', or a dict of such by parameter.")
    if unknown := sorted(set(formulas) - set(names)):
        raise InputError(f"formula: the model has no parameter {unknown[0]!r}. It has {', '.join(names)}.")
    if not formulas and group_sd is None:
        nothing = np.zeros((sessions, 0, people))
        return Design([], nothing, np.ones(0), [], np.zeros((0, len(names))), {}, [], np.zeros(people, int))

    grid, played = _grid(cohort, covariates)
    parsed = {text: _columns(text, grid) for text in dict.fromkeys(formulas.values())}
    for text, (columns, _) in parsed.items():
        _check_rank(text, columns[played], grid["session"][played])
    for factor in {factor for _, levels in parsed.values() for factor in levels}:
        if "group" in factor.lower():  # Other factors, such as a drug condition, may change between sessions.
            _require_one_each(grid, factor)

    def together(frames: list[pd.DataFrame]) -> pd.DataFrame:
        joined = pd.concat([grid[[]], *frames], axis=1)
        return joined.loc[:, ~joined.columns.duplicated()].astype(float)

    raw = together([columns for columns, _ in parsed.values()])
    measured = ~raw.isin([0, 1]).all()
    unit = np.where(measured, raw[played].std(), 1)
    centre = raw.to_numpy().reshape(sessions, people, -1).mean(axis=1, keepdims=True)

    def scaled(frame: pd.DataFrame) -> np.ndarray:
        return ((frame[raw.columns].to_numpy().reshape(sessions, people, -1) - centre) / unit).swapaxes(1, 2)

    levels: dict[str, dict[str, Any]] = {}
    for _, factors in parsed.values():
        for factor, by_level in factors.items():
            for level in by_level:
                frames = [others[factor][level] for _, others in parsed.values() if factor in others]
                levels.setdefault(factor, {})[level] = scaled(together([*frames, raw])).mean(axis=2).tolist()
    used = [[name in formulas and effect in parsed[formulas[name]][0] for name in names] for effect in raw]
    groups = _groups(grid, group_sd, people)
    return Design(
        list(raw), scaled(raw), unit, list(raw.columns[measured]), np.reshape(used, (-1, len(names))), levels, *groups
    )


def _check_rank(formula: str, columns: pd.DataFrame, session: pd.Series) -> None:
    centred = (columns - columns.groupby(session, observed=True).transform("mean")).to_numpy(float)
    if not np.isfinite(centred).all():
        raise InputError(f"The formula {formula!r} gives infinite values. Check the covariates that it transforms.")
    if centred.size and np.linalg.matrix_rank(centred / (np.abs(centred).max(axis=0) + 1e-300)) < centred.shape[1]:
        raise InputError(
            f"In {formula!r} the effects {listing(columns.columns)} cannot be told apart: one is the same for "
            "everyone, or follows from the others. Drop it from the formula."
        )

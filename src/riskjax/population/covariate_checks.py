"""Whether a covariate is a factor or a measurement, refusing values that look like something else."""

import difflib
import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from riskjax.errors import InputError, listing
from riskjax.population.covariates import Covariate, label

# What SPSS files and survey tools put for "no answer": 99, 999, 998, 888, -77, -9 and the like.
_MISSING_NUMBER = r"-?(9{2,}[5-9]?|8{2,}|7{2,}|6{3,})|-9[78]"
_MISSING_BELOW_ZERO = (-1, -7, -8, -9)
_MISSING_TEXT = r"[?.]+|#.+[!?]|null|missing|unknown|<na>|n\.a\.?|\[\]"
_NAME_OF_CODES = r"(site|cent(er|re)|scanner|diagnosis|dx|condition|arm|cohort|ethnicity|race)[\W_]?(id|code)?"
# Past this many levels, text that is numbers with units, or mostly one person's, is hardly a set of groups.
FEW_LEVELS = 5


def _as_it_is(name: str) -> str:
    return f"If the column is right as it is, write I({name}) in the formula."


def is_constant(values: np.ndarray) -> bool:
    """Up to rounding."""
    return bool(np.ptp(values) <= 1e-12 * np.abs(values).max())


def refuse_missing_codes(column: Covariate, remedy: str) -> None:
    """A usual code for "missing" that lies apart from the other values, which a real 99 among IQs does not."""
    values = column.values.astype(float)
    coded = values.map(label).str.fullmatch(_MISSING_NUMBER)
    rest = values[~coded & ~values.isin(_MISSING_BELOW_ZERO)].dropna()
    if rest.nunique() < 2:
        return
    gap = np.maximum(values - rest.max(), rest.min() - values)
    apart = (gap > rest.std()) & ((values - rest.mean()).abs() > 3 * rest.std())
    lone_negative = (values < 0) & (values[values < 0].nunique() == 1) & (rest.min() >= 0)
    # -1, 0, 1 is a coding of its own.
    wrong = (coded & (apart | lone_negative)) | (values.isin(_MISSING_BELOW_ZERO) & lone_negative & (rest.max() > 1))
    span = f"the others run from {rest.min():g} to {rest.max():g}"
    column.refuse(wrong, f"which looks like a code for a missing value: {span}", remedy)


def _refuse_numbered_groups(column: Covariate) -> None:
    people = column.people()
    if column.values.dtype.kind != "i" or len(people) < 3:
        return
    few = len(people) <= 4 or column.values.between(0, 9).all()
    if re.fullmatch(_NAME_OF_CODES, column.name, re.I) or (few and people.mean() >= 1.5):
        raise InputError(
            f"{column.place[0]}: {column.name} holds only {listing(people.index)}, which could be groups or amounts. "
            f"In the formula, write C({column.name}) for groups, or I({column.name}) for a slope."
        )


def _refuse_disguised_measurement(column: Covariate) -> None:
    """One typing error, or a unit, would otherwise make a factor with a level for each value."""
    remedy = f"Give plain numbers, or write C({column.name}) in the formula if these are groups."
    text, people = ~np.isfinite(pd.to_numeric(column.values, errors="coerce")), column.people()
    if not text.all() and "group" not in column.name.lower():
        column.refuse(text, "and a number for others", remedy)
    if len(people) > FEW_LEVELS:
        numeral = people.index.astype(str).str.match(r"\W*\d")
        if (people == 1).mean() > 0.5 or (numeral.mean() > 0.5 and text.any()):
            column.refuse([True], f"one of {len(people)} different values that would each be a group", remedy)


def _words(level: str) -> list[str]:
    """Without case, width or punctuation, but for signs, as in A+ and <18."""
    plain = unicodedata.normalize("NFKC", level).casefold()
    return re.findall(r"\d+(?:[.-]\d+)*|[^\W\d_]+|[+<>=\u2264\u2265]|^-|-$", re.sub(r"(?<=\d)\.0+$", "", plain))


def _is_respelt(own: list[str], other: list[str], *, alone: bool) -> bool:
    """A level that one person has `alone` is suspect too if it adds words to the other, or is a letter away."""
    first, second = "".join(own), "".join(other)
    if not second or not alone:
        return bool(second) and first == second
    same_numbers = re.findall(r"\d+", first) == re.findall(r"\d+", second)  # site1 and site2 are no slip
    return set(other) < set(own) or (same_numbers and difflib.SequenceMatcher(None, first, second).ratio() >= 0.85)


def _refuse_misspelt_levels(column: Covariate) -> None:
    values, people = column.values, column.people().sort_values(ascending=False, kind="stable")
    missing = values.str.fullmatch(_MISSING_TEXT, case=False)
    column.refuse(missing, "which looks like a missing value", f"Fill it in. {_as_it_is(column.name)}")
    column.refuse(values.str.contains(r"[\x00-\x1f]"), "which holds a line break or other control code", "Remove it.")
    seen: dict[str, list[str]] = {}
    for level, count in people.items():
        own = _words(str(level))
        if twins := [other for other, words in seen.items() if _is_respelt(own, words, alone=count == 1)]:
            remedy = f"Spell each level one way. {_as_it_is(column.name)}"
            column.refuse(values == level, f"and {twins[0]!r} for others", remedy)
        seen[str(level)] = own


def _as_factor(column: Covariate, reference: Any) -> pd.Series:
    values = column.values
    order = values.drop_duplicates().sort_values(key=(lambda one: one.map(label)) if values.dtype == object else None)
    levels = list(dict.fromkeys(map(label, order)))
    if reference is not None:
        if label(reference) not in levels:
            raise InputError(f"Nobody's {column.name} is {reference!r}. Choose the reference from {listing(levels)}.")
        levels.sort(key=lambda level: level != label(reference))
    return values.astype(object).map(label).astype(pd.CategoricalDtype(levels))


def settled(column: Covariate, uses: set[str], reference: Any) -> pd.Series:
    """The column as numbers or as categories.

    `uses` has the ways that formulas write it: "bare", "C" for C(x), "I" for I(x), or "inside" other code.
    """
    values, name = column.values, column.name
    numeric, chosen = values.dtype.kind in "if", isinstance(values.dtype, pd.CategoricalDtype)
    if values.nunique() < 2 or (numeric and is_constant(values.to_numpy())):
        raise InputError(
            f"{column.place[0]}: everyone has the same {name}, {label(values[0])}, so it has no effect to estimate. "
            "Drop it from the formula."
        )
    factor = not numeric or reference is not None or ("group" in name.lower() and "I" not in uses)
    if "I" not in uses:
        declared = chosen or reference is not None or uses == {"C"}
        if numeric:
            refuse_missing_codes(column, f"Give the value, or leave those people out (--exclude). {_as_it_is(name)}")
        else:
            column = column._replace(values=values.astype(object).map(label))
        if factor and not declared:
            _refuse_disguised_measurement(column)
        if not numeric:
            _refuse_misspelt_levels(column)
        if not factor and "bare" in uses:
            _refuse_numbered_groups(column)
    return _as_factor(column._replace(values=values), reference) if factor else values

"""No answer depends on a measurement's origin or unit, or on which level is the reference."""

import numpy as np
import pandas as pd
import pytest
from test_covariates import build, cohort

from riskjax.population.covariates import Covariates

IDS = [f"p{number}" for number in range(36)]
TWICE = cohort(IDS, (1, 2))
_rng = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "subject": IDS,
        "group": np.repeat(list("abc"), [8, 12, 16]),
        "site": list("uvv") * 12,
        "smokes": [0, 1, 0, 0] * 9,
        "x": _rng.normal(size=36),
        "y": _rng.normal(size=36),
    }
)


def prior_covariance(rows, design):
    """Of the means that `rows` [..., effect] give."""
    rows = np.reshape(rows, (-1, len(design.effects)))
    return rows @ design.effect_correlation @ rows.T


def of_people(design):
    return prior_covariance(design.matrix.swapaxes(1, 2), design)


@pytest.mark.parametrize(
    "formula",
    ["group * x", "x * y", "group:x", "x + I(x**2)", "x + y + I(x*y)", "poly(x, 2)", "x * session", "smokes * x"],
)
def test_shifting_or_rescaling_changes_nothing(formula):
    moved = PEOPLE.assign(x=1990 + 15 * PEOPLE["x"], y=PEOPLE["y"] / 1000 - 4, smokes=1 + 2 * PEOPLE["smokes"])
    one, other = (build(f"~ {formula}", people, TWICE) for people in (PEOPLE, moved))
    assert one.effects == other.effects and one.measured == other.measured
    np.testing.assert_allclose(one.matrix, other.matrix, atol=1e-8)
    for factor, levels in one.levels.items():
        np.testing.assert_allclose(list(levels.values()), list(other.levels[factor].values()), atol=1e-8)


@pytest.mark.parametrize(
    "formula",
    ["group", "group * x", "group * session", "session:group", "group * site", "group:site", "group / x"],
)
def test_the_prior_is_the_same_under_every_reference(formula):
    designs = [
        build(f"~ {formula} + site", Covariates(PEOPLE, {"group": group, "site": site}), TWICE)
        for group, site in ("au", "bv", "cu")
    ]
    contrasts = [prior_covariance([one.levels["group"][level] for level in "abc"], one) for one in designs]
    for design, contrast in zip(designs[1:], contrasts[1:], strict=True):
        assert design.effects != designs[0].effects
        np.testing.assert_allclose(of_people(design), of_people(designs[0]), atol=1e-9)
        np.testing.assert_allclose(contrast, contrasts[0], atol=1e-9)
        np.testing.assert_array_equal(np.diag(design.effect_correlation), 1)


def test_every_difference_has_the_prior_of_one_effect_under_any_coding():
    plain = build("~ group", PEOPLE, TWICE)
    np.testing.assert_array_equal(plain.effect_correlation, [[1, 0.5], [0.5, 1]])
    np.testing.assert_allclose(of_people(build("~ C(group, contr.sum)", PEOPLE, TWICE)), of_people(plain), atol=1e-9)
    flipped = PEOPLE.assign(smokes=1 - PEOPLE["smokes"])
    np.testing.assert_allclose(*(of_people(build("~ smokes * x", one, TWICE)) for one in (PEOPLE, flipped)), atol=1e-9)


def test_effects_are_averages_and_differences_of_slopes():
    design = build("~ group * x", PEOPLE, cohort(IDS))
    slopes = PEOPLE["group"].map({"a": 1.0, "b": 3.0, "c": -1.0})
    means = slopes * (PEOPLE["x"] - PEOPLE["x"].mean()) / PEOPLE["x"].std()
    effects = np.linalg.lstsq(design.matrix[0].T, means - means.mean())[0]
    assert design.effects == ["group[T.b]", "group[T.c]", "x", "group[T.b]:x", "group[T.c]:x"]
    np.testing.assert_allclose(effects, [0, 0, slopes.mean(), 2, -2], atol=1e-9)
    assert design.measured == ["x"]


def test_a_slope_for_those_with_a_one_stays_theirs():
    column = build("~ smokes + smokes:x", PEOPLE, cohort(IDS)).matrix[0, 1]
    assert np.ptp(column[PEOPLE["smokes"] == 0]) == 0 < np.ptp(column)

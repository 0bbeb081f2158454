"""Groups, covariates and priors."""

import numpy as np
import pandas as pd
import pytest
from numpyro import distributions as dist
from toys import GAUSSIAN, NOISE, measurements

import riskjax as rj
from riskjax.fitting.call import set_up

FOUR = measurements(np.ones((4, 2)))
PEOPLE = pd.DataFrame({"subject": FOUR.subjects, "group": list("aabb"), "age": [20, 31, 42, 25]})


@pytest.mark.slow
def test_planted_effects_and_a_correlation_are_recovered():
    rng, count = np.random.default_rng(0), 160
    patient, report = np.arange(count) % 2, 50 + 10 * rng.normal(size=count)
    true = 1.0 * patient + 0.06 * (report - 50) + 0.8 * rng.normal(size=count)
    data = measurements((true + NOISE * rng.normal(size=count))[:, None])
    people = pd.DataFrame(
        {"subject": data.subjects, "group": np.where(patient, "patient", "control"), "report": report}
    )
    fit = rj.fit(GAUSSIAN, data, formula="~ group + report", covariates=people.sample(frac=1, random_state=0))
    assert fit.converged
    rows = {
        1.0: fit.contrasts().query("level == 'patient - control'"),
        0.0: fit.contrasts().query("level == 'control'"),
        0.6: fit.correlations(),
        0.06 * report.std(): fit.group().query("term == 'report'"),
    }
    for truth, row in rows.items():
        assert abs(row["mean"].item() - truth) < 2.5 * row["sd"].item() < 0.45


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": pd.concat([PEOPLE, PEOPLE[:1].assign(group="b")])}, "more than one group for p0"),
        (
            {"covariates": pd.concat([PEOPLE.assign(session=1), PEOPLE.assign(session=2, group=list("abbb"))])},
            "p1: in more than one",
        ),
        ({"covariates": PEOPLE[1:]}, "missing for p0"),
        ({"covariates": PEOPLE.assign(age=[20, None, 42, 25])}, "age is missing for p1"),
        ({"covariates": PEOPLE.assign(age=["20", "3l", "42", "25"])}, "'3l' for p1"),
        ({"covariates": PEOPLE.assign(age=30)}, "everyone has the same age"),
        ({"formula": "~ age + I(2024 - age)"}, "cannot be told apart"),
        ({"formula": "~ height"}, "no covariate 'height'"),
        ({"formula": "~ 0 + group"}, "no intercept"),
        ({"formula": "~ group +* age"}, "cannot be used"),
        ({"formula": {"z": "~ age"}}, "no parameter 'z'"),
        ({"formula": None}, "no formula"),
        ({"pooling": "none"}, "need pooling"),
        ({"priors": {"x": {"sigma": "Normal(0, 1)"}}}, "negative SD"),
        ({"priors": {"x": {"mu": "Normal(0, -1)"}}}, "not a usable prior"),
        ({"priors": {"x": {"mean": "Normal(0, 1)"}}}, "no prior 'mean'"),
        ({"draws": 150}, "multiple of 100"),
        ({"seed": -1}, "seed is -1"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(rj.InputError, match=message):
        rj.fit(GAUSSIAN, FOUR, **{"formula": "~ group + age", "covariates": PEOPLE} | options)


def test_interactions_with_session_add_only_what_mu_lacks():
    design = set_up(GAUSSIAN, FOUR, formula="~ group * session", covariates=PEOPLE).design
    assert design.effects == ["group[T.b]", "group[T.b]:session[T.2]"]
    np.testing.assert_allclose(design.levels["group"]["b"], [[0.5, -0.25], [0.5, 0.25]])


def test_priors_can_be_changed():
    changes = {"*": {"mu": dist.Normal(3, 0.01)}, "x": {"sigma": "Uniform(0.5, 0.6)"}}
    fit = rj.fit(GAUSSIAN, measurements(np.zeros((4, 1))), priors=changes)
    assert fit.variable("mu").mean() == pytest.approx(3, abs=0.01)
    assert 0.5 < fit.variable("sigma").min() < fit.variable("sigma").max() < 0.6


def test_numbered_groups_scaled_measurements_and_excluded_people():
    people = PEOPLE.assign(group=[1, 2, 3, 3])
    design = set_up(GAUSSIAN, FOUR, formula="~ group + scale(age)", covariates=people).design
    assert list(design.levels["group"]) == ["1", "2", "3"] and design.measured == ["scale(age)"]
    assert set_up(GAUSSIAN, FOUR.select(exclude="p0"), formula="~ age", covariates=people).design.matrix.shape == (
        2,
        1,
        3,
    )
    with pytest.raises(rj.InputError, match="same group"):
        set_up(GAUSSIAN, FOUR.select(subjects=["p2", "p3"]), formula="~ group", covariates=people)


@pytest.mark.parametrize("order", [["T2", "T10"], ["pre", "post"], ["placebo", "drug"], ["baseline", "follow-up"]])
def test_session_order_does_not_hang_on_the_first_person(order):
    trials = pd.DataFrame({"subject": list("abb"), "session": [order[1], *order], "choice": 1, "gain": 100, "loss": 0})
    assert rj.Cohort("igt", trials).sessions == order

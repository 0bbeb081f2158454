"""Correlations and reliabilities whose right values are known."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from test_covariates import build, cohort
from toys import GAUSSIAN, NOISE, measurements

import riskjax as rj
from riskjax.analysis.correlation import correlate
from riskjax.report import account, fit_sections

FITS = Path(__file__).parent / "fits"


def test_a_constant_resample_is_no_correlation_of_zero():
    # An eighth of the resamples miss both people with a 1. Every other one correlates strongly.
    x, y = pd.Series([0, 0, 0, 0, 0, 0, 0, 0, 1, 1]) / 10 + 0.1, pd.Series([1, 2, 3, 1, 2, 3, 1, 2, 11, 12])
    found = correlate(x, y, np.random.default_rng(0))
    assert 0.9 < found["low"] < found["r"] < found["high"] < 1


def test_reliability_of_estimates_without_pooling():
    rng = np.random.default_rng(0)
    true = rng.normal(size=(300, 1)) * [0, NOISE]
    fit = rj.fit(
        GAUSSIAN, measurements(true + NOISE * rng.normal(size=true.shape)), pooling="none", draws=100, max_rounds=1
    )
    assert list(fit.reliability(every_measure=True)["mean"]) == pytest.approx([0, 0.5], abs=0.1)


@pytest.mark.parametrize("formula", ["~ x * session", "~ x:session", "~ group * x * session"])
def test_each_session_has_its_own_correlation(formula):
    rng, ids = np.random.default_rng(0), [f"p{number}" for number in range(40)]
    x = np.repeat(rng.normal(size=20), 2)
    people = pd.DataFrame({"subject": ids, "group": ["a", "b"] * 20, "x": 1990 + 15 * x})
    design = build(formula, people, cohort(ids, (1, 2)))
    means = np.outer([0.75, 0], (x - x.mean()) / x.std(ddof=1))
    effect = np.linalg.lstsq(np.hstack(design.matrix).T, means.ravel())[0]
    coords = {"parameter": ["k"], "session": [1, 2], "term": design.effects}
    draws = xr.DataArray(rng.normal(1, 1e-6, (4, 100, 1)), dims=["chain", "draw", "parameter"])
    posterior = {"effect": draws * xr.DataArray(effect, dims="term"), "sigma": draws.expand_dims(session=2)}
    settings = {"links": {}, "pooling": "partial", "sessions": [1, 2], "measured": design.measured}
    groups = {
        "/": xr.Dataset(attrs={"settings": json.dumps(settings)}),
        "posterior": xr.Dataset(posterior, coords),
        "constant_data": xr.Dataset({"design": (("session", "term", "subject"), design.matrix)}, coords),
    }
    table = rj.Fit(xr.DataTree.from_dict(groups)).correlations()
    assert list(table["session"]) == [1, 2] and list(table["mean"]) == pytest.approx([0.6, 0], abs=1e-5)


def test_a_released_fit_keeps_its_correlations():
    table = rj.load(Path(__file__).parent / "saved/format1.nc").correlations()
    assert list(table["mean"]) == pytest.approx([-0.166833, -0.1631843, -0.166529, -0.1708412], abs=1e-6)


def test_unscored_decisions_are_counted_for_each_person():
    data = rj.read(FITS / "fast_but_one.csv")
    worst = account.unscored(rj.agent("plum_rt"), data).iloc[0]
    assert (worst["unscored"], worst["decisions"]) == (120, 121)
    assert f"Unscored: {worst['subject']} 120 of 121" in account.lines(rj.agent("plum_rt"), data)[0]
    assert account.lines(rj.agent("plum"), data) == []


@pytest.mark.slow
def test_the_report_counts_unscored_decisions(tmp_path):
    rj.fit("plum_rt", FITS / "fast_but_one.csv", pooling="none", draws=100, max_rounds=1).write(tmp_path / "out")
    assert "120 of 121" in (tmp_path / "out/report.html").read_text("utf-8")
    assert pd.read_csv(tmp_path / "out/unscored.csv")["unscored"][0] == 120


@pytest.mark.slow
def test_n_is_those_who_returned_and_a_study_resumes(tmp_path):
    first, again = (
        rj.retest(FITS / "dropout.csv", "good_decks", draws=100, max_rounds=1, checkpoint=tmp_path) for _ in range(2)
    )
    assert list(first.reliability["n"]) == [2, 2, 2, 2]
    pd.testing.assert_frame_equal(first.reliability, again.reliability)
    assert [fit.settings for fit in first.fits.values()] == [fit.settings for fit in again.fits.values()]


def test_correlations_between_parameters_are_in_the_files_and_the_report(tmp_path, monkeypatch):
    row = {"parameter_pair": "w, consistency", "first": "w", "second": "consistency", "mean": 0.625, "sd": 0.1}
    table = pd.DataFrame([row | {"hdi_low": 0.4, "hdi_high": 0.8, "r_hat": 1.0, "ess_bulk": 900.0, "p_positive": 1.0}])
    monkeypatch.setattr(rj.Fit, "parameter_correlations", lambda fit: table)
    monkeypatch.setattr(fit_sections, "checks", lambda fit: [])
    fit = rj.load(Path(__file__).parent / "saved/format1.nc")
    fit.write(tmp_path / "out")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out/parameter_correlations.csv"), table)
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "Correlations between parameters</h2>" in page and ">w and consistency</text>" in page and "0.625" in page
    assert [one.get_text() for one in rj.plots.parameter_correlations(fit).axes[0].get_yticklabels()] == [
        "w and consistency"
    ]

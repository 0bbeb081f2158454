"""A study of groups: reading them, standardised effects, Bayes factors, sensitivity, exports and the report."""

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from toys import GAUSSIAN, NOISE, measurements

import riskjax as rj
from riskjax.cli import main
from riskjax.fitting import call, psis
from riskjax.io import write_csv

PEOPLE = 30
SIDE = np.repeat([-0.5, 0.5], PEOPLE)


def study(difference, **options):
    noise = np.random.default_rng(0).normal(size=(2, PEOPLE))
    y = np.hypot(0.8, NOISE) * (noise - noise.mean(axis=1, keepdims=True)) + [[0], [difference]]
    data = rj.read({"well": measurements(y[0][:, None]), "ill": measurements(y[1][:, None])})
    return y.ravel(), rj.fit(GAUSSIAN, data, **options)


def log_marginal(y, sigma, effect_sd):
    """With mu, the effect and the people integrated out, and times sigma's prior."""
    covariance = 1 + effect_sd**2 * np.outer(SIDE, SIDE) + (sigma**2 + NOISE**2) * np.eye(len(y))
    return scipy.stats.multivariate_normal(cov=covariance).logpdf(y) - sigma**2 / 2


@pytest.mark.parametrize("difference", [0, 0.7, 0.85])
def test_bayes_factors_match_the_exact_ones(difference):
    (y, fit), sigmas = study(difference), np.linspace(0.01, 2, 80)
    none = np.logaddexp.reduce([log_marginal(y, sigma, 0) for sigma in sigmas])
    row = fit.contrasts().query("quantity == 'difference'").iloc[0]
    assert row["level"] == "ill - well"
    for name, scale in {"bf10": 0.7, "bf10_narrow": 0.35, "bf10_wide": 1.4}.items():
        some = np.logaddexp.reduce([log_marginal(y, sigma, scale * sigma) for sigma in sigmas])
        assert row[name] == pytest.approx(np.exp(some - none), rel=0.1), name
    assert row["d"] == pytest.approx(float((fit.variable("effect") / fit.variable("sigma")).mean()), abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["reweighted", "refitted"])
def test_sensitivity_gives_what_a_fit_under_those_priors_does(method, monkeypatch):
    def priors(factor):
        return {
            "x": {"mu": f"Normal(0, {factor})", "sigma": f"HalfNormal({factor})", "effect": f"Normal(0, {factor / 4})"}
        }

    fit = study(1, priors=priors(1))[1]
    expected = [study(1, priors=priors(factor))[1].effects()["d"][0] for factor in (1, 0.5**0.5, 2**0.5)]
    if method == "refitted":
        monkeypatch.setattr(psis, "weights", lambda ratios: (ratios, [True]))
    table = rj.sensitivity(fit)
    assert list(table["priors"]) == ["as fitted", "narrower", "wider"] and set(table["method"][1:]) == {method}
    assert list(table["mean"]) == pytest.approx(expected, abs=0.04) and np.ptp(expected) > 0.3


@pytest.mark.slow
def test_wide_estimates_do_not_know_the_labels():
    y, fit = study(1)
    table = rj.wide(fit)
    assert list(table) == ["subject", "group", "x"] and list(table["group"]) == ["well"] * PEOPLE + ["ill"] * PEOPLE

    def beyond_the_data(estimates):
        return np.linalg.lstsq(np.c_[np.ones(len(y)), y, SIDE], estimates)[0][2]

    assert abs(beyond_the_data(table["x"])) < 0.02 < 0.3 < beyond_the_data(fit.subjects()["mean"])


def test_groups_keep_their_people_apart(small):
    first, second = small.select(subjects=small.subjects[:5]), rj.simulate("orl", people=3)
    data = rj.read({"well": first, "ill": second})
    assert data.subjects[4:6] == ["well/s005", "ill/s001"] and len(data.trials) == 800
    assert list(call.set_up("orl", data).design.levels["group"]) == ["well", "ill"]
    chosen = call.set_up("orl", data, covariates=rj.Covariates(None, {"group": "ill"}))
    assert list(chosen.design.levels["group"]) == ["ill", "well"]
    assert rj.read({"a": first, "b": small.select(subjects=small.subjects[5:])}).subjects == small.subjects
    refused = {"same data": first, "one task": rj.simulate("par4", people=1)}
    for message, other in refused.items():
        with pytest.raises(rj.InputError, match=message):
            rj.read({"a": first, "b": other})
    with pytest.raises(rj.InputError, match="two or more groups"):
        rj.read({"a": first})


def test_a_group_study_on_the_command_line(tmp_path, capsys):
    groups = []
    for seed, name in enumerate(["<well>", "ill"]):
        write_csv(rj.simulate("good_decks", people=12, mu=-1.0 * seed, seed=seed).trials, tmp_path / f"{seed}.csv")
        groups += ["--group", f"{name}={tmp_path / f'{seed}.csv'}"]
    assert main(["fit", "good_decks", *groups, "--figures", "--out", str(tmp_path / "out")]) == 0
    assert "The reference is <well>" in capsys.readouterr().err
    row = pd.read_csv(tmp_path / "out/contrasts.csv").iloc[-1]
    assert row["level"] == "ill - <well>" and row["d"] < -1 and row["bf10"] > 30
    assert pd.read_csv(tmp_path / "out/wide.csv").shape == (24, 3)
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "<well>" not in page and "favoured an effect on theta" in page and "ill (12)" in page
    assert page.index(">Findings</h2>") < page.index(">Predictive checks</h2>") < page.index(">People</h2>")
    assert (tmp_path / "out/figures/by-group.pdf").read_bytes().startswith(b"%PDF")

    fit = rj.load(tmp_path / "out")
    curves, scores = rj.predictive(fit, draws=10, block=100, by="group").curves, rj.scores(fit.data)
    good = curves[curves["statistic"].str.contains("[CD]$")].groupby("group", sort=False)["observed"].sum()
    assert list(good) == pytest.approx([scores["good_decks"][:12].mean(), scores["good_decks"][12:].mean()])
    assert main(["fit", "ev", str(tmp_path / "0.csv"), *groups, "--out", str(tmp_path / "both")]) == 2


@pytest.mark.slow
def test_fits_of_one_model_are_labelled_by_what_differs():
    fit = study(1)[1]
    found = rj.compare([fit, rj.fit(GAUSSIAN, fit.data, formula="~ 1")])
    assert list(found.settings) == ["gaussian (~ group)", "gaussian (~ 1)"]


def test_norms_place_a_person_in_the_shipped_population():
    agent = rj.agent("good_decks", trials=2000)
    (theta,) = agent.parameters
    one = rj.simulate(agent, people=1, params={"theta": theta.link(theta.typical[0] + theta.typical[1])})
    row = rj.score_new("good_decks", one).iloc[0]
    assert row["percentile"] == pytest.approx(84, abs=4) and "Steingroever" in row["norms"]
    with pytest.raises(rj.InputError, match="no population"):
        rj.score_new("orl:k=1", one)


@pytest.mark.slow
def test_compare_and_retest_take_groups():
    sides = {
        "well": rj.simulate("good_decks", people=12, sessions=2),
        "ill": rj.simulate("good_decks", people=12, sessions=2, mu=-1, seed=1),
    }
    data = rj.read(sides)
    retest = rj.retest(data, "good_decks")
    assert retest.joint.effects()["d"].max() < -1 and not any(
        fit.settings["formula"] for fit in retest.separate.values()
    )
    found = rj.compare(["good_decks", "wsls"], data.select(sessions=[1]), formula={"theta": "~ group"})
    assert [len(found.fit(name).effects()) for name in ("good_decks", "wsls")] == [1, 0]
    assert found.frequencies["model"][0] == "good_decks" and len(found.probabilities) == 24


def test_a_long_table_of_draws():
    fit = study(1)[1]
    table = fit.long_draws()
    assert len(table) == 4000 * (2 * PEOPLE + 3)
    means = table.query("variable == 'x'").groupby("subject", sort=False)["value"].mean()
    np.testing.assert_allclose(means, fit.subjects()["mean"], atol=1e-5)
    assert list(fit.long_draws("effect")) == ["variable", "parameter", "term", "chain", "draw", "value"]
    with pytest.raises(rj.InputError, match="It has x, mu"):
        fit.long_draws("y")

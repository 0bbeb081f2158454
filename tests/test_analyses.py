from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.optimize
from arviz_stats.base import array_stats
from toys import GAUSSIAN, NOISE, measurements

import riskjax as rj
from riskjax.analysis.predictive import against_chance
from riskjax.fitting import psis

# A population that the published priors allow.
NARROW = {"a_rew": 0.3, "a_pun": 0.3, "k": 0.3, "beta_p": 2}


def test_predictive_checks_cover_a_true_model(small, small_fit):
    curves, people = rj.predictive(small_fit)
    assert set(curves["statistic"]) == {"deck A", "deck B", "deck C", "deck D", "win-stay", "lose-shift"}
    first = small.trials.query("trial <= 20")
    assert curves.query("statistic == 'deck B' and x == 1")["observed"].item() == (first["choice"] == 2).mean()
    for table in (curves, people):
        assert table["observed"].between(table["low_95"], table["high_95"]).mean() > 0.85
    assert (against_chance(small_fit)["gain"] > -3).all()


def test_latents_are_joined_to_the_rows(small, small_fit):
    table = rj.latents(small_fit, draws=4000)
    assert table[small.trials.columns].equals(small.trials)
    first, second = (table[table["trial"] == trial].reset_index() for trial in (1, 2))
    net = (first["gain"] - first["loss"]) / 100
    assert (first["probability_chosen_before"] == 0.25).all()
    np.testing.assert_allclose(first["prediction_error_after"], net, atol=1e-4)
    rate = np.where(net >= 0, small_fit.by_run("a_rew").mean(1), small_fit.by_run("a_pun").mean(1))
    np.testing.assert_allclose(second.filter(regex="^value_[a-d]_").sum(axis=1), rate * net, atol=1e-4)


def test_classic_bart_latents_and_checks():
    data = rj.simulate("par4", people=1)
    fit = rj.fit("par4", data)
    table = rj.latents(fit, draws=4000)
    assert not fit.pooled and fit.converged and len(table) == 30
    assert table["pop_belief_before"][0] == pytest.approx(1 - fit.by_run("phi").mean(), rel=1e-3)
    assert set(rj.predictive(fit).curves["statistic"]) == {"pumps", "pops", "earnings"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "method",
    ["held_out_people", "later_trials", "bpic", "loo"],
)
def test_the_generating_model_wins(small, method):
    found = rj.compare("good_decks,orl", small, method=method, priors="hbayesdm")
    assert list(found.table["model"][:1]) == ["orl"] and found.converged
    rows, trials = found.table.set_index("model"), 200 if method == "later_trials" else 800
    assert rows["score"]["chance"] == pytest.approx(trials * np.log(0.25) * (-2 if method == "bpic" else 1))
    gaps = found.pointwise["good_decks"] - found.pointwise["orl"]
    assert rows["difference_se"]["good_decks"] == pytest.approx(gaps.std() * 8**0.5)
    assert np.allclose(found.centred[["good_decks", "orl"]].sum(axis=1), 0)


def test_next_session_bpic_and_map_are_exact_for_a_normal():
    y = np.array([[1.0, 1.5], [-2.0, np.nan], [0.0, -1.0]])
    shrink, data = 1.25**2 / (1.25**2 + NOISE**2), measurements(y)
    found = rj.compare([GAUSSIAN] * 2, data, pooling="none", method="next_session").pointwise
    expected = scipy.stats.norm(shrink * y[::2, 0], NOISE * np.sqrt(1 + shrink)).logpdf(y[::2, 1])
    assert list(found["subject"]) == ["p0", "p2"]
    np.testing.assert_allclose(found["gaussian (1)"], expected, atol=0.08)

    fit, seen = rj.fit(GAUSSIAN, data, pooling="none"), y[~np.isnan(y)]
    np.testing.assert_allclose(rj.map_estimates(fit)["x"], shrink * seen, atol=0.003)
    bpic = np.log(2 * np.pi * NOISE**2) + 3 * (shrink + ((1 - shrink) * seen / NOISE) ** 2)
    np.testing.assert_allclose(rj.compare([fit, fit]).pointwise["gaussian (1)"], bpic, atol=0.35)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["next_session", "later_trials"])
def test_held_out_times_neither_bound_t0_nor_make_a_score_infinite(method):
    data = rj.simulate("plum_rt", people=2, sessions=2)
    data.trials["rt"] += 0.2
    data.trials.loc[data.trials.index[-1], "rt"] = 0.201
    found = rj.compare(["plum_rt:4", "plum_rt:3"], data, method=method, draws=100, max_rounds=1)
    assert np.isfinite(found.table["score"]).all() and (found.table["too_fast"] >= 1).all()
    assert found.table["model"][0] == "plum_rt:3" and found.fit("plum_rt:3").by_run("t0")[-1].max() > 0.201


def test_net_outcomes_are_refused_by_models_that_need_both():
    with pytest.raises(rj.InputError, match="vse"):
        rj.compare("orl,vse", Path(__file__).parent / "cases/payoffs/net_only.csv")


@pytest.mark.slow
def test_different_observations_are_never_ranked(small, small_fit):
    data = rj.simulate("plum_rt", people=2)
    data.trials.loc[0, "rt"] = 0.1
    rivals = {"times": "plum_rt", "different trials": rj.agent("plum", window=(0.2, 5))}
    for message, rival in rivals.items():
        with pytest.raises(rj.InputError, match=message):
            rj.compare(["plum", rival], data)
    with pytest.raises(rj.InputError, match="different data"):
        rj.compare([small_fit, rj.fit("orl", small.select(exclude="s001"), draws=100, max_rounds=1)])


def test_psis_agrees_with_arviz():
    log_likelihood = -np.random.default_rng(0).gamma(2, [[0.2], [0.6], [1.2]], (3, 4000))
    scores, (shapes, _) = psis.reweighted(log_likelihood, log_likelihood), psis.reliability(log_likelihood)
    weights, expected = array_stats.psislw(log_likelihood, axis=-1)
    np.testing.assert_allclose(shapes, expected, atol=1e-6)
    np.testing.assert_allclose(scores, scipy.special.logsumexp(weights + log_likelihood, axis=1), atol=1e-6)


@pytest.mark.slow
def test_recovery(tmp_path):
    found = rj.recover(
        "orl",
        studies=2,
        people=8,
        against="good_decks",
        priors="hbayesdm",
        mu={"beta_f": 1.3},
        sigma=NARROW,
        draws=100,
        max_rounds=1,
    )
    assert len(found.estimates) == 2 * 8 * 5 and len(found.group_estimates) == 2 * 10
    assert found.parameters["coverage"].mean() > 0.85
    assert found.parameters.set_index("parameter")["correlation"]["beta_f"] > 0.7
    assert found.confusion.set_index("generated_by").to_numpy().tolist() == [[1, 0], [0, 1]]
    assert found.contests["study"].tolist() == [1, 2] * 2 and not found.converged
    found.write(tmp_path / "out")
    assert [len(pd.read_csv(tmp_path / f"out/{name}.csv")) for name in ("parameters", "confusion")] == [5, 2]
    assert len(rj.plots.recovered(found).axes) == 5


@pytest.mark.slow
def test_recovery_of_correlations():
    found = rj.recover("orl", studies=1, people=8, parameter_r={("k", "beta_p"): 0.7}, draws=100, max_rounds=1)
    truths = found.group_estimates.query("quantity == 'parameter_r'").set_index("parameter")["truth"]
    assert len(truths) == 10 and truths["k, beta_p"] == 0.7


def test_recovery_without_pooling_or_rivals():
    found = rj.recover("good_decks", studies=2, people=3, pooling="none")
    assert found.converged and found.estimates["study"].tolist() == [1, 1, 1, 2, 2, 2]
    assert found.confusion.empty and found.group.empty and "coverage" in repr(found)


def test_a_new_person_is_shrunk_toward_the_saved_population():
    fit = rj.fit(GAUSSIAN, measurements(np.linspace(0, 4, 12)[:, None]))
    mean, variance = (
        float(fit.variable("mu").mean()),
        float(fit.variable("mu").var() + (fit.variable("sigma") ** 2).mean()),
    )
    row = rj.score_new(fit, measurements(np.array([[5.0]]))).iloc[0]
    assert row["mean"] == pytest.approx((mean * NOISE**2 + 5 * variance) / (NOISE**2 + variance), abs=0.07)
    assert row["percentile"] > 90 and row["converged"]


def test_every_figure_of_a_fit_is_a_matplotlib_call(small_fit):
    check = rj.predictive(small_fit, draws=20)
    figures = [plot(small_fit) for plot in (rj.plots.group, rj.plots.people, rj.plots.trace, rj.plots.priors)]
    figures += [rj.plots.predictive_curves(check.curves), rj.plots.predictive_people(check.people)]
    assert [len(figure.axes) for figure in figures] == [5, 5, 10, 10, 6, 2]
    assert all(axes.has_data() for figure in figures for axes in figure.axes)
    plt.close("all")

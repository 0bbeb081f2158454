import numpy as np
import pytest

import riskjax as rj
from riskjax import plots, thesis


@pytest.fixture(scope="module")
def data():
    return rj.simulate("plum_rt_scaled", people=4, sessions=2, seed=2)


@pytest.fixture(scope="module")
def fits(data):
    models = rj.agent("plum", window=(0.2, 5)), "plum_rt_scaled"
    return [rj.fit(model, data, pooling="none", draws=200, max_rounds=1) for model in models]


@pytest.mark.slow
def test_scores_and_simulations(data, fits):
    assert thesis.m_and_adjusted_score(data).attrs["r"] > 0.7
    table = thesis.simulated_m(fits[0], runs=100)
    assert table.attrs["r"] > 0.9 and np.abs(table["observed"] - table["simulated"]).max() < 0.06
    best = thesis.parameters_and_m(fits[0])
    pairs = thesis.pairwise_correlations(best).query("session == 1 and first == 'theta' and second == 'm'")
    assert pairs["r"].item() == pytest.approx(best[::2]["theta"].corr(best[::2]["m"]))
    both = thesis.pairwise_correlations(best).query("session == 'all' and first == 'theta' and second == 'm'").iloc[0]
    assert np.arctanh([both["low"], both["high"]]) == pytest.approx(
        np.arctanh(both["r"]) + np.array([-1.96, 1.96]) / 5**0.5, abs=1e-3
    )
    assert len(plots.m_by_block(thesis.m_and_adjusted_score(data)).axes) == 2
    assert [len(figure.axes) for figure in (plots.simulated_m(table), plots.parameters_and_m(best))] == [2, 5]


@pytest.mark.slow
def test_times(data, fits):
    table = thesis.times_by_distance(fits[1], runs=10).set_index(["source", "distance"])
    collects = data.trials.query("pump == 0 and 0.2 <= rt <= 5")["rt"]
    assert table["mean"]["observed", 0] == pytest.approx(collects.mean())
    assert table["mean"]["simulated", 0] == pytest.approx(collects.mean(), rel=0.15)
    fastest = data.trials.query("rt >= 0.2").groupby(["subject", "session"])["rt"].min().to_numpy()
    assert (fits[1].by_run("t0").max(axis=1) <= fastest + 1e-6).all()
    assert plots.times_by_distance(table.reset_index()).axes[0].has_data()


@pytest.mark.slow
def test_choice_against_rt(fits):
    widths = thesis.hdi_widths(*fits)
    assert list(widths.tests["parameter"]) == ["alpha", "gamma", "theta", "n0"] and len(widths.values) == 32
    plays = [thesis.predicted_play(fit, draws=20, runs=10) for fit in fits]
    for m, stops in plays:
        assert m["observed"].between(m["hdi_low"], m["hdi_high"]).mean() > 0.8
        assert len(stops) == 8 * 18 and stops["pumps"].between(stops["low_95"], stops["high_95"]).mean() > 0.9
    strays = thesis.predictive_strays(*plays)
    np.testing.assert_allclose(strays.values["difference"], plays[1].m["stray"] - plays[0].m["stray"])
    assert [len(figure.axes) for figure in (plots.choice_against_rt(widths), plots.stopping_points(plays[0]))] == [4, 2]


@pytest.mark.slow
def test_plum_fits_hierarchically():
    data = rj.simulate("plum", people=8, seed=4)
    fit = rj.fit("plum", data)
    rows = fit.subjects().merge(data.truth.melt(["subject", "session"], var_name="parameter"))
    assert fit.converged and rows["value"].between(rows["hdi_low"], rows["hdi_high"]).mean() > 0.8

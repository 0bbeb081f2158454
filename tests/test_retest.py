import numpy as np
import pandas as pd
import pytest
import scipy.stats

import riskjax as rj
from riskjax.fitting import call
from riskjax.report import contents


@pytest.fixture(scope="module")
def data():
    everyone = rj.simulate("pvl_decay", people=17, sessions=2, sigma=0.3, retest_r=0.9, seed=1)
    kept = everyone.trials.query("subject != 's002' or session == 1")
    return rj.Cohort("igt", kept.reset_index(drop=True))


@pytest.fixture(scope="module")
def study(data):
    reports = rj.scores(data).assign(copy=lambda table: 10 * table["good_decks"].where(table["subject"] != "s003"))
    return rj.retest(
        data, "pvl_decay", self_reports=reports[["subject", "session", "copy"]], exclude=["s017"], priors="hbayesdm"
    )


@pytest.mark.slow
def test_the_four_models(data, study):
    assert study.converged and "s017" not in set(study.estimates["subject"])
    assert study.reliability.groupby("model").size().to_dict() == {1: 1, 2: 1, 3: 4, 4: 4}
    wide = rj.scores(data.select(exclude="s017")).pivot(index="subject", columns="session", values="good_decks")
    first = study.reliability.iloc[0]
    assert (
        first["r"] == pytest.approx(wide[1].corr(wide[2]))
        and first["n"] == 15
        and first["low"] < first["r"] < first["high"]
    )
    assert set(study.reliability["n"]) == {15}
    welch = scipy.stats.ttest_ind(wide[2].dropna(), wide[1], equal_var=False)
    assert study.session_tests["p"][0] == pytest.approx(welch.pvalue)
    theta = study.shrinkage.query("parameter == 'theta'")
    assert len(theta) == 31 and theta["joint"].std() < theta["two_stage"].std()


@pytest.mark.slow
def test_the_papers_other_tables(study):
    welch = study.session_tests.iloc[0]
    assert (welch["high"] - welch["low"]) / 2 == pytest.approx(
        scipy.stats.t(welch["df"]).ppf(0.975) * (welch["later"] - welch["earlier"]) / welch["statistic"]
    )
    means = study.group_by_model.query("model == 3 and quantity == 'mu' and parameter == 'alpha'")["mean"]
    change = study.session_differences.query("model == 3 and quantity == 'mu' and parameter == 'alpha'")["mean"]
    assert change.item() == pytest.approx(means.diff().iloc[1], abs=1e-4)
    assert abs(study.session_differences.query("model == 2 and quantity == 'population_sd'")["mean"].item()) < 0.1
    absent = study.predicted_scores[study.predicted_scores["observed"].isna()]
    assert absent[["subject", "session"]].values.tolist() == [["s002", 2]] and 0 < absent["mean"].item() < 1
    assert list(study.self_report_descriptives["n"]) == [15, 14]


@pytest.mark.slow
def test_self_reports_are_matched_by_person_and_session(study):
    rows = study.self_report_correlations.query("model == 1")
    assert list(rows["r"]) == pytest.approx([1, 1]) and list(rows["n"]) == [15, 14]


@pytest.mark.slow
def test_other_measures_of_reliability(study):
    fit, rng = study.joint, np.random.default_rng(0)
    mu, sigma, r = (
        fit.variable(name).sel(parameter="retention").to_numpy().reshape(4000, -1, 1)
        for name in ("mu", "sigma", "retest_r")
    )
    noise = rng.normal(size=(4000, 2, 1500))
    noise[:, 1:] = r * noise[:, :1] + np.sqrt(1 - r**2) * noise[:, 1:]
    first, second = fit.links["retention"](mu + sigma * noise).swapaxes(0, 1)
    pearson = scipy.stats.pearsonr(first, second, axis=1).statistic
    spread = first.var(1) + second.var(1) + (first.mean(1) - second.mean(1)) ** 2
    measures = fit.reliability(every_measure=True).query("parameter == 'retention'").set_index("measure")["mean"]
    assert measures["natural_scale_correlation"] == pytest.approx(pearson.mean(), abs=0.003)
    assert measures["intraclass_correlation"] == pytest.approx(
        (2 * pearson * first.std(1) * second.std(1) / spread).mean(), abs=0.003
    )
    table = fit.reliability()
    assert list(table["weakly_informed"]) == list(table["sd"] > 0.7 / 3**0.5) and table["weakly_informed"].any()


@pytest.mark.slow
def test_files_and_figures(data, study, tmp_path):
    study.write(tmp_path / "out")
    assert {path.name for path in (tmp_path / "out").glob("[!.]*")} <= {
        *contents.of_retest(call.set_up("pvl_decay", data, priors="hbayesdm"))
    }
    assert len(pd.read_csv(tmp_path / "out/reliability_by_model.csv")) == 10
    assert rj.load(tmp_path / "out").variable("retest_r").dims == ("chain", "draw", "parameter")
    assert "Left out on request: s017" in (tmp_path / "out/report.html").read_text("utf-8")
    plots = (
        rj.plots.retest_reliability,
        rj.plots.session_differences,
        rj.plots.shrinkage,
        rj.plots.against_score,
        rj.plots.self_reports,
    )
    assert [len(plot(study).axes) for plot in plots] == [1, 4, 5, 4, 1]


def test_bad_input(data):
    with pytest.raises(rj.InputError, match="two or more sessions"):
        rj.retest(data.select(sessions=[1]))
    with pytest.raises(rj.InputError, match="no subject s99"):
        rj.retest(data, exclude=["s99"])
    with pytest.raises(rj.InputError, match="'high' for s001"):
        rj.retest(data, self_reports=pd.DataFrame({"subject": ["s001", "s002"], "mood": ["high", "3"]}))
    ids = data.subjects[:6]
    with pytest.raises(rj.InputError, match="row 6: bis is -99 for s006, which looks like a code"):
        rj.retest(data, self_reports=pd.DataFrame({"subject": ids, "bis": [20, 25, None, 22, 27, -99]}))

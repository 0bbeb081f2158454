"""Power, model frequencies, and regressors as BIDS events."""

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from scipy.special import gammaln, logsumexp

import riskjax as rj
from riskjax.agents import catalogue
from riskjax.analysis import bids, frequencies
from riskjax.cli import main


@pytest.mark.slow
def test_power_is_that_of_a_t_test_on_the_summary_score():
    """For `good_decks` the score holds nearly all that the data say, so simulated t tests are a second opinion."""
    found, rng = rj.power("good_decks", effect=0.5, people=[20, 80], trials=[10, 100]), np.random.default_rng(0)
    mu, sigma = rj.agent("good_decks").parameters[0].typical
    for row in found.table.itertuples():
        latent = mu + sigma * (rng.normal(size=(2, row.people, 4000)) + np.reshape([-0.25, 0.25], (2, 1, 1)))
        tests = scipy.stats.ttest_ind(*rng.binomial(row.trials, scipy.special.ndtr(latent)))
        assert row.power == pytest.approx((tests.pvalue < 0.05).mean(), abs=0.03)
    latent = rng.multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], (50, 4000)).T
    tests = scipy.stats.pearsonr(latent[0], rng.binomial(100, scipy.special.ndtr(mu + sigma * latent[1])), axis=1)
    found = rj.power("good_decks", correlation={"theta": 0.4}, people=50)
    assert found.table["power"][0] == pytest.approx((tests.pvalue < 0.05).mean(), abs=0.03)


@pytest.mark.slow
def test_power_on_the_command_line(tmp_path):
    rj.fit("good_decks", rj.simulate("good_decks", people=30, sigma=0.1)).save(tmp_path / "pilot.nc")
    runs = {
        "none": ["good_decks"],
        "pilot": ["--pilot", str(tmp_path / "pilot.nc"), "--effect", "theta=1", "--trials", "50,400"],
    }
    for name, options in runs.items():
        assert main(["power", *options, "--people", "32,64", "--figures", "--out", str(tmp_path / name)]) == 0
    assert list(pd.read_csv(tmp_path / "none/power.csv")["power"]) == pytest.approx([0.05, 0.05], abs=0.003)
    short, long = pd.read_csv(tmp_path / "pilot/power.csv").query("people == 32")["power"]
    assert short + 0.2 < long and (tmp_path / "pilot/figures/power.pdf").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"effect": {"kk": 1}}, "no parameter 'kk'"),
        ({"effect": 1, "correlation": {"k": 0.1}}, "either effect"),
        ({"correlation": {"k": 0.9}}, "No measure can have"),
        ({"people": [3, 20]}, "10 or more"),
        ({"trials": []}, "whole number"),
        ({"priors": "hbayesdm"}, "effects that are not there"),
    ],
)
def test_plans_that_are_refused(options, message):
    with pytest.raises(rj.InputError, match=message):
        rj.power("orl", **options)


def test_model_frequencies_are_exact_when_each_persons_model_is_certain():
    counts, rng = np.array([9, 4, 2]), np.random.default_rng(0)
    evidence = pd.DataFrame(
        50.0 * np.eye(3)[np.repeat(range(3), counts)] + rng.normal(size=(15, 1)), columns=list("abc")
    )
    table, people = frequencies.select(evidence)
    draws = rng.dirichlet(counts + 1, 200_000)
    assert list(table["frequency"]) == pytest.approx(draws.mean(axis=0), abs=0.002)
    assert list(table["exceedance"]) == pytest.approx(np.bincount(draws.argmax(axis=1)) / len(draws), abs=0.003)
    equal, varied = -15 * np.log(3), gammaln(counts + 1).sum() - gammaln(18) + gammaln(3)
    assert table["omnibus_risk"][0] == pytest.approx(np.exp(equal - logsumexp([equal, varied])))
    assert table["protected_exceedance"].sum() == pytest.approx(1) and list(people["a"].round()) == [1] * 9 + [0] * 6
    assert list(frequencies.select(0 * evidence)[0]["protected_exceedance"]) == pytest.approx([1 / 3] * 3)


def test_all_is_every_model_that_takes_the_data(small):
    assert {"orl", "vse", "wsls", "deck_bias"} < set(names := catalogue.expand("all", small)) and "par4" not in names
    net = rj.read(small.trials.eval("outcome = gain - loss").drop(columns=["gain", "loss"]))
    assert set(names) - set(catalogue.expand("all", net)) == {"ev", "vse"}
    assert len(catalogue.expand("all", rj.simulate("plum", people=2))) == 32


def write_scans(folder, data):
    """As the CNP study has them: a pop has a row of its own."""
    for subject, balloons in data.trials.groupby("subject"):
        for run, own in enumerate(np.array_split(balloons[["pumps", "popped"]].to_numpy(), 2), 1):
            actions = [action for pumps, pop in own for action in ["pump"] * pumps + ["explode" if pop else "cashout"]]
            table = pd.DataFrame({"onset": 2.5 * np.arange(len(actions)), "duration": 0.4 + run, "trial_type": actions})
            (folder / f"sub-{subject}/func").mkdir(parents=True, exist_ok=True)
            table.to_csv(
                folder / f"sub-{subject}/func/sub-{subject}_task-risk_run-{run}_events.tsv", sep="\t", index=False
            )


@pytest.mark.slow
def test_events_keep_each_decisions_time(tmp_path):
    write_scans(tmp_path / "bids", rj.simulate(rj.agent("par2", pop_range=(0, 7)), people=8, mu={"tau": 0.5}))
    assert (
        main(
            ["fit", "par2", str(tmp_path / "bids"), "--same-id", "continue", "--events", "--out", str(tmp_path / "out")]
        )
        == 0
    )
    for file in (tmp_path / "bids").rglob("*.tsv"):
        read, written = (
            pd.read_csv(one, sep="\t") for one in (file, tmp_path / "out/events" / file.relative_to(tmp_path / "bids"))
        )
        decisions = read.query("trial_type != 'explode'").replace("cashout", "collect").reset_index(drop=True)
        pd.testing.assert_frame_equal(written[list(read)], decisions, check_dtype=False)
        assert list(written["pop_onset"].dropna()) == list(read.query("trial_type == 'explode'")["onset"])
        assert (written.groupby("trial")["probability_before"].diff().dropna() < 0).all()
        sums = written.groupby("trial").agg(each=("pump_error_after", "sum"), whole=("prediction_error_after", "last"))
        np.testing.assert_allclose(sums["each"], sums["whole"], atol=1e-4)


def test_events_of_a_row_a_trial(small, small_fit):
    timed = rj.read(small.trials.eval("onset = 3000 * trial"))
    table = rj.events(rj.Fit(small_fit.draws, small_fit.agent, timed))["sub-s002/func/sub-s002_task-igt_events.tsv"]
    assert list(table["onset"][:2]) == [3, 6] and table["duration"].isna().all()
    assert list(table["trial_type"]) == ["deck_" + "abcd"[choice - 1] for choice in table["choice"]]
    with pytest.raises(rj.InputError, match="s001, S-001"):
        bids.paths(rj.Cohort("igt", small.trials.replace({"subject": {"s002": "S-001"}})))

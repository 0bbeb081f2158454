"""Values from Stan, from plain loops over the equations, and from long runs of other samplers."""

from functools import cache
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

import riskjax as rj

read = cache(rj.read)


def computed(data_dir, row, **options):
    cohort = read(data_dir / row["file"])
    table = rj.log_likelihood(
        rj.agent(row["model"], **options),
        cohort.select(subjects=[row.get("subject", cohort.subjects[0])]),
        row["params"],
    )
    return table.loc[table["session"] == row.get("session", 1), "log_likelihood"].item()


@pytest.mark.parametrize(("wide", "tolerance"), [(False, 1e-4), (True, 1e-10)])
def test_stan(data_dir, reference, wide, tolerance):
    with jax.enable_x64(wide):
        for row in reference("stan_log_likelihood"):
            assert computed(data_dir, row) == pytest.approx(row["log_likelihood"], rel=tolerance), row


@pytest.mark.slow
@pytest.mark.parametrize("name", ["other_log_likelihood", "plum_log_likelihood"])
def test_plain_loops(data_dir, reference, name):
    for row in reference(name):
        assert computed(data_dir, row) == pytest.approx(row["log_likelihood"], rel=1e-4), row
        if "log_likelihood_thesis" in row:
            assert computed(data_dir, row, renormalise=False) == pytest.approx(row["log_likelihood_thesis"], rel=1e-4)


@pytest.mark.parametrize("model", ["par4", "per_pump"])
def test_the_deviances_of_pedroni_et_al(data_dir, model):
    rows = pd.read_csv(Path(__file__).parent / "reference/pedroni_deviance.csv").query("model == @model")
    cohort = read(data_dir / "bart/basel_berlin.csv").select(subjects=rows["subject"])
    np.testing.assert_allclose(
        -2 * rj.log_likelihood(model, cohort, rows)["log_likelihood"], rows["deviance"], atol=0.01
    )


def test_bart_scores(data_dir, reference):
    for row in reference("bart_scores"):
        block = read(data_dir / row["file"]).select(sessions=[row["session"]])
        scores = rj.scores(block).iloc[0]
        assert [scores["m"], scores["adjusted_score"]] == pytest.approx([row["m"], row["adjusted_score"]], rel=1e-9)
        assert list(rj.scores(block, by_balloon=True)["m"]) == pytest.approx(row["m_by_balloon"], abs=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("index", [0, 1], ids=["amphetamine", "retest"])
def test_orl_posterior(data_dir, reference, index):
    expected = reference("orl_posterior")[index]
    fit = rj.fit("orl", data_dir / expected["file"], priors="hbayesdm")
    assert fit.converged
    for name in {"mu", "sigma", "retest_r"} & set(expected):
        gap = fit.variable(name).mean(("chain", "draw")).to_numpy() - expected[name]["mean"]
        assert np.abs(gap / expected[name]["sd"]).max() < 0.25, name


@pytest.mark.slow
def test_a_real_person_with_two_modes(data_dir):
    fit = rj.fit("orl", data_dir / "igt/ahn2014_healthy_control.txt", priors="hbayesdm", seed=7)
    assert fit.converged
    assert 0.82 < (fit.variable("beta_p").sel(subject="331") < 0).mean() < 0.94


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["auto", "de", "nuts"])
def test_plum_posterior(data_dir, reference, sampler):
    fit = rj.fit("plum", data_dir / "bart/uva_sample.csv", sampler=sampler)
    assert fit.converged
    means = fit.subjects().set_index(["session", "parameter"])["mean"]
    for block in reference("plum_posterior"):
        for name, expected in block["posterior"].items():
            assert abs(means[block["session"], name] - expected["mean"]) < 0.25 * expected["sd"], name

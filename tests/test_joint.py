"""Two tasks in one fit."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from test_agents import typical
from toys import GAUSSIAN, NOISE, Score, measurements

import riskjax as rj
from riskjax.analysis import drawn, evidence, simulation
from riskjax.cli import main
from riskjax.io import write_csv

MODEL, PAIR = "good_decks+censored", ("good_decks.theta", "censored.rho")
# The same measurement of another parameter, as an outcome of play or pass.
OTHER = replace(
    GAUSSIAN,
    name="other",
    task=rj.tasks.PlayPass(payscale=1),
    policy=lambda p, state, offer: Score(-(((offer.net - p.x) / NOISE) ** 2) / 2 - np.log(NOISE * np.sqrt(2 * np.pi))),
)


def two_measurements(y):
    """Nobody has both before the fifth person."""
    second = (
        measurements(y[:, 1:]).trials.assign(deck=1, play=1, outcome=y[:, 1]).drop(columns=["choice", "gain", "loss"])
    )
    first = measurements(y[:, :1])
    return [
        first.select(subjects=first.subjects[2:]),
        rj.Cohort("play_pass", second.drop(index=[2, 3]).reset_index(drop=True)),
    ]


@pytest.fixture(scope="module")
def exact_case():
    y = np.random.default_rng(0).multivariate_normal([0, 0], [[1.5, 0.7], [0.7, 1.5]], 40)
    data = two_measurements(y)
    y[:2, 0] = y[2:4, 1] = np.nan
    return y, data


def marginals(y, mu, sigma, r):
    """[draw, person], with the people integrated out."""
    sd = np.hypot(sigma, NOISE)
    z, rho = (y - mu[:, None]) / sd[:, None], (r * (sigma / sd).prod(axis=1))[:, None] * np.isfinite(y).all(axis=1)
    a, b = np.nan_to_num(z).transpose(2, 0, 1)
    scale = np.where(np.isnan(y), 0, np.log(sd * np.sqrt(2 * np.pi))[:, None]).sum(axis=2) + np.log(1 - rho**2) / 2
    return -(a**2 - 2 * rho * a * b + b**2) / (2 * (1 - rho**2)) - scale


@pytest.mark.parametrize("sampler", ["auto", *(pytest.param(one, marks=pytest.mark.slow) for one in ("de", "nuts"))])
def test_the_posterior_is_the_exact_one(exact_case, sampler):
    (y, data), rng, count = exact_case, np.random.default_rng(1), 200_000
    mu, sigma, r = rng.uniform(-1, 1, (count, 2)), rng.uniform(0, 2, (count, 2)), rng.uniform(-1, 1, count)
    each = marginals(y, mu, sigma, r)
    weights = scipy.special.softmax(each.sum(axis=1) - (mu**2 + sigma**2).sum(axis=1) / 2)
    fit = rj.fit(rj.joint(GAUSSIAN, OTHER), data, sampler=sampler)
    for name, values in {"mu": mu, "sigma": sigma, "parameter_r": r[:, None]}.items():
        draws, mean = fit.variable(name).to_numpy().reshape(4000, -1), weights @ values
        assert (np.abs(draws.mean(axis=0) - mean) < 0.15 * draws.std(axis=0)).all(), name
        np.testing.assert_allclose(draws.std(axis=0), np.sqrt(weights @ (values - mean) ** 2), rtol=0.1)
    assert (~fit.subjects()["has_data"]).sum() == 4
    if sampler == "auto":
        order = [int(subject[1:]) for subject in fit.data.subjects]
        np.testing.assert_allclose(
            evidence.held_out(fit, 0)["score"], -np.log(weights @ np.exp(-each))[order], atol=0.1
        )
        assert drawn.problem(fit).target(1)[0].spans == [slice(0, 1), slice(1, 2)]


def test_the_likelihood_is_the_sum_of_the_tasks():
    data, agent = rj.simulate("par4+orl:k=1", people=6, sessions=2), rj.agent("par4+orl:k=1")
    assert agent.names[3:5] == ["par4.tau", "orl.a_rew"] and data.task == "igt+bart"
    parts = [data.parts["igt"].select(exclude="s006"), data.parts["bart"].select(sessions=[1], exclude="s001")]
    each = pd.concat(
        rj.log_likelihood(one, own, typical(one)) for one, own in zip(agent.parts[::-1], parts, strict=True)
    )
    found = rj.log_likelihood(agent, parts, typical(agent)).set_index(["subject", "session"]).sort_index()
    pd.testing.assert_frame_equal(found, each.groupby(["subject", "session"]).sum(), rtol=1e-5)
    again = rj.simulate(agent, like=parts)
    assert all(again.parts[own.task].runs.equals(own.runs) for own in parts)
    assert rj.scores(rj.read(parts)).set_index("subject").loc["s006"].isna().sum() == 2


def test_a_simulation_reads_back_and_has_the_correlation_asked_for(tmp_path):
    data = rj.simulate(MODEL, people=400, parameter_r={PAIR: 0.6}, correlated=False)
    theta, rho = data.truth[list(PAIR)].to_numpy().T
    assert np.corrcoef(scipy.special.ndtri(theta), np.log(rho))[0, 1] == pytest.approx(0.6, abs=0.08)
    write_csv(data.trials, tmp_path / "both.csv")
    pd.testing.assert_frame_equal(rj.scores(tmp_path / "both.csv"), rj.scores(data))
    assert rj.read(tmp_path / "both.csv", task="bart").runs["rows"].sum() == 400 * 30


def test_a_correlation_between_tasks_carries_over_to_related_parameters():
    agent, pair = rj.agent("orl+par4"), ("orl.k", "par4.gamma")
    r = simulation.population_values(agent, parameter_r={pair: 0.7}).parameter_r
    assert r[pair] == 0.7 and all(r[own] == typical for own, typical in agent.typical_r.items())
    assert r["orl.beta_p", "par4.tau"] == pytest.approx(r["orl.k", "orl.beta_p"] * 0.7 * r["par4.gamma", "par4.tau"])
    with pytest.raises(rj.InputError, match="No population"):
        rj.simulate(agent, parameter_r={pair: 0.9, ("orl.beta_p", "par4.gamma"): -0.9})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda bart: bart.assign(subject="b" + bart["subject"]), "Nobody has the same id"),
        (lambda bart: bart.replace({"subject": {"s001": "S001"}}), "s001, S001 differ between tasks only in spelling"),
        (lambda bart: bart.assign(session=2), "Label them alike"),
        (lambda bart: rj.simulate("orl", people=2).trials, "of one task"),
    ],
)
def test_tasks_that_do_not_match(change, message):
    igt, bart = rj.simulate(MODEL, people=3).parts.values()
    with pytest.raises(rj.InputError, match=message):
        rj.fit(MODEL, [igt, rj.Cohort("bart", new) if "pumps" in (new := change(bart.trials)) else new])


def test_models_that_do_not_join(small):
    refused = {"orl+ev": "each of another task", "orl+par4": "Give data of that task"}
    for model, message in refused.items():
        with pytest.raises(rj.InputError, match=message):
            rj.fit(model, small)
    with pytest.raises(rj.InputError, match="no setting colour"):
        rj.agent("orl+par4", colour=1)
    assert [len(one.options) for one in rj.agent("orl+par4", trials=50, balloons=10, ceiling=64).parts] == [1, 2]


@pytest.mark.slow
def test_a_joint_study_on_the_command_line(tmp_path):
    data = rj.simulate(MODEL, people=30, sessions=2, parameter_r={PAIR: 0.9}, correlated=False)
    write_csv(data.parts["igt"].trials.rename(columns={"choice": "picked"}), tmp_path / "igt.csv")
    write_csv(data.parts["bart"].select(exclude="s002").trials, tmp_path / "bart.csv")
    write_csv(pd.DataFrame({"subject": data.subjects, "group": ["a", "b"] * 15}), tmp_path / "who.csv")
    files = [str(tmp_path / name) for name in ("bart.csv", "igt.csv", "who.csv", "out")]
    options = [
        "--column",
        "choice=picked",
        "--formula",
        "~ group",
        "--prior",
        "censored.rho.mu=Normal(3, 1)",
        "--events",
    ]
    assert (
        main(["fit", MODEL, *files[:2], *options, "--covariates", files[2], "--draws", "100", "--out", files[3]]) == 3
    )
    table = pd.read_csv(tmp_path / "out/cross_task.csv").query("second == 'censored.rho'")
    assert list(table["approach"]) == ["joint", "two-stage", "two-stage"] and table["r"].min() > 0.5
    assert "Correlations between tasks" in (tmp_path / "out/report.html").read_text("utf-8")
    assert len(list((tmp_path / "out/events").rglob("*_events.tsv"))) == 118
    fit = rj.load(tmp_path / "out")
    assert fit.agent == rj.agent(MODEL) and len(fit.reliability()) == 3
    assert rj.scores(fit.data).set_index("subject").loc["s002", "bart.adjusted_score"].isna().all()
    assert len(rj.power(fit, effect={PAIR[0]: 0.5}, people=20).table) == 3


@pytest.mark.slow
def test_recovery_of_a_joint_model():
    found = rj.recover(MODEL, studies=2, people=20)
    assert list(found.parameters["parameter"]) == rj.agent(MODEL).names and found.parameters["correlation"].min() > 0.6

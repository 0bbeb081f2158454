"""Colours, conditions with a pop rate, and the automatic BART; and the models against loops over their equations."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from scipy.special import log_expit
from test_agents import typical

import riskjax as rj
from riskjax.agents import catalogue
from riskjax.cli import main

CASES = Path(__file__).parent / "cases/columns"
COLOURS = {"red": (0, 7), "green": (0, 31), "blue": (0, 127)}
MODELS = ["par4", "par2", "per_pump", "ewmv", "stl", "stl_decay", "censored"]


def by_loop(name, p, rows):
    total = 0
    for kind, own in rows.groupby("kind"):
        most, pumps, pops = COLOURS[kind][1] + 1, 0, 0
        aim = p.get("target", 0) * most
        for t, row in enumerate(own.itertuples()):
            typed = "intended" in rows
            n = int(row.intended) if typed else row.pumps
            stops = n < most if typed else not row.popped
            j = np.arange(1, n + 1 + stops)
            if name == "censored":
                law = scipy.stats.truncnorm(-p["rho"] / p["beta"], np.inf, p["rho"], p["beta"])
                total += np.log(law.sf(n - 0.5) - stops * law.sf(n + 0.5))
                continue
            if name.startswith("stl"):
                logit, used = p["beta"] * (aim - j), row.pumps / most
                aim *= 1 + (-p["v_loss"] * (1 - used) if row.popped else p["v_win"] * used) / (
                    1 + p.get("decay", 0) * t
                )
            elif name == "ewmv":
                pop = p["phi"] + (1 - np.exp(-p["eta"] * pumps)) * (pops / max(pumps, 1) - p["phi"])
                loss = p["loss_aversion"] * (j - 1)
                logit = p["tau"] * (1 - pop - pop * loss + p["rho"] * pop * (1 - pop) * (1 + loss) ** 2)
            else:
                pop = 1 / most if name == "par2" else (1 - p["phi"] + p["eta"] * pops) / (1 + p["eta"] * pumps)
                worth = -p["gamma"] / np.log(1 - pop) - j
                logit = p["tau"] * (
                    1 - pop - pop * p["loss_aversion"] * (j - 1) ** p["gamma"] if name == "per_pump" else worth
                )
            total += log_expit(np.where(j <= n, logit, -logit)).sum()
            pumps, pops = pumps + row.pumps, pops + row.popped
    return total


@pytest.mark.parametrize("automatic", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_each_colour_has_its_own_experience(name, automatic):
    data = rj.simulate(
        rj.agent("censored", pop_range=COLOURS, automatic=automatic), people=3, params={"rho": 14, "beta": 9}
    )
    agent = rj.agent(name, pop_range=COLOURS)
    expected = [by_loop(name, typical(agent), rows) for _, rows in data.trials.groupby("subject")]
    np.testing.assert_allclose(rj.log_likelihood(agent, data, typical(agent))["log_likelihood"], expected, rtol=2e-4)


@pytest.mark.parametrize("automatic", [False, True])
@pytest.mark.parametrize("name", ["par4", "stl_decay"])
def test_free_play_with_colours_agrees_with_the_likelihood(name, automatic):
    agent = rj.agent(name, pop_range=COLOURS, automatic=automatic)
    data = rj.simulate(agent, people=256, params=typical(agent))
    assert rj.read(data.trials).trials[data.trials.columns].astype(data.trials.dtypes).equals(data.trials)
    for one in agent.parameters:
        up, down = (
            rj.log_likelihood(agent, data, typical(agent) | {one.name: one.link(np.array(one.typical[0] + shift))})
            for shift in (0.01, -0.01)
        )
        slope = up["log_likelihood"] - down["log_likelihood"]
        assert abs(slope.mean()) < 4 * slope.sem(), one.name


def test_conditions_that_differ_in_pop_rate():
    rates = {"low": 0.05, "high": 0.2}
    data = rj.simulate(rj.agent("par2", pop_rate=rates, balloons=40), people=200, params={"gamma": 1, "tau": 2})
    sums = data.trials.groupby("kind")[["popped", "pumps"]].sum()
    assert dict(sums["popped"] / sums["pumps"]) == pytest.approx(rates, rel=0.06)
    assert catalogue.resolve("par2", data).options["pop_rate"] == pytest.approx(rates, rel=0.06)
    params = {"gamma": 0.8, "tau": 1.5}
    low = rj.Cohort("bart", data.trials.query("kind == 'low'").reset_index(drop=True))
    two, four = (
        rj.log_likelihood(model, low, params) for model in (rj.agent("par2", pop_rate=0.05), "par4:eta=0:phi=0.95")
    )
    pd.testing.assert_frame_equal(two, four, rtol=1e-4)


@pytest.mark.parametrize("most", [12, 32, 128])
def test_the_ceiling_comes_from_the_pops(most):
    data = rj.simulate(
        rj.agent("stl", pop_range=(0, most - 1)), people=30, mu={"target": 0.5, "beta": np.log(20 / most)}
    )
    assert catalogue.resolve("stl", rj.Cohort("bart", data.trials.drop(columns="capacity"))).options == {
        "ceiling": pytest.approx(most, abs=1)
    }


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pop_range": {"red": (0, 7)}}, "for the kinds red, and these data have blue, green"),
        ({"pop_range": COLOURS | {"blue": (0, 3)}}, r"outside pop_range=\(0, 3\)"),
        ({"pop_rate": 2}, "pop_rate has 2"),
        ({"pop_rate": 0.1, "pop_range": (0, 9)}, "Leave pop_rate and ceiling unset"),
    ],
)
def test_settings_that_do_not_suit(settings, message):
    data = rj.simulate(rj.agent("censored", pop_range=COLOURS), people=3)
    with pytest.raises(rj.InputError, match=message):
        rj.fit(rj.agent("par4", **settings), data)


@pytest.mark.parametrize("file", ["pebl_three_colours", "inquisit_auto_two_sittings"])
def test_a_simulation_keeps_the_design_of_real_files(file):
    data = rj.read(CASES / f"{file}.csv")
    again = rj.simulate("par4", like=data)
    assert list(rj.scores(again)) == list(rj.scores(data))
    assert list(again.trials.get("kind", ())) == list(data.trials.get("kind", ()))


@pytest.mark.slow
def test_colours_from_the_command_line(tmp_path, capsys):
    settings = [word for kind, (low, high) in COLOURS.items() for word in ("--set", f"pop_range.{kind}={low},{high}")]
    assert main(["simulate", "par2", "--people", "8", *settings, "--out", str(tmp_path / "d.csv")]) == 0
    assert main(["fit", "par2", str(tmp_path / "d.csv"), "--latents", "--out", str(tmp_path / "out")]) == 0
    assert "ceiling = {'red': 8, 'blue': 128, 'green': 32}" in capsys.readouterr().err
    assert "pumps, green" in (tmp_path / "out/report.html").read_text("utf-8")
    beliefs = rj.latents(rj.load(tmp_path / "out")).groupby("kind")["pop_belief_before"].mean()
    assert dict(beliefs) == pytest.approx({"red": 1 / 8, "green": 1 / 32, "blue": 1 / 128}, rel=1e-3)

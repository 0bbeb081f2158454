"""Variants of agents, and a user's own agent on the command line."""

import numpy as np
import pytest

import riskjax as rj
from riskjax.agents.catalogue import expand
from riskjax.cli import main

ORL = {"a_rew": 0.3, "a_pun": 0.1, "k": 0.5, "beta_f": 1.5, "beta_p": -1.0}
OWN = """
import jax.numpy as jnp
import riskjax as rj
from riskjax.parameters import bounded, positive

delta = rj.Agent(
    "delta",
    rj.tasks.Igt(),
    [bounded("rate", "learning rate"), positive("beta", "inverse temperature")],
    lambda p: jnp.zeros(4),
    lambda p, value, card: rj.agents.Softmax(p.beta * value),
    lambda p, value, card: value + p.rate * card.chosen * (card.net - value),
)
"""


def scores(model, data, values):
    return rj.log_likelihood(model, data, {name: values[name] for name in rj.agent(model).names})["log_likelihood"]


@pytest.mark.parametrize(
    ("variant", "values", "plain"),
    [
        ("orl:k=0", {}, {"k": 0}),
        ("orl:k=5", {}, {"k": 5}),
        ("orl:a_pun=a_rew:a_rew=0.2", {}, {"a_rew": 0.2, "a_pun": 0.2}),
        ("orl:lapse:temperature", {"lapse": 0, "beta": 1}, {}),
    ],
)
def test_a_variant_has_the_likelihood_of_its_model(small, variant, values, plain):
    np.testing.assert_allclose(scores(variant, small, ORL | values), scores("orl", small, ORL | plain), rtol=1e-5)


@pytest.mark.parametrize("model", ["orl", "orl_play_pass", "par4"])
def test_a_lapse_mixes_with_random_choice(model):
    agent = rj.agent(model, **{"deck_size": 30} if model == "orl" else {})
    data, lapsing = rj.simulate(agent, people=1), rj.variant(agent, "lapse")
    values, (trials, _) = data.truth[agent.names].iloc[0].to_dict(), agent.task.encode(data)
    plain, mixed, random = (
        rj.agents.trace(one, values | more, trials)["before"]["probability"]
        for one, more in ((agent, {}), (lapsing, {"lapse": 0.2}), (lapsing, {"lapse": 1.0}))
    )
    np.testing.assert_allclose(mixed, 0.8 * plain + 0.2 * random, atol=1e-5)
    found = rj.log_likelihood(lapsing, data, values | {"lapse": 1})["log_likelihood"][0]
    assert found == pytest.approx(agent.task.chance(trials).sum(), rel=1e-4)


def test_a_variant_is_saved_by_its_name(tmp_path):
    name = "ev:consistency=0:lapse"
    fit = rj.fit(name, rj.simulate(name, people=2), pooling="none", draws=100)
    fit.save(tmp_path / "fit.nc")
    assert rj.load(tmp_path / "fit.nc").agent == rj.variant(rj.agent("ev"), "consistency=0", "lapse")
    assert list(fit.links) == ["w", "learning_rate", "lapse"] and "fixed at 0" in fit.settings["summary"]
    assert expand("plum:all:lapse")[6] == rj.agent("plum:7:lapse").name


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("orl:k=6", "from 0 to 5"),
        ("orl:k=nan", "from 0 to 5"),
        ("orl:q=1", "no free parameter 'q'"),
        ("orl:k=1:k=2", "no free parameter 'k'"),
        ("orl:a_rew=beta_f", "can leave"),
        ("orl:lapse:lapse", "already"),
        ("orl:3", "no variant"),
        ("plum_rt:lapse", "scores times"),
        ("good_decks:theta=0.5", "only the parameter"),
    ],
)
def test_impossible_variants_are_refused(name, message):
    with pytest.raises(rj.InputError, match=message):
        rj.agent(name)


def test_the_command_line_takes_an_agent_from_a_file(tmp_path, capsys):
    (tmp_path / "mine.py").write_text(OWN)
    truth = tmp_path / "truth.csv"
    options = ["--people", "2", "--set", "trials=10", "--truth", str(truth)]
    assert main(["simulate", f"{tmp_path / 'mine.py'}:delta:beta=2", *options]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 21 and truth.read_text().startswith("subject,session,rate\n")
    assert main(["simulate", str(tmp_path / "mine.py")]) == 2 and "The file has delta" in capsys.readouterr().err

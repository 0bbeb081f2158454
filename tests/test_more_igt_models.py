"""The IGT's heuristics and its value learners on play or pass, against loops over their equations."""

import numpy as np
import pytest
from scipy.special import log_expit, log_softmax
from test_agents import typical

import riskjax as rj


def scored(name, data, params):
    return rj.log_likelihood(name, data.select(subjects=["s001"]), params)["log_likelihood"][0]


def test_heuristics(small):
    rows = small.trials.query("subject == 's001'")
    choice, won = rows["choice"].to_numpy(), (rows["gain"] >= rows["loss"]).to_numpy()
    stay = np.where(won[:-1], 0.7, 1 - 0.6)
    expected = np.log(0.25) + np.log(np.where(np.diff(choice) == 0, stay, (1 - stay) / 3)).sum()
    assert scored("wsls", small, {"p_stay": 0.7, "p_shift": 0.6}) == pytest.approx(expected, rel=1e-5)
    biases = {"bias_a": -1, "bias_b": 0.5, "bias_c": 0.2}
    assert scored("deck_bias", small, biases) == pytest.approx(
        log_softmax([*biases.values(), 0])[choice - 1].sum(), rel=1e-5
    )


@pytest.mark.parametrize("name", ["pvl_delta", "pvl_decay", "ev"])
def test_value_learners_learn_on_a_play_alone(name):
    data, p = rj.simulate("orl_play_pass", people=1), typical(rj.agent(f"{name}_play_pass"))
    value, total = np.zeros(4), 0
    for row in data.trials.itertuples():
        deck, net = row.deck - 1, row.outcome / 100
        sensitivity = (row.trial / 10) ** p["consistency"] if name == "ev" else 3 ** p["consistency"] - 1
        total += log_expit((2 * row.play - 1) * (sensitivity * value[deck] + p["bias"]))
        if name == "ev":
            utility = net * (1 - p["w"] if net >= 0 else p["w"])
        else:
            utility = abs(net) ** p["alpha"] * (1 if net >= 0 else -p["loss_aversion"])
        if row.play and name == "pvl_decay":
            value = p["retention"] * value + utility * (np.arange(4) == deck)
        elif row.play:
            value[deck] += p["learning_rate"] * (utility - value[deck])
    assert (
        scored(f"{name}_play_pass", data, p) == scored(f"{name}:play_pass", data, p) == pytest.approx(total, rel=1e-4)
    )

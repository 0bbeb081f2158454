import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import riskjax as rj
from riskjax.tasks import decks, m_score


def test_the_standard_decks():
    gains, losses = decks.standard_cards(40, None, None)
    np.testing.assert_array_equal((gains - losses).reshape(4, 4, 10).sum(axis=2).T, [[-250, -250, 250, 250]] * 4)


def test_igt_scores():
    trials = pd.DataFrame({"subject": ["a"] * 4 + ["b"], "choice": [1, 3, 4, 4, 2], "gain": 100, "loss": 0})
    assert rj.scores(trials)[["good_decks", "net_score"]].to_numpy().tolist() == [[0.75, 2], [0, -1]]


def test_classic_scores():
    trials = pd.DataFrame({"subject": list("aabc"), "pumps": [5, 3, 2, 0], "popped": [0, 1, 1, 0]})
    scores = rj.scores(trials, pop_range=(0, 9))
    np.testing.assert_array_equal(scores["adjusted_score"], [5, np.nan, 0])
    np.testing.assert_allclose(scores["m"], [0.5, 0.5, 0], atol=1e-12)
    with pytest.raises(rj.InputError, match="outside pop_range"):
        rj.scores(trials, pop_range=(0, 4))


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(0, 10), st.integers(0, 20), st.data(), st.floats(0, 4), st.floats(0.05, 0.25))
def test_worth_of_pumping_is_the_best_of_all_stopping_points(low, width, data, held, reward):
    high = low + width
    index = data.draw(st.integers(1, high + 1))
    survival = [np.mean(np.arange(low, high + 1) >= pumps) for pumps in range(high + 2)]
    best = max(survival[k] / survival[index - 1] * (held + reward + (k - index) * 0.15) for k in range(index, high + 2))
    assert m_score.worth_of_pumping(index, held, reward, low, high, 0.15) == pytest.approx(best - held, abs=1e-12)


def test_a_replay_deals_own_cards_first_and_then_others():
    rows = [
        ("a", 1, 110),
        ("a", 2, 120),
        ("a", 1, 130),
        ("b", 1, 101),
        ("b", 1, 102),
        ("b", 1, 103),
        ("b", 3, 55),
    ]
    cohort = rj.read(pd.DataFrame(rows, columns=["subject", "choice", "gain"]).assign(loss=0))
    gains = rj.tasks.Igt().replay(np.random.default_rng(0), cohort).cards[0, 0]
    np.testing.assert_allclose(100 * gains, [[110, 130, 103, 101], [120] * 4, [55] * 4, [50] * 4], rtol=1e-6)


def test_hidden_capacities_are_estimated_from_the_pops():
    cohort = rj.simulate(rj.agent("par4", pop_range=(0, 39)), people=300)
    hidden = rj.Cohort("bart", cohort.trials.drop(columns="capacity"))
    capacity, trials = (
        rj.tasks.Bart().replay(np.random.default_rng(0), hidden).capacity.ravel(),
        cohort.trials,
    )
    np.testing.assert_array_equal(capacity[trials["popped"] == 1], trials["capacity"][trials["popped"] == 1])
    assert (capacity >= trials["pumps"] - trials["popped"]).all()
    assert capacity.mean() == pytest.approx(trials["capacity"].mean(), abs=0.3)


def test_three_bag_blocks():
    balloons = rj.scores(rj.simulate("plum", people=200), by_balloon=True)
    assert (balloons.groupby(["subject", "bag_low", "bag_high"]).size() == 6).all()
    pops = balloons.query("popped == 1").groupby(["bag_low", "bag_high"])["pumps"]
    assert pops.min().tolist() == [1, 1, 9]
    assert pops.max()[0, 8] == 9


def test_simulated_sessions_correlate_and_seeds_reproduce():
    truth = rj.simulate("orl", people=250, sessions=3, retest_r={"beta_p": -0.3}).truth
    for name, r in (("beta_f", 0.7), ("beta_p", -0.3)):
        wide = truth.pivot(index="subject", columns="session", values=name)
        assert wide.corr().to_numpy()[np.triu_indices(3, 1)].mean() == pytest.approx(r, abs=0.07)
    first, again, other = (rj.simulate("orl", people=3, seed=seed).trials for seed in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)

"""The task's own rules check the reading."""

import numpy as np
import pandas as pd
import pytest
from invented import cards, dealt, hinted, same

import riskjax as rj
from riskjax.errors import InputError
from riskjax.io import read

PARAMS = {"a_rew": 0.2, "a_pun": 0.1, "k": 0.5, "beta_f": 1, "beta_p": 1}


def times(frame, factor):
    return frame.assign(gain=frame["gain"] * factor, loss=frame["loss"] * factor)


def net(frame):
    return frame.assign(outcome=frame["gain"] - frame["loss"]).drop(columns=["gain", "loss"])


@pytest.mark.parametrize("names", [["gain"], ["loss"], ["gain", "loss"]])
@pytest.mark.parametrize("sign", [1, -1])
def test_running_totals(names, sign):
    frame = cards()
    totals = frame.assign(**frame.groupby("subject")[names].cumsum())
    assert same(read(totals.assign(loss=sign * totals["loss"])), frame)
    with pytest.raises(InputError, match="a running total, and the total before this card is not known"):
        read(totals.drop(index=40))


@pytest.mark.parametrize("bank", [0, 2000])
def test_the_bank_in_place_of_an_outcome(bank):
    frame = net(cards())
    totals = frame.assign(outcome=bank + frame.groupby("subject")["outcome"].cumsum())
    assert same(read(totals), read(frame).trials)


@pytest.mark.parametrize("factor", [0.001, 0.05, 0.1, 0.25, 0.5, 2, 3, 10, 1000])
def test_multiples_of_the_usual_payoffs(factor):
    frame = cards()
    assert same(read(times(frame, factor)), frame)
    assert same(read(pd.concat([frame[:100], times(frame[100:], factor)])), frame)


def test_a_multiple_of_rising_payoffs():
    frame = cards()
    frame["gain"] += frame["gain"] // 50 * (frame["trial"] // 20)
    assert same(read(frame), frame)
    assert same(hinted(times(frame, 4), "4 times"), frame)


def test_decks_shuffled_for_each_person():
    frame = cards(people=4)
    orders = np.array([[1, 2, 3, 4], [4, 3, 2, 1], [2, 4, 1, 3], [3, 1, 4, 2]])
    shuffled = frame.assign(choice=orders[frame.index // 100, frame["choice"] - 1])
    assert same(read(shuffled), frame)
    assert read(net(shuffled)).trials["choice"].tolist() == frame["choice"].tolist()
    assert same(read(shuffled, deck_order="file"), shuffled)
    assert same(hinted(shuffled.assign(session=1), "shuffled"), frame)


def test_gains_go_with_the_deck_and_not_the_key():
    frame = cards()
    keys = frame.assign(choice=np.random.default_rng(1).integers(1, 5, 300))
    assert same(hinted(keys.assign(stapel=frame["choice"]), "stapel"), frame)
    for source in (keys, frame.assign(gain=np.roll(frame["gain"], 1))):
        with pytest.raises(InputError, match="the gains do not go with choice"):
            read(source)


def test_a_net_that_does_not_add_up():
    frame = cards()
    with pytest.raises(InputError, match="net is not the gain less the loss"):
        read(frame.assign(net=frame["gain"] - frame["loss"], loss=np.roll(frame["loss"], 1) * (frame["choice"] < 3)))


def test_gains_and_losses_are_checked_against_each_other():
    frame = cards()
    swapped = frame.rename(columns={"gain": "loss", "loss": "gain"})
    with pytest.raises(InputError, match="--column gain=loss"):
        read(swapped)
    assert same(read(swapped, columns={"gain": "loss", "loss": "gain"}), frame)
    for loss in (frame["loss"] * 100, frame["loss"] / 100, np.sign(frame["loss"])):
        with pytest.raises(InputError, match="loss is not on the scale of gain"):
            read(frame.assign(loss=loss))


def limited(size, people, seed):
    rng = np.random.default_rng(seed)
    choices = [np.r_[[4] * size, rng.permutation(np.arange(100 - size) % 3 + 1)] for _ in range(people)]
    return pd.concat([dealt(choice).assign(subject=f"{size}_{n}") for n, choice in enumerate(choices)])


def test_deck_sizes_that_differ_by_study():
    frame = pd.concat([limited(40, 6, 0), limited(60, 6, 1), limited(75, 1, 2)], ignore_index=True)
    cohort = read(frame)
    sizes = [40] * 6 + [60] * 6 + [np.nan]
    np.testing.assert_array_equal(cohort.trials["deck_size"][::100], sizes)
    named = read(frame.assign(DeckSize=np.repeat(sizes, 100))[500:700])
    assert named.trials["deck_size"][::100].tolist() == [40, 60]
    again = rj.simulate("orl", like=cohort, params=PARAMS | {"beta_p": 30}).trials
    most = again.groupby(["subject", "choice"], sort=False).size().groupby("subject", sort=False).max()
    assert most.tolist() == [40] * 6 + [60] * 6 + [100]
    np.testing.assert_array_equal(again["deck_size"], cohort.trials["deck_size"])
    with pytest.raises(InputError, match="deals more cards"):
        read(frame.assign(deck_size=60))


@pytest.mark.parametrize(("factor", "payscale"), [(0.01, 1), (100, 10_000), (0.01, 100)])
def test_a_payscale_for_the_files_own_unit_is_applied_once(factor, payscale):
    frame = cards()
    found = rj.log_likelihood(rj.agent("orl", payscale=payscale), times(frame, factor), PARAMS)
    pd.testing.assert_frame_equal(found, rj.log_likelihood("orl", frame, PARAMS))


def test_a_replayed_deck_keeps_its_losses_past_the_deepest_card():
    cohort = read(dealt([2] * 23 + [3] * 77))
    gain, loss = rj.tasks.Igt().replay(np.random.default_rng(0), cohort).cards[0, :, 1]
    np.testing.assert_allclose((gain - loss).reshape(10, 10).sum(axis=1), -2.5)

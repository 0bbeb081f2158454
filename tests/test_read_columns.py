"""Every column is accounted for, and ordinary ones cost the user nothing."""

import numpy as np
import pandas as pd
import pytest
from invented import balloons, cards, hinted, same, stacked

import riskjax as rj
from riskjax.errors import InputError
from riskjax.io import read


def ordinary(frame, seed):
    rng, trial, person = np.random.default_rng(seed), frame["trial"], frame["subject"]
    block = (trial - 1) // (trial.max() // 5) + 1
    seconds = pd.Series(rng.uniform(1, 5, len(frame))).groupby(person).cumsum()
    clock = pd.Timestamp("2024-01-25 10:00") + pd.to_timedelta(seconds.round(), "s")
    columns = {
        "block": block,
        "Block.Name": "block" + block.astype(str),
        "blk": block - 1,
        "b": block,
        "block_label": block.map(dict(enumerate("ABCDE", 1))),
        "block_score": rng.integers(-9, 9, 6)[block],
        "half": np.where(2 * trial <= trial.max(), "first", "second"),
        "trial_in_block": (trial - 1) % (trial.max() // 5) + 1,
        "rt": rng.integers(200, 3000, len(frame)),
        "time": seconds,
        "onset": seconds,
        "stim_onset": rng.uniform(0.5, 1.5, len(frame)),
        "timestamp": clock.astype(str),
        "clock": clock.dt.strftime("%H:%M"),
        "position": rng.integers(1, 5, len(frame)),
        "screen_side": rng.choice(["left", "right"], len(frame)),
        "mouse.x": rng.integers(0, 800, len(frame)),
        "iti": rng.choice([500, 750, 1000], len(frame)),
        "group": person.map({"p0": "training", "p1": "control", "p2": "control"}),
        "condition": person.map({"p0": "a", "p1": "b", "p2": "a"}),
        "remark": np.where(frame.index == 17, "needed more practice", ""),
        "row_id": frame.index + 1000,
        "trials.thisIndex": np.concatenate([rng.permutation(trial.max()) for _ in range(3)]),
    }
    if "choice" in frame:
        bank = 2000 + (frame["gain"] - frame["loss"]).groupby(person).cumsum()
        return columns | {
            "total": bank,
            "net": frame["gain"] - frame["loss"],
            "borrow": np.where(trial > 50, 4000, 2000),
            "deck_type": np.where(frame["choice"] > 2, "good", "bad"),
            "feedback": np.where(frame["loss"] > 0, "lose", "win"),
            "n_b": (frame["choice"] == 2).groupby(person).cumsum(),
            "win": (frame["loss"] == 0).astype(int),
        }
    cash = frame["pumps"] * (1 - frame["popped"]) * 0.05
    return columns | {
        "earnings": cash,
        "total": cash.groupby(person).cumsum(),
        "n_pops": frame["popped"].groupby(person).cumsum(),
        "type": np.where(frame["popped"], "explode", "cash"),
        "color": "red",
        "risk": np.where(frame["pumps"] > 10, "high", "low"),
    }


@pytest.mark.parametrize("drop", [[], ["trial"]])
@pytest.mark.parametrize("make", [cards, balloons])
def test_ordinary_columns_need_no_options(make, drop):
    frame = make()
    columns = ordinary(frame, seed=0)
    for extra in [columns, *({name: cells} for name, cells in columns.items() if name != "trial_in_block")]:
        cohort = read(frame.drop(columns=drop).assign(**extra))
        assert same(cohort, frame) and len(cohort.runs) == 3 and "kind" not in cohort.trials, list(extra)
        assert (
            "Not used: " in cohort.account()
            or [name.lower() for name in extra] == ["onset"] == list(cohort.trials)[-3:-2]
        )


@pytest.mark.parametrize("shuffled", [False, True])
def test_trials_that_start_over_in_each_block(shuffled):
    frame = cards()
    blocks = frame.assign(block=(frame["trial"] - 1) // 20 + 1, trial=(frame["trial"] - 1) % 20 + 1)
    cohort = read(blocks.sort_values(["subject", "trial"]) if shuffled else blocks)
    assert same(cohort, frame) and cohort.trials["trial"].tolist() == frame["trial"].tolist()
    twice = pd.concat([blocks.assign(day=1), blocks.assign(day=2)])
    assert read(twice).runs["rows"].tolist() == [100] * 6


@pytest.mark.parametrize("counter", ["none", "runs on"])
@pytest.mark.parametrize(
    ("name", "labels"),
    [("cond", [1, 2]), ("mood", ["sad", "neutral"]), ("time", [1, 2]), ("v7", [5, 2]), ("block", ["gain", "loss"])],
)
@pytest.mark.parametrize("make", [cards, balloons])
def test_conditions_in_blocks(make, name, labels, counter):
    frame = stacked(make, name, labels).drop(columns="trial")
    if counter == "runs on":
        frame["trial"] = frame.groupby("subject").cumcount() + 1
    cohort = hinted(frame, name)
    assert same(cohort, frame) and len(cohort.runs) == 6 and len(cohort.sessions) == 2
    assert len(read(frame, ignore_columns=[name]).runs) == 3


def test_one_person_among_many_with_two_conditions():
    frame = balloons(people=8).drop(columns="trial").assign(state="sober")
    frame = pd.concat([frame, balloons(people=1, trials=25).assign(subject="p7", state="drunk").drop(columns="trial")])
    assert len(hinted(frame, "state").runs) == 9


def test_a_column_with_which_the_trials_start_over():
    assert read(stacked(cards, "time", ["post", "pre"])).sessions == ["pre", "post"]
    assert len(hinted(stacked(cards, "block", [1, 2]), "block").runs) == 6
    sites = stacked(cards, "site", ["Bern", "Graz"])
    for frame in (sites, sites.sort_values(["subject", "trial"], kind="stable")):
        cohort = hinted(frame, "site")
        assert same(cohort, sites) and len(cohort.subjects) == 6


def test_sessions_and_conditions_together():
    frame = pd.concat([stacked(balloons, "condition", ["alone", "peer"]).assign(session=n) for n in (1, 2)])
    for columns in (None, {"session": "condition"}):
        assert read(frame, columns=columns).runs["rows"].tolist() == [30] * 12


def test_conditions_that_alternate():
    frame = balloons().assign(condition=np.random.default_rng(0).choice(["gain", "loss"], 90))
    assert {*hinted(frame, "condition").trials["kind"]} == {"gain", "loss"}


@pytest.mark.parametrize("drop", [[], ["trial"]])
@pytest.mark.parametrize("ids", [["ann", "bo", "cy"], [11, 12, 13]])
def test_an_id_under_another_name(ids, drop):
    frame = cards().drop(columns=drop)
    frame["kennung"] = frame.pop("subject").map(dict(zip(["p0", "p1", "p2"], ids, strict=True)))
    assert hinted(frame, "kennung").subjects == list(map(str, ids))


def test_the_finer_of_two_ids():
    frame = cards(people=4).rename(columns={"subject": "id"})
    assert len(read(frame.assign(participant="mother")).subjects) == 4
    assert len(hinted(frame.assign(participant=np.repeat(["f1", "f2"], 200)), "id changes").subjects) == 4


@pytest.mark.parametrize(
    ("name", "practice", "main"),
    [
        ("Procedure", "PracProc", "TrialProc"),
        ("stage", "training", "experiment"),
        ("session", "Practice", "1"),
        ("type", "bart_practice", "bart"),
        ("practice_loop.thisN", 0, None),
        ("is_practice", True, False),
    ],
)
def test_practice_by_any_name(name, practice, main):
    frame = balloons()
    both = pd.concat([balloons(trials=3, seed=1).assign(**{name: practice}), frame.assign(**{name: main})])
    assert same(read(both.sort_values("subject", kind="stable")), frame)


@pytest.mark.parametrize("counter", ["none", "runs on", "starts over"])
@pytest.mark.parametrize("name", ["block", "real"])
def test_practice_with_only_a_number(name, counter):
    frame = cards()
    main = (frame["trial"] - 1) // 20 + 1 if name == "block" else 1
    both = pd.concat([cards(trials=10, seed=1).assign(**{name: 0}), frame.assign(**{name: main})])
    both = both.sort_values("subject", kind="stable")
    if counter != "starts over":
        both["trial"] = both.groupby("subject").cumcount() + 1
    assert same(hinted(both.drop(columns=["trial"] * (counter == "none")), name), frame)


@pytest.mark.parametrize("name", ["nr", "presentation_order", "timestamp", "onset"])
def test_rows_that_were_sorted_by_deck(name):
    frame = cards()
    times = {
        "timestamp": (pd.Timestamp("2024-01-25") + pd.to_timedelta(frame["trial"], "s")).astype(str),
        "onset": frame["trial"] * 2.5,
    }
    mixed = frame.assign(**{name: times.get(name, frame["trial"])}).sort_values(["subject", "choice"], kind="stable")
    assert same(hinted(mixed.drop(columns="trial"), name), frame)
    with pytest.raises(InputError, match="sorted by deck"):
        read(mixed.drop(columns=["trial", name]))


def test_the_bank_shows_a_wrong_order_and_a_second_session():
    frame = stacked(cards, "half", [1, 2]).drop(columns="trial")
    frame["total"] = 2000 + (frame["gain"] - frame["loss"]).groupby([frame["subject"], frame.pop("half")]).cumsum()
    with pytest.raises(InputError, match="total goes back to its first value"):
        read(frame)
    assert read(frame, same_id="sessions").trials["trial"].tolist() == [*range(1, 101)] * 6
    with pytest.raises(InputError, match="total adds up only in another order"):
        read(frame[:100].sort_values("choice"))


def test_sessions_with_no_column_of_their_own():
    frame = stacked(balloons, "half", [1, 2]).drop(columns="half").rename(columns={"trial": "nr"})
    week = pd.Timestamp("2024-01-25") + pd.to_timedelta(frame.index // 30 * 600_000 + frame["nr"], "s")
    one_twice = pd.concat([balloons(people=5), balloons(people=1).assign(subject="p4")]).drop(columns="trial")
    for source in (frame, frame.drop(columns="nr").assign(saved=week.astype(str)), one_twice):
        with pytest.raises(InputError, match="--same-id sessions"):
            read(source)
        assert read(source, same_id="sessions").runs["rows"].tolist() == [30] * 6


def test_trials_sent_twice():
    frame = cards()
    again = frame.iloc[[0, 50, 51, 299]].assign(loss=25)
    both = pd.concat([frame, again]).sort_index(kind="stable")
    assert same(hinted(both, "repeats the trial"), frame)
    assert (read(both, repeats="last").trials["loss"] == 25).sum() == 4


def test_blocks_that_count_up_twice():
    frame = stacked(cards, "half", [1, 2]).drop(columns="half")
    frame["block"] = (frame.pop("trial") - 1) // 20 + 1
    with pytest.raises(InputError, match="block goes back to its first value"):
        read(frame)
    assert [len(read(frame, same_id=how).runs) for how in ("sessions", "continue")] == [6, 3]
    assert len(hinted(stacked(cards, "run", [1, 2]).drop(columns="trial"), "run").runs) == 6


def test_people_who_take_turns_with_no_known_id():
    frame = balloons().rename(columns={"subject": "name"})
    assert same(hinted(frame.sort_values("trial", kind="stable").drop(columns="trial"), "name"), frame)


def test_an_offer_is_not_a_choice():
    frame = cards().assign(took=np.tile([1, 1, 0], 100))
    offers = frame.assign(outcome=(frame.pop("gain") - frame.pop("loss")) * frame["took"]).drop(
        columns=["gain", "loss"], errors="ignore"
    )
    with pytest.raises(InputError, match=r"--column deck=choice.*--column play=took"):
        read(offers)
    assert read(offers, columns={"deck": "choice", "play": "took"}).task == "play_pass"


def colours(name, labels):
    parts = [
        balloons(trials=20, seed=top, top=top).assign(**{name: one})
        for top, one in zip((8, 32, 128), labels, strict=True)
    ]
    return pd.concat(parts).sample(frac=1, random_state=0).sort_values("subject", kind="stable").drop(columns="trial")


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("Colour", "oyb"),
        ("image", ["orangeBalloon.png", "yellow.png", "img/blue.png"]),
        ("maxPumps", [8, 32, 128]),
        ("jar", "xyz"),
    ],
)
def test_kinds_of_balloon(name, labels):
    frame = colours(name, labels)
    cohort = hinted(frame, "jar") if name == "jar" else read(frame)
    expected = frame[(frame[name] == labels[0]) & (frame["popped"] == 0)].groupby("subject")["pumps"].mean()
    np.testing.assert_allclose(rj.scores(cohort)[f"adjusted_score_{labels[0]}"], expected)
    assert "kind" not in read(frame, columns={"kind": ""}).trials


def test_the_automatic_bart_by_its_pumps():
    frame = pd.DataFrame({"pumps": [9, 3, 20, 5], "popped": [1, 0, 1, 0], "explosion_point": [4, 8, 6, 30]})
    for source in (frame, frame.rename(columns={"pumps": "wantedPumps"})):
        assert read(source).trials[["pumps", "intended"]].to_numpy().tolist() == [[4, 9], [3, 3], [6, 20], [5, 5]]
    assert read(frame.assign(pumps=[3, 3, 5, 5])).trials["pumps"].tolist() == [4, 3, 6, 5]


def test_a_flag_that_means_the_opposite():
    frame = balloons()
    flipped = frame.assign(popped=1 - frame["popped"], earned=frame["pumps"] * (1 - frame["popped"]))
    assert same(hinted(flipped, "opposite"), frame)


def test_ignoring_needs_a_column():
    with pytest.raises(InputError, match="no column 'blok'"):
        read(cards(), ignore_columns="blok")

import numpy as np
import pandas as pd
import pytest

from riskjax.errors import InputError
from riskjax.io import read

BALLOONS = [[2, 1], [0, 0], [3, 0]]


def read_text(path, text, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return read(path, **options)


def balloons(cohort):
    return cohort.trials[["pumps", "popped"]].to_numpy().tolist()


@pytest.mark.parametrize(
    ("text", "capacity"),
    [
        ("subjID\tpumps\texplosion\na\t2\t1\na\t0\t0\na\t3\t0\n", None),
        ("pumps,outcome\n2,Exploded\n0,cash out\n3,collected\n", None),
        ("subnum,trial,life,pumps,burst\na,1,2,2,1\na,2,9,0,0\na,3,4,3,0\n", [1, 8, 3]),
        ("nPumps,popped,maxPumps,participant\n2,TRUE,1,a\n0,False,8,a\n3,false,3,a\n,,,a\n", [1, 8, 3]),
        ("nPumps,popped,maxPumps\n2,1,128\n0,0,128\n3,0,128\n", None),
        ("phase,pumps,popped\npractice,9,0\nmain,2,1\nmain,0,0\nmain,3,0\n", None),
        (
            "subject,trialcode,response,values.ballooncount,values.pumpcount\na,welcome,57,0,0\n"
            "a,choice,pumpbutton,1,1\na,choice,pumpbutton,1,2\na,pop,0,1,2\na,choice,collectbutton,2,0\n"
            "a,choice,pumpbutton,3,3\na,choice,collectbutton,3,3\n",
            None,
        ),
        (
            "subject,trialcode,balloonCount,pumpCount,explosion\na,b,1,1,0\na,b,1,2,1\na,b,2,0,0\na,b,3,3,0\n",
            None,
        ),
        (
            "onset\ttrial_type\n1\tpumps_demean\n2\tpumps_demean\n2\texplode_demean\n3\tcash_demean\n"
            "4\tcontrol_pumps_demean\n8\tcash_demean\n5\tpumps_demean\n6\tpumps_demean\n7\tpumps_demean\n",
            None,
        ),
    ],
    ids=["hbayesdm", "words", "pebl", "psychopy", "no capacity", "practice", "inquisit", "flag", "bids"],
)
def test_classic_layouts(tmp_path, text, capacity):
    cohort = read_text(tmp_path / "a.txt", text)
    assert (cohort.task, cohort.subjects, balloons(cohort)) == ("bart", ["a"], BALLOONS)
    assert (cohort.trials["capacity"].tolist() if "capacity" in cohort.trials else None) == capacity


@pytest.mark.parametrize(
    ("row", "message"),
    [("0,1", "a pop with no pump"), ("2.5,0", "whole"), ("2,2", "neither 1 nor 0"), ("99999,0", "limit")],
)
def test_impossible_balloons(tmp_path, row, message):
    with pytest.raises(InputError, match=rf"a\.csv, person a, row 3: .*{message}"):
        read_text(tmp_path / "a.csv", f"pumps,popped\n4,0\n{row}\n")


def test_a_bids_tree(tmp_path):
    actions = ["1 ACCEPT", "1 ACCEPT", "1 EXPLODE", "2 CASHOUT", *["3 ACCEPT"] * 3, "3 CASHOUT", "4 ACCEPT"]
    text = "onset trial_number action\n" + "".join(f"{at} {action}\n" for at, action in enumerate(actions))
    for entities in ("ses-pre_task-bart_run-1", "ses-pre_task-bart_run-2", "ses-post_task-bart"):
        read_text(tmp_path / "sub-01" / "func" / f"sub-01_{entities}_events.tsv", text.replace(" ", "\t"))
    (tmp_path / "participants.tsv").write_text("participant_id\tage\nsub-01\t30\n")
    (tmp_path / "sub-01_task-stop_events.tsv").write_text("onset\ttrial_type\n1\tgo\n2\tstop\n")
    cohort = read(tmp_path)
    assert cohort.runs.to_numpy().tolist() == [["sub-01", "post", 3], ["sub-01", "pre", 6]]
    assert balloons(cohort) == BALLOONS * 3
    assert "unfinished balloon" in cohort.account()
    assert "participants.tsv, sub-01_task-stop_events.tsv" in cohort.account()


def log(pump="F", collect="J", **changes):
    """A practice balloon, then one that pops, one collected at once and one collected after a pump."""
    return pd.DataFrame(
        {
            "rewards": [0.07, 0.1, 0.25, 0.05, 0.12, 0.2],
            "balloon_number_session": [0, 0, 0, 1, 2, 2],
            "run_num": 0,
            "block": 9,
            "pop_range_0": [3, 0, 0, 8, 0, 0],
            "pop_range_1": [3, 8, 8, 16, 16, 16],
            "key_pressed": [collect, pump, pump, collect, pump, collect],
            "rt": [0.5, 0.4, 1.25, 0.3, 0.6, 0.7],
            "trial": [0, 0, 1, 0, 0, 1],
            "pop_status": ["not_popped"] * 2 + ["popped"] + ["not_popped"] * 3,
        }
    ).assign(**changes)


DECISIONS = {
    "session": [0] * 5,
    "trial": [1, 2, 3, 4, 5],
    "balloon": [1, 1, 2, 3, 3],
    "bag_low": [0, 0, 8, 0, 0],
    "bag_high": [8, 8, 16, 16, 16],
    "reward": [0.1, 0.25, 0.05, 0.12, 0.2],
    "pump": [1, 1, 0, 1, 0],
    "popped": [0, 1, 0, 0, 0],
    "rt": [0.4, 1.25, 0.3, 0.6, 0.7],
}


@pytest.mark.parametrize(
    "frame",
    [
        log(),
        log(pump=1, collect=4),
        log(rewards=[7, 10, 25, 5, 12, 20], rt=["500", "400", "1,250", "300", "600", "700"]),
        log().drop(columns="trial"),
        log()[::-1],
    ],
    ids=["letters", "numbers", "cents and milliseconds", "no counter", "reversed"],
)
def test_three_bag_log(frame):
    cohort = read(frame)
    assert cohort.task == "three_bag"
    assert cohort.trials[list(DECISIONS)].to_dict("list") == DECISIONS
    assert "Left out 1 row of practice" in cohort.account()


def test_the_pump_key_is_each_persons_own():
    cohort = read(pd.concat([log(subject="a"), log("J", "F", subject="b")]))
    assert cohort.trials["pump"].tolist() == DECISIONS["pump"] * 2
    assert {"Key F pumps for: a.", "Key J pumps for: b."} <= set(cohort.notes)


def test_a_cut_log_loses_its_last_balloon_and_says_so():
    cohort = read(log()[:-1].drop(columns="rt"))
    assert cohort.trials["balloon"].tolist() == [1, 1, 2]
    assert np.isnan(cohort.trials["rt"]).all()
    assert "unfinished last balloon" in cohort.account()


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (log(pop_status="not_popped"), "row 3: the balloon ends in neither"),
        (log(key_pressed=list("JFFJJJ")), "row 5: key_pressed is 'J', not this block's pump key"),
        (log(trial=[0, 0, 2, 0, 0, 1]), "row 3: .*a decision before it is missing"),
        (log(rt=30), "--time-unit"),
        (pd.concat([log(), log()]), "row 8.*stacked"),
    ],
)
def test_broken_logs(frame, message):
    with pytest.raises(InputError, match=message):
        read(frame)

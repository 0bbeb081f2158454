"""Which session came first, and which labels are one."""

import pandas as pd
import pytest
from invented import balloons, hinted, same, stacked

from riskjax.errors import InputError
from riskjax.io import read


@pytest.mark.parametrize(
    "labels",
    [
        ["baseline", "week 2", "week 10", "3 months", "1 year"],
        ["screening", "pretest", "mid", "posttest", "follow-up"],
        ["first", "second", "third", "fourth"],
        ["test", "retest"],
        ["T2", "T10"],
        ["12/30/2023", "01/02/2024"],
        ["30.12.23", "02.01.24"],
        ["25 Jan 2024", "8 Feb 2024", "April 3, 2024"],
        ["2024-01-25 9:30 am", "2024-01-25 1:15 pm"],
    ],
    ids=lambda labels: labels[0],
)
def test_labels_say_the_order_whatever_the_rows(labels):
    for rows in (sorted(labels), labels[::-1]):
        cohort = read(stacked(balloons, "session", rows, trials=4))
        assert cohort.sessions == labels
        assert cohort.select(sessions=labels[:2]).sessions == labels[:2]


def test_other_labels_go_by_a_date_or_the_rows():
    frame = stacked(balloons, "session", ["sober", "drunk", "hungover"])
    assert read(frame[30:]).sessions == ["sober", "drunk", "hungover"]
    dates = frame["session"].map({"sober": "2024-03-01", "drunk": "2024-01-01", "hungover": "2024-01-02"})
    cohort = read(frame.assign(date=dates))
    assert cohort.sessions == ["drunk", "hungover", "sober"]
    assert cohort.trials["session"].tolist() == frame["session"].tolist()
    assert read(frame, session_order=["hungover", "Sober", "drunk"]).sessions == ["hungover", "sober", "drunk"]
    with pytest.raises(InputError, match="leaves out hungover"):
        read(frame, session_order="sober,drunk")


def test_day_or_month_first():
    frame = stacked(balloons, "session", ["03/02/2024", "02/03/2024"])
    assert hinted(frame, "day or the month").sessions == ["03/02/2024", "02/03/2024"]
    assert read(frame, session_order="mdy").sessions == ["02/03/2024", "03/02/2024"]
    assert read(stacked(balloons, "session", ["01/03/2024", "01/02/2024"])).sessions == ["01/02/2024", "01/03/2024"]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["2024-02-01", "2024-01-05", "2024-01-09", "2024-03-01", "2024-04-02", "2024-04-01"], [2, 1, 1, 2, 2, 1]),
        ([17, 3, 4, 18, 5, 30], [2, 1, 1, 2, 1, 2]),
        (["zx", "ab", "kq", "cd", "mm", "ee"], [1, 2] * 3),
    ],
)
def test_labels_that_people_do_not_share(labels, expected):
    frame = stacked(balloons, "session", [1, 2]).assign(session=pd.Series(labels).repeat(30).tolist())
    assert read(frame).runs["session"].tolist() == expected


def saved(folder, names, people=None):
    for seed, name in enumerate(names):
        (folder / name).parent.mkdir(exist_ok=True)
        frame = balloons(seed=seed, trials=4 + seed)
        frame[frame["subject"].isin(people[seed] if people else frame["subject"])].to_csv(folder / name, index=False)
    return folder


@pytest.mark.parametrize(
    "names",
    [
        ["bartPre.csv", "bartPost.csv", "bartFollowUp.csv"],
        ["before/bart.csv", "after/bart.csv"],
        ["wave9.csv", "wave10.csv"],
        ["bart_25-01-2024.csv", "bart_08-02-2024.csv"],
        ["bart.csv", "bart_retest.csv"],
    ],
    ids=lambda names: names[0],
)
def test_a_file_is_one_session_for_everyone(tmp_path, names):
    saved(tmp_path, names, [["p0", "p1"]] + [["p0", "p1", "p2"]] * 2)
    for source in (tmp_path, sorted(tmp_path.rglob("*.csv"))):
        runs = read(source, same_id="sessions").runs
        assert (runs["rows"] == runs["session"] + 3).all() and len(runs) == 3 * len(names) - 1


def test_a_file_for_each_person_and_session(tmp_path):
    names = ["p0_pre.csv", "p0_post.csv", "p1_post.csv", "p2_pre.csv", "p2_post.csv"]
    runs = read(saved(tmp_path, names, [[name[:2]] for name in names]), same_id="sessions").runs
    assert runs.sort_values("rows")["session"].tolist() == [1, 2, 2, 1, 2]


def test_groups_that_start_in_files_of_their_own(tmp_path):
    saved(tmp_path, ["controls.csv", "patients.csv", "retest.csv"], [["p0"], ["p1", "p2"], ["p0", "p1"]])
    runs = read(sorted(tmp_path.iterdir()), same_id="sessions").runs
    assert runs.sort_values("rows")["session"].tolist() == [1, 1, 1, 2, 2]


def test_a_folder_whose_names_say_nothing(tmp_path):
    saved(tmp_path, ["placebo.csv", "drug.csv"])
    with pytest.raises(InputError, match=r"Nothing says in which order.*--session-order"):
        read(tmp_path, same_id="sessions")
    for source, order in ((tmp_path, "placebo,drug"), ([tmp_path / "placebo.csv", tmp_path / "drug.csv"], None)):
        runs = read(source, same_id="sessions", session_order=order).runs
        assert (runs["rows"] == runs["session"] + 3).all()


def test_spellings_of_one_session():
    frame = stacked(balloons, "session", ["Time 1", "Time 2"])
    frame.loc[frame["subject"] == "p1", "session"] = ["time_01"] * 30 + ["TIME2"] * 30
    assert read(frame).sessions == ["Time 1", "Time 2"]


@pytest.mark.parametrize(("one", "other"), [("007", "7"), ("P1", "p1"), ("s01", "s1"), ("3", "3.0")])
def test_spellings_of_one_id(one, other):
    first, second = balloons(people=1).assign(subject=one), balloons(people=1, seed=1).assign(subject=other)
    both = pd.concat([first.assign(session=1), second.assign(session=2)])
    assert read(both).subjects == [one] and same(read(both), both)
    if other != "3.0":
        assert read(both, same_id="people").subjects == read(pd.concat([first, second])).subjects == [one, other]


@pytest.mark.parametrize(("column", "row"), [("session", 0), ("session", 40), ("subject", 59)])
def test_a_label_mistyped_in_one_row(column, row):
    frame = stacked(balloons, "session", ["pre", "post"])
    frame.loc[row, column] += "x"
    with pytest.raises(InputError, match=f"row {row + 1}: these few trials"):
        read(frame)
    assert (
        len(read(frame.drop(index=range(row // 30 * 30 + 3, row // 30 * 30 + 30)).replace({"prex": "pre"})).runs) == 6
    )

import numpy as np
import pandas as pd
import pytest

from riskjax.errors import InputError
from riskjax.io import read

CHOICE, GAIN, LOSS = [1, 2, 3, 4, 2, 3], [100, 100, 50, 50, 100, 50], [0, 1250, 25, 0, 0, 50]


def table(subjects=("007", "b"), **changes):
    one = pd.DataFrame({"trial": range(1, 7), "choice": CHOICE, "gain": GAIN, "loss": LOSS})
    return pd.concat([one.assign(subjID=name, **changes) for name in subjects], ignore_index=True)


def cards(cohort):
    return [cohort.trials[name].tolist() for name in ("choice", "gain", "loss")]


def times(people):
    return [CHOICE * people, GAIN * people, LOSS * people]


def test_columns_types_and_provenance(tmp_path):
    table().to_csv(tmp_path / "igt.txt", sep="\t", index=False)
    cohort = read(tmp_path / "igt.txt")
    assert cohort.task == "igt"
    assert cohort.trials.iloc[7].to_dict() == {
        **{"subject": "b", "session": 1, "trial": 2, "choice": 2, "gain": 100, "loss": 1250},
        **{"file": "igt.txt", "row": 9},
    }
    assert cohort.subjects == ["007", "b"]
    assert [dtype.kind for dtype in cohort.trials.dtypes[1:6]] == list("iiiff")
    assert read(cohort) is cohort


@pytest.mark.parametrize(
    ("changes", "note"),
    [
        ({"loss": np.negative(LOSS)}, "Losses are negative"),
        ({"choice": list("ABcdBC")}, ""),
        ({"choice": [f"['deck{letter}']" for letter in "ABCDBC"]}, ""),
        ({"choice": np.subtract(CHOICE, 1)}, "numbered from 0"),
        ({"gain": np.multiply(GAIN, 100), "loss": np.multiply(LOSS, 100)}, "in cents"),
        ({"gain": np.divide(GAIN, 100), "loss": np.divide(LOSS, 100)}, "divided by 100"),
        ({"loss": ["$0", "($1,250)", "\u221225", "0", "0.00", "50-"]}, ""),
        ({"loss": ["0", "1.250", "25", "0", "0", "50"]}, "thousands separator"),
        ({"loss": [None, 1250, 25, None, None, 50]}, "blank loss for 0"),
    ],
)
def test_codings_that_mean_the_same(changes, note):
    frame = table(**changes)
    before = frame.copy()
    cohort = read(frame)
    assert cards(cohort) == times(2)
    assert note in cohort.account()
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("choice", 1.7, r"choice is '1.7', not a deck"),
        ("choice", 5, r"choice is '5', not a deck.*--missed 5"),
        ("choice", 0, r"choice is '0', not a deck.*missed='0'"),
        ("choice", None, r"choice is blank.*--missed blank"),
        ("trial", 2, r"repeats the trial of row 9.*--same-id"),
        ("trial", 2.5, r"not a whole number"),
        ("gain", "lots", r"gain is 'lots', not a number"),
        ("gain", "50 50", r"not a number"),
        ("gain", "inf", r"not a number"),
        ("gain", -50, r"cannot be negative"),
        ("loss", None, r"loss is blank"),
        ("loss", -25, r"against the sign.*--loss-sign ignore"),
    ],
)
def test_a_bad_cell_names_file_person_row_and_remedy(tmp_path, column, value, message):
    frame = table().astype(object)
    frame.loc[8, column] = value
    frame.to_csv(tmp_path / "bad.csv", index=False)
    with pytest.raises(InputError, match=r"^bad\.csv, person b, row 10: .*" + message):
        read(tmp_path / "bad.csv")


def test_options_settle_what_was_refused():
    tenfold = table(gain=np.multiply(GAIN, 10), loss=np.multiply(LOSS, 10))
    with pytest.raises(InputError, match=r"typically 750.*--payoff-unit"):
        read(tenfold)
    assert cards(read(tenfold, payoff_unit=0.1)) == times(2)
    assert cards(read(table(loss=[0, -1250, 25, 0, 0, 50]), loss_sign="ignore")) == times(2)
    assert read(table(choice=[1, 2, 99, 4, 0, 3]), missed="0, 99").trials["trial"].tolist() == [1, 2, 4, 6] * 2


def test_decks_that_may_count_from_either():
    frame = pd.DataFrame({"deck": [1, 2, 3] * 8, "gain": [100, 50, 50] * 8, "loss": 0})
    with pytest.raises(InputError, match="--first-deck 0"):
        read(frame)
    assert read(frame, first_deck=0).trials["choice"].tolist() == [2, 3, 4] * 8


def test_units_and_signs_are_each_persons_own():
    other = table(["c"], gain=np.divide(GAIN, 100), loss=np.divide(LOSS, -100))
    cohort = read(pd.concat([table(), other]))
    assert cards(cohort) == times(3)
    assert "divided by 100 for c," in cohort.account()


def test_a_miss_with_no_payoff_is_left_out_and_said():
    frame = table(["a"]).astype(float, errors="ignore")
    frame.loc[2, ["choice", "gain", "loss"]] = [np.nan, 0, 0]
    cohort = read(frame)
    assert cohort.trials["trial"].tolist() == [1, 2, 4, 5, 6]
    assert "Left out 1 row with a missed response" in cohort.account()


def test_the_trial_column_is_honoured():
    cohort = read(table().sample(frac=1, random_state=0))
    assert cards(cohort) == times(2)
    assert "Sorted the rows by trial" in cohort.account()


@pytest.mark.parametrize("drop", [[], ["trial"]])
def test_sessions_stacked_under_one_id(drop):
    frame = table(["a", "b", "a"]).drop(columns=drop)
    with pytest.raises(InputError, match=r"person a, row 13.*stacked.*--same-id sessions"):
        read(frame)
    runs = {how: read(frame, same_id=how).runs.to_numpy().tolist() for how in ("sessions", "people", "continue")}
    assert runs["sessions"] == [["a", 1, 6], ["a", 2, 6], ["b", 1, 6]]
    assert runs["people"] == [["a", 1, 6], ["a#2", 1, 6], ["b", 1, 6]]
    assert runs["continue"] == [["a", 1, 12], ["b", 1, 6]]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [([1.0, 2.0], [1, 2]), (["1.0", "2"], [1, 2]), (["004", 5], ["004", "5"]), (["pre", "post"],) * 2],
)
def test_session_labels(labels, expected):
    assert read(pd.concat([table(session=label) for label in labels])).sessions == expected


def test_columns_by_the_users_names():
    frame = table().rename(columns={"choice": "Picked", "subjID": "Patient"})
    with pytest.raises(InputError, match=r"no column for choice.*Picked.*--column choice=NAME"):
        read(frame)
    with pytest.raises(InputError, match="--column subject=Patient"):
        read(frame, columns={"choice": "Picked"})
    with pytest.raises(InputError, match="no column 'Nobody'"):
        read(frame, columns={"choice": "Picked", "subject": "Nobody"})
    with pytest.raises(InputError, match="Put ours first"):
        read(frame, columns={"Picked": "choice"})
    assert cards(read(frame, columns={"choice": "picked", "subject": "Patient"})) == times(2)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (
            "subNum,version,trialnum,chosendeck,win,lose,net,totalscore,borrow,time,rt\n",
            "p1,1,{t},{c},{g},{l},{net},2000,2000,9,800\n",
        ),
        (
            "subject\ttrialcode\ttrialnum\tvalues.cardsselected\tresponse\tlatency\tvalues.gain\tvalues.loss\n",
            "p1\tigt\t{t}1\t{t}\tdeck{c}\t700\t{g}\t{l}\np1\tfeedback\t{t}2\t{t}\t0\t900\t{g}\t{l}\n",
        ),
        (
            "subject,trialcode,trialnum,cardsSelected,response,gain,loss\n",
            "p1,igt,{t}0,{t},deck{c},{g},{l}\n",
        ),
        ("", "812 {c} {fee} 2000 {after} {g} {l}\n"),
        ("zeit;stapel;strafe;vorher;nachher;plus;minus\n", "812;{c};{fee};2000;{after};{g};{l}\n"),
        ("mouse.clicked_name,win,loss,trials.thisN,participant,\n,,,,p1,\n", "['deck_{c}'],{g},{l},0,p1,\n"),
    ],
    ids=["pebl", "inquisit", "inquisit bare", "psytoolkit", "psytoolkit with a header", "psychopy"],
)
def test_exports(tmp_path, header, row):
    rows = [
        row.format(t=t, c=c, g=g, l=loss, net=g - loss, fee=int(loss > 0), after=2000 + g - loss)
        for t, (c, g, loss) in enumerate(zip(CHOICE, GAIN, LOSS, strict=True), 1)
    ]
    (tmp_path / "p1.txt").write_text(header + "".join(rows))
    cohort = read(tmp_path / "p1.txt")
    assert cards(cohort) == times(1)
    assert cohort.subjects == ["p1"]
    assert cohort.trials["trial"].tolist() == [1, 2, 3, 4, 5, 6]


def write_wide(folder, name, end=""):
    for prefix, title, values in [("choice", "Choice", CHOICE), ("wi", "Wins", GAIN), ("lo", "Losses", LOSS)]:
        header = ",".join(f"{title}_{trial}" for trial in range(1, 7)) + end
        rows = [f"Subj_{person}," + ",".join(map(str, values)) for person in (1, 2)]
        (folder / f"{prefix}_{name}.csv").write_text("\n".join([header, *rows]))


def test_wide_sets(tmp_path):
    write_wide(tmp_path, "a")
    write_wide(tmp_path, "b", end=",")  # as a spreadsheet saves it again
    assert read(tmp_path / "choice_a.csv").subjects == ["Subj_1", "Subj_2"]
    for source in (tmp_path, sorted(tmp_path.iterdir(), reverse=True)):
        both = read(source)
        assert sorted(both.subjects) == ["a_Subj_1", "a_Subj_2", "b_Subj_1", "b_Subj_2"]
        assert cards(both) == times(4)
    (tmp_path / "lo_a.csv").unlink()
    with pytest.raises(InputError, match=r"no loss.*lo_a\.csv"):
        read(tmp_path / "choice_a.csv")


def test_net_outcomes_alone():
    cohort = read(pd.DataFrame({"deck": [1, 2, 3], "net": [100, -1150, 0]}))
    assert cards(cohort) == [[1, 2, 3], [100, 0, 0], [0, 1150, 0]]
    assert "net outcomes only" in cohort.account()


def test_notes_on_deck_size_and_shuffled_decks():
    frame = pd.DataFrame({"choice": [4] * 60 + [1] * 40, "gain": [50] * 60 + [100] * 40, "loss": 0})
    assert "exactly 60 cards" in read(frame).account()
    assert "exactly" not in read(frame[1:]).account()
    with pytest.raises(InputError, match="--deck-order payoffs"):
        read(frame.assign(choice=5 - frame["choice"]))


def test_play_or_pass():
    frame = pd.DataFrame({"stim": [1, 2, 3, 4], "ydata": [1, 1, 2, None], "rewlos": [1, -11.5, 0, None]})
    cohort = read(frame)
    assert cohort.task == "play_pass"
    assert cohort.trials[["play", "outcome"]].to_numpy().tolist() == [[1, 100], [1, -1150], [0, 0], [0, 0]]
    assert "Counted 1 row with a missed response" in cohort.account()
    with pytest.raises(InputError, match="a pass, yet the row has an outcome"):
        read(frame.assign(ydata=[0, 0, 1, 0]))

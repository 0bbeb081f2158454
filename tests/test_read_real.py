import pytest

from riskjax.io import read


@pytest.mark.parametrize(
    ("name", "task", "people", "sessions", "rows", "note"),
    [
        ("igt/ahn2014_healthy_control.txt", "igt", 48, [1], 4797, "exactly 60 cards"),
        ("igt/ahn2014_amphetamine.txt", "igt", 38, [1], 3792, "95 to 100 trials"),
        ("igt/steingroever2015", "igt", 519, [1], 51825, "100_Subj_164 = 100_Subj_179"),
        ("igt/steingroever2015/choice_95.csv", "igt", 15, [1], 1425, "wi_95.csv"),
        ("igt/play_pass_retest.csv", "play_pass", 49, [1, 2], 10560, "111 rows with a missed response"),
        ("simulated/orl_retest.csv", "igt", 50, [1, 2], 9600, "100 trials"),
        ("bart/uva_sample.csv", "three_bag", 1, [0, 2], 209, "Key 4 pumps"),
        ("bart/basel_berlin.csv", "bart", 1507, [1], 45119, "gaps"),
        ("bart/cnp", "bart", 30, [1], 545, "unfinished balloon"),
        ("bart/pebl.csv", "bart", 1, [1], 27, "life"),
        ("bart/psychopy.csv", "bart", 1, ["004"], 20, "1 row with no trial"),
    ],
)
def test_every_sample_reads_with_no_options(data_dir, name, task, people, sessions, rows, note):
    cohort = read(data_dir / name)
    assert (cohort.task, len(cohort.subjects), cohort.sessions) == (task, people, sessions)
    assert len(cohort.trials) == rows
    assert note in cohort.account()


@pytest.mark.parametrize(("name", "score"), [("pebl.csv", 3.4), ("psychopy.csv", 21.929)])
def test_adjusted_scores_and_capacities(data_dir, name, score):
    trials = read(data_dir / "bart" / name).trials
    assert trials.query("popped == 0")["pumps"].mean() == pytest.approx(score, abs=1e-3)
    assert ((trials["pumps"] > trials["capacity"]) == trials["popped"]).all()


def test_three_bag_blocks_match_the_reference(data_dir, reference):
    trials = read(data_dir / "bart/uva_sample.csv").trials
    for block in reference("bart_scores"):
        balloons = trials[trials["session"] == block["session"]].groupby("balloon")[["pump", "popped"]].sum()
        assert balloons.index.tolist() == list(range(1, 19))
        assert balloons.query("popped == 0")["pump"].mean() == pytest.approx(block["adjusted_score"])

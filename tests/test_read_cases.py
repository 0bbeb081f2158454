"""Invented files that mimic real ones, each with a fault of its own."""

import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from invented import hinted

import riskjax as rj
from riskjax.cli import main
from riskjax.tasks.igt import require_gain_and_loss

CASES = Path(__file__).parent / "cases"


def scores(cohort, name):
    return rj.scores(cohort)[name].round(2).tolist()


@pytest.mark.parametrize(
    ("file", "options", "name", "expected"),
    [
        ("columns/prac_block.csv", {}, "good_decks", [0.47, 0.63]),
        ("columns/practice_in_condition.csv", {}, "adjusted_score", [4, 6, 4, 2.5]),
        ("columns/practice_in_condition.csv", {"columns": {"session": "condition"}}, "adjusted_score", [4, 6, 4, 2.5]),
        ("columns/play_pass_card_play.csv", {}, "play_good", [1, 0.5]),
        ("columns/pebl_three_colours.csv", {}, "adjusted_score_1", [3, 3]),
        ("columns/pebl_three_colours.csv", {}, "adjusted_score_2", [7, 5]),
        ("columns/pebl_three_colours.csv", {}, "adjusted_score_3", [46, 28]),
        ("columns/inquisit_auto_two_sittings.csv", {}, "adjusted_score", [4, 6, 4, 2.5]),
        ("columns/inquisit_auto_two_sittings.csv", {}, "mean_intended", [5, 6, 5.25, 4.5]),
        ("columns/web_repeated_trial.csv", {"repeats": "first"}, "adjusted_score", [3, 4]),
        ("columns/web_repeated_trial.csv", {"repeats": "last"}, "adjusted_score", [4, 4]),
        ("payoffs/shuffled_decks.csv", {}, "good_decks", [0.47, 0.63, 0.33, 0.61]),
        ("layouts/events_pop_row_is_the_pump.csv", {}, "adjusted_score", [4, 4]),
        ("layouts/events_won.csv", {}, "adjusted_score", [4, 4]),
        ("layouts/opensesame_row_a_decision.csv", {}, "adjusted_score", [4, 4]),
        ("layouts/opensesame_row_a_decision.csv", {"columns": {"pumps": "rounds"}}, "adjusted_score", [4, 4]),
        ("layouts/eprime_bart-71-1.txt", {}, "adjusted_score", [4]),
        ("layouts/inquisit_pumpresult.iqdat", {}, "adjusted_score", [4, 4]),
        ("layouts/jspsych_bart.json", {}, "adjusted_score", [4, 4]),
        ("layouts/igt_table.rda", {}, "good_decks", [0.5, 0.75]),
    ],
)
def test_scores(file, options, name, expected):
    assert scores(rj.read(CASES / file, **options), name) == expected


@pytest.mark.parametrize(
    ("file", "names", "people", "sessions", "rows"),
    [
        ("columns/cond_blocked_bart.csv", "condition", 3, ["alone", "peer"], 30),
        ("columns/overlap_sorted_notrial.csv", "group", 6, [1], 30),
        ("columns/id_name_notrial.csv", "code", 6, [1], 30),
        ("layouts/cash_only_q7.txt", "block", 1, [1, 2], 4),
    ],
)
def test_the_first_hint_is_right(file, names, people, sessions, rows):
    cohort = hinted(CASES / file, names)
    assert (len(cohort.subjects), cohort.sessions, {*cohort.runs["rows"]}) == (people, sessions, {rows})


@pytest.mark.parametrize(
    ("file", "people", "sessions"),
    [
        ("ses_dmy.csv", 3, ["25/01/2024", "08/02/2024"]),
        ("stray.csv", 8, ["001"]),
        ("ses_case.csv", 3, ["pre", "post"]),
        ("ids_float.csv", 3, [1, 2]),
        ("lab_sessions.csv", 12, [1]),
    ],
)
def test_sessions(file, people, sessions):
    cohort = rj.read(CASES / "sessions" / file)
    assert (len(cohort.subjects), cohort.sessions) == (people, sessions)


def test_pre_comes_before_post():
    cohort = rj.read(CASES / "sessions/pre_post", same_id="sessions")
    assert rj.scores(cohort).groupby("session")["good_decks"].mean().round(2).tolist() == [0.27, 0.7]


def test_ids_and_tokens():
    assert rj.read(CASES / "columns/play_pass_card_play.csv").subjects == ["901", "902"]
    assert rj.read(CASES / "layouts/eprime_bart-71-1.txt").subjects == ["71"]
    assert hinted(CASES / "columns/web_repeated_trial.csv", "repeats the trial").sessions == [1]


def test_no_cash_is_a_pop():
    assert scores(hinted(CASES / "layouts/cash_only_q7.txt", "block"), "adjusted_score") == [4, 6]


@pytest.mark.parametrize("columns", [None, {"action": "Outcome"}])
@pytest.mark.parametrize("file", ["events_pop_row_is_the_pump.csv", "events_won.csv"])
def test_the_row_of_a_pop_is_a_pump(file, columns):
    trials = rj.read(CASES / "layouts" / file, columns=columns).trials
    assert trials.query("popped == 1").groupby("subject")["pumps"].mean().tolist() == [3, 6]


def test_payoffs_come_out_on_the_usual_scale():
    folder = CASES / "payoffs"
    usual = hinted(folder / "x10_tidy.csv", "10 times").trials[["choice", "gain", "loss"]]
    assert {*usual["gain"]} == {50, 100}
    for file in ("cumulative_gain.csv", "x4.csv", "shuffled_decks.csv"):
        pd.testing.assert_frame_equal(rj.read(folder / file).trials[list(usual)][:300], usual[:300])


def test_empty_decks_leave_the_choice():
    cohort = rj.read(CASES / "payoffs/deck_size.csv")
    np.testing.assert_array_equal(cohort.trials.groupby("subject")["deck_size"].first(), [60] * 6 + [np.nan])
    blind = {"a_rew": 0, "a_pun": 0, "k": 0, "beta_f": 0, "beta_p": 0}
    left = 100 - cohort.trials.query("choice == 4").groupby("subject")["trial"].max().to_numpy()
    left[-1] = 0
    expected = -(100 - left) * np.log(4) - left * np.log(3)
    for model in ("orl", rj.agent("orl", deck_size=60)):
        np.testing.assert_allclose(rj.log_likelihood(model, cohort, blind)["log_likelihood"], expected, rtol=1e-5)
    assert "deck_size" not in rj.read(CASES / "payoffs/deck_size.csv", columns={"deck_size": ""}).trials


def test_net_outcomes_do_not_serve_every_model():
    cohort = rj.read(CASES / "payoffs/net_only.csv").select(exclude="p01")
    with pytest.raises(rj.InputError, match=r"^ev .*net outcomes"):
        require_gain_and_loss(rj.Cohort(cohort.task, cohort.trials, cohort.notes), "ev")
    assert require_gain_and_loss(rj.read(CASES / "payoffs/x4.csv"), "ev") is None


def test_a_stray_cell_in_the_far_corner():
    tracemalloc.start()
    try:
        assert rj.read(CASES / "layouts/stray_corner.xlsx").runs["rows"].tolist() == [20, 20]
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


def test_the_command_line_has_the_options(capsys):
    file = str(CASES / "columns/cond_blocked_bart.csv")
    assert main(["score", file]) == 2
    assert main(["score", file, "--ignore-column", "condition", "--repeats", "last"]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 4
    assert main(["score", file, "--column", "kind=condition"]) == 0
    assert "adjusted_score_peer" in capsys.readouterr().out

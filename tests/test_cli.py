import io
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

import riskjax as rj
from riskjax.analysis.criteria import CRITERIA
from riskjax.cli import arguments, commands, main
from riskjax.fitting import call


@pytest.fixture
def file(small, tmp_path):
    ids = {"s001": "<b>bold</b>", "s002": "=1+1", "s003": "007"}
    small.trials.replace({"subject": ids}).to_csv(tmp_path / "igt.csv", index=False)
    return str(tmp_path / "igt.csv")


def interrupt(*_, **__):
    raise KeyboardInterrupt


def test_fit_writes_its_files_and_text_stays_text(file, tmp_path, capsys):
    out = tmp_path / "out"
    options = "--independent", "--latents", "--prior", "k.mu=Normal(-1, 0.5)"
    assert main(["fit", "orl", file, "--out", str(out), *options]) == 0
    printed = capsys.readouterr()
    assert printed.out == "" and "Converged" in printed.err and "8 people" in printed.err
    names = {"subjects.csv", "group.csv", "wide.csv", "latents.csv", "diagnostics.json", "fit.nc", "report.html"}
    assert {path.name for path in out.glob("[!.]*")} - {"parameter_correlations.csv"} == names
    assert (out / "parameter_correlations.csv").exists() == bool(len(rj.load(out).parameter_correlations()))
    assert list(pd.read_csv(out / "subjects.csv", dtype=str)["subject"].unique()[:3]) == [
        "<b>bold</b>",
        "'=1+1",
        "007",
    ]
    page = (out / "report.html").read_text("utf-8")
    assert (
        "&lt;b&gt;bold" in page
        and "<b>" not in page
        and "Normal(-1, 0.5)" in page
        and "http" not in page.partition("<body>")[2]
    )
    assert json.loads((out / "diagnostics.json").read_text())["converged"] is True
    assert main(["fit", "orl", file, "--out", str(out)]) == 2
    assert "--overwrite" in capsys.readouterr().err


def test_an_unconverged_fit_is_written_and_exits_3(file, tmp_path, capsys):
    assert main(["fit", "orl", file, "--out", str(tmp_path / "out"), "--independent", "--draws", "100"]) == 3
    assert "NOT converged" in capsys.readouterr().err
    found = json.loads((tmp_path / "out/diagnostics.json").read_text())
    assert not found["converged"] and found["unconverged_people"] and found["min_ess_bulk"] < 400


@pytest.mark.slow
def test_compare(file, tmp_path, capsys):
    assert (
        main(
            [
                "compare",
                "good_decks,orl",
                file,
                "--priors",
                "hbayesdm",
                "--method",
                "later_trials",
                "--out",
                str(tmp_path / "out"),
            ]
        )
        == 0
    )
    assert "orl predicts best" in capsys.readouterr().err
    assert pd.read_csv(tmp_path / "out/comparison.csv")["model"][0] == "orl"
    assert set(arguments.METHODS) == set(CRITERIA)


def test_simulate_then_score(tmp_path, capsys):
    out = str(tmp_path / "bart.csv")
    assert main(["simulate", "par4", "--people", "3", "--set", "pop_range=0,31", "--out", out]) == 0
    assert main(["score", out, "--set", "pop_range=0,31", "--exclude", "s002"]) == 0
    scores = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert list(scores) == ["subject", "session", "adjusted_score", "m"] and list(scores["subject"]) == [
        "s001",
        "s003",
    ]
    assert main(["simulate", "par4", "--out", out]) == 2


def test_models(capsys):
    assert main(["models"]) == 0
    assert "loss_aversion    0 to 10" in capsys.readouterr().out


def test_help_and_input_errors_load_no_jax(tmp_path):
    (tmp_path / "bad.csv").write_text("subject,choice,gain,loss\na,1,100,0\na,7,100,0\n")
    program = "import sys\nfrom riskjax.cli import main\n"
    program += "try: sys.exit(main(sys.argv[1:]))\nfinally: print('jax' in sys.modules)"
    for words, code in ((["--help"], 0), (["fit", "orl", "bad.csv", "--out", "out"], 2)):
        done = subprocess.run([sys.executable, "-c", program, *words], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == code and done.stdout.endswith("False\n") and "Traceback" not in done.stderr
    assert "bad.csv" in done.stderr and "row 3" in done.stderr and not (tmp_path / "out").exists()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c(file, tmp_path):
    command = [
        sys.executable,
        "-m",
        "riskjax",
        "fit",
        "orl",
        file,
        "--out",
        tmp_path / "out",
        "--draws",
        "1000000",
    ]
    process = subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    process.stderr.readline()
    time.sleep(6)
    process.send_signal(signal.SIGINT)
    errors = process.communicate()[1]
    assert process.returncode == 130 and "Traceback" not in errors
    assert [path.name for path in tmp_path.iterdir()] == ["igt.csv"]


def test_formulas_add_up():
    assert commands._formula(["~ group", "k ~ age", "~ site"], ["k", "w"]) == {
        "k": "~ group + age + site",
        "w": "~ group + site",
    }


def test_results_never_replace_their_data(file, capsys):
    assert main(["simulate", "orl", "--like", file, "--out", file, "--overwrite"]) == 2
    assert "would replace it" in capsys.readouterr().err


@pytest.mark.slow
def test_a_group_study_from_two_tables(file, tmp_path, capsys):
    ids = pd.read_csv(file, dtype=str)["subject"].unique()
    pd.DataFrame({"id": ids, "dx": ["<i>a", "b"] * 4}).to_csv(tmp_path / "a.csv", index=False)
    pd.DataFrame({"id": ids, "age": range(20, 28)}).to_csv(tmp_path / "b.csv", index=False)
    words = ["fit", "good_decks", file, "--out", str(tmp_path / "out"), "--formula", "~ dx + age", "--draws", "100"]
    tables = ["--covariates", str(tmp_path / "a.csv"), "--covariates", str(tmp_path / "b.csv")]
    assert main([*words, *tables, "--reference", "dx=b", "--max-rounds", "2"]) in (0, 3)
    said, page = capsys.readouterr().err, (tmp_path / "out/report.html").read_text("utf-8")
    assert "b (4), <i>a (4). The reference is b." in said and "age is a measurement from 20 to 27" in said
    assert "b (4), &lt;i&gt;a (4). The reference is b." in page
    assert "<i>a - b" in set(pd.read_csv(tmp_path / "out/contrasts.csv")["level"])
    assert not (tmp_path / "out.unfinished").exists()


def test_the_account_counts_unscored_decisions(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(call, "sample", interrupt)
    assert main(["fit", "plum_rt", str(Path(__file__).parent / "fits/fast_but_one.csv"), "--out", str(tmp_path)]) == 130
    assert "120 of 121" in capsys.readouterr().err


CHANGE = {"w": {"mu": "Normal(0, 2)"}}


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("fit ev", {"ev": ["hbayesdm", CHANGE]}),
        ("compare ev,orl", {"ev": ["hbayesdm", CHANGE], "orl": ["hbayesdm", {}]}),
        ("retest --model ev", {"ev": ["hbayesdm", CHANGE], "good_decks": "hbayesdm"}),
    ],
)
def test_the_population_options_reach_each_model(command, expected, tmp_path, monkeypatch):
    asked, set_up = {}, call.set_up

    def spy(model, data, **options):
        asked[getattr(model, "name", model)] = options["priors"], options["correlated"]
        return set_up(model, data, **options)

    monkeypatch.setattr(call, "set_up", spy)
    monkeypatch.setattr(call, "sample", interrupt)
    words = [*command.split(), str(Path(__file__).parent / "fits/dropout.csv"), "--out", str(tmp_path)]
    assert main([*words, "--independent", "--priors", "hbayesdm", "--prior", "w.mu=Normal(0, 2)"]) == 130
    assert asked == {name: (priors, False) for name, priors in expected.items()}
    assert main([*words, "--independent", "--prior", "nothing.mu=Normal(0, 2)"]) == 2


@pytest.mark.parametrize(("command", "more"), [("simulate", []), ("recover", ["--priors", "hbayesdm"])])
def test_the_options_of_a_simulated_population(command, more, tmp_path, monkeypatch):
    asked = {}

    def spy(model, **options):
        asked.update(options)
        raise KeyboardInterrupt

    monkeypatch.setattr(rj, command, spy, raising=False)
    words = [command, "orl", "--out", str(tmp_path / "out"), "--independent", *more]
    assert main([*words, "--parameter-r", "a_rew,a_pun=0.6", "--parameter-r", "k, beta_p=-0.5"]) == 130
    assert asked["parameter_r"] == {("a_rew", "a_pun"): 0.6, ("k", "beta_p"): -0.5} and asked["correlated"] is False
    assert asked.get("priors") == ("hbayesdm" if more else None)

"""JSON, E-Prime, SPSS and R files, a row a decision, and files that are none of these."""

import json
import sys

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
from invented import balloons, cards, hinted, same, stacked

from riskjax.errors import InputError
from riskjax.io import read

CARDS = cards(trials=12)
PEOPLE = {name: rows.drop(columns="subject").to_dict("records") for name, rows in CARDS.groupby("subject")}
JSON = {
    "records": CARDS.to_json(orient="records", indent=1),
    "lines": CARDS.to_json(orient="records", lines=True),
    "columns": json.dumps(CARDS.to_dict("list")),
    "wrapped": json.dumps({"version": 2, "data": {"trials": CARDS.to_dict("records")}}),
    "nested": json.dumps([{"info": {"subject": name}, "trials": rows} for name, rows in PEOPLE.items()]),
    "an array a line": "\n".join(
        json.dumps([row | {"subject": name} for row in rows]) for name, rows in PEOPLE.items()
    ),
    "details": json.dumps([row | {"mouse": [{"x": 1}, {"x": 2}]} for row in CARDS.to_dict("records")]),
    "by id": json.dumps(PEOPLE),
    "pandas": CARDS.to_json(),
    "split": CARDS.to_json(orient="split"),
    "numbered": CARDS.to_json(orient="index"),
}


@pytest.mark.parametrize("shape", JSON)
def test_json(tmp_path, shape):
    (tmp_path / "a.json").write_text(JSON[shape])
    (tmp_path / "settings.json").write_text('{"Name": "study", "Authors": ["a", "b"]}')
    cohort = hinted(tmp_path, "entry") if shape == "by id" else read(tmp_path)
    assert same(cohort, CARDS) and cohort.subjects == ["p0", "p1", "p2"]


def test_json_that_is_cut_short(tmp_path):
    (tmp_path / "a.json").write_text(JSON["records"][:-20])
    with pytest.raises(InputError, match=r"a\.json is not valid JSON.*line"):
        read(tmp_path)


def test_an_eprime_log_with_blocks_and_practice(tmp_path):
    def frame(level, **fields):
        body = [f"{name}: {value}" for name, value in fields.items()]
        return [
            "\t" * (level - 1) + line
            for line in (f"Level: {level}", "*** LogFrame Start ***", *body, "*** LogFrame End ***")
        ]

    lines = ["*** Header Start ***", "LevelName: Session", "Subject: 7", "Session: 2", "*** Header End ***"]
    for procedure, rows in (("PracProc", PEOPLE["p1"][:3]), ("MainProc", PEOPLE["p0"])):
        for row in rows:
            lines += frame(3, Procedure="TrialProc", Deck=row["choice"], Win=row["gain"], Lose=row["loss"])
        lines += frame(2, Procedure=procedure)
    (tmp_path / "igt-7-2.txt").write_text("\n".join(lines + frame(1, Subject=7)), "utf-16", newline="\r\n")
    cohort = read(tmp_path)
    assert same(cohort, CARDS[:12]) and cohort.runs.to_numpy().tolist() == [["7", 2, 12]]


def test_spss(tmp_path):
    frame = stacked(balloons, "session", [1, 2])
    labels = {"session": {1: "pre", 2: "post"}, "popped": {0: "exploded", 1: "collected"}}
    pyreadstat.write_sav(
        frame.assign(popped=1 - frame["popped"]), str(tmp_path / "a.sav"), variable_value_labels=labels
    )
    cohort = read(tmp_path)
    assert same(cohort, frame) and cohort.sessions == ["pre", "post"]


def test_r(tmp_path):
    frame = CARDS.astype({"subject": "category", "choice": float, "gain": float, "loss": float, "trial": float})
    rdata.write_rds(tmp_path / "a.rds", frame)
    rdata.write_rda(tmp_path / "b.RData", {"ages": pd.DataFrame({"age": [20.0]}), "igt": frame, "n": 3.0})
    rdata.write_rda(tmp_path / "c.rda", {"n": 3.0})
    assert same(read(tmp_path / "a.rds"), CARDS) and same(read(tmp_path / "b.RData"), CARDS)
    with pytest.raises(InputError, match="no data frame"):
        read(tmp_path / "c.rda")


@pytest.mark.parametrize(("name", "module"), [("a.sav", "pyreadstat"), ("a.rds", "rdata")])
def test_a_missing_extra_is_named(tmp_path, monkeypatch, name, module):
    (tmp_path / name).write_bytes(b"x")
    with pytest.raises(InputError, match="damaged"):
        read(tmp_path / name)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=r"riskjax\[formats\]"):
        read(tmp_path / name)
    CARDS.to_csv(tmp_path / "a.csv", index=False)
    assert same(read(tmp_path), CARDS)


@pytest.mark.parametrize(
    ("name", "start", "what"),
    [
        ("a.edat2", b"\xd0\xcf\x11\xe0", "E-DataAid"),
        ("a.mat", b"", "MATLAB"),
        ("a.csv", b"PK\x03\x04", "a workbook"),
        ("a.dat", b"%PDF-1.4", "PDF"),
        ("a.txt", b"$FL2", "SPSS"),
        ("a.csv.gz", b"\x1f\x8b", "compressed archive"),
    ],
)
def test_other_formats_are_named(tmp_path, name, start, what):
    (tmp_path / name).write_bytes(start + bytes(20))
    with pytest.raises(InputError, match=f"{name} is .*{what}"):
        read(tmp_path / name)


def test_results_inside_the_data_folder(tmp_path):
    (tmp_path / "fit").mkdir()
    for name in ("a.csv", "fit/latents.csv"):
        CARDS.to_csv(tmp_path / name, index=False)
    (tmp_path / "fit/.riskjax").write_text("latents.csv")
    assert same(read(tmp_path), CARDS) and "riskjax's results: fit" in read(tmp_path).account()


def decisions(frame):
    rows = frame.loc[frame.index.repeat(frame["pumps"] + 1 - frame["popped"])]
    nth = rows.groupby(level=0).cumcount() + 1
    pump = nth <= rows["pumps"]
    pop = (nth == rows["pumps"]) & (rows["popped"] == 1)
    return rows.drop(columns=["pumps", "popped", "trial"]), rows["trial"], nth, pump, pop


@pytest.mark.parametrize("shape", ["keys", "count stays", "no balloon", "words", "outcomes", "only pumps", "flag"])
def test_a_row_a_decision(shape):
    frame = stacked(balloons, "condition", ["calm", "timed"], trials=6, top=12)
    rows, balloon, nth, pump, pop = decisions(frame)
    key, word = np.where(pump, "f", "j"), np.where(pump, "pump", "collect")
    columns = {
        "keys": {"trial": balloon, "pumps": nth, "key": key, "popped": pop},
        "count stays": {"balloon": balloon, "pumps": nth - ~pump, "popped": pop},
        "no balloon": {"session": rows["condition"], "press": nth, "key": key, "popped": pop},
        "words": {"balloon": balloon, "response": word, "exploded": pop},
        "outcomes": {"balloon": balloon, "result": np.where(pop, "burst", word)},
        "only pumps": {"balloon": balloon, "pumps": nth, "popped": pop},
        "flag": {"balloon": balloon, "key": key, "popped": pop},
    }[shape]
    cohort = read(rows.assign(**columns)[pump if shape == "only pumps" else nth > 0])
    assert same(cohort, frame) and cohort.sessions == ["calm", "timed"]


def test_a_pump_by_an_unknown_name_is_not_lost():
    rows, balloon, nth, pump, pop = decisions(balloons(trials=6))
    words = np.where(pop, "Exploded", np.where(pump, "Inflated", "Won"))
    words[1] = "Inflted"
    with pytest.raises(InputError, match="row 3: PumpNumber is '3', so a pump before it is missing"):
        read(rows.assign(balloon=balloon, PumpNumber=nth, outcome=words))

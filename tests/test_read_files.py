import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from riskjax.errors import InputError
from riskjax.io import read, read_table, write_csv
from riskjax.io.limits import LIMITS

CLEAN = "subject,trial,choice,gain,loss\n007,1,1,100,0\n007,2,2,100,1250\nZoë,1,3,50,12.5\nZoë,2,4,50,0\n"
TRIALS = [
    ["007", 1, 1, 1, 100, 0],
    ["007", 1, 2, 2, 100, 1250],
    ["Zoë", 1, 1, 3, 50, 12.5],
    ["Zoë", 1, 2, 4, 50, 0],
]
HEADER = CLEAN.splitlines()[0]


def trials(cohort):
    return cohort.trials.drop(columns=["file", "row"]).to_numpy().tolist()


def saved(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


SAVED_AS = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "windows-1252": CLEAN.replace(",50,", ",€50,").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "german": "sep=;\n" + CLEAN.replace(",", ";").replace("12.5", "12,5").replace("1250", "1.250"),
    "spaces": CLEAN.replace(",", "   "),
    "title": "Subject choice, gain and loss\n\nSubject:,all\n" + CLEAN,
    "case": CLEAN.replace(HEADER, "Subject , TRIAL,Choice,Gain ($),LOSS"),
    "blank rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "units and totals": CLEAN.replace(HEADER, HEADER + "\n,#,,$,$") + "Total,,,300,1262.5\nExported by us\n",
    "half-empty column": CLEAN.replace("loss", "loss,remark").replace("1250", '1250,"sneezed,\ntwice"'),
    "trailing separator": HEADER + "\n" + CLEAN.split("\n", 1)[1].replace("\n", ",\n"),
    "files joined": CLEAN.replace("Zoë,1", HEADER + "\nZoë,1"),
    "protected id": CLEAN.replace("007", '"=""007"""'),
}


@pytest.mark.parametrize("how", SAVED_AS)
def test_however_it_was_saved(tmp_path, how):
    assert trials(read(saved(tmp_path / "a.csv", SAVED_AS[how]))) == TRIALS


def test_excel_parquet_and_an_index(tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN), dtype={"subject": str})
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"about": ["nothing"]}).to_excel(book, sheet_name="info")
        frame.to_excel(book, sheet_name="data", startrow=2, startcol=1, index=False)
    frame.to_parquet(tmp_path / "a.parquet")
    for source in (tmp_path / "a.xlsx", tmp_path / "a.parquet", frame.set_index(["subject", "trial"])):
        assert trials(read(source)) == TRIALS
    assert trials(read(frame.convert_dtypes().astype({"subject": "category"}))) == TRIALS
    assert read(tmp_path / "a.xlsx").trials["row"].tolist() == [4, 5, 6, 7]


def test_rows_are_the_lines_that_a_user_sees(tmp_path):
    path = saved(tmp_path / "a.csv", "A title\n\n" + SAVED_AS["half-empty column"].replace("0\n", "0\n\n", 1))
    assert read(path).trials["row"].tolist() == [4, 6, 8, 9]


def test_another_encoding_is_said_or_refused(tmp_path):
    path = saved(tmp_path / "a.csv", CLEAN.replace("Zoë", "Юля").encode("cp1251"))
    assert "--encoding" in read(path).account()
    assert read(path, encoding="cp1251").subjects == ["007", "Юля"]
    with pytest.raises(InputError, match=r"row 1: a NUL.*--encoding"):
        read(saved(path, CLEAN.encode("utf-16-le")))


LONG = HEADER + "\n" + "".join(f"a,{trial},1,100,0\n" for trial in range(1, 100))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "no rows"),
        ("a.csv", HEADER, "no rows"),
        ("a.csv", CLEAN.replace("12.5", "12,5"), "row 4: more cells"),
        ("a.csv", "Title\n" + LONG + "a,100,1,100,1,250,5\n", "row 102: more cells"),
        ("a.csv", "Title\n" + CLEAN.replace("Zoë,1", '"Zoë,1'), "row 5: a quotation mark"),
        ("a.csv", CLEAN.replace("Zoë", '"Zoë'), "row 4: a quotation mark"),
        ("a.csv", CLEAN.replace("Zoë,2", ",2"), "row 5: subject is blank"),
        ("a.csv", CLEAN.replace("trial", "gain"), "two columns"),
        ("a.csv", CLEAN[:-3], "row 5: loss is blank"),
        ("a.csv", "x,y\n1,2\n", "no known layout"),
        ("a.xlsx", CLEAN, "damaged"),
        ("a.parquet", CLEAN, "damaged"),
        ("a.xls", CLEAN, "Save the table as CSV"),
    ],
    ids=lambda value: value[-20:],
)
def test_broken_files(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(saved(tmp_path / name, content))


def test_a_folder_with_a_file_a_person(tmp_path):
    saved(tmp_path / "p10.csv", "choice,gain,loss\n1,100,0\n")
    saved(tmp_path / "p2.csv", "Trial;Deck;Win;Lose\n2;D;0,5;0\n1;B;1;-12,5\n")
    saved(tmp_path / "README.txt", 'About, these\nfiles, "one, each\nand, so, on, and, on\n')
    saved(tmp_path / "._p2.csv", b"\0\5")
    saved(tmp_path / "p2.log", "")
    cohort = read(tmp_path)
    assert trials(cohort) == [["p2", 1, 1, 2, 100, 1250], ["p2", 1, 2, 4, 50, 0], ["p10", 1, 1, 1, 100, 0]]
    assert "README.txt" in cohort.account() and "p2.log" in cohort.account()

    saved(tmp_path / "bart.csv", "pumps,popped\n3,0\n")
    with pytest.raises(InputError, match=r"Tasks are mixed.*--task"):
        read(tmp_path)
    assert read(tmp_path, task="bart").subjects == ["bart"]
    saved(tmp_path / "p3.csv", "choice,gain\n1,100\n")
    with pytest.raises(InputError, match=r"p3\.csv has no column for loss"):
        read(tmp_path, task="igt")


def test_a_folder_a_person(tmp_path):
    for person in ("ann", "bo"):
        (tmp_path / person).mkdir()
        saved(tmp_path / person / "log.csv", "pumps,popped\n3,0\n")
    assert read(tmp_path).subjects == ["ann", "bo"]


def test_two_files_with_one_id(tmp_path):
    paths = [saved(tmp_path / name, CLEAN) for name in ("a.csv", "b.csv")]
    with pytest.raises(InputError, match=r"b\.csv, person 007, row 2: a\.csv has this id.*--same-id"):
        read(paths)
    assert read(paths, same_id="sessions").sessions == [1, 2]
    saved(paths[1], "subject,deck,net\nZoë,1,100\n")
    with pytest.raises(InputError, match="both have person Zoë"):
        read(paths)


@pytest.mark.parametrize("what", ["people", "rows", "bytes", "files"])
def test_limits(tmp_path, monkeypatch, what):
    monkeypatch.setitem(LIMITS, what, 1)
    with pytest.raises(InputError, match=f"limit of 1 {what}"):
        read([saved(tmp_path / "a.csv", CLEAN), saved(tmp_path / "b.csv", LONG)])


@pytest.mark.parametrize(
    ("source", "options"),
    [("missing.csv", {}), ([], {}), (3, {}), ("", {}), (".", {"task": "x"}), (".", {"payoff_unit": 0})],
)
def test_bad_arguments(source, options):
    with pytest.raises(InputError):
        read(source, **options)


TIDY = {
    "igt": {"choice": [1, 4], "gain": [10.0, 5.125], "loss": [0.0, 1.125]},
    "play_pass": {"deck": [1, 4], "play": [1, 0], "outcome": [-150.0, 0.0]},
    "bart": {"pumps": [3, 0], "popped": [1, 0], "capacity": [2.0, np.nan]},
    "three_bag": {
        **{"balloon": 1, "bag_low": 4, "bag_high": 4, "reward": [2.5, 0.1 + 0.2]},
        **{"pump": [1, 0], "popped": 0, "rt": [1.234, np.nan]},
    },
}


@pytest.mark.parametrize("task", TIDY)
def test_a_tidy_table_reads_back_unchanged(tmp_path, task):
    ids = ["007", "=1+1", "'=1+1", "-5", "@x", "<b>", "NA", "1e5", 'a,"b"', "total"]
    people = [pd.DataFrame({"subject": name, "session": "004", "trial": [1, 2], **TIDY[task]}) for name in ids]
    frame = pd.concat(people, ignore_index=True)
    write_csv(frame, tmp_path / "tidy.csv")
    cohort = read(tmp_path / "tidy.csv")
    assert cohort.task == task
    pd.testing.assert_frame_equal(cohort.trials.drop(columns=["file", "row"]), frame, check_exact=True)


def test_write_csv_keeps_formulas_inert():
    frame = pd.DataFrame({"subject": ["=1+1", "007", "-3", None], "+x": [-1.5, 2, np.nan, 0]})
    out = io.StringIO()
    write_csv(frame, out)
    assert out.getvalue() == "subject,'+x\n'=1+1,-1.5\n007,2.0\n-3,\n,0.0\n"
    assert frame["subject"][0] == "=1+1" and frame.columns[1] == "+x"


def test_read_table(tmp_path):
    text = "Self-reports\n\nSubjID;Session;BIS score;Drug;n;\n007;1.0;1,5;None;3;\n\n8;2;NA;THC;4;\n"
    table = read_table(saved(tmp_path / "a.csv", text.encode("utf-16")))
    expected = {
        "subject": ["007", "8"],
        "session": [1, 2],
        "BIS score": [1.5, np.nan],
        "Drug": ["None", "THC"],
    }
    pd.testing.assert_frame_equal(table, pd.DataFrame({**expected, "n": [3, 4]}))
    assert read_table(pd.DataFrame({"id": [7.0], "k": [1.125]})).to_numpy().tolist() == [["7", 1.125]]
    assert read_table(saved(tmp_path / "b.csv", "k,w\n9.125,1\n12,2\n"))["k"].tolist() == [9.125, 12]
    with pytest.raises(InputError, match="row 3: subject is blank"):
        read_table(saved(tmp_path / "c.csv", "id,age\na,30\n,31\n"))


def test_the_options_need_no_pandas_and_reading_needs_no_jax():
    code = (
        "import sys, riskjax.io.options; assert 'pandas' not in sys.modules; "
        "from riskjax.io import read, read_table; assert 'jax' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)

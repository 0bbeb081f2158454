"""How covariate tables are read, joined, checked and accounted for. Nothing here is fitted."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import riskjax as rj
from riskjax.population import design
from riskjax.population.covariates import Covariates

CASES = Path(__file__).parent / "covariates"
IDS = [f"p{number:02}" for number in range(1, 13)]
AGES = [23, 31, 45, 28, 39, 52, 19, 33, 41, 27, 60, 36]
GROUPS = ["control", "patient"] * 6


def cohort(ids=IDS, sessions=(1,)):
    rows = pd.MultiIndex.from_product([ids, sessions], names=["subject", "session"]).to_frame(index=False)
    return rj.Cohort("igt", rows.assign(trial=1, choice=1, gain=100, loss=0))


def build(formula, covariates, data=None, group_sd=None):
    return design.build(data or cohort(), ["x"], formula, covariates, group_sd)


def table(**columns):
    return pd.DataFrame({"subject": IDS} | columns)


def in_sds(values):
    return (np.array(values) - np.mean(values)) / np.std(values, ddof=1)


@pytest.mark.parametrize(
    ("file", "column"), [("percent", "accuracy"), ("extra_person", "age"), ("dot_name", "bis.total")]
)
def test_measurements_that_are_read(file, column):
    found = build(f"~ {column}", CASES / f"{file}.csv")
    assert found.effects == found.measured == [column]
    np.testing.assert_allclose(found.matrix[0, 0], in_sds(AGES))
    assert f"{column} is a measurement from 19 to 60" in found.account[-1]
    assert ("Left out p13, with no trials" in found.account[0]) == (file == "extra_person")


@pytest.mark.parametrize(
    ("file", "column", "message"),
    [
        ("level_case", "group", "row 2: group is 'Control' for p01, and 'control' for others"),
        ("level_case", "C(group)", "row 2: group is 'Control' for p01"),
        ("dx123", "diagnosis", r"row 2: .*C\(diagnosis\) for groups, or I\(diagnosis\) for a slope"),
        ("code999", "age", "row 2: age is 999 for p01, which looks like a code"),
        ("code999", "log(age)", "row 2: age is 999"),
        ("const12", "dose", "row 2: everyone has the same dose, 0.7"),
    ],
)
def test_files_that_are_refused(file, column, message):
    with pytest.raises(rj.InputError, match=rf"{file}\.csv, {message}"):
        build(f"~ {column}", CASES / f"{file}.csv")


def test_each_hint_leads_to_the_right_result():
    assert list(build("~ C(diagnosis)", CASES / "dx123.csv").levels["diagnosis"]) == ["1", "2", "3"]
    np.testing.assert_allclose(build("~ I(diagnosis)", CASES / "dx123.csv").matrix[0, 0], in_sds([1, 2, 3] * 4))
    assert "from 19 to 999" in build("~ I(age)", CASES / "code999.csv").account[-1]
    assert list(build("~ I(gene)", table(gene=["AA", "Aa", "aa"] * 4)).levels["gene"]) == ["AA", "Aa", "aa"]
    assert build("~ age", CASES / "code999.csv", cohort().select(exclude="p01")).matrix.shape == (1, 1, 11)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        *[([code, *AGES[1:]], "code for a missing value") for code in (99, -99, 9999, 888, -1, -9)],
        ([998, 999, *AGES[2:]], "code for a missing value"),
        ([10, 20, 30] * 4, "groups or amounts"),
        ([0.1 + 0.2, *[0.3] * 11], "everyone has the same"),
        ([f"{age} years" for age in AGES], "would each be a group"),
        ([f"2024-01-{day:02}" for day in range(1, 7)] * 2, "would each be a group"),
        (["23%", *np.divide(AGES[1:], 100)], "'23%' for p01, and a number for others"),
        (["yes", *[0, 1] * 5, 1], "'yes' for p01, and a number"),
        (["contrl", *GROUPS[1:]], "'contrl' for p01, and 'control'"),
        (["non smoker", "smoker", "non-smoker"] * 4, "Spell each level one way"),
        (["control (left)", *GROUPS[1:]], "Spell each level one way"),
        (["\uff41", "a", "b"] * 4, "Spell each level one way"),
        (["\x1b[1mcontrol", *GROUPS[1:]], "control code"),
        (["?", *GROUPS[1:]], "looks like a missing value"),
    ],
)
def test_values_that_look_like_something_else(values, message):
    with pytest.raises(rj.InputError, match=message):
        build("~ v", table(v=values))


@pytest.mark.parametrize("values", [[99, *np.add(AGES[1:], 70)], [18, 19, 20, 21, 22, 19] * 2, np.subtract(AGES, 32)])
def test_ordinary_measurements_pass(values):
    np.testing.assert_allclose(build("~ v", table(v=values)).matrix[0, 0], in_sds(values))


@pytest.mark.parametrize(
    "levels", [["male", "female"], ["A-", "A+"], ["site1", "site2"], ["<18", ">18"], ["1 mg", "10 mg"]]
)
def test_ordinary_levels_pass(levels):
    for rare, usual in (levels, levels[::-1]):
        assert list(build("~ v", table(v=[rare, *[usual] * 11])).levels["v"]) == sorted(levels)


def test_a_mark_that_could_be_thousands(tmp_path):
    (tmp_path / "a.csv").write_text("subject;v\np01;1.125\np02;3\np03;2\n")
    with pytest.raises(rj.InputError, match=r"row 2: v is 1\.125, which could be 1125 or 1\.125"):
        build("~ v", tmp_path / "a.csv", cohort(IDS[:3]))


@pytest.mark.parametrize("name", ["BIS-motor", "BIS score", "center", "C", "age (years)", "2back", "Größe"])
def test_a_column_is_found_by_its_whole_name(name):
    people = table(BIS=AGES[::-1], **{name: np.divide(AGES, 10)})
    for formula in (f"~ {name}", f"~ `{name}`", f"~ Q('{name}')"):
        found = build(formula, people)
        assert found.effects == [name]
        np.testing.assert_allclose(found.matrix[0, 0], in_sds(AGES))


def test_a_minus_sign_drops_nothing_in_silence():
    with pytest.raises(rj.InputError, match="no covariate 'motor'"):
        build("~ BIS-motor", table(BIS=AGES))
    with pytest.raises(rj.InputError, match="leaves motor out"):
        build("~ BIS-motor", table(BIS=AGES, motor=AGES[::-1]))


def test_bids_tables_as_they_are(tmp_path):
    (tmp_path / "phenotype").mkdir()
    people = "participant_id\tdiagnosis\tdate\nsub-01\tADHD\t1\nsub-02\thealthy\t1\nsub-03\thealthy\tn/a\n"
    (tmp_path / "participants.tsv").write_text(people + "sub-04\tADHD\t1\nsub-05\tn/a\tn/a\n")
    scores = "participant_id\tsession_id\tbis\tdate\nsub-05\tses-1\tn/a\t2\nsub-01\tses-2\t0\t2\n"
    scores += "".join(f"sub-0{n}\tses-1\t{AGES[n]}\t2\n" for n in (4, 3, 2, 1))
    (tmp_path / "phenotype/bis.tsv").write_text(scores)
    (tmp_path / "phenotype/bis.json").write_text('{"bis": {"Description": "Barratt total"}}')
    given = Covariates([tmp_path / "participants.tsv", tmp_path / "phenotype"], {"diagnosis": "healthy"})
    for prefix in ("sub-", ""):
        found = build("~ diagnosis + bis", given, cohort([f"{prefix}0{n}" for n in range(1, 5)]))
        assert found.effects == ["diagnosis[T.ADHD]", "bis"]
        np.testing.assert_allclose(found.matrix[0], [[0.5, -0.5, -0.5, 0.5], in_sds(AGES[1:5])])
    assert found.account[0] == (
        "Covariates from participants.tsv: 4 people. Took participant_id for the subject. "
        "Left out sub-05, with no trials. Not used: date."
    )
    assert "Left out session ses-2" in found.account[1]
    assert found.account[-2] == "diagnosis is a factor, with people in healthy (2), ADHD (2). The reference is healthy."


def test_tables_are_joined_and_conflicts_refused():
    people = table(group=GROUPS, age=AGES)
    whole = build("~ group + age", people).matrix
    for parts in ([people.drop(columns="age"), people.drop(columns="group")[::-1]], [people[:7], people[5:]]):
        np.testing.assert_array_equal(build("~ group + age", parts).matrix, whole)
    with pytest.raises(rj.InputError, match="age for p01: 23 in DataFrame 1, row 1, and 24 in DataFrame 2, row 1"):
        build("~ age", [people, table(age=[24, *AGES[1:]])])


@pytest.mark.parametrize(
    ("people", "message"),
    [
        (table(age=AGES)[1:], "No row in the DataFrame: the covariate age is missing for p01"),
        (table(age=[None, *AGES[1:]]), "row 1: the covariate age is missing for p01"),
        (table(age=AGES).replace({"p01": "P1"}), "row 1: the id is P1, and the trials have p01"),
        (table(age=AGES).assign(subject=list("abcdefghijkl")), "Use the same ids"),
        (table(age=AGES, session="pre"), "row 1: the session is pre"),
        (Covariates(table(age=AGES), {"group": "a"}), "reference was given for group"),
        (Covariates(table(age=GROUPS), {"age": "Control"}), "Choose the reference from control, patient"),
    ],
)
def test_tables_that_do_not_match(people, message):
    with pytest.raises(rj.InputError, match=message):
        build("~ age", people)


def test_every_way_to_choose_the_reference():
    people = table(group=GROUPS)
    for formula, given in (
        ("~ group", Covariates(people, {"group": "patient"})),
        ("~ group", people.astype({"group": pd.CategoricalDtype(["patient", "unused", "control"])})),
        ("~ C(group, contr.treatment('patient'))", people),
    ):
        found = build(formula, given)
        assert list(found.levels["group"]) == ["patient", "control"] and found.effects[0].endswith("[T.control]")
        assert found.account[-1].endswith("The reference is patient.")
    assert build("~ diagnosis", Covariates(CASES / "dx123.csv", {"diagnosis": 2})).effects == [
        "diagnosis[T.1]",
        "diagnosis[T.3]",
    ]

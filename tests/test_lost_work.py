"""No input is replaced, and no finished work is lost. Where sampling is not the point, a saved fit stands in for it."""

import shutil
from pathlib import Path

import h5py
import pandas as pd
import pytest

import riskjax as rj
from riskjax.analysis import comparison
from riskjax.analysis.criteria import Criterion
from riskjax.cli import main
from riskjax.fitting import call, storage
from riskjax.io import files
from riskjax.report import fit_sections

SAVED = Path(__file__).parent / "saved/format1.nc"


@pytest.fixture(scope="module")
def saved():
    return rj.load(SAVED)


@pytest.fixture
def data(saved, tmp_path):
    saved.data.trials.to_csv(tmp_path / "igt.csv", index=False)
    return str(tmp_path / "igt.csv")


@pytest.fixture
def sampled(saved, monkeypatch):
    """The models that were sampled. Add an exception to the list, and the next `vse` raises it after one round."""
    calls = []

    def sample(setup, checkpoint=None, **options):
        if setup.problem.agent.name == "vse" and KeyboardInterrupt in calls:
            calls.remove(KeyboardInterrupt)
            saved.save(checkpoint, overwrite=True)
            raise KeyboardInterrupt
        calls.append(setup.problem.agent.name)
        return saved

    def scores(fit, seed):
        return fit.data.runs[["subject", "session"]].assign(score=range(len(fit.data.runs)), chance=-1.0)

    def refit(setup, options, sampling):
        return sample(setup, **sampling), scores(saved, 0)

    monkeypatch.setattr(call, "sample", sample)
    monkeypatch.setitem(comparison.CRITERIA, "held_out_people", Criterion("made up", scores))
    monkeypatch.setitem(comparison.CRITERIA, "later_trials", Criterion("made up", refit=refit))
    monkeypatch.setattr(fit_sections, "checks", lambda fit: [])
    return calls


def earlier_result(folder, **tables):
    with files.new_folder(folder, overwrite=False) as place:
        for name, text in tables.items():
            (place / f"{name}.csv").write_text(text)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_demos_data_outlive_a_new_fit_and_yield_to_a_new_demo(saved, sampled, tmp_path):
    out = tmp_path / "demo"
    earlier_result(out, data="trials", truth="values", latents="stale")
    saved.write(out, overwrite=True)
    assert (out / "data.csv").read_text() == "trials" and (out / "truth.csv").read_text() == "values"
    assert not (out / "latents.csv").exists()
    assert files.check_folder(out, True, files.DATA) == out.resolve()


def test_python_spares_the_files_that_a_fit_read(saved, data, sampled, tmp_path):
    out = tmp_path / "out"
    earlier_result(out, group="people", scores="people", latents=Path(data).read_text())
    fit = rj.Fit(saved.draws, data=rj.read(out / "latents.csv"))
    fit.settings["covariate_files"] = [str(out / "group.csv")]
    with pytest.raises(rj.InputError, match=r"group\.csv is an input"):
        fit.write(out, overwrite=True)
    fit.settings["covariate_files"] = [str(out / "scores.csv")]
    fit.write(out, overwrite=True)
    assert (out / "scores.csv").read_text() == "people" and (out / "latents.csv").read_text() == Path(data).read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("fit ev DATA --formula ~age --covariates OUT/group.csv", "group.csv is an input"),
        ("retest DATA --self-reports OUT/group.csv", "group.csv is an input"),
        ("recover ev --like OUT/group.csv", "group.csv is an input"),
        ("fit ev DATA", "reliability.csv was not written by riskjax"),
        ("retest DATA", "reliability.csv was not written by riskjax"),
        ("compare ev,vse DATA", "vse.nc was not written by riskjax"),
    ],
)
def test_a_clash_is_found_before_sampling(words, message, saved, data, sampled, tmp_path, capsys):
    out = tmp_path / "out"
    earlier_result(out, group=pd.DataFrame({"subject": saved.data.subjects, "age": range(20, 26)}).to_csv(index=False))
    for name in ("reliability.csv", "vse.nc"):
        (out / name).write_text("mine")
    before = contents(out)
    words = [word.replace("DATA", data).replace("OUT", str(out)) for word in words.split()]
    assert main([*words, "--out", str(out), "--overwrite"]) == 2
    assert message in capsys.readouterr().err and not sampled and contents(out) == before


def test_simulate_spares_its_design(data, tmp_path, capsys):
    before = Path(data).read_bytes()
    for like, flag in ((data, "--truth"), (str(tmp_path), "--out")):
        assert main(["simulate", "ev", "--like", like, flag, data, "--overwrite"]) == 2
        assert "is an input" in capsys.readouterr().err and Path(data).read_bytes() == before


@pytest.mark.parametrize(("method", "ending"), [("held_out_people", ".nc"), ("later_trials", ".later_trials.nc")])
def test_compare_resumes(method, ending, data, sampled, tmp_path, capsys):
    out, kept = tmp_path / "out", tmp_path / "out.unfinished"
    words = ["compare", "ev,ev,vse", data, "--out", str(out), "--method", method]
    sampled.append(KeyboardInterrupt)
    assert main(words) == 130 and not out.exists()
    (last,) = kept.glob("vse*")
    said = capsys.readouterr().err
    assert "keeps the finished fits (ev-1, ev-2)" in said and f"{last} is the last finished round" in said
    assert rj.load(last).settings["model"] == "ev"
    assert main(words) == 3 and sampled == ["ev", "ev", "vse"] and not kept.exists()
    fits = pd.read_csv(out / "fits.csv")
    assert list(fits["model"]) == ["ev (1)", "ev (2)", "vse"]
    assert list(fits["file"]) == [name + ending for name in ("ev-1", "ev-2", "vse")]
    assert all(
        rj.load(out / file).draws["posterior"].identical(rj.load(SAVED).draws["posterior"]) for file in fits["file"]
    )


@pytest.mark.slow
def test_only_the_same_work_is_reused(saved, sampled, tmp_path):
    def resampled(models=("ev", "vse"), data=saved.data, **options):
        sampled.clear()
        rj.compare(models, data, checkpoint=tmp_path, **options)
        return list(sampled)

    assert resampled() == ["ev", "vse"] and resampled(progress=False) == []
    other = saved.data.trials.copy()
    other.loc[5, "gain"] += 1
    for change in ({"seed": 1}, {"draws": 200}, {"correlated": False}, {"data": rj.Cohort("igt", other)}):
        assert resampled(**change) == ["ev", "vse"]
    assert resampled([rj.agent("ev", deck_size=60), "vse"]) == ["ev"]
    assert "ev" in resampled(priors={"w": {"mu": "Normal(1, 1)"}})
    own = rj.Agent(**vars(rj.agent("ev")) | {"options": None})
    assert resampled([own, "vse"]) == resampled([own, "vse"]) == ["ev"]


def test_a_fit_whose_results_cannot_be_written_is_kept(data, sampled, tmp_path, monkeypatch, capsys):
    def interrupt(fit):
        raise KeyboardInterrupt

    words, kept = ["fit", "ev", data, "--out", str(tmp_path / "out")], tmp_path / "out.unfinished"
    with monkeypatch.context() as patch:
        patch.setattr(fit_sections, "closing", interrupt)
        assert main(words) == 130
    assert "fit.last-round.nc is the last finished round" in capsys.readouterr().err
    shutil.copy(kept / "fit.last-round.nc", kept / "mine.nc")
    assert main(words) == 3 and "An earlier run did not finish" in capsys.readouterr().err
    assert list(contents(kept)) == ["mine.nc"]


def test_a_zeroed_block_is_refused(saved, tmp_path):
    path = tmp_path / "fit.nc"
    saved.save(path)
    whole = path.read_bytes()
    assert storage.read(path).identical(saved.draws)
    with h5py.File(path) as file:
        names = "posterior/w", "r_hat/mu", "posterior/subject", "observed_data/gain"
        chunks = [file[name].id.get_chunk_info(0) for name in names]
    spans = [(chunk.byte_offset, chunk.size) for chunk in chunks] + [(chunks[0].byte_offset + 64, 64)]
    for start, size in spans:
        path.write_bytes(whole[:start] + bytes(size) + whole[start + size :])
        with pytest.raises(rj.InputError, match="damaged"):
            rj.load(path)

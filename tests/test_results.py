"""The fit object, its files, and what happens when writing or reading them goes wrong."""

import json
import subprocess
import sys
from pathlib import Path

import arviz_stats
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from toys import GAUSSIAN, measurements

import riskjax as rj
from riskjax.analysis import drawn
from riskjax.fitting import storage
from riskjax.io import files

SAVED = sorted((Path(__file__).parent / "saved").glob("*.nc"))


def test_layout_and_tables(small_fit):
    posterior = small_fit.draws["posterior"]
    assert posterior["k"].dims == ("chain", "draw", "subject") and posterior["k"].shape == (4, 1000, 8)
    assert posterior["mu"].dims == ("chain", "draw", "parameter")
    row, draws = (
        small_fit.subjects().query("subject == 's003' and parameter == 'k'").iloc[0],
        posterior["k"].sel(subject="s003"),
    )
    assert [row["mean"], row["sd"]] == pytest.approx([float(draws.mean()), float(draws.std(ddof=1))], rel=1e-5)
    assert ((draws >= row["hdi_low"]) & (draws <= row["hdi_high"])).mean() == pytest.approx(0.95, abs=0.002)
    assert small_fit.reliability().empty and small_fit.converged


def test_a_fit_in_format_1_keeps_its_meaning():
    fit = rj.load(SAVED[0])
    assert fit.parameter_correlations().empty and "min_ess_tail" not in fit.diagnostics
    assert {parts["sigma"] for parts in fit.settings["priors"].values()} == {"HalfNormal(0.2)"}
    assert not drawn.problem(fit).population.prior.correlated
    assert (drawn.groups(fit, np.arange(3)).correlation == np.eye(3)).all()


def test_the_natural_mean_is_not_the_median(small_fit):
    from scipy.special import ndtr

    mu, sigma = (small_fit.variable(name).sel(parameter="k") for name in ("mu", "sigma"))
    rows = small_fit.group().query("parameter == 'k'").set_index("quantity")["mean"]
    assert rows["population_median"] == pytest.approx(5 * float(ndtr(mu).mean()), rel=1e-5)
    assert rows["population_mean"] == pytest.approx(5 * float(ndtr(mu / np.hypot(1, sigma)).mean()), rel=1e-5)


def test_stored_log_likelihoods_belong_to_the_draws(small, small_fit):
    params = small.truth.assign(**{name: small_fit.by_run(name)[:, 123] for name in small_fit.links})
    stored = small_fit.by_run("responses", "log_likelihood")[:, 123]
    np.testing.assert_allclose(rj.log_likelihood("orl", small, params)["log_likelihood"], stored, rtol=1e-4)


def test_save_and_load(small_fit, tmp_path):
    small_fit.save(tmp_path / "fit.nc")
    loaded = rj.load(tmp_path / "fit.nc")
    for table in ("subjects", "group"):
        pd.testing.assert_frame_equal(getattr(loaded, table)(), getattr(small_fit, table)(), rtol=1e-5)
    pd.testing.assert_frame_equal(loaded.data.trials, small_fit.data.trials)
    assert loaded.agent == small_fit.agent and loaded.diagnostics == small_fit.diagnostics
    with xr.open_datatree(tmp_path / "fit.nc") as tree:
        # Ours is the larger of ArviZ's and one that splits each short chain in time.
        gaps = loaded.variable("k", "r_hat").to_numpy() - arviz_stats.rhat(tree)["k"].to_numpy()
        assert gaps.min() == pytest.approx(0, abs=1e-4) and gaps.max() < 0.01
    with pytest.raises(rj.InputError, match="exists"):
        small_fit.save(tmp_path / "fit.nc")
    loaded.save(tmp_path / "fit.nc", overwrite=True)
    assert rj.load(tmp_path).settings == small_fit.settings


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_every_released_format_opens_whole(path, tmp_path):
    fit, expected = rj.load(path), json.loads(path.with_suffix(".json").read_text())
    assert fit.data.subjects == expected["subjects"] and len(fit.data.trials) == expected["rows"]
    for table in ("subjects", "group", "reliability", "contrasts"):
        assert list(getattr(fit, table)()["mean"]) == pytest.approx(expected[f"{table}_means"], rel=1e-5, abs=1e-6)
    fit.write(tmp_path / "again")
    assert (tmp_path / "again/report.html").stat().st_size > 10_000


def test_damaged_and_newer_files(small_fit, tmp_path):
    path = tmp_path / "fit.nc"
    small_fit.save(path)
    whole = path.read_bytes()
    for content in (whole[: len(whole) // 2], b"", b"subject,choice\n"):
        path.write_bytes(content)
        with pytest.raises(rj.InputError, match="cut short, damaged"):
            rj.load(path)
    newer = small_fit.draws.copy()
    newer.attrs = newer.attrs | {"riskjax_format": 99}
    newer.to_netcdf(path, engine="h5netcdf")
    with pytest.raises(rj.InputError, match=r"format 99.*Upgrade"):
        rj.load(path)


def test_a_saved_fit_of_your_own_agent_holds_no_code(tmp_path):
    values = np.array([[1.0, np.nan], [2.0, 3.0]])
    rj.fit(GAUSSIAN, measurements(values), pooling="none").save(tmp_path / "fit.nc")
    loaded = rj.load(tmp_path / "fit.nc")
    np.testing.assert_allclose(loaded.subjects()["mean"], np.array([1, 2, 3]) * 1.25**2 / (1.25**2 + 0.49), atol=0.06)
    assert loaded.group().empty and loaded.converged
    with pytest.raises(rj.InputError, match="agent=your_agent"):
        rj.predictive(loaded)
    assert rj.load(tmp_path / "fit.nc", agent=GAUSSIAN).agent is GAUSSIAN


def test_arviz_leaves_out_sessions_when_one_was_missed():
    fit = rj.fit(GAUSSIAN, measurements(np.array([[1.0, np.nan], [2.0, 3.0]])), pooling="none")
    assert arviz_stats.loo(fit.draws, var_name="responses").n_data_points == 3


def test_a_full_disk_damages_nothing(small_fit, tmp_path, monkeypatch):
    small_fit.write(tmp_path / "out")
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}

    def fill(fit, path):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(storage, "write", fill)
    for attempt in (
        lambda: small_fit.write(tmp_path / "out", overwrite=True),
        lambda: small_fit.save(tmp_path / "out/fit.nc", overwrite=True),
    ):
        with pytest.raises(OSError, match="No space"):
            attempt()
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_a_kill_midway_damages_nothing(tmp_path):
    with files.new_folder(tmp_path / "out", overwrite=False) as folder:
        (folder / "a.csv").write_text("old")
    program = (
        "import os, sys\nfrom riskjax.io import files\nwith files.new_folder(sys.argv[1], overwrite=True) as folder:\n"
    )
    program += "    (folder / 'a.csv').write_text('new')\n    os._exit(9)"
    assert subprocess.run([sys.executable, "-c", program, tmp_path / "out"]).returncode == 9
    assert (tmp_path / "out/a.csv").read_text() == "old"


def test_overwriting_spares_the_users_own_files(tmp_path):
    with files.new_folder(tmp_path / "out", overwrite=False) as folder:
        (folder / "a.csv").write_text("old")
    with pytest.raises(rj.InputError, match="earlier result"):
        files.check_folder(tmp_path / "out", False)
    (tmp_path / "out/notes.txt").write_text("mine")
    with files.new_folder(tmp_path / "out", overwrite=True) as folder:
        (folder / "b.csv").write_text("new")
    assert {path.name: path.read_text() for path in (tmp_path / "out").glob("[!.]*")} == {
        "b.csv": "new",
        "notes.txt": "mine",
    }
    with (
        pytest.raises(rj.InputError, match=r"notes\.txt"),
        files.new_folder(tmp_path / "out", overwrite=True) as folder,
    ):
        (folder / "notes.txt").write_text("ours")
    assert (tmp_path / "out/notes.txt").read_text() == "mine"

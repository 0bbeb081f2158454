"""The manual's code and the examples run as written."""

import doctest
import inspect
import re
import subprocess
import sys
from pathlib import Path

import jax.numpy as jnp
import pandas as pd
import pytest
import xarray as xr

import riskjax as rj

ROOT = Path(__file__).parent.parent
PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "```python" in page.read_text("utf-8")
]
EXAMPLES = {
    "bids_regressors.py": [],
    "own_agent.py": [],
    "retest_study.py": ["--people", "12"],
    "thesis_study.py": ["--people", "3", "--variants", "3", "4"],
}
pytestmark = pytest.mark.slow


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path):
    (tmp_path / "page.py").write_text(
        "\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)), "utf-8"
    )
    assert subprocess.run([sys.executable, "page.py"], cwd=tmp_path).returncode == 0


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda script: script.name)
def test_example(script, tmp_path):
    if "nilearn" in script.read_text("utf-8"):
        pytest.importorskip("nilearn")
    assert subprocess.run([sys.executable, script, *EXAMPLES[script.name]], cwd=tmp_path).returncode == 0


@pytest.fixture(scope="module")
def names():
    """As the reference says that its examples have them."""
    data = rj.simulate("ev", people=12)
    return {"rj": rj, "pd": pd, "jnp": jnp, "data": data, "fit": rj.fit("ev", data)}


@pytest.mark.parametrize("name", rj.__all__)
def test_each_public_name_has_its_arguments_and_an_example_that_runs(name, names, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    public, runner = getattr(rj, name), doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    text = inspect.getdoc(public)
    assert f"::: riskjax.{name}\n" in (ROOT / "docs/reference.md").read_text("utf-8")
    if inspect.isfunction(public):
        described = set(re.findall(r"\w+", " ".join(re.findall(r"^    ([*\w, ]+):", text, re.M))))
        assert set(inspect.signature(public).parameters) <= described
    failed, tried = runner.run(doctest.DocTestParser().get_doctest(text, dict(names), name, None, 0))
    assert tried and not failed


def test_arviz_draws_a_saved_fits_predictive_check(names, tmp_path):
    plots = pytest.importorskip("arviz_plots")
    names["fit"].save(tmp_path / "first.nc")
    rj.load(tmp_path / "first.nc").write(tmp_path / "out")
    with xr.open_datatree(tmp_path / "out/fit.nc") as saved:
        assert list(saved["observed_data"]["good_decks"]) == list(rj.scores(names["data"])["good_decks"])
        assert "good_decks" in plots.plot_ppc_dist(saved.load(), backend="matplotlib").viz["observed_dist"]

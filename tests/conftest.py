import json
import os
import tempfile
from pathlib import Path

import pytest

import riskjax as rj

os.environ["MPLBACKEND"] = "Agg"
# Otherwise the first process takes most of a GPU's memory.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
# Workers and the commands that tests start share one cache, and leave the user's alone.
if "PYTEST_XDIST_WORKER" not in os.environ:
    _cache = tempfile.TemporaryDirectory()
    os.environ["XDG_CACHE_HOME"] = _cache.name


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("RISKJAX_TEST_DATA")
    if not folder:
        pytest.skip("set RISKJAX_TEST_DATA to the folder of real data")
    return Path(folder)


@pytest.fixture(scope="session")
def reference():
    return lambda name: json.loads((Path(__file__).parent / "reference" / f"{name}.json").read_text())


@pytest.fixture(scope="session")
def small():
    return rj.simulate("orl", people=8, seed=3)


@pytest.fixture(scope="session")
def small_fit(small):
    return rj.fit("orl", small, correlated=False)

import json
import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("RISKJAX_TEST_DATA")
    if not folder:
        pytest.skip("set RISKJAX_TEST_DATA to the folder of real data")
    return Path(folder)


@pytest.fixture(scope="session")
def reference():
    return lambda name: json.loads((Path(__file__).parent / "reference" / f"{name}.json").read_text())

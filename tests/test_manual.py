"""The manual's code and the examples run as written."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "```python" in page.read_text("utf-8")
]
EXAMPLES = {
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
    assert subprocess.run([sys.executable, script, *EXAMPLES[script.name]], cwd=tmp_path).returncode == 0

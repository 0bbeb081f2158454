"""The public cohorts that benchmarks use, from a folder laid out as the one in RISKJAX_TEST_DATA."""

from functools import cache
from pathlib import Path

import riskjax as rj

LARGE = {
    "igt": (
        "igt/steingroever2015/choice_100.csv",
        "Steingroever et al. (2015), 100 cards with Bechara's payoffs or like ones",
    ),
    "play_pass": ("igt/play_pass_retest.csv", "Haynes et al. (2024), the first session of 120 offers"),
    "bart": (
        "bart/basel_berlin.csv",
        "the Basel-Berlin Risk Study (Frey et al., 2017), 30 balloons of up to 128 pumps",
    ),
}


@cache
def large(folder, task):
    """The first session of the task's largest cohort, and its credit."""
    file, credit = LARGE[task]
    cohort = rj.read(Path(folder) / file)
    return cohort.select(sessions=cohort.sessions[:1]), credit

"""The whole test-retest study of Sullivan-Toole et al. (2022), on your files or on a simulated cohort."""

import argparse
from pathlib import Path

import numpy as np

import riskjax as rj

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("files", nargs="*", help="data with two or more sessions")
parser.add_argument("--self-reports", help="a table with subject, perhaps session, and a column for each measure")
parser.add_argument("--exclude", nargs="*", default=[], help="outliers; the study is then also run without them")
parser.add_argument("--people", type=int, default=50, help="how many to simulate")
parser.add_argument("--out", type=Path, default=Path("retest-study"))
arguments = parser.parse_args()

reports = arguments.self_reports
if arguments.files:
    data = rj.read(arguments.files)
else:
    correlations = {"a_rew": 0.73, "a_pun": 0.67, "k": 0.78, "beta_f": 0.64, "beta_p": 0.82}
    data = rj.simulate("orl", people=arguments.people, sessions=2, retest_r=correlations)
    noise = np.random.default_rng(0).normal(size=len(data.truth))
    reports = data.truth[["subject", "session"]].assign(reward_seeking=data.truth["beta_f"] + 2 * noise)
print(data.account())
arguments.out.mkdir(parents=True)

for name, exclude in {
    "everyone": [],
    **({"without-outliers": arguments.exclude} if arguments.exclude else {}),
}.items():
    study = rj.retest(data, self_reports=reports, exclude=exclude)
    print(study)
    study.write(arguments.out / name)
    for plot in (
        rj.plots.retest_reliability,
        rj.plots.session_differences,
        rj.plots.shrinkage,
        rj.plots.against_score,
    ):
        plot(study).savefig(arguments.out / f"{name}-{plot.__name__}.pdf")

"""Every model of a task, ranked on the first people of its largest public cohort."""

import argparse

from cohorts import large
from measure import report

import riskjax as rj

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="of public data")
    parser.add_argument("--task", default="bart")
    parser.add_argument("--people", type=int, default=100)
    parser.add_argument("--fits", help="a folder that keeps each fit, to resume from")
    parser.add_argument("--out", help="a JSON file")
    a = parser.parse_args()
    cohort = large(a.folder, a.task)[0]
    found = rj.compare("all", cohort.select(subjects=cohort.subjects[: a.people]), checkpoint=a.fits)
    fits = [
        {"model": name} | {key: found.fit(name).diagnostics[key] for key in ("seconds", "min_ess_bulk")}
        for name in found.settings
    ]
    report({"ranking": found.table, "frequencies": found.frequencies, "fits": fits}, a.out)

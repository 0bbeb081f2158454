"""Does each model converge with the defaults on real people, and in how many seconds of `fit`?"""

import argparse
import time
from pathlib import Path

from cohorts import large
from measure import report

import riskjax as rj

IGT = ("orl", "pvl_delta", "pvl_decay", "vpp", "ev", "vse", "good_decks")
CASES = [
    *((model, f"igt/ahn2014_{group}.txt") for model in IGT for group in ("amphetamine", "healthy_control")),
    ("orl_play_pass", "igt/play_pass_retest.csv"),
    *((model, "bart") for model in ("par4", "ewmv")),
]


def measured(folder, model, file):
    if file == "bart":
        cohort = large(folder, file)[0]
        cohort = cohort.select(subjects=cohort.subjects[:100])
    else:
        cohort = rj.read(Path(folder) / file)
    began = time.process_time()
    found = rj.fit(model, cohort, progress=False).diagnostics
    row = {"model": model, "data": Path(file).stem, "cpu_seconds": round(time.process_time() - began)}
    row |= {name: found[name] for name in ("seconds", "converged", "rounds", "max_r_hat", "min_ess_bulk", "undefined")}
    print(*row.values(), found["prior_conflicts"], flush=True)
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="of public data")
    parser.add_argument("--models", nargs="+")
    parser.add_argument("--out", help="a JSON file")
    a = parser.parse_args()
    report({"convergence": [measured(a.folder, *case) for case in CASES if case[0] in (a.models or case)]}, a.out)

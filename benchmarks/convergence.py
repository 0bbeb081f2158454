"""Does each model converge with the defaults on real people, and in how many seconds of `fit`?"""

import argparse
import time
from pathlib import Path

from measure import report

import riskjax as rj
from riskjax.agents.catalogue import NAMES

FILES = {
    "igt": ["igt/ahn2014_amphetamine.txt", "igt/ahn2014_healthy_control.txt"],
    "play_pass": ["igt/play_pass_retest.csv"],
    "bart": ["bart/basel_berlin.csv"],
}


def measured(folder, model, file, people, sessions):
    cohort = rj.read(Path(folder) / file)
    cohort = cohort.select(subjects=cohort.subjects[:people], sessions=cohort.sessions[:sessions])
    began = time.process_time()
    found = rj.fit(model, cohort, progress=False).diagnostics
    row = {"model": model, "data": Path(file).stem, "cpu_seconds": round(time.process_time() - began)}
    row |= {name: found[name] for name in ("seconds", "converged", "rounds", "max_r_hat", "min_ess_bulk", "undefined")}
    print(*row.values(), found["prior_conflicts"], flush=True)
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="of public data")
    parser.add_argument("--models", nargs="+", default=NAMES)
    parser.add_argument("--people", type=int, default=100, help="at most")
    parser.add_argument("--sessions", type=int, default=2, help="at most")
    parser.add_argument("--files", type=int, default=2, help="at most")
    parser.add_argument("--out", help="a JSON file")
    a = parser.parse_args()
    cases = [(model, file) for model in a.models for file in FILES.get(rj.agent(model).task.name, [])[: a.files]]
    report({"convergence": [measured(a.folder, *case, a.people, a.sessions) for case in cases]}, a.out)

"""All 32 PLUM variants on 164 blocks, each block simulated from one of them, through `riskjax compare`.

Reports the time and memory, how close a sample of the BPICs is to a long run's, and which of the five switches
the task can tell apart.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import report, whole_process

import riskjax as rj
from riskjax.agents.plum import VARIANTS
from riskjax.io import write_csv

CHECKED = ["plum:1", "plum:3", "plum:14", "plum:20", "plum:27"]


def sweep(blocks, checked_blocks, folder):
    truth = np.resize(list(VARIANTS), blocks)
    parts = [rj.simulate(f"plum:{n}", people=int((truth == n).sum()), seed=n).trials for n in np.unique(truth).tolist()]
    trials = pd.concat([part.assign(subject=f"{n}-" + part["subject"]) for n, part in enumerate(parts, 1)])
    write_csv(trials, folder / "data.csv")
    command = [
        sys.executable,
        "-m",
        "riskjax",
        "compare",
        "plum:all",
        folder / "data.csv",
        "--out",
        folder / "out",
    ]
    cost, _ = whole_process(command, folder / "cache")
    cost["converged_variants"] = int(
        pd.read_csv(folder / "out/comparison.csv").query("model != 'chance'")["converged"].sum()
    )
    bpic = pd.read_csv(folder / "out/pointwise.csv").drop(columns="session").set_index("subject")

    sample = rj.read(folder / "data.csv").select(subjects=bpic.index[:: -(-blocks // checked_blocks)])
    long = rj.compare(CHECKED, sample, draws=10_000, seed=1).pointwise.set_index("subject")[CHECKED]
    gaps = (long - bpic.loc[long.index, CHECKED]).abs().to_numpy()

    true = pd.DataFrame([VARIANTS[int(name.partition("-")[0])] for name in bpic.index])
    won = pd.DataFrame([VARIANTS[int(name.partition(":")[2])] for name in bpic.idxmin(axis=1)])
    switches = [
        {
            "switch": name,
            "right_when_off": 1 - won[name][~true[name]].mean(),
            "right_when_on": won[name][true[name]].mean(),
        }
        for name in true
    ]
    accuracy = {
        "checked": gaps.size,
        "within_1": (gaps < 1).mean(),
        "median_gap": np.median(gaps),
        "largest_gap": gaps.max(),
    }
    return {"sweep": [cost], "BPIC against a long run": [accuracy], "switches": switches}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blocks", type=int, default=164)
    parser.add_argument("--checked-blocks", type=int, default=24)
    parser.add_argument("--out", help="a JSON file")
    a = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        report(sweep(a.blocks, a.checked_blocks, Path(folder)), a.out)

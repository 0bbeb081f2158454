"""PLUM on 164 simulated blocks: `riskjax fit` beside the thesis's way of working, and how well the truth is recovered.

riskjax is timed as a whole process with an empty cache. The baseline fits a sample of the blocks, and its time
is scaled to all of them, without its compilation. A block's ESS is that of its worst parameter.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from baselines import numba_demc
from measure import report, whole_process, worst

import riskjax as rj
from riskjax.io import write_csv


def check_same_likelihood(model, data):
    """Both sides must compute one likelihood. They are compared at the first block's true values."""
    agent, block = rj.agent(model), data.select(subjects=data.subjects[:1], sessions=[1])
    truth = data.truth.iloc[0]
    latent = [truth["t0"] if one.below_fastest else one.link.inverse(truth[one.name]) for one in agent.parameters]
    latent[7:] = [np.log(t0 / (1 - t0)) for t0 in latent[7:]]
    theirs = numba_demc.log_likelihoods(np.array([latent]), numba_demc.decisions(block.trials), 1.0, agent.timed)
    np.testing.assert_allclose(theirs, rj.log_likelihood(agent, block, data.truth)["log_likelihood"], rtol=1e-4)


def race(model, people, sample, folder):
    data = rj.simulate(model, people=people, sessions=2, seed=1)
    check_same_likelihood(model, data)
    write_csv(data.trials, folder / "all.csv")
    write_csv(data.select(subjects=data.subjects[: sample // 2]).trials, folder / "sample.csv")
    command = [
        sys.executable,
        "-m",
        "riskjax",
        "fit",
        model,
        folder / "all.csv",
        "--pooling",
        "none",
        "--out",
        folder / "fit",
    ]
    cost, _ = whole_process(command, folder / "cache")
    fit = rj.load(folder / "fit")
    ours = [
        worst([np.stack([fit.by_run(name)[run].reshape(4, -1) for name in fit.links], -1)])["ess"]
        for run in range(sample)
    ]
    whole_process([sys.executable, numba_demc.__file__, model, folder / "sample.csv", folder / "theirs.npz"], None)
    with np.load(folder / "theirs.npz") as saved:
        theirs, seconds = (
            [worst([draws])["ess"] for draws in saved["draws"]],
            saved["seconds"].mean() * 2 * people / os.cpu_count(),
        )
    speed = [
        {
            "contender": "riskjax",
            **cost,
            "median_ess": np.median(ours),
            "lowest_ess": min(ours),
            "converged": fit.converged,
        },
        {
            "contender": "Numba and DE-MCMC",
            "seconds": seconds,
            "median_ess": np.median(theirs),
            "lowest_ess": min(theirs),
        },
    ]
    for row in speed:
        row |= {
            f"times, {key}": row[key] / row["seconds"] / (speed[1][key] / seconds)
            for key in ("median_ess", "lowest_ess")
        }

    estimates = fit.subjects().merge(data.truth.melt(["subject", "session"], var_name="parameter", value_name="truth"))
    recovery = [
        {
            "parameter": name,
            "correlation": rows["mean"].corr(rows["truth"]),
            "rank_correlation": rows["mean"].corr(rows["truth"], method="spearman"),
            "coverage": rows["truth"].between(rows["hdi_low"], rows["hdi_high"]).mean(),
        }
        for name, rows in estimates.groupby("parameter", sort=False)
    ]
    m = rj.thesis.simulated_m(fit)
    return {
        f"{model}: speed": speed,
        f"{model}: recovery": recovery,
        f"{model}: M": [{"mean_m": m["observed"].mean(), **m.attrs}],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["plum", "plum_rt"])
    parser.add_argument("--people", type=int, default=82, help="each plays two blocks")
    parser.add_argument("--sample", type=int, default=12, help="the blocks that the baseline fits; an even number")
    parser.add_argument("--out", help="a JSON file")
    a, tables = parser.parse_args(), {}
    for model in a.models:
        with tempfile.TemporaryDirectory() as folder:
            tables |= race(model, a.people, a.sample, Path(folder))
    report(tables, a.out)

"""`riskjax fit` beside plain NumPyro and, where CmdStan is installed, hBayesDM's Stan program.

Each is timed as a whole process, compilation included (Stan's is not). ArviZ judges all the draws.
"""

import argparse
import importlib.util
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import report, whole_process, worst

BASELINES = Path(__file__).parent / "baselines"
CONTENDERS = ("cold", "warm", "numpyro", "stan")
PREPARE = """
import sys, riskjax as rj
from riskjax.io import write_csv
out, model, people, sessions, *files = sys.argv[1:]
data = rj.read(files) if files else rj.simulate(model, people=int(people or 40), sessions=int(sessions))
write_csv(data.select(subjects=data.subjects[: int(people) if people else None]).trials, out)
"""


def largest_gap(ours, theirs):
    """Between the two posteriors' means of any group quantity, in posterior SDs. `theirs` is the hand-written ORL's."""
    theirs = dict(theirs, sigma=np.stack([theirs[f"sigma{index}"] for index in range(5)], axis=2))
    gaps = []
    for name, other in {"mu": "mu", "sigma": "sigma", "parameter_r": "parameter_r", "retest_r": "r"}.items():
        if name in ours:
            own = ours[name].transpose("chain", "draw", "parameter", ..., missing_dims="ignore").to_numpy()
            gaps += [np.abs(own.mean((0, 1)).ravel() - theirs[other].mean((0, 1)).ravel()) / own.std((0, 1)).ravel()]
    return np.concatenate(gaps).max()


def race(
    model,
    files=(),
    people=None,
    sessions=1,
    contenders=CONTENDERS,
    baseline=(4, 1000),
    seed=0,
    patience=None,
    priors=None,
):
    import xarray as xr

    rows = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data, draws = folder / "data.csv", folder / "draws.npz"
        # In a process of its own, so that this one holds no GPU memory while the others run.
        whole_process([sys.executable, "-c", PREPARE, data, model, people or "", sessions, *files], folder / "setup")
        for label in ("cold", "warm")[: 2 if "warm" in contenders else "cold" in contenders]:
            out = folder / label
            command = [
                sys.executable,
                "-m",
                "riskjax",
                "fit",
                model,
                *(files if files and not people else [data]),
            ]
            cost, _ = whole_process(
                [*command, "--out", out, "--seed", seed, *["--priors", priors] * bool(priors)], folder / "cache"
            )
            with xr.open_datatree(out / "fit.nc") as fit:
                posterior = fit["posterior"].to_dataset().load()
            rows[f"riskjax, {label} cache"] = cost | worst(posterior.data_vars.values())
        commands = {}
        if "numpyro" in contenders:
            commands["NumPyro"] = [BASELINES / "numpyro_nuts.py", model, data, draws, *baseline, priors or ""]
        has_stan = os.environ.get("CMDSTAN") and importlib.util.find_spec("cmdstanpy")
        if "stan" in contenders and has_stan and priors and model == "orl" and sessions == 1:
            whole_process([sys.executable, BASELINES / "stan_orl.py", "build", folder / "stan"], None)
            commands["hBayesDM in Stan"] = [BASELINES / "stan_orl.py", "fit", folder / "stan", data, draws]
        for label, command in commands.items():
            limit = patience if label == "NumPyro" else None
            cost, output = whole_process([sys.executable, *command], folder / "empty", patience=limit)
            if output is None:
                rows[label] = cost | {"ess": baseline[0] * baseline[1], "stopped": "as if every draw were independent"}
                continue
            with np.load(draws) as saved:
                rows[label] = cost | worst(saved.values())
                if (model, label) == ("orl", "NumPyro") and len(rows) > 1:
                    rows[label]["largest_gap"] = largest_gap(posterior, saved)
    for row in rows.values():
        row["ess_per_second"] = row["ess"] / row["seconds"]
    for label in commands:
        for row in rows.values():
            row[f"times {label}"] = row["ess_per_second"] / rows[label]["ess_per_second"]
    return [{"model": model, "contender": label} | row for label, row in rows.items()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", help="by default, a simulated cohort")
    parser.add_argument("--model", nargs="+", default=["orl"])
    parser.add_argument("--people", type=int, help="how many to simulate (default 40), or to take from the files")
    parser.add_argument("--sessions", type=int, default=1, help="how many to simulate")
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--baseline", nargs=2, type=int, default=(4, 1000), metavar=("CHAINS", "DRAWS"))
    parser.add_argument("--patience", type=float, help="the seconds after which NumPyro is stopped")
    parser.add_argument("--priors", choices=["hbayesdm"], help="the published model on every side; Stan needs it")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", help="a JSON file")
    a = parser.parse_args()
    options = a.files, a.people, a.sessions, a.only, a.baseline, a.seed, a.patience, a.priors
    rows = [row for model in a.model for row in race(model, *options)]
    report({"race": rows}, a.out)

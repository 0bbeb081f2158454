"""hBayesDM's ORL program on CmdStan: 4 parallel chains of 1,000 + 1,000, with hBayesDM's own settings.

The program is GPL. It is downloaded from hBayesDM's PyPI package when needed and is no part of riskjax.

    python stan_orl.py build FOLDER
    python stan_orl.py fit FOLDER TIDY_CSV OUT_NPZ
"""

import re
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
from cmdstanpy import CmdStanModel


def build(folder):
    folder.mkdir(parents=True, exist_ok=True)
    download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", folder, "hbayesdm==1.1.1"]
    subprocess.run(download, check=True)
    with tarfile.open(next(folder.glob("hbayesdm-*.tar.gz"))) as package:
        member = next(name for name in package.getnames() if name.endswith("/igt_orl.stan"))
        program = package.extractfile(member).read().decode()
    program = re.sub(r"#include.*", "", program)
    # Stan 2.33 replaced `real x[N];` by `array[N] real x;`.
    program = re.sub(r"\b((?:int|real)(?:<[^>]*>)?) +(\w+)\[([^\]]*)\];", r"array[\3] \1 \2;", program)
    (folder / "orl.stan").write_text(program)
    CmdStanModel(stan_file=folder / "orl.stan")


def fit(folder, table, out):
    trials = pd.read_csv(table, dtype={"subject": str})
    trials["position"] = trials.groupby("subject").cumcount()
    trials["net"] = (trials["gain"] - trials["loss"]) / 100
    choice, net = (trials.pivot(index="subject", columns="position", values=v) for v in ("choice", "net"))
    data = {
        "N": len(choice),
        "T": choice.shape[1],
        "Tsubj": choice.count(axis=1).to_numpy(),
        "choice": choice.fillna(-1).to_numpy(int),
        "outcome": net.fillna(0).to_numpy(),
        "sign_out": np.sign(net.fillna(0).to_numpy()),
    }
    model = CmdStanModel(exe_file=folder / "orl")
    result = model.sample(data, chains=4, parallel_chains=4, adapt_delta=0.95, seed=0, show_progress=False)
    names = ("mu_pr", "sigma", "Arew", "Apun", "K", "betaF", "betaP")
    np.savez(out, **{name: result.stan_variable(name).reshape(4, 1000, -1) for name in names})


if __name__ == "__main__":
    {"build": build, "fit": fit}[sys.argv[1]](*map(Path, sys.argv[2:]))

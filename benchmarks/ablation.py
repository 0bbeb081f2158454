"""What each part of the blocked sampler is worth: the same posterior, sampled with that part changed.

Every variant gets the same sweeps. The figures are effective draws a CPU second of sampling, for the worst of the
group's quantities and of the people's, as the geometric mean over seeds.
"""

import argparse
import time
from dataclasses import replace

import numpy as np
import pandas as pd
from measure import report

from riskjax.fitting.posterior import Posterior
from riskjax.fitting.setup import GROUP_VARIABLES, set_up
from riskjax.inference import blocked
from riskjax.inference.config import Config
from riskjax.inference.progress import progress_bar
from riskjax.inference.request import Request
from riskjax.io import read

VARIANTS = {
    "default": {},
    "no transport": {"transports": 0},
    "twice the transports": {"transports": 2},
    "no focus on slow axes": {"focus": 0.0},
    "no overrelaxation": {"overrelaxation": 0.0},
    "no reweighting": {"reweightings": 0},
    "no random walk": {"independent": 0.9999},
    "no wide component": {"wide": 1e-12},
    "short warm-up": {"thoroughness": 0.0},
    "six components": {"components": 6},
}


def measured(setup, config, sweeps, seed):
    request = Request(np.random.default_rng(seed), 1000, 1, 50, (), progress_bar(False), config)
    sampler = blocked.Sampler(setup.problem, request)
    sampler.warm_up()
    began = time.process_time()
    sampler.sample(sweeps)
    seconds, found = time.process_time() - began, Posterior.of(setup, sampler.round())
    ess = pd.Series({name: np.nanmin(one.mixing.ess_bulk) for name, one in found.variables.items()})
    group = ess.index.isin(GROUP_VARIABLES)
    return {
        "group": ess[group].min() / seconds,
        "people": ess[~group].min() / seconds,
        "accepted": found.run.acceptance["people"],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("file")
    parser.add_argument("--people", type=int, help="the first so many")
    parser.add_argument("--priors", choices=["hbayesdm"])
    parser.add_argument("--only", nargs="+", choices=VARIANTS, default=VARIANTS)
    parser.add_argument("--sweeps", type=int, default=30)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--out", help="a JSON file")
    a = parser.parse_args()
    cohort = read(a.file)
    setup, rows = set_up(a.model, cohort.select(subjects=cohort.subjects[: a.people]), priors=a.priors), []
    for name in a.only:
        runs = pd.DataFrame(
            measured(setup, replace(Config(), **VARIANTS[name]), a.sweeps, seed) for seed in range(a.seeds)
        )
        rows.append({"variant": name, **np.exp(np.log(runs).mean())})
        print(*rows[-1].values(), flush=True)
    report({"ablation": rows}, a.out)

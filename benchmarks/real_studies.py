"""Are a study's intervals honest on real people?

Studies of 40 are cut from a large real cohort, and split into random groups. No group effect is then real, and the
whole cohort's `mu` and `sigma`, as populations.py fitted them, are the truth. Fits keep 400 draws from one round.
"""

import argparse

import numpy as np
import pandas as pd
from cohorts import large
from measure import report

import riskjax as rj
from riskjax.fitting import call
from riskjax.inference.config import Config
from riskjax.inference.threads import in_parallel

# So few draws need fewer chains, each of which has to be burnt in.
SHORT = {
    "draws": 100,
    "max_rounds": 1,
    "config": Config(lanes=80, window=400, longest_window=400, thoroughness=0, scouts=16),
}


def fitted(agent, cohort, priors, seed):
    people = np.random.default_rng(seed).choice(cohort.subjects, 40, replace=False)
    groups = pd.DataFrame({"subject": people, "group": ["a", "b"] * 20})
    setup = call.set_up(agent, cohort.select(subjects=people), priors=priors, formula="~ group", covariates=groups)
    return call.sample(setup, seed=seed, progress=False, **SHORT)


def study(agent, cohort, priors, seed):
    rows = fitted(agent, cohort, priors, seed).group().query("scale == 'latent'")
    typical = {one.name: dict(zip(("mu", "sigma"), one.typical, strict=True)) for one in agent.parameters}
    truth = pd.Series([typical[row.parameter].get(row.quantity, 0) for row in rows.itertuples()], rows.index)
    return rows.assign(covers=truth.between(rows["hdi_low"], rows["hdi_high"]))


def table(folder, model, priors, studies):
    agent = rj.agent(model)
    cohort, _ = large(folder, agent.task.name)
    rows = pd.concat(in_parallel(lambda seed: study(agent, cohort, priors, seed), range(studies)))
    shares = rows.pivot_table("covers", "parameter", "quantity", sort=False)
    shares = shares.assign(false_effects=1 - shares.pop("effect"), ess=rows.groupby("parameter")["ess_bulk"].median())
    shares.loc["all"] = shares.mean()
    return shares.reset_index().assign(model=model, priors=priors or "default", studies=studies)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="of public data")
    parser.add_argument("--models", nargs="+", default=["orl", "pvl_decay", "vse", "par4", "ewmv"])
    parser.add_argument("--priors", choices=["hbayesdm"])
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--out", help="a JSON file")
    a = parser.parse_args()
    report({"studies": pd.concat(table(a.folder, model, a.priors, a.studies) for model in a.models)}, a.out)

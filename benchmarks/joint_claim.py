"""Does a joint fit recover a correlation between tasks that two-stage estimates understate?

In each study one pair of parameters has the true correlation `--r`, and every other pair across the tasks has none.
So that it can be so, the other parameters are independent of that pair. Fits keep 400 draws.
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from measure import report
from real_studies import SHORT

import riskjax as rj
from riskjax.analysis.correlation import correlate
from riskjax.fitting import call
from riskjax.inference.threads import in_parallel


def study(seed, a):
    def fit(model, cohort):
        return call.sample(call.set_up(model, cohort), seed=seed, progress=False, **SHORT)

    agent, pair = rj.agent(a.model), tuple(a.pair)
    apart = {(one, other): 0 for one, other in product(agent.names, pair) if one not in pair}
    data = rj.simulate(agent, people=a.people, parameter_r=apart | {pair: a.r}, seed=seed)
    joint = fit(agent, data).parameter_correlations().set_index(["first", "second"])
    first, second = (
        {
            f"{one.name}.{own.name}": pd.Series(own.link.inverse(alone.by_run(own.name)).clip(-30, 30).mean(axis=1))
            for own in one.parameters
        }
        for one in agent.parts
        for alone in [fit(one, data.parts[one.task.name])]
    )
    rows = []
    for names in product(first, second):
        r, low, high = joint.loc[names, ["mean", "hdi_low", "hdi_high"]]
        two_stage = correlate(first[names[0]], second[names[1]], np.random.default_rng(seed))
        found = {"joint": {"r": r, "low": low, "high": high}, "two-stage": two_stage}
        rows += [own | {"approach": name, "truth": a.r * (names == pair)} for name, own in found.items()]
    print(pd.DataFrame(rows)[["approach", "truth", "r", "low", "high"]].to_csv(header=False), end="", flush=True)
    return pd.DataFrame(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="orl+par2")
    parser.add_argument("--pair", nargs=2, default=["orl.a_pun", "par2.gamma"])
    parser.add_argument("--r", type=float, default=0.5)
    parser.add_argument("--people", type=int, default=100)
    parser.add_argument("--studies", type=int, default=50)
    parser.add_argument("--out", help="a JSON file")
    a = parser.parse_args()
    rows = pd.concat(in_parallel(lambda seed: study(seed, a), range(a.studies)))
    rows = rows.assign(bias=rows["r"] - rows["truth"], coverage=rows["truth"].between(rows["low"], rows["high"]))
    rows = rows.assign(width=rows["high"] - rows["low"], excludes_0=rows["low"] * rows["high"] > 0)
    report(
        {
            "claim": rows.groupby(["truth", "approach"])[["bias", "coverage", "width", "excludes_0"]]
            .mean()
            .reset_index()
        },
        a.out,
    )

"""Does a joint fit recover a correlation between tasks that two-stage estimates understate?

In each study one pair of parameters has the true correlation `--r`, and every other pair across the tasks has none. The
other parameters are independent of that pair, or no correlation matrix would allow this. Fits keep 400 draws.
"""

import argparse
from itertools import product

import pandas as pd
from measure import report
from real_studies import SHORT

import riskjax as rj
from riskjax.fitting import call
from riskjax.inference.threads import in_parallel


def study(seed, a):
    apart = {(one, other): 0 for one, other in product(a.pair, rj.agent(a.model).names) if one != other}
    data = rj.simulate(
        a.model, people=a.people, parameter_r=apart | {tuple(a.pair[::-1]): a.r, tuple(a.pair): a.r}, seed=seed
    )
    table = rj.cross_task(call.sample(call.set_up(a.model, data), seed=seed, progress=False, **SHORT))
    table["truth"] = a.r * (table[["first", "second"]] == a.pair).all(axis=1)
    print(seed, *table.query("truth > 0")[["r", "low", "high"]].round(3).to_numpy().ravel(), flush=True)
    return table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="orl+par4")
    parser.add_argument("--pair", nargs=2, default=["orl.a_pun", "par4.gamma"])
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

"""Does a joint fit recover test-retest correlations that two-stage estimates understate?

Studies have the size of Sullivan-Toole et al.'s (50 people, of whom 46 return), and their joint estimates as
the truth in `simulate`'s default population. With --null the true correlations are 0.
Fits keep 400 draws, enough for a mean and an interval.
"""

import argparse

import numpy as np
import pandas as pd
from measure import report
from real_studies import SHORT

import riskjax as rj
from riskjax.analysis.correlation import correlate
from riskjax.fitting import call
from riskjax.inference.threads import in_parallel

TRUTH = {"a_rew": 0.73, "a_pun": 0.67, "k": 0.78, "beta_f": 0.64, "beta_p": 0.82}


def study(seed, truth):
    everyone = rj.simulate("orl", people=50, sessions=2, retest_r=truth, seed=seed)
    absent = (everyone.trials["session"] == 2) & everyone.trials["subject"].isin(everyone.subjects[46:])
    data = rj.Cohort("igt", everyone.trials[~absent].reset_index(drop=True))

    def fit(cohort):
        return call.sample(call.set_up("orl", cohort), seed=seed, progress=False, **SHORT)

    for row in fit(data).reliability().itertuples():
        yield {
            "approach": "joint",
            "parameter": row.parameter,
            "r": row.mean,
            "low": row.hdi_low,
            "high": row.hdi_high,
        }
    fits = (fit(data.select(sessions=[session])) for session in (1, 2))
    first, second = (one.subjects().pivot(index="subject", columns="parameter", values="mean") for one in fits)
    for name in truth:
        yield {"approach": "two-stage", "parameter": name} | correlate(
            first[name], second[name], np.random.default_rng(seed)
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--null", action="store_true")
    parser.add_argument("--out", help="a JSON file")
    a = parser.parse_args()
    truth = dict.fromkeys(TRUTH, 0.0) if a.null else TRUTH
    rows = pd.DataFrame(
        row for found in in_parallel(lambda seed: list(study(seed, truth)), range(a.studies)) for row in found
    )
    rows["truth"] = rows["parameter"].map(truth)
    rows = rows.assign(bias=rows["r"] - rows["truth"], coverage=rows["truth"].between(rows["low"], rows["high"]))
    rows = rows.assign(width=rows["high"] - rows["low"], excludes_0=rows["low"] * rows["high"] > 0)
    columns = ["truth", "bias", "coverage", "width", "excludes_0"]
    report({"claim": rows.groupby(["approach", "parameter"], sort=False)[columns].mean().reset_index()}, a.out)

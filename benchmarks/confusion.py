"""Whether a model's parameters come back, and whether `compare` picks it: a cohort is simulated from each model.

With models of unlike cost, a cohort's people are a cheaper sample than many cohorts, so `wins` counts people.
"""

import argparse

import pandas as pd
from measure import report

import riskjax as rj


def contest(model, models, people, seed):
    data = rj.simulate(model, people=people, seed=seed)
    found = rj.compare(models, data, seed=seed)
    table = found.table.set_index("model")
    estimates = found.fit(model).subjects().merge(data.truth.melt(["subject", "session"], var_name="parameter"))
    recovery = [
        {
            "model": model,
            "parameter": name,
            "rank_correlation": rows["mean"].corr(rows["value"], method="spearman"),
            "coverage": rows["value"].between(rows["hdi_low"], rows["hdi_high"]).mean(),
        }
        for name, rows in estimates.groupby("parameter", sort=False)
    ]
    print(model, found, pd.DataFrame(recovery).round(2), sep="\n", flush=True)
    return table.drop("chance").reset_index().assign(generated_by=model), pd.DataFrame(recovery)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["orl", "pvl_delta", "pvl_decay", "vpp", "ev", "vse"])
    parser.add_argument("--people", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", help="a JSON file")
    a = parser.parse_args()
    tables, recoveries = zip(*(contest(model, a.models, a.people, a.seed) for model in a.models), strict=True)
    report({"confusion": pd.concat(tables), "recovery": pd.concat(recoveries)}, a.out)

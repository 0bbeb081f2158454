"""With random groups of real people, how often do a t test of the exports and a Bayes factor show a difference?"""

import argparse

import pandas as pd
import scipy.stats
from cohorts import large
from measure import report
from real_studies import fitted

import riskjax as rj
from riskjax.inference.threads import in_parallel


def study(agent, cohort, seed):
    fit = fitted(agent, cohort, None, seed)
    knowing = fit.subjects().pivot(index="subject", columns="parameter", values="mean").reset_index()

    def rejects(table):
        a, b = (rows[agent.names] for _, rows in table.groupby("group"))
        return scipy.stats.ttest_ind(a, b, equal_var=False).pvalue < 0.05

    factors = fit.effects()["bf10"]
    tests = {"t_wide": rejects(rj.wide(fit)), "t_subjects": rejects(knowing.merge(fit.covariates))}
    return pd.DataFrame(
        tests | {"bf_above_3": factors > 3, "bf_below_third": factors < 1 / 3, "bf_blank": factors.isna()}
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="of public data")
    parser.add_argument("--model", default="orl")
    parser.add_argument("--studies", type=int, default=60)
    parser.add_argument("--out", help="a JSON file")
    a = parser.parse_args()
    agent = rj.agent(a.model)
    rows = pd.concat(
        in_parallel(lambda seed: study(agent, large(a.folder, agent.task.name)[0], seed), range(a.studies))
    )
    report({"random_labels": [rows.mean().to_dict() | {"tests": len(rows)}]}, a.out)

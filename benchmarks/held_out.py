"""Does the correlated population predict new people better than the independent one?

Each is fitted to every other person of a large real cohort, and scores the rest with their parameters integrated out.
"""

import argparse

import numpy as np
from cohorts import large
from measure import report
from scipy.special import logsumexp

import riskjax as rj
from riskjax.analysis import drawn
from riskjax.fitting.setup import set_up
from riskjax.inference import marginal
from riskjax.inference.chains import Chains
from riskjax.inference.progress import progress_bar
from riskjax.inference.request import Request


def scores(model, fitted, new, correlated):
    fit = rj.fit(model, fitted, correlated=correlated, draws=100, max_rounds=1)
    chains = Chains(
        set_up(model, new).problem,
        Request(np.random.default_rng(0), 100, 1, 0, (), progress_bar(False)),
        1,
        group_known=True,
    )
    estimates = marginal.log_marginals(chains, drawn.groups(fit, drawn.spaced(fit, 40)))
    return logsumexp(estimates, axis=(0, 2), b=1 / 80)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="of public data")
    parser.add_argument("--models", nargs="+", default=["orl", "par4"])
    parser.add_argument("--out", help="a JSON file")
    a, rows = parser.parse_args(), []
    for model in a.models:
        cohort, _ = large(a.folder, rj.agent(model).task.name)
        halves = [cohort.select(subjects=cohort.subjects[first::2]) for first in (0, 1)]
        gain = scores(model, *halves, True) - scores(model, *halves, False)
        rows.append({"model": model, "people": len(gain), "gain": gain.sum(), "se": gain.std() * len(gain) ** 0.5})
    report({"held_out": rows}, a.out)

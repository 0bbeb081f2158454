"""Simulation-based calibration: with truths drawn from the prior, their ranks among the draws are uniform."""

import argparse

import numpy as np
import pandas as pd
import scipy.stats
from measure import report
from real_studies import SHORT

import riskjax as rj
from riskjax.analysis.simulation import numbered_runs
from riskjax.fitting import call
from riskjax.inference.threads import in_parallel

BINS = 10


def from_prior(rng, agent, sessions):
    """The latent mu and sigma [session, parameter], retest_r [parameter] and C, by SciPy's generators."""
    means, (spreads,) = (
        np.array([getattr(one.priors, part).arguments for one in agent.parameters]).T for part in ("mu", "sigma")
    )
    size = len(spreads)
    # The correlations of a Wishart matrix with one more degree of freedom than rows are LKJ(1).
    scatter = np.atleast_2d(scipy.stats.wishart(size + 1, np.eye(size)).rvs(random_state=rng))
    c = scatter / np.sqrt(np.outer(np.diag(scatter), np.diag(scatter)))
    return (
        rng.normal(*means, (sessions, size)),
        np.abs(rng.normal(0, spreads, (sessions, size))),
        rng.uniform(-1, 1, size),
        c,
    )


def ranks(agent, people, sessions, seed):
    """For each quantity, the share of draws below the truth in one cohort."""
    rng, runs = np.random.default_rng(seed), numbered_runs(people, sessions)
    mu, sigma, r, c = from_prior(rng, agent, sessions)
    noise = rng.multivariate_normal(np.zeros(len(r)), c, (people, sessions))
    if sessions == 2:
        noise = np.cos(np.arcsin(r) / 2) * noise + np.sin(np.arcsin(r) / 2) * noise[:, ::-1]
    latent = (mu + sigma * noise).reshape(-1, len(r))
    truth = runs.assign(**{one.name: one.link(z) for one, z in zip(agent.parameters, latent.T, strict=True)})
    data = rj.simulate(agent, params=truth, seed=seed)
    fit, found = call.sample(call.set_up(agent, data), seed=seed, progress=False, **SHORT), {}
    for index, name in enumerate(agent.names):
        truths = {"mu": mu[-1, index], "sigma": sigma[-1, index]} | ({"retest_r": r[index]} if sessions > 1 else {})
        for quantity, value in truths.items():
            draws = fit.variable(quantity).sel(parameter=name).isel(session=-1, missing_dims="ignore")
            found[f"{quantity} of {name}"] = float((draws < value).mean())
        # float32 rounds values near the end of a range together, so ties are broken at random.
        draws, value = fit.by_run(name)[0], np.float32(truth[name][0])
        found[f"one person's {name}"] = (draws < value).mean() + rng.random() * (draws == value).mean()
    below = (fit.variable("parameter_r") < c[np.triu_indices(len(r), 1)]).mean(("chain", "draw"))
    found |= below.to_series().add_prefix("r of ").to_dict()
    total = rj.log_likelihood(agent, data, truth)["log_likelihood"].sum()
    return found | {"log-likelihood": (fit.by_run("responses", "log_likelihood").sum(0) < total).mean()}


def uniformity(found):
    rows = []
    for quantity, shares in found.items():
        counts = np.histogram(shares, BINS, (0, 1))[0]
        inside = np.mean(np.abs(np.array(shares) - 0.5) <= 0.475)
        rows.append(
            {
                "quantity": quantity,
                "chi_square_p": scipy.stats.chisquare(counts).pvalue,
                "in_95": inside,
                "counts": counts.tolist(),
            }
        )
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="orl")
    parser.add_argument("--cohorts", type=int, default=200)
    parser.add_argument("--people", type=int, default=8)
    parser.add_argument("--sessions", type=int, choices=(1, 2), default=1)
    parser.add_argument("--out", help="a JSON file")
    a = parser.parse_args()
    found = pd.DataFrame(
        in_parallel(lambda seed: ranks(rj.agent(a.model), a.people, a.sessions, seed), range(a.cohorts))
    )
    report({"calibration": uniformity(found)}, a.out)

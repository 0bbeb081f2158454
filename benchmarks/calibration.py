"""Simulation-based calibration: with truths drawn from the prior, their ranks among the draws are uniform."""

import argparse

import numpy as np
import scipy.stats
from measure import report

import riskjax as rj

BINS = 10


def from_prior(rng, agent, sessions):
    """The latent mu and sigma [session, parameter], and retest_r [parameter], by SciPy's generators."""
    laws = {"Normal": scipy.stats.norm, "HalfNormal": lambda sd: scipy.stats.halfnorm(0, sd)}
    laws |= {
        "HalfCauchy": lambda scale: scipy.stats.halfcauchy(0, scale),
        "Uniform": lambda a, b: scipy.stats.uniform(a, b - a),
    }

    def draw(part):
        priors = (getattr(one, part) for one in agent.parameters)
        return np.array([laws[prior.family](*prior.arguments).rvs(sessions, random_state=rng) for prior in priors]).T

    return draw("mu"), draw("sigma"), rng.uniform(-1, 1, len(agent.names))


def ranks(agent, cohorts, people, sessions, seed=0, **sampling):
    """For each quantity, the share of draws below the truth in each cohort."""
    rng, found = np.random.default_rng(seed), {}
    runs = rj.simulate(agent, people=people, sessions=sessions).truth[["subject", "session"]]
    for cohort in range(cohorts):
        mu, sigma, r = from_prior(rng, agent, sessions)
        noise = rng.normal(size=(people, sessions, len(r)))
        noise[:, 1:] = r * noise[:, :1] + np.sqrt(1 - r**2) * noise[:, 1:]
        latent = (mu + sigma * noise).reshape(-1, len(r))
        truth = runs.assign(**{one.name: one.link(z) for one, z in zip(agent.parameters, latent.T, strict=True)})
        data = rj.simulate(agent, params=truth, seed=cohort)
        fit = rj.fit(agent, data, seed=cohort, **sampling)
        for index, name in enumerate(agent.names):
            truths = {"mu": mu[-1, index], "sigma": sigma[-1, index]} | ({"retest_r": r[index]} if sessions > 1 else {})
            for quantity, value in truths.items():
                draws = fit.variable(quantity).sel(parameter=name).isel(session=-1, missing_dims="ignore")
                found.setdefault(f"{quantity} of {name}", []).append(float((draws < value).mean()))
            found.setdefault(f"one person's {name}", []).append((fit.by_run(name)[0] < truth[name][0]).mean())
        total = rj.log_likelihood(agent, data, truth)["log_likelihood"].sum()
        found.setdefault("log-likelihood", []).append((fit.by_run("responses", "log_likelihood").sum(0) < total).mean())
    return found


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
    report(
        {"calibration": uniformity(ranks(rj.agent(a.model), a.cohorts, a.people, a.sessions, draws=100, max_rounds=1))},
        a.out,
    )

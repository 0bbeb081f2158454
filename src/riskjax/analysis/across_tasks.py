"""Correlations between tasks: those of a joint fit, beside those of estimates from a fit to each task."""

from itertools import combinations, product

import pandas as pd

from riskjax.agents import joint
from riskjax.analysis import exports
from riskjax.analysis.correlation import correlate
from riskjax.cohort import KEYS
from riskjax.errors import InputError
from riskjax.fitting.problem import to_latent
from riskjax.fitting.result import Fit
from riskjax.inference.seeds import generator

# In each superchain. Monte Carlo error then lowers a correlation of means by about a hundredth.
DRAWS = 100


def _separate_estimates(fit: Fit) -> list[pd.DataFrame]:
    """For each task, people's posterior means on the latent scale."""
    tables = []
    for agent, data, span in joint.by_task(fit.agent, fit.data):
        names = dict(zip(agent.names, list(fit.links)[span], strict=True))
        alone = exports.refit(
            fit, agent, data, {own: fit.settings["priors"][name] for own, name in names.items()}, DRAWS
        )
        means = {names[one.name]: to_latent(one, alone.by_run(one.name), None).mean(axis=1) for one in agent.parameters}
        tables.append(pd.DataFrame(means, pd.MultiIndex.from_frame(data.runs[KEYS])))
    return tables


def cross_task(fit: Fit) -> pd.DataFrame:
    """For each pair of parameters of different tasks: the joint correlation, and the two-stage one.

    The joint one is of people's true latent values, with its 95% HDI. The two-stage one is Pearson's, of posterior
    means from a short fit to each task alone, with its 95% BCa interval, in each session.

    Args:
        fit: A pooled, correlated fit of a joint model.

    Examples:
        >>> both = rj.fit("good_decks+censored", rj.simulate("good_decks+censored", people=20))
        >>> rj.cross_task(both)["approach"].unique().tolist()
        ['joint', 'two-stage']
    """
    if len(fit.data.parts) < 2 or not fit.settings["correlated"]:
        raise InputError("This needs a pooled fit of a joint model, such as orl+par4, with correlated parameters.")
    table = fit.parameter_correlations().rename(columns={"mean": "r", "hdi_low": "low", "hdi_high": "high"})
    table = table[table["first"].map(fit.tasks) != table["second"].map(fit.tasks)].assign(approach="joint")
    rng, rows = generator(fit.settings["seed"]), []
    for one, other in combinations(_separate_estimates(fit), 2):
        for first, second, session in product(one, other, fit.data.sessions):
            x, y = (own[own.index.get_level_values("session") == session] for own in (one[first], other[second]))
            rows.append(
                {"first": first, "second": second, "approach": "two-stage", "session": session} | correlate(x, y, rng)
            )
    table = pd.concat([table, pd.DataFrame(rows).astype({"session": object})], ignore_index=True)
    return table[["first", "second", "approach", "session", "r", "low", "high", "n"]]

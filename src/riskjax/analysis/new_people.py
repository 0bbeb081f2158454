"""Scoring new people against the population of an earlier fit, or against a model's shipped one."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from riskjax.agents import catalogue
from riskjax.agents.agent import Agent
from riskjax.analysis import drawn, simulation
from riskjax.errors import InputError, listing
from riskjax.fitting import call
from riskjax.fitting.problem import Problem
from riskjax.fitting.result import Fit
from riskjax.parameters import normal
from riskjax.population.definition import Group


def _predicted(fit: Fit, session: Any) -> Group:
    """The mean and covariance of a new member of the fit's cohort."""
    sessions = fit.settings["sessions"]
    if not fit.pooled:
        raise InputError("This fit has no population. Fit several people with pooling='partial' first.")
    if session is not None and session not in sessions:
        raise InputError(f"The fit has no session {session!r}. It has {listing(sessions)}.")
    index = 0 if session is None else sessions.index(session)
    population, groups, size = drawn.problem(fit).population, drawn.groups(fit, drawn.spaced(fit, 400)), len(fit.links)
    means, factor = (
        population.mean(groups)[index].reshape(size, -1),
        groups.factor()[:, :, index * size : (index + 1) * size],
    )
    covariance = np.cov(means, ddof=0) + np.tensordot(
        population.member.mean(axis=1), (factor @ factor.mT).mean(axis=0), 1
    )
    return Group.of_moments(means.mean(axis=1), covariance)


def _shipped(agent: Agent) -> Group:
    if not agent.typical_source or ":" in agent.name:
        raise InputError(f"{agent.name} has no population from real people. Give a fit of your own cohort instead.")
    return simulation.as_group(simulation.population_values(agent))


def score_new(fit: Fit | str | Agent, data: Any, *, session: Any = None, **sampling: Any) -> pd.DataFrame:
    """Estimates for new people, shrunk toward a population, with their `percentile` in it.

    Args:
        fit: Each person's prior is the normal with the mean and covariance that this fit predicts for a new member of
            its whole cohort in `session` (by default the first). A model in its place gives that model's shipped
            population, whose cohort and task the column `norms` names.
        data: The new people's, in any form that `read` takes.
        session: The label of one of the fit's sessions.
        **sampling: As for `fit`. `converged` is by the rule that fits use.

    Examples:
        >>> rj.score_new(fit, rj.simulate("ev", people=1, seed=9))["percentile"].between(0, 100).tolist()
        [True, True, True]
    """
    agent = fit.agent if isinstance(fit, Fit) else catalogue.resolve(fit)
    norms = _predicted(fit, session) if isinstance(fit, Fit) else _shipped(agent)
    mean, sd = norms.coefficients[0], norms.sigma[0, 0]
    priors = {name: {"unpooled": normal(*pair)} for name, *pair in zip(agent.names, mean, sd, strict=True)}
    setup = call.set_up(agent, data, pooling="none", priors=priors)
    # The population's own links apply, and not those of a person who is fitted alone.
    new = call.sample(
        setup._replace(problem=Problem.alone(setup.problem.agent, setup.problem.encoded, norms)), **sampling
    )

    ranks = []
    for (name, link), centre, spread in zip(new.links.items(), mean, sd, strict=True):
        below = ndtr(np.sign(link.scale) * (link.inverse(new.by_run(name)) - centre) / spread).mean(axis=1)
        ranks.append(new.data.runs[["subject", "session"]].assign(parameter=name, percentile=100 * below))
    table = new.subjects().drop(columns="has_data").merge(pd.concat(ranks))
    table = table.assign(converged=~table["subject"].isin(new.diagnostics["unconverged_people"]))
    return table if isinstance(fit, Fit) else table.assign(norms=agent.typical_source)

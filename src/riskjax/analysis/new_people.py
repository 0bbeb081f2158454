"""Scoring new people against the population of an earlier fit."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from riskjax.analysis import drawn
from riskjax.errors import InputError, listing
from riskjax.fitting import call
from riskjax.fitting.problem import Problem
from riskjax.fitting.result import Fit
from riskjax.parameters import normal
from riskjax.population.definition import Group


def score_new(fit: Fit, data: Any, *, session: Any = None, **sampling: Any) -> pd.DataFrame:
    """Estimates for people who were not in `fit`, shrunk toward its population, with their `percentile` in it.

    Each person's prior is the normal with the mean and covariance that the fit predicts for a new member of the
    whole cohort in `session` (by default the first). `converged` is by the rule that fits use.
    """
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
    mean, sd = means.mean(axis=1), np.sqrt(np.diag(covariance))
    norms = Group.independent(mean[None], sd[None, None])._replace(
        correlation=np.linalg.cholesky(covariance) / sd[:, None]
    )
    priors = {name: {"unpooled": normal(*pair)} for name, *pair in zip(fit.links, mean, sd, strict=True)}
    setup = call.set_up(fit.agent, data, pooling="none", priors=priors)
    # The population's own links apply, and not those of a person who is fitted alone.
    new = call.sample(
        setup._replace(problem=Problem.alone(setup.problem.agent, setup.problem.encoded, norms)), **sampling
    )

    ranks = []
    for (name, link), centre, spread in zip(fit.links.items(), mean, sd, strict=True):
        below = ndtr(np.sign(link.scale) * (link.inverse(new.by_run(name)) - centre) / spread).mean(axis=1)
        ranks.append(new.data.runs[["subject", "session"]].assign(parameter=name, percentile=100 * below))
    table = new.subjects().drop(columns="has_data").merge(pd.concat(ranks))
    return table.assign(converged=~table["subject"].isin(new.diagnostics["unconverged_people"]))

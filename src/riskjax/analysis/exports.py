"""A row a person, with estimates that are safe to test against groups and measurements."""

import pandas as pd

from riskjax.agents.agent import Agent
from riskjax.cohort import KEYS, Cohort
from riskjax.fitting import call
from riskjax.fitting.result import Fit
from riskjax.population.priors import Choice

# In each superchain. Their means are good to about a twentieth of a posterior SD.
DRAWS = 400


def refit(fit: Fit, agent: Agent, data: Cohort, priors: Choice, draws: int) -> Fit:
    """One short round, with no group or covariate."""
    setup = call.set_up(agent, data.ungrouped(), priors=priors, correlated=fit.settings["correlated"])
    return call.sample(
        setup, seed=fit.settings["seed"], draws=min(fit.settings["draws"], draws), max_rounds=1, progress=False
    )


def wide(fit: Fit) -> pd.DataFrame:
    """Each person's covariates, and their posterior means from a fit that knows no covariate.

    Estimates from a fit with a formula are pulled toward what it predicts, so a test of them would find the formula
    again. The cohort is therefore fitted once more without it. With several sessions, a column that can change ends
    in its session's label, and is blank where that was missed.

    Args:
        fit: Any fit.

    Examples:
        >>> list(rj.wide(fit))
        ['subject', 'w', 'learning_rate', 'consistency']
    """
    blind = refit(fit, fit.agent, fit.data, fit.settings["priors"], DRAWS) if "constant_data" in fit.draws else fit
    means = blind.subjects().query("has_data").pivot(index=KEYS, columns="parameter", values="mean")
    covariates = fit.covariates.set_index(KEYS).rename(columns={name: f"{name}_covariate" for name in fit.links})
    table, columns = covariates.join(means[list(fit.links)]), {}
    for name, column in table.items():
        people = column.groupby("subject")
        if len(fit.data.sessions) == 1 or (name not in fit.links and people.nunique().max() == 1):
            columns[name] = people.first()
        else:
            columns |= {f"{name}_{session}": column.xs(session, level="session") for session in fit.data.sessions}
    return pd.DataFrame(columns).reindex(pd.Index(fit.data.subjects, name="subject")).reset_index()

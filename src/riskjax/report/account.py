"""What a model leaves out of the data that were read."""

import numpy as np
import pandas as pd

from riskjax.agents import packed
from riskjax.agents.agent import Agent
from riskjax.agents.joint import by_task
from riskjax.cohort import KEYS, Cohort
from riskjax.errors import listing
from riskjax.tasks import Bart


def _windowed(agent: Agent, cohort: Cohort) -> tuple[Agent, Cohort]:
    """Of a joint model, the part that can leave decisions out."""
    return next(((one, data) for one, data, _ in by_task(agent, cohort) if one.window), (agent, cohort))


def unscored(agent: Agent, cohort: Cohort) -> pd.DataFrame:
    """The sessions with decisions outside the agent's window of times, those that lose the largest share first."""
    agent, cohort = _windowed(agent, cohort)
    if agent.window is None:
        return pd.DataFrame(columns=[*KEYS, "decisions", "unscored"])
    encoded = packed.encode(agent, cohort)
    decisions, lost = (
        np.bincount(run, minlength=len(cohort.runs)) for run in (encoded.run, encoded.run[~encoded.scored])
    )
    table = cohort.runs[KEYS].assign(decisions=decisions, unscored=lost)
    return table.iloc[np.argsort(-lost / decisions, kind="stable")].query("unscored > 0").reset_index(drop=True)


def ceilings(agent: Agent) -> list[str]:
    tasks = [(one.name, one.task) for one in agent.parts if one.needs_ceiling and isinstance(one.task, Bart)]
    return [
        f"{name} takes {setting} = {dict(value) if isinstance(value, tuple) else value} (--set {setting}=...)."
        for name, task in tasks
        for setting in ("ceiling", "pop_rate")
        if (value := getattr(task, setting)) is not None
    ]


def lines(agent: Agent, cohort: Cohort) -> list[str]:
    agent, cohort = _windowed(agent, cohort)
    people = unscored(agent, cohort).groupby("subject", sort=False)["unscored"].sum()
    if agent.window is None or people.empty:
        return []
    encoded = packed.encode(agent, cohort)
    made = cohort.runs["subject"].iloc[encoded.run].value_counts()
    each = listing((f"{subject} {count:,} of {made[subject]:,}" for subject, count in people.items()), 30)
    return [
        f"{agent.name} scores only decisions that took {agent.window[0]:g} to {agent.window[1]:g} s "
        f"(--set window=LOW,HIGH). Unscored: {each}."
    ]

"""Trial-by-trial latent values, averaged over the posterior, for use as regressors."""

from typing import Any

import jax
import numpy as np
import pandas as pd

from riskjax.agents import packed, scans
from riskjax.agents.agent import Agent
from riskjax.analysis import drawn
from riskjax.errors import require_counts
from riskjax.fitting.result import Fit
from riskjax.inference.compilation import compiled
from riskjax.tasks.decks import DECKS

BATCH = 16


@compiled("agent")
def _mean_traces(agent: Agent, switches: Any, values: Any, trials: Any) -> Any:
    """For `values` [run, draw, parameter] and `trials` [run, trial]."""

    def one(values: Any, trials: Any) -> Any:
        return scans.trace(agent, dict(zip(agent.names, values, strict=True)), trials, switches)

    traces = jax.vmap(jax.vmap(one, in_axes=(0, None)))(values, trials)
    return jax.tree.map(lambda values: values.mean(axis=1), traces)


def latents(fit: Fit, *, draws: int = 400) -> pd.DataFrame:
    """The fit's data with a column for each latent value: its posterior mean on that trial.

    A column that ends in `_before` existed when the choice was made; one that ends in `_after` needs the
    outcome. A value per deck has a column for each deck and one for the trial's own deck (`_chosen`, or
    `_offered`). `probability_before` is that of a pump or a play. For the classic BART, whose rows are
    balloons, the values are those of the balloon's last decision.
    """
    require_counts(draws=draws)
    agent, encoded = fit.agent, packed.encode(fit.agent, fit.data)
    values = drawn.natural(fit, drawn.spaced(fit, draws)).T
    length = np.bincount(encoded.run)
    opening, order = np.cumsum(length) - length, np.argsort(-length, kind="stable")
    found, places = [], []
    for first in range(0, len(order), BATCH):
        runs = np.resize(order[first : first + BATCH], BATCH)
        position = np.arange(packed.rounded_up(int(length[runs].max())))
        source = opening[runs, None] + np.minimum(position, length[runs, None] - 1)
        trials = jax.tree.map(lambda column, source=source: column[source], encoded.trials)
        traces = jax.device_get(_mean_traces(agent.program, dict(agent.switches), values[runs], trials))
        real = (position < length[runs, None]) & (first + np.arange(BATCH) < len(order))[:, None]
        found.append(jax.tree.map(lambda values, real=real: values[real], traces))
        places.append(source[real])

    last = np.flatnonzero(np.diff(encoded.row, append=-1))
    wanted = np.argsort(np.concatenate(places))[last]
    traces = jax.tree.map(lambda *parts: np.concatenate(parts)[wanted], *found)
    own, deck = (
        ("offered", encoded.trials.deck) if hasattr(encoded.trials, "deck") else ("chosen", encoded.trials.choice)
    )
    columns = {}
    for when in ("before", "after"):
        for name, value in traces[when].items():
            if value.ndim == 1:
                columns[f"{name}_{when}"] = value
                continue
            per_deck = value.shape[1:] == (4,) and fit.data.task in ("igt", "play_pass")
            value = value.reshape(len(value), -1)
            labels = DECKS.lower() if per_deck else range(1, value.shape[1] + 1)
            columns |= {f"{name}_{label}_{when}": column for label, column in zip(labels, value.T, strict=True)}
            if per_deck:
                columns[f"{name}_{own}_{when}"] = value[np.arange(len(value)), deck[last]]
    return fit.data.trials.assign(**columns)

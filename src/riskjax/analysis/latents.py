"""Trial-by-trial latent values, averaged over the posterior, for use as regressors."""

from typing import Any

import jax
import numpy as np
import pandas as pd

from riskjax.agents import joint, packed, scans
from riskjax.agents.agent import Agent
from riskjax.analysis import drawn
from riskjax.cohort import Cohort, stacked
from riskjax.errors import require_counts
from riskjax.fitting.result import Fit
from riskjax.inference.compilation import compiled
from riskjax.tasks import Bart
from riskjax.tasks.bart import Stretch
from riskjax.tasks.decks import DECKS
from riskjax.tasks.task import Rows

BATCH = 16


@compiled("agent")
def _mean_traces(agent: Agent, switches: Any, values: Any, trials: Any) -> Any:
    """For `values` [run, draw, parameter] and `trials` [run, trial]."""

    def one(values: Any, trials: Any) -> Any:
        return scans.trace(agent, dict(zip(agent.names, values, strict=True)), trials, switches)

    traces = jax.vmap(jax.vmap(one, in_axes=(0, None)))(values, trials)
    return jax.tree.map(lambda values: values.mean(axis=1), traces)


def _traces(agent: Agent, values: np.ndarray, trials: Any, run: np.ndarray) -> Any:
    """For trials that lie end to end."""
    length = np.bincount(run)
    opening, order = np.cumsum(length) - length, np.argsort(-length, kind="stable")
    found, places = [], []
    for first in range(0, len(order), BATCH):
        runs = np.resize(order[first : first + BATCH], BATCH)
        position = np.arange(packed.rounded_up(int(length[runs].max())))
        source = opening[runs, None] + np.minimum(position, length[runs, None] - 1)
        batch = jax.tree.map(lambda column, source=source: column[source], trials)
        traces = jax.device_get(_mean_traces(agent.program, dict(agent.switches), values[runs], batch))
        real = (position < length[runs, None]) & (first + np.arange(BATCH) < len(order))[:, None]
        found.append(jax.tree.map(lambda values, real=real: values[real], traces))
        places.append(source[real])
    back = np.argsort(np.concatenate(places))
    return jax.tree.map(lambda *parts: np.concatenate(parts)[back], *found)


def _columns(traces: Any, trials: Any, of_decks: bool) -> pd.DataFrame:
    own, deck = ("offered", trials.deck) if hasattr(trials, "deck") else ("chosen", trials.choice)
    columns = {}
    for when in ("before", "after"):
        for name, value in traces[when].items():
            if value.ndim == 1:
                columns[f"{name}_{when}"] = value
                continue
            per_deck = value.shape[1:] == (4,) and of_decks
            value = value.reshape(len(value), -1)
            labels = DECKS.lower() if per_deck else range(1, value.shape[1] + 1)
            columns |= {f"{name}_{label}_{when}": column for label, column in zip(labels, value.T, strict=True)}
            if per_deck:
                columns[f"{name}_{own}_{when}"] = value[np.arange(len(value)), deck]
    return pd.DataFrame(columns)


def _decisions(balloons: pd.DataFrame, trials: Stretch, row: np.ndarray) -> pd.DataFrame:
    """A row for each decision, with its own time. A time for the whole balloon is that of its first decision."""
    table = balloons.iloc[row].reset_index(drop=True)
    table = table.assign(decision=trials.number, pump=trials.choice, pumps=trials.total, popped=trials.popped)
    opens = trials.number == 1 if "intended" not in table else (trials.number == 1) | table["intended"].notna()
    for name in ("onset", "duration"):
        times = table[name].where(opens) if name in table else pd.Series(np.nan, table.index)
        if f"{name}s" in balloons:
            each = [text.split() for text in balloons[f"{name}s"]]
            whole = np.array([len(own) for own in each]) == np.bincount(row)
            times[whole[row]] = [float(time) for own, fits in zip(each, whole, strict=True) if fits for time in own]
        table[name] = times
    if "pop_onset" in table:
        table["pop_onset"] = table["pop_onset"].where(trials.popped == 1)
    return table.drop(columns=["onset", "duration"] * bool(table["onset"].isna().all()))


def _of_task(agent: Agent, data: Cohort, values: np.ndarray, by_decision: bool) -> pd.DataFrame:
    if by_decision and isinstance(agent.task, Bart):
        trials, row = agent.task.stretches(Rows.of(data), 1)
        table = _decisions(data.trials, trials, row)
        shown = trials.ends | (table["intended"].isna() if "intended" in table else True)
    else:
        trials, _, row, _ = packed.encode(agent, data)
        table, shown = data.trials.iloc[row].reset_index(drop=True), np.diff(row, append=-1) != 0
    found = _columns(_traces(agent, values, trials, data.run_of_row[row]), trials, data.task in ("igt", "play_pass"))
    table = table.drop(columns=["onsets", "durations"], errors="ignore").assign(**found)
    return table[np.asarray(shown)].reset_index(drop=True)


def latents(fit: Fit, *, draws: int = 400, by_decision: bool = False) -> pd.DataFrame:
    """The fit's data with a column for each latent value: its posterior mean on that trial.

    A column that ends in `_before` existed when the choice was made; one that ends in `_after` needs the
    outcome. A value per deck has a column for each deck and one for the trial's own deck (`_chosen`, or
    `_offered`). `probability_before` is that of a pump or a play. A joint fit's tasks follow one another.

    Args:
        fit: Any fit.
        draws: How many posterior draws to average over.
        by_decision: Gives the classic BART a row for each pump and collect. Otherwise its rows are balloons, with the
            values at the last decision.

    Examples:
        >>> rj.latents(fit).filter(like="error").columns.tolist()
        ['prediction_error_after']
    """
    require_counts(draws=draws)
    values = drawn.natural(fit, drawn.spaced(fit, draws)).T
    tables = {
        data.task: _of_task(agent, data, values[fit.data.runs_of_task(data.task), :, span], by_decision)
        for agent, data, span in joint.by_task(fit.agent, fit.data)
    }
    return stacked(tables) if len(tables) > 1 else tables[fit.data.task]

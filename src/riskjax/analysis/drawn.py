"""A fit's draws as the arrays that analyses compute with."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from riskjax.agents import packed
from riskjax.fitting.problem import fastest_times, to_latent
from riskjax.fitting.result import Fit


def spaced(fit: Fit, count: int) -> np.ndarray:
    """The positions of `count` draws, evenly spread over the chains laid end to end."""
    sizes = fit.draws["posterior"].sizes
    return np.arange(count) * (sizes["chain"] * sizes["draw"]) // count


def natural(fit: Fit, chosen: np.ndarray | slice = slice(None)) -> np.ndarray:
    """[parameter, draw, run]."""
    return np.stack([fit.by_run(name)[:, chosen].T for name in fit.links])


def fastest(fit: Fit) -> np.ndarray | None:
    """Each run's shortest scored time, if the fit's links use it."""
    return None if fit.pooled else fastest_times(fit.agent, packed.encode(fit.agent, fit.data))


def latent(fit: Fit, values: np.ndarray) -> np.ndarray:
    """Natural values [parameter, ..., run] on the latent scale."""
    limit = fastest(fit)
    return np.stack([to_latent(one, part, limit) for one, part in zip(fit.agent.parameters, values, strict=True)])


class Populations(NamedTuple):
    """`mean` and `sd` are [draw, person, parameter, session]; `correlation` is [draw, parameter, session, session]."""

    mean: np.ndarray
    sd: np.ndarray
    correlation: np.ndarray


def populations(fit: Fit, chosen: np.ndarray) -> Populations:
    """Each person's normal distribution under some draws of a pooled fit."""

    def array(values: xr.DataArray, *dims: str) -> np.ndarray:
        data = fit.with_sessions(values) if "session" in dims else values
        missing = [dim for dim in dims if dim not in data.dims]
        stacked = data.expand_dims(missing).transpose("chain", "draw", *dims).to_numpy()
        return stacked.reshape(-1, *stacked.shape[2:])[chosen].astype(float)

    people, sessions = len(fit.data.subjects), len(fit.data.sessions)
    mean = np.repeat(array(fit.variable("mu"), "subject", "parameter", "session"), people, axis=1)
    group = np.zeros(people, int)
    if "constant_data" in fit.draws:
        group = fit.variable("sd_group", "constant_data").to_numpy()
    if fit.settings["units"]:
        design = fit.with_sessions(fit.variable("design", "constant_data")).to_numpy()
        mean += np.einsum("dqp,sqn->dnps", np.nan_to_num(array(fit.variable("effect"), "term", "parameter")), design)
    correlation = np.tile(np.eye(sessions), (len(chosen), len(fit.links), 1, 1))
    if sessions > 1:
        late, early = np.tril_indices(sessions, -1)
        r = array(fit.variable("retest_r"), "parameter", "session_pair")
        correlation[..., late, early] = correlation[..., early, late] = r
    return Populations(mean, array(fit.variable("sigma"), "group", "parameter", "session")[:, group], correlation)

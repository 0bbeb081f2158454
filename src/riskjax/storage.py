"""A fit as one netCDF file. It holds arrays and JSON text only, so opening it runs no code."""

import io
from os import PathLike
from pathlib import Path

import xarray as xr

from riskjax import files
from riskjax.agents.agent import Agent
from riskjax.errors import InputError
from riskjax.posterior import FORMAT
from riskjax.result import Fit

_GROUPS = ("posterior", "log_likelihood", "r_hat", "ess_bulk", "observed_data")


def write(fit: Fit, path: Path) -> None:
    # HDF5 can crash the process when a disk fills under it; Python raises OSError.
    buffer = io.BytesIO()
    fit.draws.to_netcdf(buffer, engine="h5netcdf")
    path.write_bytes(buffer.getbuffer())


def save(fit: Fit, path: str | PathLike, *, overwrite: bool = False) -> None:
    with files.new_file(path, overwrite=overwrite) as temporary:
        write(fit, temporary)


def load(path: str | PathLike, *, agent: Agent | None = None) -> Fit:
    """Open a saved fit: a `fit.nc`, or the folder that holds one.

    The tables of a fit of your own agent need nothing more. To simulate from it, pass that `agent` too.
    """
    file = Path(path) / "fit.nc" if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"{file} does not exist. Give the path of a saved fit.")
    damaged = (
        f"{file} is not a whole riskjax fit: it is cut short, damaged or of another kind. Copy it again, or refit."
    )
    try:
        with xr.open_datatree(file, engine="h5netcdf") as opened:
            tree = opened.load()
        version = int(tree.attrs["riskjax_format"])
        if version <= FORMAT:
            for group in _GROUPS:
                tree[group]
            fit = Fit(tree, agent)
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(damaged) from error
    if version > FORMAT:
        raise InputError(f"{file} is in format {version}, and this riskjax reads up to {FORMAT}. Upgrade riskjax.")
    if agent is not None and agent.names != list(fit.links):
        raise InputError(f"{file} has the parameters {', '.join(fit.links)}. Pass the agent that it was fitted with.")
    return fit

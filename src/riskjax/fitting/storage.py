"""A fit as one netCDF file. It holds arrays and JSON text only, so opening it runs no code."""

import io
import json
from os import PathLike
from pathlib import Path

import xarray as xr

from riskjax.errors import InputError
from riskjax.fitting.posterior import FORMAT
from riskjax.io import files

_GROUPS = ("posterior", "log_likelihood", "r_hat", "ess_bulk", "observed_data")


def write(tree: xr.DataTree, path: Path) -> None:
    # HDF5 can crash the process when a disk fills under it; Python raises OSError.
    buffer = io.BytesIO()
    tree.to_netcdf(buffer, engine="h5netcdf")
    path.write_bytes(buffer.getbuffer())


def save(tree: xr.DataTree, path: str | PathLike, *, overwrite: bool = False) -> None:
    with files.new_file(path, overwrite=overwrite) as temporary:
        write(tree, temporary)


def read(path: str | PathLike) -> xr.DataTree:
    """A `fit.nc`, or the one in a folder."""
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
            json.loads(tree.attrs["settings"])["links"]
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(damaged) from error
    if version > FORMAT:
        raise InputError(f"{file} is in format {version}, and this riskjax reads up to {FORMAT}. Upgrade riskjax.")
    return tree

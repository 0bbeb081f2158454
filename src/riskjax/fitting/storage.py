"""A fit as one netCDF file. It holds arrays and JSON text only, so opening it runs no code."""

import io
import json
from os import PathLike
from pathlib import Path
from typing import Any

import xarray as xr

from riskjax.errors import InputError
from riskjax.fitting.formats import FORMAT, migrated
from riskjax.io import files

_GROUPS = ("posterior", "log_likelihood", "r_hat", "ess_bulk", "observed_data")


def _checked(variable: xr.Variable) -> dict[str, Any]:
    """An encoding under which HDF5 verifies every chunk.

    Zeros pass a Fletcher checksum, but are no gzip stream; at level 0, gzip only wraps the bytes. Filters skip
    strings of varying length, so text goes in as characters.
    """
    text = {"dtype": "S1"} if variable.dtype.kind in "OUT" else {}
    return {"fletcher32": True, "compression": "gzip", "compression_opts": 0} | text


def write(tree: xr.DataTree, path: Path) -> None:
    # HDF5 can crash the process when a disk fills under it; Python raises OSError.
    buffer = io.BytesIO()
    encoding = {
        node.path: {name: _checked(variable) for name, variable in node.variables.items() if variable.size}
        for node in tree.subtree
    }
    tree.to_netcdf(buffer, engine="h5netcdf", encoding=encoding)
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
    return migrated(tree)

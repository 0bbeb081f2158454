"""The kinds of file: which are read, what the others are called, and the libraries for the binary ones."""

import warnings
import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskjax.errors import InputError
from riskjax.io.layouts import CHOICE, plain
from riskjax.io.limits import check_limit

TEXT = (".csv", ".tsv", ".txt", ".iqdat", ".dat", ".tab")
JSON = (".json", ".jsonl", ".ndjson")
EXCEL = (".xlsx", ".xlsm")
PARQUET = (".parquet", ".pq")
SPSS = (".sav", ".zsav")
R_DATA = (".rda", ".rdata", ".rds")
TABLES = TEXT + EXCEL + PARQUET
READABLE = TABLES + JSON + SPSS + R_DATA

_SAVE = "Save the table as CSV or .xlsx."
# What each is called, its suffixes, how its bytes start, and what to do.
_OTHERS: tuple[tuple[str, str, tuple[bytes, ...], str], ...] = (
    ("an E-DataAid file", ".edat .edat2 .edat3 .emrg2 .emrg3", (), "Give the .txt log that E-Prime wrote beside it."),
    ("a PsychoPy pickle", ".psydat", (), "Give the .csv file that PsychoPy wrote beside it."),
    ("an Excel 97-2003 or binary workbook", ".xls .xlsb", (b"\xd0\xcf\x11\xe0",), _SAVE),
    ("an OpenDocument or Numbers spreadsheet", ".ods .numbers", (), _SAVE),
    ("a MATLAB file", ".mat", (b"MATLAB 5", b"MATLAB 7"), _SAVE),
    ("a Stata file", ".dta", (b"<stata_dta>",), _SAVE),
    ("a SAS file", ".sas7bdat .xpt", (), _SAVE),
    ("a JASP or jamovi file", ".jasp .omv", (), _SAVE),
    ("a Python pickle or NumPy file", ".pkl .pickle .npy .npz", (b"\x80\x04\x95", b"\x80\x05\x95"), _SAVE),
    ("an Arrow file", ".feather .arrow", (b"ARROW1",), _SAVE),
    ("an HDF5 or netCDF file", ".h5 .hdf5 .nc", (b"\x89HDF",), f"{_SAVE} A saved fit opens with riskjax.load."),
    ("an SQLite database", ".sqlite .db", (b"SQLite format",), _SAVE),
    ("a PDF or Word document", ".pdf .docx .doc .rtf", (b"%PDF", b"{\\rtf"), _SAVE),
    ("an image", ".png .jpg .jpeg", (b"\x89PNG", b"\xff\xd8\xff"), _SAVE),
    ("an HTML or XML document", ".html .htm .xml", (b"<!DOCTYPE", b"<!doctype", b"<html", b"<?xml"), _SAVE),
    ("a compressed archive", ".zip .gz .tgz .bz2 .xz .7z .rar .tar", (), "Unpack it first."),
    ("a zip archive or a workbook", "", (b"PK\x03\x04",), "Unpack it, or end its name in .xlsx."),
    ("a gzip archive or R data", "", (b"\x1f\x8b",), "Unpack it, or end its name in .rda or .rds."),
    ("an SPSS file", "", (b"$FL2", b"$FL3"), "End its name in .sav."),
    ("a Parquet file", "", (b"PAR1\x15",), "End its name in .parquet."),
)


def refuse_other_format(name: str, suffix: str, data: bytes) -> None:
    by_suffix = (other for other in _OTHERS if suffix in other[1].split())
    if found := next(by_suffix, None) or next((other for other in _OTHERS if data.startswith(other[2])), None):
        raise InputError(f"{name} is {found[0]}, which cannot be read as it is. {found[3]}")


def worksheets(path: Path, name: str) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Each sheet's cells and row numbers, without empty rows and columns: one stray cell spans billions."""
    from openpyxl import load_workbook

    with zipfile.ZipFile(path) as archive:
        check_limit("bytes", sum(member.file_size for member in archive.infolist()), name)
    sheets = {}
    with path.open("rb") as file, warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles
        for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()
            rows = {
                number: cells
                for number, row in enumerate(sheet.iter_rows(values_only=True), 1)
                if row and (cells := {at: v for at, v in enumerate(row) if v is not None and str(v).strip()})
            }
            used = sorted(set().union(*rows.values()))
            check_limit("bytes", 8 * len(rows) * len(used), name)
            if rows:
                grid = np.array([[cells.get(at, "") for at in used] for cells in rows.values()], dtype=object)
                sheets[sheet.title] = grid, np.array(list(rows))
    return sheets


def frames(path: Path, name: str) -> dict[str, pd.DataFrame]:
    """The tables of a Parquet, SPSS or R file, by their names."""
    suffix = path.suffix.lower()
    if suffix in PARQUET:
        from pyarrow.parquet import read_metadata

        check_limit("rows", read_metadata(path).num_rows, name)
        return {"": pd.read_parquet(path)}
    if suffix in SPSS:
        frame, about = _library("pyreadstat", f"{name} is an SPSS file").read_sav(str(path))
        for column, labels in about.variable_value_labels.items():
            if plain(column) not in CHOICE.split():  # a deck's number says more than "Left" or "Risky"
                frame[column] = [labels.get(cell, cell) for cell in frame[column]]
        return {"": frame}
    rdata = _library("rdata", f"{name} is an R data file")
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about classes, such as a tibble's
        found = {"": rdata.read_rds(path)} if suffix == ".rds" else rdata.read_rda(path)
    return _data_frames(found)


def _data_frames(objects: dict[str, Any]) -> dict[str, pd.DataFrame]:
    found = {}
    for title, value in objects.items():
        if isinstance(value, pd.DataFrame):
            found[str(title)] = value
        elif isinstance(value, dict):
            found |= {f"{title} {inner}".strip(): frame for inner, frame in _data_frames(value).items()}
    return found


def _library(module: str, what: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f"{what}, which needs {module}. Run pip install 'riskjax[formats]', or save CSV.") from None

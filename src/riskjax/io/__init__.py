"""Files in and out. The names are loaded on first use, so that `riskjax.io.options` needs no pandas.

Examples:
    >>> rj.io.write_csv(data.truth, "truth.csv")
    >>> rj.io.read_table("truth.csv").shape
    (12, 5)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from riskjax.io.reader import read
    from riskjax.io.side_tables import read_table, write_csv

__all__ = ["read", "read_table", "write_csv"]

_HOMES = {"read": "reader", "read_table": "side_tables", "write_csv": "side_tables"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

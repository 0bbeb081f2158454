"""The one exception that bad input raises."""

from collections.abc import Iterable
from typing import Any


class InputError(ValueError):
    """Something that the user supplied is wrong. The message names the place, the cause and the remedy."""


def listing(items: Iterable[Any], most: int = 10) -> str:
    """Names for a message."""
    names = [str(item) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")

"""The one exception that bad input raises."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any


class InputError(ValueError):
    """Something that the user supplied is wrong. The message names the place, the cause and the remedy.

    Examples:
        >>> rj.agent("orl", cards=60)
        Traceback (most recent call last):
        riskjax.errors.InputError: The igt task has no setting cards. It has: ...
    """


def listing(items: Iterable[Any], shown: int = 8) -> str:
    """Names for a message."""
    names = [str(item) for item in items]
    return ", ".join(names[:shown]) + (f" and {len(names) - shown:,} more" if len(names) > shown else "")


def require_counts(**counts: Any) -> None:
    for name, value in counts.items():
        if not (isinstance(value, Integral) and int(value) > 0):
            raise InputError(f"{name} is {value!r}. Give a whole number above 0.")

"""The options that settle what a file leaves ambiguous, as data for `read` and for the command line."""

import shlex
from typing import Any, NamedTuple

from riskjax.errors import InputError

TASKS = ("igt", "play_pass", "bart", "three_bag")


class Option(NamedTuple):
    """A keyword of `read`. Its default is None: decide from the data, or refuse."""

    name: str
    type: type
    choices: tuple[Any, ...] | None
    help: str

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")


OPTIONS = (
    Option(
        "payoff_unit",
        float,
        None,
        "the task's dollars per unit in the file: 0.01 for cents, 100 for IGT payoffs divided by 100",
    ),
    Option("time_unit", str, ("s", "ms"), "the unit of reaction times"),
    Option("first_deck", int, (0, 1), "the number that stands for deck A"),
    Option("loss_sign", str, ("ignore",), "take every loss by its size, where signs are mixed"),
    Option("missed", str, None, "the codes of a missed response, such as 0 or 99 or blank, with commas"),
    Option(
        "same_id",
        str,
        ("sessions", "people", "continue"),
        "what an id that starts over stands for: another session, another person, or more of one session",
    ),
    Option("repeats", str, ("first", "last"), "which row to keep of a trial that was recorded twice"),
    Option("session_order", str, None, "the sessions, earliest first, with commas; for dates, dmy or mdy"),
    Option("practice", str, None, "the column and label that mark practice, as in block=0"),
    Option("deck_order", str, ("payoffs", "file"), "what tells the decks A to D apart: their payoffs, or the file"),
    Option("pop_row", str, ("pump", "extra"), "among events, whether a pop's row is the pump that pops or follows it"),
    Option("encoding", str, None, "the encoding of text files, if not Unicode or Windows-1252"),
)


def spell(name: str, value: Any) -> str:
    """An option as typed in Python and on the command line, for messages."""
    return f"{name}={value!r} (--{name.replace('_', '-')} {shlex.quote(str(value))})"


def spell_column(name: str, theirs: str = "NAME") -> str:
    return f"columns={{{name!r}: {theirs!r}}} (--column {shlex.quote(f'{name}={theirs}')})"


def spell_ignore(name: str) -> str:
    return f"ignore_columns=[{name!r}] (--ignore-column {shlex.quote(name)})"


def check_options(given: dict[str, Any]) -> None:
    for option in OPTIONS:
        value = given[option.name]
        if value is not None and option.choices and value not in option.choices:
            allowed = " or ".join(map(repr, option.choices))
            raise InputError(f"{spell(option.name, value)} is not known. Use {allowed}.")
    unit = given["payoff_unit"]
    if unit is not None and not (isinstance(unit, int | float) and 0 < unit < float("inf")):
        raise InputError(f"{spell('payoff_unit', unit)} must be a positive number, such as 0.01 for cents.")

"""Options whose values are NAME=VALUE."""

import argparse
import ast
from typing import Any

from riskjax.errors import InputError


def pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} should be NAME=VALUE")
    return name.strip(), value


def setting(text: str) -> tuple[str, Any]:
    name, value = pair(text)
    try:
        return name, ast.literal_eval(value.strip().capitalize())
    except (SyntaxError, ValueError):
        raise argparse.ArgumentTypeError(f"{value!r} should be a number, numbers with commas, true or false") from None


def counts(text: str) -> list[int]:
    try:
        return [int(word) for word in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} should be whole numbers with commas, as in 32,64") from None


def settings(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """`pop_range.red=0,7` is one kind's value."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        name, dot, kind = key.partition(".")
        if name in found and isinstance(found[name], dict) != bool(dot):
            raise InputError(f"--set gives {name} both for all kinds and by kind. Give one or the other.")
        found[name] = found.get(name, {}) | {kind: value} if dot else value
    return found


def pair_of_parameters(text: str) -> tuple[tuple[str, ...], Any]:
    names, value = setting(text)
    both = tuple(name.strip() for name in names.split(","))
    if len(both) != 2:
        raise argparse.ArgumentTypeError(f"{text!r} should be A,B=VALUE, with the names of two parameters")
    return both, value


def pairs(command: Any, flag: str, metavar: str, text: str, kind: Any = setting) -> None:
    command.add_argument(flag, type=kind, action="append", default=[], metavar=metavar, help=f"{text}; repeatable")

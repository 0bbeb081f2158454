"""Options whose values are NAME=VALUE."""

import argparse
import ast
from typing import Any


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


def pairs(command: Any, flag: str, metavar: str, text: str, kind: Any = setting) -> None:
    command.add_argument(flag, type=kind, action="append", default=[], metavar=metavar, help=f"{text}; repeatable")

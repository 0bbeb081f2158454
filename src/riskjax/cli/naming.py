"""Models by their names on the command line, which may be those of agents in a user's own file."""

import runpy
from argparse import Namespace
from dataclasses import replace
from functools import cache
from pathlib import Path

import riskjax as rj
from riskjax.errors import InputError, listing


@cache
def _agents_in(file: str) -> dict[str, "rj.Agent"]:
    if not Path(file).is_file():
        raise InputError(f"There is no file {file}. Give the path of the Python file that defines your agent.")
    return {name: value for name, value in runpy.run_path(file).items() if isinstance(value, rj.Agent)}


def agent(arguments: Namespace, name: str) -> "rj.Agent":
    """`FILE.py:NAME` runs that file, and takes its variable NAME. Changes may follow, as they do a built-in name."""
    stem, suffix, rest = f"{name}:".partition(".py:")
    if not suffix:
        return rj.agent(name, **dict(arguments.set))
    agents, (variable, *changes) = _agents_in(f"{stem}.py"), rest.removesuffix(":").split(":")
    if variable not in agents:
        raise InputError(
            f"Write {stem}.py:NAME, where NAME is a variable that holds a riskjax.Agent. "
            f"The file has {listing(agents) if agents else 'none'}."
        )
    found = agents[variable]
    if arguments.set:
        found = replace(found, task=found.task.configured(vars(found.task) | dict(arguments.set)), options=None)
    return rj.variant(found, *changes)

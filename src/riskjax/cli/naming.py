"""Models by their names on the command line, which may be those of agents in a user's own file."""

import runpy
from argparse import Namespace
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import riskjax as rj
from riskjax.cli.values import settings
from riskjax.errors import InputError, listing


@cache
def _agents_in(file: str) -> dict[str, "rj.Agent"]:
    if not Path(file).is_file():
        raise InputError(f"There is no file {file}. Give the path of the Python file that defines your agent.")
    return {name: value for name, value in runpy.run_path(file).items() if isinstance(value, rj.Agent)}


def agent(arguments: Namespace, name: str) -> "rj.Agent":
    """`FILE.py:NAME` runs that file, and takes its variable NAME. Changes may follow, as they do a built-in name."""
    from riskjax.agents.catalogue import shared_out, split

    names, given = split(name), settings(arguments.set)
    shares = shared_out([_one(one, {}).task for one in names], given)
    parts = [_one(one, own) for one, own in zip(names, shares, strict=True)]
    return rj.joint(*parts) if len(parts) > 1 else parts[0]


def _one(name: str, given: dict[str, Any]) -> "rj.Agent":
    stem, suffix, rest = f"{name}:".partition(".py:")
    if not suffix:
        return rj.agent(name, **given)
    agents, (variable, *changes) = _agents_in(f"{stem}.py"), rest.removesuffix(":").split(":")
    if variable not in agents:
        raise InputError(
            f"Write {stem}.py:NAME, where NAME is a variable that holds a riskjax.Agent. "
            f"The file has {listing(agents) if agents else 'none'}."
        )
    found = rj.variant(agents[variable], *changes)
    return replace(found, task=found.task.configured(vars(found.task) | given), options=None) if given else found

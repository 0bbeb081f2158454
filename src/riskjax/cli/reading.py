"""The options that say how to read the data, and reading with them."""

import argparse
import sys
from pathlib import Path
from typing import Any

import riskjax as rj
from riskjax.cli import naming
from riskjax.cli.values import pair, pairs
from riskjax.errors import InputError
from riskjax.io.options import OPTIONS, TASKS


def add_options(command: argparse.ArgumentParser, flag: str = "files", *, groups: bool = False) -> None:
    text = "data files or folders" + " whose design to use" * (flag != "files")
    files = command.add_argument(flag, nargs="+", metavar="FILE", help=text)
    if groups:
        # With nargs="*", argparse would refuse files that come after an option.
        files.required = False
        text = "a group's file or folder, in place of FILE; the first is the reference"
        pairs(command, "--group", "NAME=FILE", text, pair)
    group = command.add_argument_group("reading the data")
    group.add_argument("--task", help=f"{', '.join(TASKS)} or, say, igt+bart; if the columns do not show it")
    pairs(group, "--column", "OURS=YOURS", "your name for a column, as in choice=Deck", pair)
    group.add_argument(
        "--ignore-column", action="append", default=[], metavar="NAME", help="a column that means nothing; repeatable"
    )
    for option in OPTIONS:
        group.add_argument(option.flag, type=option.type, choices=option.choices, help=option.help)
    group.add_argument("--exclude", action="append", default=[], metavar="ID", help="leave a person out; repeatable")
    add_settings(group)


def add_settings(command: Any) -> None:
    text = "a setting of the task or model, as in deck_size=60, pop_range=0,127 or pop_range.red=0,7"
    pairs(command, "--set", "NAME=VALUE", text)


def read(arguments: argparse.Namespace, paths: list[str] | None) -> "rj.Cohort":
    out, groups = getattr(arguments, "out", None), dict[str, list[str]]()
    for name, path in getattr(arguments, "group", ()):
        groups.setdefault(name, []).append(path)
    if bool(paths) == bool(groups):
        raise InputError("Give either the data's files, or --group NAME=FILE for each group.")
    source, paths = paths or groups, paths or [path for own in groups.values() for path in own]
    if out and (inside := [path for path in paths if Path(path).resolve().is_relative_to(Path(out).resolve())]):
        raise InputError(f"{inside[0]} is data, and --out {out} would replace it. Put the results somewhere else.")
    names = "task", *(option.name for option in OPTIONS)
    options = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    model = getattr(arguments, "model", None) or getattr(arguments, "models", "").partition(",")[0]
    if "+" in model and len((agent := naming.agent(arguments, model)).parts) > 1:
        options.setdefault("task", agent.task.name)
    cohort = rj.read(source, columns=dict(arguments.column) or None, ignore_columns=arguments.ignore_column, **options)
    cohort = cohort.select(exclude=arguments.exclude)
    print(cohort.account(), file=sys.stderr)
    return cohort

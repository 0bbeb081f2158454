"""The command line's grammar. It imports nothing heavy, so that help and usage errors come at once."""

import argparse
from typing import Any

from riskjax.cli import reading
from riskjax.cli.values import counts, pair, pair_of_parameters, pairs
from riskjax.version import __version__

METHODS = ("held_out_people", "later_trials", "next_session", "bpic", "loo")


def _output(command: argparse.ArgumentParser, metavar: str = "DIR", text: str = "a new folder for the results") -> None:
    command.add_argument("--out", required=text.startswith("a new"), metavar=metavar, help=text)
    command.add_argument("--overwrite", action="store_true", help="replace an earlier result there")
    command.add_argument("--seed", type=int, default=0, help="the same seed gives the same result (default 0)")


def _independent(command: Any) -> None:
    text = "a person's parameters do not correlate"
    command.add_argument("--independent", dest="correlated", action="store_const", const=False, help=text)


def _sampling(command: argparse.ArgumentParser, *, pooling: bool = True, prior: bool = True) -> None:
    group = command.add_argument_group("fitting")
    if pooling:
        group.add_argument("--pooling", choices=("partial", "none"), help="hierarchical, or each person alone")
    group.add_argument("--sampler", choices=("auto", "nuts", "de"), help="default auto, the fastest")
    group.add_argument("--draws", type=int, help="kept in each of four chains (default 1000)")
    group.add_argument("--max-rounds", type=int, help="the cap on rounds of ever longer sampling (default 5)")
    group.add_argument("--priors", choices=("hbayesdm",), help="the published priors, with independent parameters")
    _independent(group)
    if prior:
        pairs(group, "--prior", "PARAMETER.PART=PRIOR", "as in 'k.sigma=HalfNormal(0.5)'", pair)


def _figures(command: argparse.ArgumentParser) -> None:
    command.add_argument("--figures", action="store_true", help="also write each of the report's figures as a PDF")


def _study(command: argparse.ArgumentParser) -> None:
    """What `fit`, `compare` and `retest` share."""
    reading.add_options(command, groups=True)
    _output(command)
    _figures(command)
    group = command.add_argument_group("groups and covariates")
    text = "as in '~ group + age', or 'k ~ age' for one parameter; repeatable"
    group.add_argument("--formula", action="append", help=text)
    text = "a table with a subject column and the formula's, or a folder of such; repeatable"
    group.add_argument("--covariates", action="append", metavar="FILE", help=text)
    pairs(group, "--reference", "COLUMN=LEVEL", "the level of a factor that the others are compared with", pair)
    group.add_argument("--group-sd", metavar="COLUMN", help="a covariate whose groups each get their own SDs")


def _design(command: argparse.ArgumentParser) -> None:
    command.add_argument("model", metavar="MODEL")
    command.add_argument("--people", type=int, default=40, help="default 40")
    command.add_argument("--sessions", type=int, default=1, help="default 1")
    for flag, text in (
        ("--mu", "latent mean"),
        ("--sigma", "latent SD"),
        ("--retest-r", "correlation between sessions"),
    ):
        pairs(command, flag, "PARAMETER=VALUE", f"the population's {text}")
    pairs(command, "--parameter-r", "A,B=VALUE", "the population's correlation of two parameters", pair_of_parameters)
    reading.add_options(command, "--like")


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="riskjax", description="Bayesian models of the Iowa Gambling Task and the BART.")
    top.add_argument("--version", action="version", version=f"riskjax {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, text: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.")

    demo = add("demo", "simulate a cohort, fit it and write a report")
    _output(demo, text="the folder for the results (default riskjax-demo)")

    fit = add("fit", "fit a model to a cohort")
    text = (
        "one that `riskjax models` lists, or FILE.py:NAME; changes may follow, as in orl:k=0.5:lapse; orl+par4 is joint"
    )
    fit.add_argument("model", metavar="MODEL", help=text)
    _study(fit)
    _sampling(fit)
    fit.add_argument("--latents", action="store_true", help="also write trial-by-trial values, as latents.csv")
    fit.add_argument("--events", action="store_true", help="also write them for each decision, as BIDS events")
    fit.add_argument("--long-draws", action="store_true", help="also write every draw, a row each, as draws.csv")

    retest = add("retest", "run the four test-retest models on two or more sessions")
    retest.add_argument("--model", help="default orl, orl_play_pass, par4 or plum, by task")
    text = "a table with subject, perhaps session, and measures; repeatable"
    retest.add_argument("--self-reports", action="append", metavar="FILE", help=text)
    _study(retest)
    _sampling(retest, pooling=False)

    compare = add("compare", "rank models on the same data")
    compare.add_argument(
        "models", metavar="MODEL,MODEL,...", help="all is every model that suits; plum:all, the 32 variants"
    )
    compare.add_argument("--method", choices=METHODS, help="default held_out_people; without pooling, bpic")
    _study(compare)
    _sampling(compare)

    score = add("score", "print summary scores as CSV")
    score.add_argument("--by-balloon", action="store_true", help="M for each balloon of the three-bag task")
    reading.add_options(score)

    norms = add("norms", "print people's estimates and percentiles in a model's shipped population, as CSV")
    norms.add_argument("model", metavar="MODEL")
    norms.add_argument("--seed", type=int, default=0, help="default 0")
    reading.add_options(norms)

    simulate = add("simulate", "simulate a cohort as CSV")
    _design(simulate)
    _independent(simulate)
    pairs(simulate, "--param", "PARAMETER=VALUE", "a natural value for everyone, in place of a population")
    simulate.add_argument("--truth", metavar="FILE", help="also write each person's parameters")
    _output(simulate, "FILE", "the file to write (default: standard output)")

    recover = add("recover", "test a design by simulating and fitting many studies")
    _design(recover)
    recover.add_argument("--studies", type=int, default=20, help="default 20")
    recover.add_argument("--against", metavar="MODEL,...", help="rivals, for a table of model confusion")
    _output(recover)
    _sampling(recover, prior=False)

    power = add("power", "find the chance that a planned study shows an effect")
    power.add_argument("model", metavar="MODEL", nargs="?", help="for its default population")
    power.add_argument("--pilot", metavar="FIT", help="a saved fit, for its model, population and task")
    pairs(power, "--effect", "PARAMETER=D", "the true difference between two groups, in latent SDs")
    pairs(power, "--correlation", "PARAMETER=R", "in its place, the true correlation with a measure")
    text = "in each group, or in all for a correlation (default 16,32,64,128)"
    power.add_argument("--people", type=counts, metavar="N,N,...", help=text)
    power.add_argument("--trials", type=counts, metavar="N,N,...", help="or balloons; by default the task's")
    pairs(power, "--prior", "PARAMETER.PART=PRIOR", "as in 'k.effect=Normal(0, 0.5)'", pair)
    reading.add_settings(power)
    _output(power)
    _figures(power)

    add("models", "list the models and their parameters")
    return top

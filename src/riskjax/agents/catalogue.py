"""The built-in agents, by name."""

import json
from dataclasses import replace
from functools import cache
from importlib.resources import files
from itertools import combinations
from typing import Any

from riskjax.agents import plum
from riskjax.agents.agent import Agent
from riskjax.agents.classic_bart import EWMV, PAR4
from riskjax.agents.ev import EV
from riskjax.agents.good_decks import GOOD_DECKS
from riskjax.agents.orl import ORL, ORL_PLAY_PASS
from riskjax.agents.pvl import PVL_DECAY, PVL_DELTA, VPP
from riskjax.agents.variants import variant
from riskjax.agents.vse import VSE
from riskjax.cohort import Cohort
from riskjax.errors import InputError
from riskjax.tasks import ThreeBag

_FIXED = {one.name: one for one in (ORL, PVL_DELTA, PVL_DECAY, VPP, EV, VSE, GOOD_DECKS, ORL_PLAY_PASS, PAR4, EWMV)}
_FAMILIES = ("plum", "plum_rt", "plum_rt_scaled")
NAMES = (*_FIXED, *_FAMILIES)


@cache
def _with_population(name: str) -> Agent:
    """With the population of a real cohort, as benchmarks/populations.py fitted it."""
    found = json.loads(files(__package__).joinpath("populations.json").read_text("utf-8")).get(name)
    plain = _FIXED[name]
    if found is None:
        return plain
    parameters = tuple(
        replace(one, typical=(found["mu"][one.name], found["sigma"][one.name])) for one in plain.parameters
    )
    r = dict(zip(combinations(plain.names, 2), found["parameter_r"], strict=True))
    return replace(plain, parameters=parameters, typical_r=r, typical_source=found["source"])


def agent(name: str, **options: Any) -> Agent:
    """A built-in agent.

    Args:
        name: One that `riskjax models` lists; "plum:7" is variant 7 of PLUM. Changes may follow, as in
            "orl:k=0.5:lapse": see `variant`.
        **options: Settings of its task, such as `deck_size=60`. PLUM also takes `window=(0.2, 5)`, the times
            of the decisions that are scored (for a choice model, all by default), and `renormalise=False`
            for the thesis's form of the time density.
    """
    family, *changes = name.split(":")
    number = changes.pop(0) if family in _FAMILIES and changes and changes[0].isdigit() else ""
    if changes:
        return variant(agent(family + f":{number}" * bool(number), **options), *changes)
    if name in _FIXED:
        return replace(_with_population(name), task=_FIXED[name].task.configured(options), options=options)
    if family not in _FAMILIES or number not in ("", *map(str, plum.VARIANTS)):
        raise InputError(f"There is no model {name!r}. Choose from {', '.join(NAMES)}; the PLUM models take :1 to :32.")
    settings = dict(options)
    window = settings.pop("window", None if family == "plum" else plum.WINDOW)
    renormalise = bool(settings.pop("renormalise", True))
    if window is not None or family != "plum":
        if not (isinstance(window, list | tuple) and len(window) == 2 and 0 <= window[0] < window[1] <= 1e6):
            raise InputError(f"window is {window!r}. Give the shortest and longest time to score, in seconds.")
        window = (float(window[0]), float(window[1]))
    task = ThreeBag.configured(settings)
    built = plum.plum(family, int(number or plum.PLUM), task, window=window, renormalise=renormalise)
    return replace(built, name=name, options=options)


def _is_unchanged(found: Agent) -> bool:
    """Whether its name and options make it again. A built-in agent that a user has altered is their own."""
    try:
        return found == agent(found.name, **found.options or {})
    except InputError:
        return False


def resolve(model: str | Agent, cohort: Cohort | None = None) -> Agent:
    """The agent that `model` names. A built-in one takes the bags and rewards that the data show."""
    found = agent(model) if isinstance(model, str) else model
    if not isinstance(found, Agent):
        raise InputError(f"The model must be a name or a riskjax.Agent, not {type(model).__name__}.")
    if found.options is not None and not _is_unchanged(found):
        return replace(found, options=None)
    if cohort is not None and found.options is not None and cohort.task == found.task.name == ThreeBag.name:
        shown = ThreeBag.settings_shown(cohort)
        if not set(shown) <= set(found.options):
            return agent(found.name, **shown | dict(found.options))
    return found


def expand(models: Any) -> list[str | Agent]:
    """A list of models, from a list or comma-separated text; "plum:all" stands for its 32 variants."""
    expanded: list[str | Agent] = []
    for model in [name.strip() for name in models.split(",")] if isinstance(models, str) else models:
        every = isinstance(model, str) and model.split(":")[1:2] == ["all"]
        expanded += [model.replace(":all", f":{number}") for number in plum.VARIANTS] if every else [model]
    return expanded

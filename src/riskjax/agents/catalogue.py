"""The built-in agents, by name."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.resources import files
from itertools import combinations
from typing import Any

from riskjax.agents import packed, plum
from riskjax.agents.agent import Agent
from riskjax.agents.censored import CENSORED
from riskjax.agents.classic_bart import EWMV, PAR2, PAR4, PER_PUMP
from riskjax.agents.ev import EV
from riskjax.agents.good_decks import GOOD_DECKS
from riskjax.agents.heuristics import DECK_BIAS, WSLS
from riskjax.agents.joint import Joint, by_task, joined
from riskjax.agents.orl import ORL, ORL_PLAY_PASS
from riskjax.agents.pvl import PVL_DECAY, PVL_DELTA, VPP
from riskjax.agents.stl import STL, STL_DECAY
from riskjax.agents.variants import variant
from riskjax.agents.vse import VSE
from riskjax.cohort import Cohort
from riskjax.errors import InputError
from riskjax.tasks import Bart, Task, ThreeBag

_IGT = ORL, PVL_DELTA, PVL_DECAY, VPP, EV, VSE, WSLS, DECK_BIAS, GOOD_DECKS
_PLAY_PASS = [replace(variant(one, "play_pass"), name=f"{one.name}_play_pass") for one in (PVL_DELTA, PVL_DECAY, EV)]
_BART = PAR4, PAR2, PER_PUMP, EWMV, STL, STL_DECAY, CENSORED
_FIXED = {one.name: one for one in (*_IGT, ORL_PLAY_PASS, *_PLAY_PASS, *_BART)}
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


def split(name: str) -> list[str]:
    """The names of a joint model's parts. A plus in a number divides nothing."""
    return [part.strip() for part in re.split(r"\+(?!\d)", name)]


def shared_out(tasks: list[Task], options: dict[str, Any]) -> list[dict[str, Any]]:
    """Each option goes to the tasks whose agents take it. One that none takes goes to the first, which refuses it."""
    known = [{*vars(task), *("window", "renormalise") * isinstance(task, ThreeBag)} for task in tasks]
    known[0] |= set(options).difference(*known)
    return [{key: value for key, value in options.items() if key in own} for own in known]


def agent(name: str, **options: Any) -> Agent:
    """A built-in agent.

    Args:
        name: One that `riskjax models` lists; "plum:7" is variant 7 of PLUM. Changes may follow, as in
            "orl:k=0.5:lapse": see `variant`. "orl+par4" is the `joint` model of two tasks.
        **options: Settings of its task, such as `deck_size=60`. PLUM also takes `window=(0.2, 5)`, the times
            of the decisions that are scored (for a choice model, all by default), and `renormalise=False`
            for the thesis's form of the time density.

    Examples:
        >>> rj.agent("orl:k=0.5", trials=150).names
        ['a_rew', 'a_pun', 'beta_f', 'beta_p']
    """
    if len(names := split(name)) > 1:
        shares = shared_out([agent(one).task for one in names], options)
        return joined([agent(one, **own) for one, own in zip(names, shares, strict=True)])
    family, *changes = name.split(":")
    number = changes.pop(0) if family in _FAMILIES and changes and changes[0].isdigit() else ""
    if family in _FIXED:
        found = variant(_with_population(family), *changes)
        return replace(found, task=found.task.configured(options), options=options)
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
    return variant(replace(built, name=family + f":{number}" * bool(number), options=options), *changes)


def joint(*models: str | Agent) -> Agent:
    """One model of several tasks, whose parameters all correlate. Built-in ones can also be named, as "orl+par4".

    Args:
        *models: A name or an agent for each task. Their parameters are named `orl.a_rew` and so on, in this order.

    Examples:
        >>> rj.joint("ev", "censored").names
        ['ev.w', 'ev.learning_rate', 'ev.consistency', 'censored.rho', 'censored.beta']
    """
    return joined([part for model in models for part in resolve(model).parts])


def _is_unchanged(found: Agent) -> bool:
    """Whether its name and options make it again. A built-in agent that a user has altered is their own."""
    try:
        return found == agent(found.name, **found.options or {})
    except InputError:
        return False


def _fitted_to(found: Agent, cohort: Cohort) -> Agent:
    if isinstance(found, Joint):
        parts = tuple(resolve(one, data) for one, data, _ in by_task(found, cohort))
        fitted = joined(parts)
        return replace(found, agents=parts, task=fitted.task, options=None if found.options is None else fitted.options)
    if isinstance(found.task, Bart) and found.needs_ceiling and (shown := found.task.settings_shown(cohort)):
        options = None if found.options is None else {**found.options, **shown}
        return replace(found, task=found.task.configured(vars(found.task) | shown), options=options)
    if isinstance(found.task, ThreeBag) and found.options is not None:
        return agent(found.name, **ThreeBag.settings_shown(cohort) | dict(found.options))
    return found


def resolve(model: str | Agent, cohort: Cohort | None = None) -> Agent:
    """The agent that `model` names, with the ceilings, bags and rewards that the data show and its settings do not."""
    found = agent(model) if isinstance(model, str) else model
    if not isinstance(found, Agent):
        raise InputError(f"The model must be a name or a riskjax.Agent, not {type(model).__name__}.")
    if found.options is not None and not _is_unchanged(found):
        found = replace(found, options=None)
    if cohort is not None and cohort.task == found.task.name:
        return resolve(_fitted_to(found, cohort))
    return found


def suiting(cohort: Cohort) -> list[str]:
    """Every built-in model of choices that takes these data."""
    names = []
    for name in [*_FIXED, "plum"]:
        with suppress(InputError):
            packed.encode(resolve(name, cohort), cohort)
            names.append(name.replace("plum", "plum:all"))
    if not names:
        raise InputError(f"No built-in model takes these {cohort.task} data by itself. Name the models.")
    return names


def expand(models: Any, cohort: Cohort | None = None) -> list[str | Agent]:
    """A list of models, from a list or comma-separated text. "plum:all" is its 32 variants, and "all" is `suiting`."""
    expanded: list[str | Agent] = []
    for model in [name.strip() for name in models.split(",")] if isinstance(models, str) else models:
        if isinstance(model, str) and model == "all" and cohort is not None:
            expanded += expand(suiting(cohort))
        elif isinstance(model, str) and model.split(":")[1:2] == ["all"]:
            expanded += [model.replace(":all", f":{number}") for number in plum.VARIANTS]
        else:
            expanded.append(model)
    return expanded

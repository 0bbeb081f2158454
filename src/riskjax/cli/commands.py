"""Each command as a call of the library. Notes and progress go to standard error."""

import re
import sys
from argparse import Namespace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import riskjax as rj
from riskjax.cli import reading, unfinished
from riskjax.cli.naming import agent as _agent
from riskjax.cli.values import settings
from riskjax.errors import InputError
from riskjax.io import files, write_csv

if TYPE_CHECKING:
    from riskjax.fitting.setup import Setup


def _say(text: Any) -> None:
    print(text, file=sys.stderr)


def _given(arguments: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name, None)) is not None}


def _sampling(arguments: Namespace) -> dict[str, Any]:
    return _given(arguments, "seed", "sampler", "draws", "max_rounds")


def _population(arguments: Namespace) -> dict[str, Any]:
    options = _given(arguments, "pooling", "correlated", "priors")
    changes: dict[str, dict[str, str]] = {}
    for key, prior in getattr(arguments, "prior", ()):
        name, _, part = key.rpartition(".")
        changes.setdefault(name, {})[part] = prior
    if changes:
        options["priors"] = [options["priors"], changes] if "priors" in options else changes
    return options


def _formula(texts: list[str] | None, names: list[str]) -> Any:
    """Formulas add up: a parameter gets the terms of those that name it, and of those that name none."""
    terms: dict[str, list[str]] = {}
    for left, _, right in (text.rpartition("~") for text in texts or ()):
        for name in [left.strip()] if left.strip() else dict.fromkeys(names):
            terms.setdefault(name, []).append(right.strip())
    formulas = {name: "~ " + " + ".join(own) for name, own in terms.items()}
    return (
        next(iter(formulas.values()))
        if set(formulas) == set(names) and len(set(formulas.values())) == 1
        else formulas or None
    )


def _study(arguments: Namespace, names: list[str]) -> dict[str, Any]:
    """The options of a population of the parameters `names`."""
    options = _given(arguments, "group_sd") | _population(arguments)
    if arguments.covariates or arguments.reference:
        options["covariates"] = rj.Covariates(arguments.covariates, dict(arguments.reference))
    texts = arguments.formula or []
    if arguments.group and texts and not any(re.search(r"~.*\bgroup\b", text) for text in texts):
        texts = ["~ group", *texts]
    return options | {"formula": _formula(texts, names)}


def _finish(result: Any, out: str | Path) -> int:
    _say(f"{result.verdict()}\nThe results are in {out}; open {Path(out, 'report.html')}.")
    return 0 if result.converged else 3


def demo(arguments: Namespace) -> int:
    from riskjax.fitting import call
    from riskjax.report import contents
    from riskjax.report.outputs import write_fit

    numbered = (Path("riskjax-demo" + f"-{number}" * (number > 1)) for number in count(1))
    out = arguments.out or next(path for path in numbered if arguments.overwrite or not path.exists())
    files.check_folder(out, arguments.overwrite)
    cohort = rj.simulate("orl", people=30, seed=arguments.seed)
    _say(cohort.account())
    setup = call.set_up("orl", cohort)
    files.check_folder(out, arguments.overwrite, [*contents.of_fit(setup), *files.DATA])
    result = call.sample(setup, seed=arguments.seed)
    write_fit(result, out, overwrite=arguments.overwrite, also={"data": cohort.trials, "truth": cohort.truth})
    table = (
        result.group().query("quantity == 'population_median'").set_index("parameter")[["mean", "hdi_low", "hdi_high"]]
    )
    print("The population's medians, and those of the simulated people:")
    print(table.assign(simulated=cohort.truth[list(table.index)].median()).round(2).rename_axis(None).to_string())
    return _finish(result, out)


def _ready(arguments: Namespace, setup: "Setup", writes: list[str], account: Any = (), inputs: Any = ()) -> None:
    """The last word before sampling: the rest of the account, and any clash at --out."""
    from riskjax.report.account import ceilings, lines

    told, read = (setup.design.account, setup.design.files) if setup.design else ([], [])
    for line in [*told, *account, *ceilings(setup.problem.agent), *lines(setup.problem.agent, setup.cohort)]:
        _say(f"  {line}")
    files.check_folder(arguments.out, arguments.overwrite, writes + ["figures"] * arguments.figures, [*read, *inputs])


def fit(arguments: Namespace) -> int:
    files.check_folder(arguments.out, arguments.overwrite)
    cohort = reading.read(arguments, arguments.files)
    from riskjax.analysis import bids
    from riskjax.fitting import call, storage
    from riskjax.fitting.summaries import MOST_DRAWS
    from riskjax.report import contents
    from riskjax.report.outputs import write_fit

    agent = _agent(arguments, arguments.model)
    setup = call.set_up(agent, cohort, **_study(arguments, agent.names))
    if (
        arguments.long_draws
        and cohort.run_of.size * len(agent.names) * 4 * (arguments.draws or 1000) > 0.9 * MOST_DRAWS
    ):
        raise InputError(f"draws.csv takes at most {MOST_DRAWS:,} rows. Leave --long-draws out: fit.nc has every draw.")
    for data in cohort.parts.values() if arguments.events else ():
        bids.paths(data)
        if not {"onset", "onsets"} & set(data.trials):
            _say(f"  The {data.task} data have no onset column, so the events' onsets are n/a.")
    _ready(arguments, setup, contents.of_fit(setup, **_given(arguments, "latents", "events", "long_draws")))
    with unfinished.kept(arguments.out) as folder:
        last_round = folder / f"fit{files.LAST_ROUND}"
        result = call.sample(setup, checkpoint=last_round, **_sampling(arguments))
        try:
            also = {"latents": rj.latents(result)} if arguments.latents else None
            write_fit(
                result, arguments.out, also=also, **_given(arguments, "overwrite", "figures", "events", "long_draws")
            )
        except BaseException:
            storage.save(result.draws, last_round, overwrite=True)
            raise
    return _finish(result, arguments.out)


def retest(arguments: Namespace) -> int:
    files.check_folder(arguments.out, arguments.overwrite)
    cohort = reading.read(arguments, arguments.files)
    from riskjax.analysis.retesting import default_model
    from riskjax.fitting import call
    from riskjax.population.covariates import Joined
    from riskjax.report import contents

    agent = _agent(arguments, arguments.model or default_model(cohort))
    options = _study(arguments, agent.names)
    joint, reports = call.set_up(agent, cohort, **options), Joined(cohort, arguments.self_reports, "self-reports")
    _ready(arguments, joint, contents.of_retest(joint), reports.account(reports.names), reports.files)
    with unfinished.kept(arguments.out) as folder:
        options |= _sampling(arguments)
        study = rj.retest(cohort, agent, self_reports=arguments.self_reports, checkpoint=folder, **options)
        study.write(arguments.out, **_given(arguments, "overwrite", "figures"))
    return _finish(study, arguments.out)


def compare(arguments: Namespace) -> int:
    files.check_folder(arguments.out, arguments.overwrite)
    cohort = reading.read(arguments, arguments.files)
    from riskjax.agents.catalogue import expand, resolve
    from riskjax.analysis.comparison import default_pooling, options_for
    from riskjax.fitting import call
    from riskjax.report import contents

    agents = [resolve(_agent(arguments, str(name)), cohort) for name in expand(arguments.models, cohort)]
    options = _study(arguments, [name for one in agents for name in one.names])
    options.setdefault("pooling", default_pooling(cohort))
    first = call.set_up(agents[0], cohort, **options_for(agents[0], agents, **options))
    _ready(arguments, first, contents.of_comparison([agent.name for agent in agents], arguments.method))
    with unfinished.kept(arguments.out) as folder:
        options |= _sampling(arguments)
        comparison = rj.compare(agents, cohort, method=arguments.method, checkpoint=folder, **options)
        comparison.write(arguments.out, **_given(arguments, "overwrite", "figures"))
    print(comparison.table.to_string(index=False, float_format="{:.1f}".format))
    return _finish(comparison, arguments.out)


def score(arguments: Namespace) -> int:
    cohort = reading.read(arguments, arguments.files)
    write_csv(rj.scores(cohort, by_balloon=arguments.by_balloon, **settings(arguments.set)), sys.stdout)
    return 0


def norms(arguments: Namespace) -> int:
    table = rj.score_new(
        _agent(arguments, arguments.model), reading.read(arguments, arguments.files), seed=arguments.seed
    )
    _say(f"Percentiles are among {table['norms'].iloc[0]}. They hold only for a task like that one.")
    write_csv(table, sys.stdout)
    return 0 if table["converged"].all() else 3


def _design(arguments: Namespace) -> dict[str, Any]:
    names = "mu", "sigma", "retest_r", "parameter_r"
    population = {name: dict(values) for name in names if (values := getattr(arguments, name))}
    like = reading.read(arguments, arguments.like) if arguments.like else None
    return _given(arguments, "people", "sessions", "correlated") | population | {"like": like}


def simulate(arguments: Namespace) -> int:
    outputs = [path for path in (arguments.out, arguments.truth) if path]
    paths = [files.check_file(path, arguments.overwrite, arguments.like or ()) for path in outputs]
    if len(set(paths)) < len(paths):
        raise InputError("--out and --truth name the same file. Give each its own.")
    agent, params = _agent(arguments, arguments.model), dict(arguments.param) or None
    cohort = rj.simulate(agent, params=params, seed=arguments.seed, **_design(arguments))
    for path, table in ((arguments.truth, cohort.truth), (arguments.out, cohort.trials)):
        if path:
            with files.new_file(path, overwrite=arguments.overwrite) as temporary:
                write_csv(table, temporary)
    if not arguments.out:
        write_csv(cohort.trials, sys.stdout)
    return 0


def recover(arguments: Namespace) -> int:
    from riskjax.agents.catalogue import expand
    from riskjax.report import contents

    files.check_folder(arguments.out, arguments.overwrite, contents.of_recovery(), arguments.like or ())
    agent, *rivals = (_agent(arguments, str(name)) for name in [arguments.model, *expand(arguments.against or ())])
    options = _design(arguments) | _population(arguments) | _sampling(arguments)
    found = rj.recover(agent, studies=arguments.studies, against=rivals, **options)
    found.write(arguments.out, overwrite=arguments.overwrite)
    print(found)
    _say(f"The results are in {arguments.out}.")
    if not found.converged:
        _say("NOT converged: some fits, as the converged column shows. Raise --max-rounds.")
    return 0 if found.converged else 3


def power(arguments: Namespace) -> int:
    from riskjax.report import contents

    if not (arguments.model or arguments.pilot):
        raise InputError("Name a model, or give a pilot's saved fit with --pilot.")
    if arguments.pilot and arguments.set:
        raise InputError("A pilot keeps its own task. Leave --set out; --trials changes the length.")
    writes = contents.of_power() + ["figures"] * arguments.figures
    files.check_folder(arguments.out, arguments.overwrite, writes)
    model: Any = arguments.model and _agent(arguments, arguments.model)
    if arguments.pilot:
        if Path(arguments.pilot).resolve().is_relative_to(Path(arguments.out).resolve()):
            raise InputError(f"--out {arguments.out} holds the pilot, and would replace it. Name a new folder.")
        # A saved fit knows a built-in model's settings, and needs only a user's own agent.
        model, named = rj.load(arguments.pilot, agent=model if model and model.options is None else None), model
        if named and named.name != model.settings["model"]:
            raise InputError(f"The pilot is a fit of {model.settings['model']}. Name that model, or none.")
    asked: dict[str, Any] = {
        name: dict(given) for name in ("effect", "correlation") if (given := getattr(arguments, name))
    }
    plan = rj.power(model, **asked, **_given(arguments, "people", "trials", "seed"), **_population(arguments))
    plan.write(arguments.out, **_given(arguments, "overwrite", "figures"))
    print(plan)
    _say(f"The population is that of {plan.population}.\nThe results are in {arguments.out}.")
    return 0


def models(arguments: Namespace) -> int:
    from riskjax.agents.catalogue import NAMES

    for agent in map(rj.agent, NAMES):
        print(f"{agent.name}  ({agent.task.name})  {agent.summary}; {agent.paper}")
        for parameter in agent.parameters:
            print(
                "    {:<17}{:<15}{}".format(
                    parameter.name, "{:g} to {:g}".format(*parameter.link.bounds), parameter.meaning
                )
            )
    print("\nThe plum models take a variant, from :1 to :32; the plain name is variant 3.")
    print("Any model takes changes, as in orl:k=0.5, orl:a_pun=a_rew, orl:lapse or orl:temperature.")
    print("Models of different tasks join, as in orl+par4.")
    return 0

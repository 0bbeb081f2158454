"""Each command as a call of the library. Notes and progress go to standard error."""

import sys
from argparse import Namespace
from itertools import count
from pathlib import Path
from typing import Any

import riskjax as rj
from riskjax.cli import reading
from riskjax.errors import InputError
from riskjax.io import files, write_csv


def _say(text: Any) -> None:
    print(text, file=sys.stderr)


def _given(arguments: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name, None)) is not None}


def _sampling(arguments: Namespace) -> dict[str, Any]:
    options = _given(arguments, "seed", "pooling", "sampler", "draws", "max_rounds")
    for key, prior in getattr(arguments, "prior", ()):
        name, _, part = key.partition(".")
        options.setdefault("priors", {}).setdefault(name, {})[part] = prior
    return options


def _agent(arguments: Namespace, name: str) -> "rj.Agent":
    return rj.agent(name, **dict(arguments.set))


def _formula(texts: list[str] | None, names: list[str]) -> Any:
    """Formulas add up: a parameter gets the terms of those that name it, and of those that name none."""
    terms: dict[str, list[str]] = {}
    for left, _, right in (text.rpartition("~") for text in texts or ()):
        for name in [left.strip()] if left.strip() else names:
            terms.setdefault(name, []).append(right.strip())
    formulas = {name: "~ " + " + ".join(own) for name, own in terms.items()}
    return (
        next(iter(formulas.values()))
        if set(formulas) == set(names) and len(set(formulas.values())) == 1
        else formulas or None
    )


def _finish(result: Any, out: str | Path) -> int:
    _say(f"{result.verdict()}\nThe results are in {out}; open {Path(out, 'report.html')}.")
    return 0 if result.converged else 3


def demo(arguments: Namespace) -> int:
    from riskjax.report.outputs import write_fit

    numbered = (Path("riskjax-demo" + f"-{number}" * (number > 1)) for number in count(1))
    out = arguments.out or next(path for path in numbered if arguments.overwrite or not path.exists())
    files.check_folder(out, arguments.overwrite)
    cohort = rj.simulate("orl", people=30, seed=arguments.seed)
    _say(cohort.account())
    result = rj.fit("orl", cohort, seed=arguments.seed)
    write_fit(result, out, overwrite=arguments.overwrite, also={"data": cohort.trials, "truth": cohort.truth})
    table = (
        result.group().query("quantity == 'population_median'").set_index("parameter")[["mean", "hdi_low", "hdi_high"]]
    )
    print("The population's medians, and those of the simulated people:")
    print(table.assign(simulated=cohort.truth[list(table.index)].median()).round(2).rename_axis(None).to_string())
    return _finish(result, out)


def fit(arguments: Namespace) -> int:
    files.check_folder(arguments.out, arguments.overwrite)
    cohort = reading.read(arguments, arguments.files)
    agent, options = _agent(arguments, arguments.model), _given(arguments, "covariates", "group_sd")
    result = rj.fit(agent, cohort, formula=_formula(arguments.formula, agent.names), **options, **_sampling(arguments))
    from riskjax.report.outputs import write_fit

    also = {"latents": rj.latents(result)} if arguments.latents else None
    write_fit(result, arguments.out, overwrite=arguments.overwrite, also=also)
    return _finish(result, arguments.out)


def retest(arguments: Namespace) -> int:
    files.check_folder(arguments.out, arguments.overwrite)
    cohort = reading.read(arguments, arguments.files)
    from riskjax.analysis.retesting import DEFAULT_MODELS

    agent = _agent(arguments, arguments.model or DEFAULT_MODELS[cohort.task])
    study = rj.retest(cohort, agent, self_reports=arguments.self_reports, **_sampling(arguments))
    study.write(arguments.out, overwrite=arguments.overwrite)
    return _finish(study, arguments.out)


def compare(arguments: Namespace) -> int:
    files.check_folder(arguments.out, arguments.overwrite)
    cohort = reading.read(arguments, arguments.files)
    from riskjax.agents.catalogue import expand

    agents = [_agent(arguments, str(name)) for name in expand(arguments.models)]
    comparison = rj.compare(agents, cohort, method=arguments.method, **_sampling(arguments))
    comparison.write(arguments.out, overwrite=arguments.overwrite)
    print(comparison.table.to_string(index=False, float_format="{:.1f}".format))
    return _finish(comparison, arguments.out)


def score(arguments: Namespace) -> int:
    cohort = reading.read(arguments, arguments.files)
    write_csv(rj.scores(cohort, by_balloon=arguments.by_balloon, **dict(arguments.set)), sys.stdout)
    return 0


def _design(arguments: Namespace) -> dict[str, Any]:
    population = {name: dict(getattr(arguments, name)) or None for name in ("mu", "sigma", "retest_r")}
    like = reading.read(arguments, arguments.like) if arguments.like else None
    return _given(arguments, "people", "sessions") | population | {"like": like}


def simulate(arguments: Namespace) -> int:
    paths = [files.check_file(path, arguments.overwrite) for path in (arguments.out, arguments.truth) if path]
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

    files.check_folder(arguments.out, arguments.overwrite)
    agent, *rivals = (_agent(arguments, str(name)) for name in [arguments.model, *expand(arguments.against or ())])
    found = rj.recover(agent, studies=arguments.studies, against=rivals, **_design(arguments), **_sampling(arguments))
    found.write(arguments.out, overwrite=arguments.overwrite)
    print(found)
    _say(f"The results are in {arguments.out}.")
    if not found.converged:
        _say("NOT converged: some fits, as the converged column shows. Raise --max-rounds.")
    return 0 if found.converged else 3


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
    return 0

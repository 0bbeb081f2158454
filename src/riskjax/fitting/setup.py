"""Everything that defines a posterior, checked before anything is compiled."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from riskjax.agents import catalogue, packed
from riskjax.agents.agent import Agent
from riskjax.cohort import GROUP, Cohort
from riskjax.errors import InputError
from riskjax.fitting.problem import Problem, fastest_times
from riskjax.fitting.settings import Model
from riskjax.io import read
from riskjax.population import design as designs
from riskjax.population import priors as prior_sets
from riskjax.population.definition import Population
from riskjax.population.design import Design

MOST_SESSIONS = 12
GROUP_VARIABLES = ("mu", "sigma", "retest_r", "parameter_r", "effect")
_DIMENSIONS = (
    "chain",
    "draw",
    "subject",
    "session",
    "session_pair",
    "parameter",
    "parameter_pair",
    "group",
    "term",
    "run",
)
RESERVED = {*GROUP_VARIABLES, *_DIMENSIONS}


class Setup(NamedTuple):
    """`design` is None without pooling."""

    cohort: Cohort
    problem: Problem
    priors: prior_sets.Settled
    published: bool
    design: Design | None = None
    formula: str | dict[str, str] | None = None

    def described(self) -> Model:
        cohort, design, agent, prior = self.cohort, self.design, self.problem.agent, self.problem.population.prior
        return {
            "model": agent.name,
            "options": None if agent.options is None else dict(agent.options),
            "links": {one.name: vars(one.link) for one in agent.parameters},
            "below_fastest": [
                one.name for one in agent.parameters if one.below_fastest and self.problem.fastest is not None
            ],
            "meanings": {one.name: one.meaning for one in agent.parameters},
            "summary": agent.summary,
            "paper": agent.paper,
            "task": cohort.task,
            "tasks": [one.task.name for one in agent.parts for _ in one.names],
            "sessions": cohort.sessions,
            "notes": list(cohort.notes),
            "pooling": "none" if design is None else "partial",
            "correlated": prior is not None and prior.correlated,
            "published": self.published,
            "priors": prior_sets.as_text(self.priors),
            "formula": self.formula,
            "units": dict(zip(design.effects, design.unit, strict=True)) if design else {},
            "measured": design.measured if design else [],
            "sd_groups": design.groups if design else [],
            "levels": design.levels if design else {},
            "effect_correlation": design.effect_correlation.tolist() if design else [],
            "account": design.account if design else [],
            "covariate_files": design.files if design else [],
            "covariates": design.values if design else {},
        }


def paired(model: str | Agent, data: Any) -> tuple[Agent, Cohort]:
    """The agent, as it is for these data, and the data, read as its tasks."""
    agent = catalogue.resolve(model)
    cohort = read(data, task=agent.task.name if len(agent.parts) > 1 else None)
    agent = catalogue.resolve(agent, cohort)
    packed.require_task(agent, cohort)
    return agent, cohort


def set_up(
    model: str | Agent,
    data: Any,
    *,
    pooling: str = "partial",
    priors: prior_sets.Choice = None,
    correlated: bool | None = None,
    formula: str | Mapping[str, str] | None = None,
    covariates: Any = None,
    group_sd: str | None = None,
) -> Setup:
    """The arguments are `fit`'s."""
    if pooling not in ("partial", "none"):
        raise InputError(f"pooling is {pooling!r}. Use 'partial' or 'none'.")
    agent, cohort = paired(model, data)
    if len(set(agent.names) - RESERVED) < len(agent.names):
        raise InputError(f"Parameters need distinct names, and none of {', '.join(sorted(RESERVED))}.")
    encoded, pooled = packed.encode(agent, cohort), pooling == "partial" and len(cohort.subjects) > 1
    sessions = len(cohort.sessions)
    if sessions > MOST_SESSIONS and (pooled or cohort.run_of.size > 4 * len(cohort.runs)):
        raise InputError(
            f"The data have {sessions} session labels. A fit takes at most {MOST_SESSIONS}, or more without pooling "
            "if most people share them. Number each person's sessions 1, 2, ..."
        )
    settled, published = prior_sets.settle(agent, priors, pooled=pooled), prior_sets.split(priors)[0]
    if not pooled:
        if formula or covariates is not None or group_sd:
            raise InputError("Groups and covariates describe a population. They need pooling, and several people.")
        problem = Problem.alone(agent, encoded, prior_sets.alone(settled), fastest_times(agent, encoded))
        return Setup(cohort, problem, settled, published)
    if formula is None and GROUP in cohort.trials and cohort.trials[GROUP].nunique() > 1:
        formula = f"~ {GROUP}"
    design = designs.build(cohort, agent.names, formula, covariates, group_sd)
    correlated = not published if correlated is None else bool(correlated)
    prior = prior_sets.hyperprior(settled, sessions, design.used, design.effect_correlation, correlated)
    problem = Problem.pooled(agent, encoded, cohort.run_of, Population.of(design.matrix, design.group_of, prior))
    return Setup(
        cohort, problem, settled, published, design, dict(formula) if isinstance(formula, Mapping) else formula
    )

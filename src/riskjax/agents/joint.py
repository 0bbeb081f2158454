"""Models of different tasks as one model of a person. Each keeps its own rules, and the population joins them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from riskjax.agents.agent import Agent
from riskjax.arrays import spans
from riskjax.cohort import Cohort
from riskjax.errors import InputError
from riskjax.tasks.battery import Battery, one_at_a_time


@dataclass(frozen=True)
class Joint(Agent):
    agents: tuple[Agent, ...] = ()

    @property
    def parts(self) -> tuple[Agent, ...]:
        return self.agents


def prefix(agent: Agent) -> str:
    """What its parameters' names start with in a joint model."""
    return agent.name.partition(":")[0] + "."


def joined(agents: Sequence[Agent]) -> Joint:
    tasks, name = [one.task.name for one in agents], "+".join(one.name for one in agents)
    if len(set(tasks)) < max(len(tasks), 2) or len({prefix(one) for one in agents}) < len(agents):
        raise InputError(
            f"{name} needs two or more models with different names, each of another task. "
            "`compare` ranks those of one task."
        )
    options = [one.options for one in agents]
    return Joint(
        name,
        Battery(tuple(one.task for one in agents)),
        tuple(replace(own, name=prefix(one) + own.name) for one in agents for own in one.parameters),
        start=one_at_a_time,
        policy=one_at_a_time,
        update=one_at_a_time,
        timed=any(one.timed for one in agents),
        options=None if None in options else {key: value for own in options for key, value in (own or {}).items()},
        summary=", with ".join(one.summary or one.name for one in agents),
        paper="; ".join(one.paper for one in agents if one.paper),
        typical_r={(prefix(one) + a, prefix(one) + b): r for one in agents for (a, b), r in one.typical_r.items()},
        typical_source=", and of ".join(one.typical_source for one in agents if one.typical_source),
        agents=tuple(agents),
    )


def parameter_spans(agent: Agent) -> list[slice]:
    return spans(len(one.parameters) for one in agent.parts)


def by_task(agent: Agent, cohort: Cohort) -> Iterator[tuple[Agent, Cohort, slice]]:
    """Each task's agent, with its data and its place among the parameters."""
    for one, span in zip(agent.parts, parameter_spans(agent), strict=True):
        yield one, cohort.parts[one.task.name], span

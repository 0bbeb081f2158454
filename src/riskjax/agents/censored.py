"""The number of pumps that someone intends is normal, cut at 0 and rounded. A pop shows only that it was not less."""

from riskjax.agents.agent import Agent
from riskjax.agents.policies import Intending
from riskjax.parameters import positive
from riskjax.tasks import Bart

CENSORED = Agent(
    name="censored",
    task=Bart(),
    parameters=(
        positive("rho", "mean of the intended pumps", mean=(2.5, 2), typical=(3.7, 0.4)),
        positive("beta", "SD of the intended pumps", mean=(2, 2), typical=(2.7, 0.5)),
    ),
    start=lambda p: {},
    policy=lambda p, state, trial: Intending(p.rho, p.beta),
    update=lambda p, state, trial: state,
    broadcasts=True,
    summary="Censored intended pumps",
    paper="Coon & Lee, 2022",
)

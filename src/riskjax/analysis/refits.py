"""Draws of the group under a changed posterior, for when a fit's own draws cannot be reweighted to it."""

import numpy as np

from riskjax.fitting.problem import Problem
from riskjax.inference import blocked, diagnostics
from riskjax.inference.progress import progress_bar
from riskjax.inference.request import Request, Shortfall
from riskjax.inference.seeds import generator
from riskjax.inference.target import CHAINS
from riskjax.population import coordinates
from riskjax.population.definition import Group

# Draws are kept until the group has this ESS.
ESS = 100


def short_request(seed: int) -> Request:
    return Request(generator(seed), 200, 3, 0, (), progress_bar(False))


def group_draws(problem: Problem, request: Request) -> tuple[Group, bool]:
    """With the chains end to end, and whether they mixed."""
    attempts, shortfall = blocked.sample(problem, request), None
    for _ in range(request.rounds):
        try:
            groups = attempts.send(shortfall).draws.group  # type: ignore[arg-type]
        except StopIteration:
            break
        ess = CHAINS * request.draws / diagnostics.slowest_time(coordinates.flatten(groups))
        if ess >= ESS:
            break
        # The sampler judges whether to go on by a full fit's goal.
        shortfall = Shortfall(True, np.zeros(0, int), ess * diagnostics.MIN_ESS / ESS)
    return groups.map(lambda part: part.reshape(-1, *part.shape[2:])), ess >= ESS

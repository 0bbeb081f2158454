"""More moves for the few people who fall short, from each kept draw and under that draw's group.

Each move leaves the posterior as it is, so the draws stay exact and become less dependent.
"""

from dataclasses import replace

import jax
import numpy as np

from riskjax.inference import chains, learning, runtime
from riskjax.inference.chains import Runner
from riskjax.inference.person_moves import Mix
from riskjax.inference.placement import Placement
from riskjax.inference.request import Request
from riskjax.inference.target import CHAINS, Draws, Source

# Those who fall short are often caught on a narrow peak, which only short steps can leave.
FINE = Mix(0.6, np.log(0.05), np.log(1.2))


def _layout(request: Request) -> tuple[int, int]:
    """The people, and the draws of each, that one call moves."""
    return (1, 400) if runtime.on_cpu() else (32, CHAINS * request.draws)


def prepare(source: Source, request: Request) -> None:
    """Compile the program ahead of need, for people fitted alone."""
    (few, at_once), rng = _layout(request), np.random.default_rng(0)
    target, _ = source.target(at_once, people=np.arange(few))
    states, summary = [chains.dispersed(rng, target.population, at_once)], learning.blank(target.population)
    Runner(target, rng, Placement(), runtime.progress_bar(False)).run(
        states, summary, None, chains.plan(0, power=[1]), 1
    )


def refine(
    source: Source,
    request: Request,
    known: learning.Summary,
    scouts: Draws,
    draws: Draws,
    slots: dict[int, int],
    moves: int,
) -> None:
    """Change `draws` in place. `slots` maps each person who is to move to their slot."""
    count, (few, at_once) = draws.group[0, 0].size, _layout(request)
    batches = np.split(np.array(list(slots)), range(few, len(slots), few))
    request.stage(f"refining {len(slots)} people", 2 * count * len(batches))
    for part in batches:
        # Repeats fill the last batch, so that one size is compiled.
        members = np.resize(part, few)
        target, slot = source.target(at_once, people=members)
        target, order = replace(target, population=target.population.fixed()), np.argsort(slot)
        chosen, fresh = np.array([slots[person] for person in members[order]]), order < len(part)
        runner = Runner(target, request.rng, Placement(), request.progress)
        summary = jax.tree.map(lambda array, chosen=chosen: array[:, chosen], known)
        own = draws.of_slots(chosen)
        for _ in range(2):
            summary = learning.learn(target.population, summary, own, scouts.of_slots(chosen), afresh=True)
            states = [own.states(indices) for indices in np.arange(count).reshape(-1, at_once)]
            moved = runner.run(states, summary, None, chains.plan(moves // 2, FINE, power=[1]), 1)
            own = Draws(*(new.reshape(old.shape) for new, old in zip(moved, own, strict=True)))
        draws.latent[:, :, chosen[fresh]] = own.latent[:, :, fresh]
        draws.log_likelihood[:, chosen[fresh]] = own.log_likelihood[:, fresh]

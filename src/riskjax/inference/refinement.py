"""More moves for the few people who fall short, from each kept draw and under that draw's group.

Each move leaves the posterior as it is, so the draws stay exact and become less dependent. The kernel is learnt afresh,
from many new runs of the person alone, and never sees the draws that it moves.
"""

from dataclasses import replace

import numpy as np

from riskjax.inference.adaptation.warm_up import WarmUp
from riskjax.inference.chains import CALL, Chains
from riskjax.inference.compilation import on_cpu
from riskjax.inference.request import Request
from riskjax.inference.target import CHAINS, Draws, Source, State
from riskjax.population.definition import Group

# The draws that one call moves. Every number of draws is a multiple of it.
AT_ONCE = 200


def refine(source: Source, request: Request, reference: Group, draws: Draws, slots: dict[int, int], moves: int) -> None:
    """Change `draws` in place. `slots` maps each person who is to move to their slot."""
    count, few = CHAINS * request.draws, 1 if on_cpu() else 32
    groups = draws.group.map(lambda part: part.reshape(count // AT_ONCE, AT_ONCE, *part.shape[2:]))
    request.stage(f"refining {len(slots)} people", -(-len(slots) // few) * CALL * (count + 5 * CHAINS * AT_ONCE))
    for people in np.split(np.array(list(slots)), range(few, len(slots), few)):
        # Repeats fill the last batch, so that one size is compiled.
        people = np.resize(people, few)
        chains = Chains(source, request._replace(devices=()), AT_ONCE, people, group_known=True)
        own = np.array([slots[person] for person in people[np.argsort(chains.slot)]])
        warm = WarmUp(chains, reference, reference, replace(request.config, window=request.config.longest_window))
        warm.settle(0)

        latent, likelihood = (
            np.moveaxis(part[..., own, :, :].reshape(*part.shape[:-3], few, -1, AT_ONCE), -2, 0).mT
            for part in draws[:2]
        )
        states = [
            State(z, height, Group(*group)) for z, height, *group in zip(latent, likelihood, *groups, strict=True)
        ]
        moved, _ = chains.run(states, warm.kernel._replace(moves=-(-moves // CALL)), CALL)
        for kept, new in zip(draws[:2], moved[:2], strict=True):
            kept[..., own, :, :] = new[..., -1].reshape(*new.shape[:-2], *kept.shape[-2:])

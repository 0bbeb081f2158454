"""What is asked of a sampler.

A sampler is a generator. It yields four chains of draws and each person's slot in them; if they have not
converged, it is sent what fell short and yields better ones.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm


class Request(NamedTuple):
    """`draws` is per reported chain, and `ensemble` is the size of a DE-MCMC population.

    The sampler adds to `findings` whatever else belongs in the diagnostics.
    """

    rng: np.random.Generator
    draws: int
    ensemble: int
    devices: Sequence[Any]
    progress: tqdm
    findings: dict[str, Any]

    def stage(self, name: str, total: int) -> None:
        self.progress.set_description_str(name, refresh=False)
        self.progress.reset(total)


class Shortfall(NamedTuple):
    """Whether a group quantity has not converged, which people have not, and the lowest ESS of the group and of all."""

    group: bool
    people: np.ndarray
    group_ess: float
    ess: float

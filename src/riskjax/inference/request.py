"""What is asked of a sampler, and what it answers.

A sampler is a generator. It yields a `Round`; if that has not converged, it is sent the `Shortfall` and yields a better
one, or returns if more rounds cannot help.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from tqdm import tqdm

from riskjax.inference.config import Config
from riskjax.inference.target import Draws


class Request(NamedTuple):
    """`draws` is per superchain, `rounds` is the most that will be asked for, and `ensemble` is DE-MCMC's size."""

    rng: np.random.Generator
    draws: int
    rounds: int
    ensemble: int
    devices: Sequence[jax.Device]
    progress: tqdm
    config: Config = Config()

    def stage(self, name: str, total: int) -> None:
        self.progress.set_description_str(name, refresh=False)
        self.progress.reset(total)


class Run(NamedTuple):
    """What ran.

    Attributes:
        chains: The real ones. They are in four superchains.
        warm_up, sweeps: Each chain's iterations before the kept draws began, and over which those are spread.
        acceptance: By kernel, over those sweeps.
        undefined, undefined_share: The proposals among those sweeps whose likelihood was NaN, and were rejected.
        divergences: Of NUTS.
        refined, refinements: How many people got further moves from each kept draw, and the most that any got.
    """

    chains: int
    warm_up: int
    sweeps: int
    acceptance: dict[str, float]
    undefined: int = 0
    undefined_share: float = 0.0
    divergences: int = 0
    refined: int = 0
    refinements: int = 0


class Round(NamedTuple):
    """`slot` is each person's place in the draws."""

    draws: Draws
    slot: np.ndarray
    run: Run


class Shortfall(NamedTuple):
    """Whether any of the group's quantities has not converged, which people have not, and the group's lowest ESS."""

    group: bool
    people: np.ndarray
    ess: float

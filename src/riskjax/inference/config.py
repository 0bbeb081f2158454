"""Every number that steers the blocked sampler. benchmarks/ablation.py measures what they are worth."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Config:
    """
    Attributes:
        lanes: A superchain gets chains until chains times people reach about this, which fills the processor's vectors.
        components: Of the mixture that is fitted to a person's draws. A flat site is added, with the weight `defensive`.
        window: The draws, over all chains, from which each update is learnt.
        reweightings: How often those draws are reweighted by their known likelihood as the mixture is fitted.
        scouts, scout_moves: The annealing runs that look for each person's modes, and their moves at each temperature.
        independent: The share of people's proposals that are not a random walk.
        overrelaxation: How far the group's draws given the people are reflected about their conditional mean.
        transports: The mean number of transport moves in a sweep.
        acceptance: What the length of their steps is tuned to.
        aim: The group's autocorrelation time, in kept draws, at which 4 x 1,000 usually meet the thresholds.
        cheap: Up to so many likelihoods a kept draw, sampling costs less than starting up, and the aim is 1.
        fewest_sweeps, most_sweeps: Between kept draws. Each round after the first doubles the most.
        few: Up to this share of the people may be refined alone.
    """

    lanes: int = 400
    components: int = 6
    defensive: float = 0.03
    window: int = 800
    reweightings: int = 8
    scouts: int = 40
    scout_moves: int = 10
    independent: float = 0.9
    overrelaxation: float = 0.8
    transports: float = 0.25
    acceptance: float = 0.3
    aim: float = 5.5
    cheap: int = 1000
    fewest_sweeps: int = 4
    most_sweeps: int = 128
    few: float = 0.05
    guide: str = "information"
    slow: int = 0
    moves: int = 1

"""The numbers that steer the blocked sampler. benchmarks/ablation.py measures what its parts are worth."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Config:
    """
    Attributes:
        lanes: A superchain gets chains until chains times people reach about this, which fills the processor's vectors.
        window, longest_window: The draws, over all chains, from which the kernel is learnt: at first, and at most.
        thoroughness: Windows double until one holds so many of the group's autocorrelation times for each of `draws`,
            or has `slowest_window` sweeps between its draws.
        components, wide: Of the mixture that is fitted to a person's draws, and the weight of one more, wide, one.
        reweightings, floor: How often those draws are reweighted by their known likelihood, and the least share of
            its weight that a draw keeps.
        slow_person, patience: The autocorrelation time past which sites are learnt again, and at most how often.
        scouts, scout_moves: The annealing runs that look for each person's modes, and their moves at each temperature.
        independent: The share of people's proposals that are not a random walk.
        overrelaxation: How far the group's draws given the people are reflected about their conditional mean.
        transports, acceptance: The transport moves in a sweep for each retest, and what their lengths aim at.
        focus: A flow is taken in proportion to this power of the autocorrelation time along its axis.
        aim: The group's autocorrelation time, in kept draws, at which 4 x 1,000 usually meet the thresholds.
        surprise: If the first draws mix so many times more slowly than the last window did, they become warm-up.
        cheap: Up to so many likelihoods a kept draw, sampling costs less than starting up, and the aim is 1.
        fewest_sweeps, most_sweeps: Between kept draws. Each round after the first doubles the most.
        few: Up to this share of the people may be refined alone.
    """

    lanes: int = 400
    window: int = 800
    longest_window: int = 3200
    thoroughness: float = 0.1
    slowest_window: int = 24
    components: int = 12
    wide: float = 0.06
    reweightings: int = 8
    floor: float = 0.4
    slow_person: float = 6
    patience: int = 8
    scouts: int = 40
    scout_moves: int = 10
    independent: float = 0.8
    overrelaxation: float = 0.8
    transports: int = 1
    acceptance: float = 0.3
    focus: float = 1.5
    aim: float = 5.5
    surprise: float = 3
    cheap: int = 1000
    fewest_sweeps: int = 4
    most_sweeps: int = 128
    few: float = 0.05

"""Fenton's M: how far play on a balloon is from that of someone who knows the pop range and mean reward.

It runs from 0 (never pumps) through 0.5 (optimal) to 1.
"""

import numpy as np


def worth_of_pumping(
    index: np.ndarray,
    held: np.ndarray,
    reward: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    mean_reward: float,
) -> np.ndarray:
    """The expected gain from pumping at decision `index` and then stopping at the best pump `k`."""

    def outlasting(pumps: np.ndarray) -> np.ndarray:
        """How many of the equally likely capacities survive this many pumps."""
        return np.clip(high + 1 - np.maximum(pumps, low), 0, None)

    # The gain is linear in k up to `low` and a parabola beyond, so the best k is next to the vertex.
    stake = held + reward
    vertex = (high + 1 + index - stake / mean_reward) / 2
    best = np.maximum(np.rint(vertex), np.maximum(index, low))
    survival = outlasting(best) / np.maximum(outlasting(index - 1), 1)
    return survival * (stake + (best - index) * mean_reward) - held


def by_balloon(
    index: np.ndarray,
    pump: np.ndarray,
    held: np.ndarray,
    reward: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    mean_reward: float,
) -> np.ndarray:
    """M for each balloon, from its decisions end to end; `index` is 1 at a balloon's first."""
    worth = worth_of_pumping(index, held, reward, low, high, mean_reward)
    first = np.flatnonzero(index == 1)
    excess = np.add.reduceat(np.where(np.where(pump == 1, worth < 0, worth > 0), -worth, 0), first)
    scale = np.where(excess < 0, worth[first], high[first] * mean_reward)
    return np.clip(0.5 + 0.5 * excess / np.maximum(scale, 1e-12), 0, 1)

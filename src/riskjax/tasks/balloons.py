"""When balloons pop. A capacity is a balloon's number of safe pumps, and the next one pops it."""

from typing import Any, NamedTuple

import numpy as np

from riskjax.errors import InputError

CLASSIC = 128
# Data that are this much more likely, in log units, rule out the classic ceiling or uniform capacities.
EVIDENCE = 3


def check_range(name: str, pair: Any) -> None:
    whole = isinstance(pair, tuple) and len(pair) == 2 and all(isinstance(end, int) for end in pair)
    if not (whole and 0 <= pair[0] <= pair[1]):
        raise InputError(f"{name} has {pair!r}. Give two whole numbers of safe pumps: (lowest, highest).")


class Law(NamedTuple):
    """What the settings say of one kind of balloon. Any part may be None."""

    span: Any
    rate: Any
    most: Any

    def check(self) -> None:
        if self.span is not None:
            check_range("pop_range", self.span)
        if not (self.rate is None or (isinstance(self.rate, float) and 1e-3 <= self.rate < 1)):
            raise InputError(f"pop_rate has {self.rate!r}. Give each pump's chance of a pop, from 0.001 to below 1.")
        if not (self.most is None or (isinstance(self.most, int) and self.most > 0)):
            raise InputError(f"ceiling has {self.most!r}. Give the most pumps that a balloon can take.")
        if self.span is not None and (self.rate, self.most) != (None, None):
            raise InputError("pop_range says all about when a balloon pops. Leave pop_rate and ceiling unset.")

    @property
    def ceiling(self) -> int:
        """The most pumps that a balloon can take. At a constant rate, those by which 99% have popped."""
        if self.span is not None:
            return self.span[1] + 1
        return self.most or (CLASSIC if self.rate is None else int(np.log(0.01) / np.log1p(-self.rate)) + 1)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        if self.rate is not None:
            return rng.geometric(self.rate, shape) - 1
        return rng.integers(self.span[0] if self.span else 0, self.ceiling, shape)

    def beyond(self, rng: np.random.Generator, held: np.ndarray, popped: np.ndarray) -> np.ndarray:
        """Capacities, given that each is at least `held`. With no law set, they follow these balloons' pops."""
        if self.rate is not None:
            return held + self.draw(rng, held.shape)
        if self.span is not None:
            return rng.integers(np.clip(held, *self.span), self.ceiling)
        survival = _kaplan_meier(held, popped)
        level = rng.uniform(size=len(held)) * survival[held]
        return np.maximum(np.searchsorted(-survival, -level) - 1, held)


def _kaplan_meier(held: np.ndarray, popped: np.ndarray) -> np.ndarray:
    """The chance that a balloon survives 0, 1, 2, ... pumps."""
    pops = np.bincount(held[popped], minlength=held.max() + 1)
    survived = np.append(np.cumsum(np.bincount(held)[::-1])[::-1][1:], 0)
    survival = np.append(1, np.cumprod(1 - pops / np.maximum(pops + survived, 1)))
    # Past the longest balloon seen, the curve keeps falling at its mean rate, for at most as far again.
    rate = max((1 - survival[-1]) / len(pops), survival[-1] / len(pops))
    return np.append(survival, np.maximum(survival[-1] - rate * np.arange(1, len(pops) + 1), 0))


def estimated(held: np.ndarray, exact: np.ndarray) -> Law:
    """By maximum likelihood, from capacities that are `exact` or at least `held`: a ceiling, or a constant rate.

    A ceiling that the data cannot tell from the classic one, or else from a power of two, is taken to be that.
    """
    ceilings, counts = (
        np.arange(held.max() + 1, max(4 * held.max(), CLASSIC) + 2),
        np.bincount(held[~exact], minlength=1),
    )
    heights = np.log(ceilings[:, None] - np.arange(len(counts))) @ counts - len(held) * np.log(ceilings)
    best, rate = ceilings[heights.argmax()], np.clip(exact.sum() / max(held.sum() + exact.sum(), 1), 1e-3, 0.999)
    steady = exact.sum() * np.log(rate) + held.sum() * np.log1p(-rate)
    # A task's list of capacities is seldom exactly uniform, so a near miss counts however many balloons there are.
    plausible = ceilings[(heights > heights.max() - EVIDENCE) | (np.abs(np.log(ceilings / best)) < 0.15)]
    if steady > heights.max() + max(EVIDENCE, 0.02 * exact.sum()):
        return Law(None, float(f"{rate:.2g}"), None)
    usual = [one for one in (CLASSIC, 2 ** round(np.log2(best))) if one in plausible]
    return Law(None, None, int([*usual, best][0]))

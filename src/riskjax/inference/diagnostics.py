"""R-hat, bulk and tail ESS (Vehtari et al., 2021), and HDIs, for many quantities at once.

Draws are [..., chain, draw]. For four real chains the values agree with ArviZ's, which loops over quantities in Python.
Where each of the four is a superchain of `each` short chains laid end to end, ESS is over the real chains, and R-hat is
nested (Margossian et al., 2024): it compares superchains, whose chains shared a start. The superchains are split once
into their chains' earlier and later halves, which shows a drift that all share, and once as they lie.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import scipy.special

from riskjax.inference.threads import in_batches

MAX_R_HAT, MIN_ESS = 1.01, 400
HDI = 0.95


class Mixing(NamedTuple):
    r_hat: np.ndarray
    ess_bulk: np.ndarray
    ess_tail: np.ndarray

    @property
    def converged(self) -> np.ndarray:
        return (self.r_hat <= MAX_R_HAT) & (np.minimum(self.ess_bulk, self.ess_tail) >= MIN_ESS)


@cache
def _normal_scores(count: int) -> np.ndarray:
    """By the sum of the first and last positions of a stretch of ties, which is twice their mean rank."""
    return scipy.special.ndtri((np.arange(2 * count - 1) / 2 + 5 / 8) / (count + 1 / 4)).astype(np.float32)


def _rank_normalise(draws: np.ndarray) -> np.ndarray:
    flat = draws.reshape(len(draws), -1)
    count = flat.shape[1]
    order = (np.argsort(flat, axis=1) + count * np.arange(len(flat))[:, None]).ravel()
    ordered = flat.ravel()[order]
    opens = np.append(True, ordered[1:] != ordered[:-1])
    opens[::count] = True
    first = np.flatnonzero(opens)
    ties = np.diff(first, append=len(order))
    scores = np.empty(len(order), np.float32)
    scores[order] = np.repeat(_normal_scores(count)[2 * (first % count) + ties - 1], ties)
    return scores.reshape(draws.shape)


def _r_hat(draws: np.ndarray) -> np.ndarray:
    count = draws.shape[-1]
    within, between = draws.var(axis=-1, ddof=1).mean(axis=-1), draws.mean(axis=-1).var(axis=-1, ddof=1)
    return np.sqrt((count - 1) / count + between.astype(float) / within)


def autocorrelation_time(draws: np.ndarray) -> np.ndarray:
    """Draws per effective draw, by Geyer's initial monotone sequence; differences between chains count."""
    chains, count = draws.shape[-2:]
    means = draws.mean(axis=-1, keepdims=True)
    size = 1 << (2 * count - 1).bit_length()
    spectrum = np.fft.rfft(draws - means, size)
    covariance = np.fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=-2), size)[..., :count] / count
    within = covariance[..., :1] * count / (count - 1)
    correlation = 1 - (within - covariance) / (covariance[..., :1] + means.var(axis=-2, ddof=chains > 1) + 1e-30)
    correlation[..., 0] = 1
    even, odd = correlation[..., 0 : count - 2 : 2], correlation[..., 1 : count - 1 : 2]
    positive = np.logical_and.accumulate(even + odd > 0, axis=-1)
    positive[..., -1] = False
    following = np.take_along_axis(even, positive.sum(axis=-1, keepdims=True), axis=-1)[..., 0]
    time = 2 * (np.minimum.accumulate(even + odd, axis=-1) * positive).sum(axis=-1) - 1 + np.maximum(following, 0)
    return np.maximum(time, 1 / np.log10(chains * count))


def jump_times(draws: np.ndarray) -> np.ndarray:
    """Autocorrelation times of [..., chain, draw] from the first lag alone, which is steady on short chains."""
    jumps = (np.diff(draws) ** 2).mean(axis=(-2, -1)) / (draws.var(axis=(-2, -1)) + 1e-30)
    return 4 / np.maximum(jumps, 1e-3) - 1


def slowest_time(vectors: np.ndarray) -> float:
    """The longest autocorrelation time among the entries of [chain, draw, entry] that vary."""
    draws = np.moveaxis(vectors, -1, 0)
    return float(autocorrelation_time(draws[np.ptp(draws, axis=(1, 2)) > 0]).max())


def _mixing(draws: np.ndarray, each: int) -> np.ndarray:
    count, superchains, _ = draws.shape
    real = draws.reshape(count, superchains, each, -1)
    half = real.shape[-1] // 2
    split = np.stack([real[..., :half], real[..., -half:]], axis=2).reshape(count, -1, half)
    low, middle, high = np.quantile(split.reshape(count, -1), [0.05, 0.5, 0.95], axis=1)[..., None, None]
    bulk, r_hats = _rank_normalise(split), []
    for scores in (bulk, _rank_normalise(np.abs(split - middle))):
        as_they_lie = scores.reshape(count, superchains, 2, each, half).swapaxes(2, 3)
        with np.errstate(divide="ignore", invalid="ignore"):
            r_hats += [_r_hat(one.reshape(count, 2 * superchains, -1)) for one in (scores, as_they_lie)[:each]]

    def time(values: np.ndarray) -> np.ndarray:
        """Short chains are kept whole, or one that strays would be too brief to count for much."""
        whole = values.reshape(count, superchains, 2, each, half).swapaxes(2, 3).reshape(count, -1, 2 * half)
        return autocorrelation_time(whole if each > 1 else values)

    # Rounding piles draws up at the end of a range. A tail that holds them all has nothing to mix.
    tails = [
        np.where(tail.all(axis=(1, 2)), 1, time(tail.astype(np.float32))) for tail in (split <= low, split <= high)
    ]
    times = np.stack([time(bulk), np.maximum(*tails)])
    return np.vstack([np.nan_to_num(np.max(r_hats, axis=0), nan=np.inf, posinf=np.inf), split[0].size / times])


def mixing(draws: np.ndarray, each: int = 1) -> Mixing:
    """R-hat is infinite for a quantity that never moved."""
    flat = draws.reshape(-1, *draws.shape[-2:])
    parts = in_batches(lambda part: _mixing(flat[part], each), len(flat), 32)
    return Mixing(*np.concatenate(parts, axis=1).reshape(3, *draws.shape[:-2]))


def hdi(draws: np.ndarray, mass: float = HDI) -> tuple[np.ndarray, np.ndarray]:
    """The ends of the narrowest interval that holds `mass` of the draws on the last axis."""
    ordered = np.sort(draws, axis=-1)
    span = int(mass * ordered.shape[-1])
    low = (ordered[..., span:] - ordered[..., : ordered.shape[-1] - span]).argmin(axis=-1, keepdims=True)
    return np.take_along_axis(ordered, low, -1)[..., 0], np.take_along_axis(ordered, low + span, -1)[..., 0]


def describe(draws: np.ndarray) -> dict[str, np.ndarray]:
    """The mean, SD and HDI of each quantity, flattened."""
    flat = draws.reshape(-1, draws.shape[-2] * draws.shape[-1])

    def of(part: slice) -> np.ndarray:
        return np.stack(
            [flat[part].mean(axis=1, dtype=float), flat[part].std(axis=1, ddof=1, dtype=float), *hdi(flat[part])]
        )

    values = np.concatenate(in_batches(of, len(flat), 256), axis=1)
    return dict(zip(("mean", "sd", "hdi_low", "hdi_high"), values, strict=True))

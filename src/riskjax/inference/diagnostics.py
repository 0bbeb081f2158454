"""Rank-normalised split R-hat and bulk ESS (Vehtari et al. 2021), and HDIs, for many quantities at once.

Draws are [..., chain, draw]. The values agree with ArviZ's, which loops over quantities in Python.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import scipy.special

from riskjax.inference import runtime

MAX_R_HAT, MIN_ESS = 1.01, 400
HDI = 0.95


class Mixing(NamedTuple):
    r_hat: np.ndarray
    ess_bulk: np.ndarray

    @property
    def converged(self) -> np.ndarray:
        return (self.r_hat <= MAX_R_HAT) & (self.ess_bulk >= MIN_ESS)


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


def _mixing(draws: np.ndarray) -> np.ndarray:
    half = draws.shape[-1] // 2
    split = np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)
    bulk = _rank_normalise(split)
    middle = np.sort(split.reshape(len(split), -1))[:, split[0].size // 2 - 1 :][:, :2].mean(axis=1)
    folded = _rank_normalise(np.abs(split - middle[:, None, None]))
    with np.errstate(divide="ignore", invalid="ignore"):
        r_hat = np.nan_to_num(np.maximum(_r_hat(bulk), _r_hat(folded)), nan=np.inf, posinf=np.inf)
    return np.stack([r_hat, split[0].size / autocorrelation_time(bulk)])


def mixing(draws: np.ndarray) -> Mixing:
    """R-hat is infinite for a quantity that never moved."""
    flat = draws.reshape(-1, *draws.shape[-2:])
    parts = runtime.in_batches(lambda part: _mixing(flat[part]), len(flat), 32)
    return Mixing(*np.concatenate(parts, axis=1).reshape(2, *draws.shape[:-2]))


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
        return np.stack([flat[part].mean(axis=1, dtype=float), flat[part].std(axis=1, ddof=1), *hdi(flat[part])])

    values = np.concatenate(runtime.in_batches(of, len(flat), 256), axis=1)
    return dict(zip(("mean", "sd", "hdi_low", "hdi_high"), values, strict=True))

"""PLUM as the thesis's tools fit it: a Numba likelihood under a NumPy DE-MCMC, one block at a time, on every core.

It has the thesis's settings, but no purification, which would only slow it.

    python numba_demc.py plum|plum_rt TIDY_CSV OUT_NPZ
"""

import math
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from numba import njit

PRIORS = {
    False: np.array([(0, 1.4), (0.5, 0.35), (0, 5), (-0.71, 0.8), (1, 1)]).T,
    True: np.array([(0, 1.4), (0.5, 0.35), (0, 5), (-0.71, 0.8), (1, 1), (-1.6, 1.5), (0, 1.4), (1, 3)]).T,
}


@njit(fastmath=True)
def log_density(t, v, a, w):
    u, total = t / a**2, 0.0
    if u < 0.3:
        for k in range(-2, 2):
            total += (w + 2 * k) * math.exp(-2 * k * (k + w) / u)
        log_series = math.log(max(total, 1e-300) / math.sqrt(2 * math.pi * u**3)) - w**2 / (2 * u)
    else:
        for k in range(1, 4):
            total += k * math.sin(k * math.pi * w) * math.exp(-(k * k - 1) * math.pi**2 * u / 2)
        log_series = math.log(max(math.pi * total, 1e-300)) - math.pi**2 * u / 2
    return log_series - 2 * math.log(a) - v * a * w - v**2 * t / 2


@njit(fastmath=True)
def survival(t, v, a, w):
    """The chance that neither boundary has been reached by time t."""
    if t <= 0:
        return 1.0
    total = 0.0
    if t / a**2 > 0.15:
        for k in range(1, 5):
            rate = v**2 / 2 + (k * math.pi / a) ** 2 / 2
            ends = math.exp(-v * a * w - rate * t) - (-1) ** k * math.exp(v * a * (1 - w) - rate * t)
            total += k * math.sin(k * math.pi * w) * ends / rate
        return math.pi / a**2 * total
    if v > 0:
        v, w = -v, 1 - w
    for sign, image in ((1.0, a * w), (-1.0, -a * w), (-1.0, a * (2 - w)), (1.0, a * (w - 2))):
        centre, root = image + v * t, math.sqrt(2 * t)
        inside = (math.erfc(-centre / root) - math.erfc((a - centre) / root)) / 2
        total += sign * inside * math.exp(min(v * (image - a * w), 600.0))
    return total


@njit(fastmath=True)
def logistic(z):
    return 1 / (1 + math.exp(-z))


@njit(fastmath=True)
def log_likelihoods(points, rows, fastest, timed):
    totals = np.zeros(len(points))
    for chain, z in enumerate(points):
        alpha, gamma, theta, scale = logistic(z[0]), 2 * logistic(z[1]), z[2], math.exp(z[4])
        estimates = np.full(3, 60 * logistic(z[3]))
        a, w, t0 = (25 * logistic(z[5]), logistic(z[6]), fastest * logistic(z[7])) if timed else (0.0, 0.0, 0.0)
        for row in rows:
            i, bag, reward, held, mean_reward, pump, popped, rt = row
            n = estimates[int(bag)]
            p, last = min(i / n, 1), math.floor(n)
            future = max(last - i, 0) * (1 - (i + 1 + last) / (2 * n))
            value = (1 - p) * reward**gamma + mean_reward**gamma * future - theta * p * held**gamma
            if not timed:
                toward = scale * value * (1 if pump else -1)
                totals[chain] += min(toward, 0) - math.log1p(math.exp(-abs(toward)))
            elif 0.2 <= rt <= 5:
                v, start = (scale - value, w) if pump else (value - scale, 1 - w)
                window = survival(0.2 - t0, v, a, start) - survival(5 - t0, v, a, start)
                totals[chain] += (
                    log_density(max(rt - t0, 1e-9), v, a, start) - math.log(window) if window > 1e-12 else -1e4
                )
            if popped or not pump:
                estimates[int(bag)] += alpha * ((1 - p) * (i - n) if popped else p * abs(n - i))
    return totals


def decisions(block):
    by_balloon = block.groupby("balloon")["reward"]
    held = (by_balloon.cumsum() - block["reward"]).round(6).clip(lower=0)
    bag = block.groupby(["bag_low", "bag_high"]).ngroup()
    columns = by_balloon.cumcount() + 1, bag, block["reward"], held, block["reward"].expanding().mean()
    return np.ascontiguousarray(np.array([*columns, block["pump"], block["popped"], block["rt"].fillna(0)], float).T)


def fit(rows, timed):
    """The draws [chain, iteration, parameter], and the seconds that they took once compiled."""
    (mean, sd), chains, rng = PRIORS[timed], 80 if timed else 50, np.random.default_rng(0)
    fastest = rows[:, -1][rows[:, -1] >= 0.2].min(initial=5)

    def log_posterior(points):
        return log_likelihoods(points, rows, fastest, timed) - (((points - mean) / sd) ** 2).sum(axis=1) / 2

    points = mean + sd * rng.normal(size=(chains, len(mean)))
    heights, half, draws = log_posterior(points), chains // 2, np.empty((chains, 1400, len(mean)))
    began = time.perf_counter()
    for iteration in range(-600, 1400):
        for own, other in ((slice(half), slice(half, None)), (slice(half, None), slice(half))):
            one = rng.integers(half, size=half)
            gaps = points[other][one] - points[other][(one + rng.integers(1, half, half)) % half]
            proposed = points[own] + rng.uniform(0.4, 1, (half, 1)) * gaps + rng.uniform(-1e-4, 1e-4, gaps.shape)
            if iteration < -300:
                proposed += rng.uniform(size=(half, 1)) * (points[heights.argmax()] - points[own])
            reached = log_posterior(proposed)
            moves = np.log(rng.uniform(size=half)) < reached - heights[own]
            points[own][moves], heights[own][moves] = proposed[moves], reached[moves]
        if iteration >= 0:
            draws[:, iteration] = points
    return draws, time.perf_counter() - began


if __name__ == "__main__":
    model, path, out = sys.argv[1:]
    blocks = [decisions(block) for _, block in pd.read_csv(path).groupby(["subject", "session"], sort=False)]
    with ProcessPoolExecutor(os.cpu_count()) as pool:
        draws, seconds = zip(*pool.map(fit, blocks, [model == "plum_rt"] * len(blocks)), strict=True)
    np.savez(out, draws=np.float32(draws), seconds=seconds)

"""The probability of a person's responses with their own parameters integrated out, by importance sampling."""

import numpy as np
from scipy.special import gammaln, logsumexp

from riskjax.agents import packed
from riskjax.analysis import drawn, modes
from riskjax.analysis.evaluation import log_likelihoods
from riskjax.fitting.problem import to_natural
from riskjax.fitting.result import Fit
from riskjax.inference import runtime
from riskjax.inference.mixture import Points

POINTS, POPULATIONS, COMPONENTS, FREEDOM = 3000, 400, 4, 5
NARROWEST = 0.4


def _propose(rng: np.random.Generator, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points [dimension, point] from a Student-t mixture fitted to one person's draws, and its log density there."""
    size, points = len(draws), Points(draws[None], np.ones((1, draws.shape[1])))
    shares = points.far_apart(COMPONENTS)
    for _ in range(8):
        shares = points.shares(mixture := points.maximise(shares, 0.01))
    counts = np.diff(np.rint(POINTS * np.cumsum([0, *(0.8 * mixture.weight[0] + 0.025), 0.1])).astype(int))
    centres = np.vstack([mixture.mean[0], points.origin])[..., None]
    roots = np.linalg.cholesky(np.vstack([mixture.covariance[0], 2 * points.spread]))
    noise = rng.normal(size=(size, counts.sum())) / np.sqrt(rng.chisquare(FREEDOM, counts.sum()) / FREEDOM)
    parts = np.split(noise, np.cumsum(counts)[:-1], axis=1)
    values = np.hstack([centre + root @ part for centre, root, part in zip(centres, roots, parts, strict=True)])
    distance = ((np.linalg.inv(roots) @ (values - centres)) ** 2).sum(axis=1)
    height = np.log(counts / counts.sum()) - np.log(np.einsum("kii->ki", roots)).sum(axis=1)
    height += gammaln((FREEDOM + size) / 2) - gammaln(FREEDOM / 2) - size / 2 * np.log(FREEDOM * np.pi)
    return values, logsumexp(height[:, None] - (FREEDOM + size) / 2 * np.log1p(distance / FREEDOM), axis=0)


def _averaged(points: np.ndarray, log_weight: np.ndarray, mean: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """For each population, the log mean of weight times normal density over `points` [parameter, session, point].

    `mean` is [population, parameter, session]. The exponent is quadratic, so all of it is one matrix product.
    """
    origin = points.mean(axis=-1)
    points, mean, precision = points - origin[..., None], mean - origin, np.linalg.inv(covariance)
    linear = (precision @ mean[..., None])[..., 0]
    constant = -((linear * mean).sum(axis=(1, 2)) + np.linalg.slogdet(2 * np.pi * covariance)[1].sum(axis=1)) / 2
    terms = np.vstack([part.reshape(-1, len(log_weight)) for part in (points, points[:, None] * points[:, :, None])])
    exponent = np.hstack([part.reshape(len(mean), -1) for part in (linear, -precision / 2)]) @ terms + log_weight
    top = exponent.max(axis=1)
    return constant + top + np.log(np.exp(np.maximum(exponent - top[:, None], -80).astype(np.float32)).mean(axis=1))


def marginal_log_likelihood(fit: Fit, seed: int) -> np.ndarray:
    """[person, population draw] over all of a person's sessions. Without pooling: [run, 1], under the prior."""
    agent, runs, fastest = fit.agent, len(fit.data.runs), drawn.fastest(fit)
    latent = drawn.latent(fit, drawn.natural(fit, drawn.spaced(fit, 1000)))
    if fit.pooled:
        own_runs, (mean, sd, correlation) = (
            fit.data.run_of.T,
            drawn.populations(fit, drawn.spaced(fit, POPULATIONS)),
        )
        # A population that is nearly a point or a line would slip between the points. Draws like that occur only
        # where the data cannot see so fine a width, so widening them changes the integral little.
        sd = np.maximum(sd, NARROWEST * np.median(sd, axis=0))
        values, axes = np.linalg.eigh(correlation)
        correlation = (axes * np.maximum(values, NARROWEST**2 * np.median(values, axis=0))[..., None, :]) @ axes.mT
    else:
        own_runs, correlation = np.arange(runs)[:, None], np.ones((1, len(latent), 1, 1))
        mean, sd = (np.tile(part[:, None], (1, runs, 1, 1)) for part in modes.own_priors(fit))
    rngs = runtime.generator(seed).spawn(len(own_runs))
    points, log_proposal = (
        np.empty((len(latent), POINTS, runs), np.float32),
        np.empty((len(own_runs), POINTS)),
    )

    def propose(person: int) -> None:
        own = own_runs[person][own_runs[person] >= 0]
        values, log_proposal[person] = _propose(rngs[person], latent[..., own].mT.reshape(-1, latent.shape[1]))
        points[..., own] = values.reshape(len(latent), len(own), POINTS).mT

    runtime.in_parallel(propose, range(len(own_runs)))
    with np.errstate(over="ignore"):
        values = np.stack([to_natural(one, part, fastest) for one, part in zip(agent.parameters, points, strict=True)])
    likelihood = np.nan_to_num(log_likelihoods(agent, packed.encode(agent, fit.data), values), nan=-1e30, neginf=-1e30)

    def integrate(person: int) -> np.ndarray:
        played = np.flatnonzero(own_runs[person] >= 0)
        own, spread = own_runs[person][played], sd[:, person][..., played]
        covariance = correlation[..., played, :][..., played] * spread[..., None] * spread[..., None, :]
        log_weight = likelihood[:, own].sum(axis=1, dtype=float) - log_proposal[person]
        return _averaged(points[..., own].mT.astype(float), log_weight, mean[:, person][..., played], covariance)

    return np.array(runtime.in_parallel(integrate, range(len(own_runs))))

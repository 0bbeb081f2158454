"""Learning people's sites: fit a Gaussian mixture to their draws under a fixed population, and divide that out."""

from typing import NamedTuple

import jax
import numpy as np
import scipy.linalg

from riskjax.arrays import float_type
from riskjax.inference.adaptation.mixture import Mixture, Points
from riskjax.inference.config import Config
from riskjax.inference.sites import Sites
from riskjax.inference.target import Draws
from riskjax.inference.threads import in_batches
from riskjax.population.definition import Group, Population


class Sample(NamedTuple):
    """Points [session, parameter, slot, point], with their log-likelihoods and weights [block, slot, point]."""

    latent: np.ndarray
    log_likelihood: np.ndarray
    weight: np.ndarray

    @classmethod
    def of(cls, draws: Draws, most: int, weight: float) -> "Sample":
        """At most `most` of the draws, evenly spaced and ending at each chain's last, with `weight` in all."""
        chains, count = draws.latent.shape[-2:]
        chosen = np.arange(count - 1, -1, -count * chains // most)
        latent, log_likelihood = (part[..., chosen].reshape(*part.shape[:-2], -1) for part in draws[:2])
        return cls(latent, log_likelihood, np.full_like(log_likelihood, weight / latent.shape[-1]))


def flat(sessions: int, size: int, components: int, slots: int) -> Sites:
    """Sites that say nothing, so that every proposal is the population."""
    shapes = (), (size,), (size,), (size, size)
    return Sites(*(np.zeros((sessions, *shape, components, 1, slots), float_type()) for shape in shapes))


def covering(groups: Group, spans: list[slice]) -> Group:
    """One population, with independent blocks, with the spread of all `groups` [chain, draw]."""
    groups = groups.map(lambda part: part.reshape(-1, *part.shape[2:]).astype(float))
    means = (groups.coefficients - groups.coefficients.mean(axis=0))[:, None, : groups.sigma.shape[2]]
    factor = groups.sigma[..., None] * groups.correlation[:, None, None]
    covariance = (factor @ factor.mT + means[..., None] * means[..., None, :]).mean(axis=0)
    sigma = np.sqrt(np.einsum("gspp->gsp", covariance))
    correlation = (covariance / sigma[..., None] / sigma[..., None, :]).mean(axis=(0, 1))
    correlation = scipy.linalg.block_diag(*(correlation[span, span] for span in spans))
    group = Group.independent(groups.coefficients.mean(axis=0), sigma)
    return group._replace(correlation=np.linalg.cholesky(correlation))


def _fitted(points: Points, log_density: np.ndarray, config: Config) -> Mixture:
    """Expectation-maximisation, with the weights moved toward those of importance sampling (Cappé et al., 2008)."""
    shares, floor = points.far_apart(config.components), config.floor * points.weight
    for turn in range(-8, 2 * config.reweightings):
        mixture = points.maximise(shares)
        shares, fitted = points.shares(mixture)
        if turn >= 0 and turn % 2 == 0:
            points.reweight(log_density - fitted, floor)
    return mixture


def _divided(mixture: Mixture, mean: np.ndarray, root: np.ndarray) -> Sites:
    """For mixtures [unit, component, ...] of standard scores under populations (`mean`, `root`)."""
    inverse, (variances, axes) = np.linalg.inv(root), np.linalg.eigh(mixture.covariance)
    # A likelihood cannot widen a population, and a site that did might leave a later one improper.
    variances, axes = np.minimum(variances, 1), inverse.mT[:, None] @ axes
    height = np.log(mixture.weight) + ((mixture.mean**2).sum(axis=-1) - np.log(variances).sum(axis=-1)) / 2
    precision = (axes * (1 / variances - 1)[..., None, :]) @ axes.mT
    return Sites(height, mean[:, None] + mixture.mean @ root.mT, mixture.mean @ inverse, precision)


def learn(
    spans: list[slice], population: Population, group: Group, samples: list[Sample], config: Config
) -> tuple[Sites, ...]:
    """For each task, from samples of people under about `group`."""
    means, tasks = population.mean(group.map(lambda part: part[None]))[:, :, 0].mT, len(spans)
    sigma, correlation = (
        group.sigma[population.member.argmax(axis=0)].swapaxes(0, 1),
        group.correlation @ group.correlation.T,
    )
    return tuple(
        _of_task(
            means[..., span],
            sigma[..., span, None] * np.linalg.cholesky(correlation[span, span]),
            [Sample(one.latent[:, span], one.log_likelihood[task::tasks], one.weight[task::tasks]) for one in samples],
            config,
        )
        for task, span in enumerate(spans)
    )


def _of_task(means: np.ndarray, roots: np.ndarray, samples: list[Sample], config: Config) -> Sites:
    """For populations [session, slot, ...]. A wide component is added, for the tails."""
    sessions, width, size = means.shape

    def of(slots: slice) -> Sites:
        latent, log_likelihood, weight = (
            np.concatenate([one[..., slots, :] for one in parts], axis=-1) for parts in zip(*samples, strict=True)
        )
        mean, root, count = means[:, slots].reshape(-1, size), roots[:, slots].reshape(-1, size, size), weight.shape[-1]
        offsets = latent.swapaxes(1, 2).reshape(-1, size, count) - mean[..., None].astype(latent.dtype)
        scores = np.linalg.inv(root).astype(latent.dtype) @ offsets
        points = Points(scores, weight.reshape(-1, count))
        mixture = _fitted(points, log_likelihood.reshape(-1, count) - (scores**2).sum(axis=1) / 2, config)
        wide = Mixture(np.full((len(mean), 1), config.wide), points.origin[:, None], 2.5 * points.spread[:, None])
        # The proposal's Student-t tails widen each component again.
        narrowed = mixture._replace(covariance=0.85 * mixture.covariance)
        found = _divided(jax.tree.map(lambda *parts: np.concatenate(parts, axis=1), narrowed, wide), mean, root)
        return jax.tree.map(lambda part: part.reshape(sessions, -1, *part.shape[1:]), found)

    def laid_out(*pieces: np.ndarray) -> np.ndarray:
        people_last = np.moveaxis(np.concatenate(pieces, axis=1), (2, 1), (-2, -1))
        return np.ascontiguousarray(people_last[..., None, :], float_type())

    return jax.tree.map(laid_out, *in_batches(of, width, max(32 // sessions, 1)))

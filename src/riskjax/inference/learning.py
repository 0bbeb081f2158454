"""What the blocked sampler learns from its warm-up draws: a summary of each person's posterior."""

from typing import NamedTuple

import jax
import numpy as np

from riskjax.inference import runtime
from riskjax.inference.group_moves import Site
from riskjax.inference.mixture import Mixture, Points
from riskjax.inference.person_moves import Proposal
from riskjax.inference.placement import slots_last
from riskjax.inference.population import Population
from riskjax.inference.target import Draws

COMPONENTS = 6
SCOUT_SHARE = 0.15
# A scout that ends this far below a person's best, in log posterior density, is in a mode without weight.
PLAUSIBLE = 7.0


class Summary(NamedTuple):
    """What is known of each person's posterior; every array starts [session, slot].

    Attributes:
        mixture: In standard scores under the prior times `own`.
        own: [..., parameter]: sites with the person's other parameters held fixed.
        marginal: Sites with those integrated out.
        follow: [..., parameter moved, parameter], as in `Carry`.
    """

    mixture: Mixture
    own: Site
    marginal: Site
    follow: np.ndarray


def blank(population: Population) -> Summary:
    """Before any data: every proposal is the prior."""
    shape, size = (population.sessions, len(population.real)), population.mean.shape[1]
    nothing = Site(*np.zeros((2, *shape, size)))
    identity = np.broadcast_to(np.eye(size), (*shape, COMPONENTS, size, size))
    mixture = Mixture(np.ones(identity.shape[:-2]), np.zeros(identity.shape[:-1]), identity)
    return Summary(mixture, nothing, nothing, 0 * identity[:, :, 0])


def _with_priors(population: Population, draws: Draws, slots: slice) -> np.ndarray:
    """The latent values, and their prior means and SDs: each [session and slot, parameter, point]."""
    latent = draws.latent[:, :, slots].reshape(*draws.latent.shape[:2], -1, draws.group[0, 0].size)
    group = draws.group.reshape(*draws.group.shape[:2], -1)
    mean, sd = population.with_people(lambda part: part[..., slots]).conditional(group, latent.mT)
    stacked = np.stack(np.broadcast_arrays(latent, mean.mT, sd.mT)).swapaxes(2, 3)
    return stacked.reshape(3, -1, *stacked.shape[3:])


def _plausible(population: Population, scouts: Draws, slots: slice) -> np.ndarray:
    """Whether each scouted point belongs to a run that ended in a mode worth proposing."""
    latent, mean, sd = _with_priors(population, scouts, slots)
    density = scouts.log_likelihood[:, slots].reshape(len(latent), -1) - (((latent - mean) / sd) ** 2).sum(1) / 2
    by_run = density.reshape(len(latent), *scouts.group.shape[2:]).mean(axis=2)
    return np.repeat(by_run >= by_run.max(axis=1, keepdims=True) - PLAUSIBLE, scouts.group.shape[3], axis=1)


def _scores(site: Site, latent: np.ndarray, mean: np.ndarray, sd: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    origin, unit = Site(*(part[..., None].astype(latent.dtype) for part in site)).times(mean, sd)
    return (latent - origin) / unit, unit


def _sites(information: np.ndarray, centre: np.ndarray, mean: np.ndarray, sd: np.ndarray) -> tuple:
    """Sites that turn the prior (`mean`, `sd`) into a posterior with this centre and precision matrix."""
    # What the data add to the prior's precision is estimated with noise; small amounts are taken as none.
    gains, axes = np.linalg.eigh(information * sd[:, None] * sd[..., None])
    gains = np.maximum(gains - 0.3, 1)[:, None]
    precision, covariance = (axes * gains) @ axes.mT, (axes / gains) @ axes.mT
    variance = np.einsum("uii->ui", covariance)

    def site(total: np.ndarray) -> Site:
        return Site(np.maximum(total - 1, 0) / sd**2, (total * centre - mean) / sd**2)

    own = np.einsum("uii->ui", precision)
    regression = (covariance / variance[..., None] - np.eye(sd.shape[1])) * sd[:, None] / sd[..., None]
    return site(own), site(1 / variance), regression * (own / sd**2)[:, None]


def learn(population: Population, known: Summary, draws: Draws, scouts: Draws | None, *, afresh: bool) -> Summary:
    """Refit everyone's mixture and sites to the chains' draws and, with less weight, the scouts' findings."""

    def of(slots: slice) -> Summary:
        old = jax.tree.map(lambda part: part[:, slots].reshape(-1, *part.shape[2:]), known)
        values = _with_priors(population, draws, slots)
        count = values.shape[-1]
        weight = np.ones((values.shape[1], count))
        if scouts is not None:
            plausible = _plausible(population, scouts, slots)
            weight = np.hstack([weight, plausible * (SCOUT_SHARE * count / plausible.sum(axis=1, keepdims=True))])
            values = np.concatenate([values, _with_priors(population, scouts, slots)], axis=-1)

        scores, unit = _scores(old.own, *values)
        points, shrinkage = Points(scores, weight), 3 * scores.shape[1] / count
        shares = points.far_apart(COMPONENTS) if afresh else points.shares(old.mixture)
        for _ in range(8 if afresh else 4):
            mixture = points.maximise(shares, shrinkage)
            shares = points.shares(mixture)

        unit, (centre, mean, sd) = (
            unit[..., :count].mean(axis=2),
            values[..., :count].mean(axis=3, dtype=float),
        )
        information = points.information(mixture, shares) / (unit[:, None] * unit[..., None])
        own, marginal, follow = _sites(information, centre, mean, sd)
        mixture = Points(_scores(own, *values)[0], weight).maximise(shares, shrinkage)
        learnt = Summary(mixture, own, marginal, follow)
        return jax.tree.map(lambda part: part.reshape(population.sessions, -1, *part.shape[1:]), learnt)

    parts = runtime.in_batches(of, len(population.real), max(32 // population.sessions, 1))
    return jax.tree.map(lambda *pieces: np.concatenate(pieces, axis=1), *parts)


def proposal(summary: Summary) -> Proposal:
    """The mixtures with a floor under every weight and one wide component, which can find a new mode."""
    weight, mean, covariance = summary.mixture
    weight = weight / weight.sum(axis=2, keepdims=True)
    centre = (weight[..., None] * mean).sum(axis=2, keepdims=True)
    offset = mean - centre
    whole = (weight[..., None, None] * (covariance + offset[..., None] * offset[..., None, :])).sum(2, keepdims=True)

    weight = np.concatenate([0.87 * weight + 0.09 / COMPONENTS, np.full_like(weight[..., :1], 0.04)], axis=2)
    root = np.linalg.cholesky(np.concatenate([0.85 * covariance, 2.5 * whole], axis=2))
    height = weight / np.einsum("...ii->...i", root).prod(axis=-1)
    parts = np.concatenate([mean, centre], axis=2), root, np.linalg.inv(root), weight.cumsum(axis=2)
    return jax.tree.map(slots_last, Proposal(summary.own, *parts, height / height.max(axis=2, keepdims=True)))

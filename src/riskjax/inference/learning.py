"""What the blocked sampler learns from its warm-up draws: a proposal for each person, and the group's steps."""

from typing import NamedTuple

import jax
import numpy as np

from riskjax.inference import runtime
from riskjax.inference.group_moves import Carry, Site
from riskjax.inference.mixture import Mixture, Points
from riskjax.inference.person_moves import Proposal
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
        follow: [..., parameter moved, parameter].
    """

    mixture: Mixture
    own: Site
    marginal: Site
    follow: np.ndarray


def blank(population: Population) -> Summary:
    """Before any data: every proposal is the prior."""
    shape, size = (population.sessions, len(population.real)), population.mean.shape[1]
    nothing = Site(*np.zeros((2, *shape, size)))
    return without_mixture(Summary(None, nothing, nothing, np.broadcast_to(np.eye(size), (*shape, size, size))))  # type: ignore[arg-type]


def without_mixture(summary: Summary) -> Summary:
    """With standard normals for components, so that a proposal is the prior times the site."""
    *units, size = summary.own.pull.shape
    shape = (*units, COMPONENTS)
    identity = np.broadcast_to(np.eye(size), (*shape, size, size))
    return summary._replace(mixture=Mixture(np.ones(shape) / COMPONENTS, np.zeros((*shape, size)), identity))


def for_slots(population: Population, slots: slice) -> Population:
    by_slot = {name: getattr(population, name)[..., slots] for name in ("design", "member", "real")}
    return Population(**vars(population) | by_slot)


def _with_priors(population: Population, draws: Draws, slots: slice) -> np.ndarray:
    """The latent values, and their prior means and SDs: each [session and slot, parameter, point]."""
    latent = draws.latent[:, :, slots].reshape(*draws.latent.shape[:2], -1, draws.group[0, 0].size)
    group = draws.group.reshape(*draws.group.shape[:2], -1)
    mean, sd = for_slots(population, slots).conditional(group, latent.mT)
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

    follow = covariance / variance[..., None] * sd[:, None] / sd[..., None]
    return site(np.einsum("uii->ui", precision)), site(1 / variance), follow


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

        unit, (centre, mean, sd) = unit[..., :count].mean(axis=2), values[..., :count].mean(axis=3, dtype=float)
        information = points.information(mixture, shares) / (unit[:, None] * unit[..., None])
        own, marginal, follow = _sites(information, centre, mean, sd)
        mixture = Points(_scores(own, *values)[0], weight).maximise(shares, shrinkage)
        learnt = Summary(mixture, own, marginal, follow)
        return jax.tree.map(lambda part: part.reshape(population.sessions, -1, *part.shape[1:]), learnt)

    parts = runtime.in_parallel(of, runtime.batches(len(population.real), max(32 // population.sessions, 1)))
    return jax.tree.map(lambda *pieces: np.concatenate(pieces, axis=1), *parts)


def _slots_last(part: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.moveaxis(part, 1, -1)[..., None, :], runtime.float_type())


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
    return jax.tree.map(_slots_last, Proposal(summary.own, *parts, height / height.max(axis=2, keepdims=True)))


def carry(population: Population, summary: Summary, group: np.ndarray, need: np.ndarray) -> Carry:
    """Steps shaped like the draws `group` [entry, parameter, draw], taken as often as each direction's `need`."""
    entries, parameters, _ = group.shape
    moves = np.ones((entries, parameters), bool)
    moves[: len(population.used)] = population.used > 0
    masks = [moves & (np.arange(parameters) == index) for index in range(parameters)]
    masks.append(moves & (np.arange(entries) < len(population.used))[:, None])
    factor = np.zeros((len(masks), entries, parameters, max(mask.sum() for mask in masks)))
    for direction, mask in zip(factor, masks, strict=True):
        covariance = np.atleast_2d(np.cov(group[mask]))
        root = np.linalg.cholesky(covariance + np.diag(0.01 * np.diag(covariance) + 1e-12))
        direction[mask, : len(root)] = root / len(root) ** 0.5
    steps = (part.astype(runtime.float_type()) for part in (factor, np.cumsum(need) / need.sum()))
    return Carry(jax.tree.map(_slots_last, summary.marginal), _slots_last(summary.follow), *steps)

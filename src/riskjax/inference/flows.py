"""How each person of a large cohort should move when the group does, learnt from the posterior's gradients.

When a person's prior changes, their standard scores flow along a field. The fitted field is the one that leaves
the least noise in the acceptance ratio, which makes it a least-squares problem for each person. Each score is
shifted and stretched by amounts that depend on the others only, so the flow can follow a curved posterior and
still be undone exactly.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from riskjax.inference import runtime
from riskjax.inference.placement import slots_last
from riskjax.inference.population import Population
from riskjax.inference.target import State


class Flow(NamedTuple):
    """Attributes:
    centre, width: [session, parameter, 1, slot]: of the person's standard scores.
    field: [session, cause, parameter moved, shift or stretch, term, 1, slot]. The causes are the changes of
        each mean, and then of each SD. The terms are the other scores, and 1 in the moved one's place.
    """

    centre: Any
    width: Any
    field: Any


def still(population: Population) -> Flow:
    """A flow of the right shape that moves nobody."""
    shape, size = (population.sessions, len(population.real)), population.mean.shape[1]
    parts = np.zeros((*shape, size)), np.ones((*shape, size)), np.zeros((*shape, 2 * size, size, 2, size), np.float32)
    return Flow(*map(slots_last, parts))


def _bounded(scores: Any) -> Any:
    """So that someone far out in a tail does not move wildly."""
    return scores / scores.__array_namespace__().sqrt(1 + scores**2 / 4)


def move(population: Population, flow: Flow, old: Array, new: Array, latent: Array) -> tuple[Array, Array]:
    """The shift of `latent`, which has been carried in full from the `old` group to the `new`, and its log Jacobian."""
    (before, spread), (mean, sd) = population.moments(old), population.moments(new)
    causes = jnp.concatenate([mean - before, sd - spread], axis=1)
    rates: Any = sum(flow.field[:, cause] * causes[:, cause, None, None, None] for cause in range(causes.shape[1]))
    start, order = ((latent - mean) / sd - flow.centre) / flow.width, np.arange(latent.shape[1], dtype=np.int32)

    def half_step(reached: tuple[Array, Array], moved: Array) -> tuple[tuple[Array, Array], None]:
        scores, log_jacobian = reached
        own, others = rates[:, moved], _bounded(scores)
        total: Any = sum(own[:, :, term] * jnp.where(term == moved, 1, others[:, term, None]) for term in order)
        shift, stretch = total[:, 0] / 4, total[:, 1] / 2
        scores = scores.at[:, moved].set((scores[:, moved] + shift) * jnp.exp(stretch) + shift)
        return (scores, log_jacobian + stretch), None

    # The order reads the same backwards, so the opposite change of the group retraces the path.
    both_ways = jnp.r_[order, order[::-1]]
    (end, log_jacobian), _ = jax.lax.scan(half_step, (start, jnp.zeros_like(start[:, 0])), both_ways)
    return (end - start) * flow.width * sd, log_jacobian


def learn(population: Population, states: State, slope: np.ndarray) -> Flow:
    """From some hundreds of draws, and the log-likelihood's gradient at each."""

    def of(slots: slice) -> Flow:
        people, latent = population.with_people(lambda part: part[..., slots]), states.latent[..., slots]
        (mean, sd), (pull, tight) = people.moments(states.group), people.conditional(states.group, latent)
        # [session, slot, parameter, draw]: the scores, and the gradients by them of the posterior and by the latent
        # values of the likelihood.
        parts = (latent - mean) / sd, (slope[..., slots] + (pull - latent) / tight**2) * sd, slope[..., slots]
        scores, gradient, data = (np.ascontiguousarray(np.moveaxis(part, -1, 1)) for part in parts)
        centre, width = scores.mean(axis=-1, keepdims=True), scores.std(axis=-1, keepdims=True) + 1e-6
        gains = np.concatenate([data, data * scores], axis=2)
        scores, gradient, size = (scores - centre) / width, gradient * width, scores.shape[2]

        # What each term of the field would add to the log acceptance ratio.
        terms = np.where(np.eye(size, dtype=bool)[..., None], 1, _bounded(scores)[:, :, None])
        effects = np.stack([gradient, 1 + scores * gradient], axis=3)[..., None, :] * terms[:, :, :, None]
        effects = effects.reshape(*scores.shape[:2], -1, scores.shape[-1])
        effects -= effects.mean(axis=-1, keepdims=True)
        normal = (effects @ effects.mT).astype(float)
        diagonal = np.einsum("...ii->...i", normal)
        diagonal += 1e-4 * diagonal + 1
        field = np.nan_to_num(np.linalg.solve(normal, -effects @ gains.mT).mT, posinf=0, neginf=0)
        field = field.reshape(*field.shape[:3], size, 2, size)
        return Flow(*map(slots_last, (centre[..., 0], width[..., 0], field)))

    parts = runtime.in_batches(of, len(population.real), max(32 // population.sessions, 1))
    return Flow(*(np.concatenate(pieces, axis=-1) for pieces in zip(*parts, strict=True)))

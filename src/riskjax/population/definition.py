"""The population: the normal distribution of each person's latent values, and the prior of its parameters.

    z[s, p] = design[s] · coefficients[:, p] + sigma[g, s, p] Σ_t sqrt(R_p)[s, t] e[t, p],    e[t] ~ Normal(0, C)

for session s, parameter p and the person's group g. R_p correlates a parameter's sessions, C correlates the
parameters, and the root is the symmetric one. Samplers, the NumPyro model, simulation and prediction all use this.

Latent values are [session, parameter, chain, slot]. A matrix over one person's values orders them by session and
then by parameter. Means, factors and draws stay in NumPy if they are given NumPy arrays.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from riskjax.arrays import Array
from riskjax.parameters import Prior
from riskjax.population import correlations

# Below this, float32 cannot tell people apart, and a chain would never leave.
SMALLEST_SD = 1e-6


class Group(NamedTuple):
    """The population's parameters, for any leading axes such as chains.

    Attributes:
        coefficients: [..., coefficient, parameter]: a mean for each session, then the effects.
        sigma: [..., group, session, parameter].
        retest: [..., parameter, session, session]: the Cholesky factor of each R_p.
        correlation: [..., parameter, parameter]: the Cholesky factor of C.
    """

    coefficients: Array
    sigma: Array
    retest: Array
    correlation: Array

    @classmethod
    def independent(cls, coefficients: np.ndarray, sigma: np.ndarray) -> "Group":
        *leading, _, sessions, size = sigma.shape
        retest, correlation = np.eye(sessions, dtype=sigma.dtype), np.eye(size, dtype=sigma.dtype)
        return cls(coefficients, sigma, np.tile(retest, (*leading, size, 1, 1)), np.tile(correlation, (*leading, 1, 1)))

    @classmethod
    def of_moments(cls, mean: np.ndarray, covariance: np.ndarray) -> "Group":
        """Of one session."""
        sd = np.sqrt(np.diag(covariance))
        return cls.independent(mean[None], sd[None, None])._replace(
            correlation=np.linalg.cholesky(covariance) / sd[:, None]
        )

    def map(self, function: Callable[[Array], Array]) -> "Group":
        return Group(*map(function, self))

    def factor(self) -> Array:
        """[..., group, value, noise]: turns standard normal noise into a person's offsets from their mean."""
        root = correlations.symmetric_root(self.retest).swapaxes(-3, -2)[..., None]
        return _square(
            self.sigma[..., None, None] * (root * self.correlation[..., None, :, None, :])[..., None, :, :, :, :]
        )

    def whitening(self) -> jax.Array:
        """[..., group, noise, value]: the inverse of `factor`."""
        identity = jnp.broadcast_to(jnp.eye(self.sigma.shape[-1], dtype=self.sigma.dtype), self.correlation.shape)
        inverse = jax.scipy.linalg.solve_triangular(self.correlation, identity, lower=True)
        root = jnp.moveaxis(correlations.symmetric_root(self.retest, -1), -3, -1)[..., :, None, :, :]
        return _square(
            (root * inverse[..., None, :, None, :])[..., None, :, :, :, :] / self.sigma[..., None, None, :, :]
        )

    def precision(self) -> jax.Array:
        """[..., group, value, value]."""
        whitening = self.whitening()
        return whitening.mT @ whitening

    def precision_up_to(self, session: Array, span: slice) -> jax.Array:
        """The precision of the values up to this session's `span`, with the later ones integrated out and set apart."""
        factor, (sessions, size) = self.factor(), self.sigma.shape[-2:]
        kept = jnp.arange(sessions * size) < session * size + span.stop
        return jnp.linalg.inv(jnp.where(kept[:, None] & kept, factor @ factor.mT, jnp.eye(len(kept))))

    def log_volume(self) -> jax.Array:
        """[..., group]: the log determinant of `factor`."""
        shared = correlations.log_determinant(self.retest).sum(axis=-1)
        shared += self.sigma.shape[-2] * correlations.log_determinant(self.correlation)
        return jnp.log(self.sigma).sum(axis=(-2, -1)) + shared[..., None] / 2


def _square(blocks: Array) -> Array:
    return blocks.reshape(*blocks.shape[:-4], *[blocks.shape[-1] * blocks.shape[-2]] * 2)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Hyperprior:
    """The prior of a `Group`.

    Attributes:
        mean, precision: Of the normal prior of the coefficients, flattened for `precision`.
        used: [coefficient, parameter]: 0 for an effect that a parameter's formula lacks, which stays 0.
        concentration: [parameter]: of the LKJ prior on R_p. That of C is 1, which is uniform.
        sigma: A prior for each parameter.
        correlated: False fixes C at the identity.
    """

    mean: Array
    precision: Array
    used: Array
    concentration: Array
    sigma: tuple[Prior, ...] = field(metadata={"static": True})
    correlated: bool = field(metadata={"static": True})

    def log_density(self, group: Group) -> jax.Array:
        """Of the coefficients, SDs and correlations, up to a constant."""
        offset = (group.coefficients - self.mean).reshape(*group.coefficients.shape[:-2], -1)
        total = -((offset @ self.precision) * offset).sum(axis=-1) / 2
        each = jnp.where(group.sigma > SMALLEST_SD, 0, -jnp.inf)
        for prior in dict.fromkeys(self.sigma):
            law, own = prior.distribution(), np.array([one == prior for one in self.sigma])
            each += jnp.where(own, jnp.where(law.support(group.sigma), law.log_prob(group.sigma), -jnp.inf), 0)
        retest = (self.concentration - 1) * correlations.log_determinant(group.retest)
        return total + each.sum(axis=(-3, -2, -1)) + retest.sum(axis=-1)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Population:
    """Who belongs where.

    Attributes:
        design: [session, coefficient, slot].
        member: [group, slot]: 1 for the group whose SDs a person has.
        real: [slot]: 0 for a spare slot, which the group never sees.
        prior: None if the group is known, as it is for people who are fitted alone.
    """

    design: Array
    member: Array
    real: Array
    prior: Hyperprior | None = None

    @classmethod
    def of(cls, effects: np.ndarray, group_of: np.ndarray, prior: Hyperprior | None = None) -> "Population":
        """`effects` is [session, effect, person], and `group_of` numbers each person's group."""
        sessions, _, people = effects.shape
        design = np.concatenate([np.repeat(np.eye(sessions)[..., None], people, axis=2), effects], axis=1)
        return cls(design, 1.0 * (group_of == np.arange(group_of.max() + 1)[:, None]), np.ones(people), prior)

    @classmethod
    def plain(cls, people: int, sessions: int = 1) -> "Population":
        return cls.of(np.zeros((sessions, 0, people)), np.zeros(people, int))

    @property
    def pooled(self) -> bool:
        return self.prior is not None

    @property
    def sessions(self) -> int:
        return self.design.shape[0]

    def with_people(self, change: Callable[[Array], Array]) -> "Population":
        """With `change` applied to each array whose last axis is people."""
        return replace(self, design=change(self.design), member=change(self.member), real=change(self.real))

    def each(self, by_group: Array) -> Array:
        """Values [chain, group, ...] as each person's: [..., chain, slot]."""
        by_group = by_group.transpose(*range(1, by_group.ndim), 0)[..., None]
        return sum(values * member for values, member in zip(by_group, self.member, strict=True))

    def mean(self, group: Group) -> Array:
        coefficients = group.coefficients.transpose(1, 2, 0)[..., None]
        return sum(self.design[:, q, None, None] * values for q, values in enumerate(coefficients))

    def _times(self, matrices: Array, values: Array) -> Array:
        """Each person's own of `matrices` [chain, group, row, column], times their `values`."""
        flat = values.reshape(-1, *values.shape[2:]).swapaxes(0, 1)
        products: Array = sum(matrices[:, g] @ flat * member for g, member in enumerate(self.member))
        return products.swapaxes(0, 1).reshape(values.shape)

    def draw(self, group: Group, noise: Array) -> Array:
        """The latent values that standard normal `noise` stands for."""
        return self.mean(group) + self._times(group.factor(), noise)

    def noise(self, group: Group, latent: Array) -> jax.Array:
        """The inverse of `draw`."""
        return self._times(group.whitening(), latent - self.mean(group))

    def log_density(self, group: Group, latent: Array) -> jax.Array:
        """[chain, slot]: of each person's latent values, up to a constant."""
        noise = self.noise(group, latent)
        return -sum(noise.reshape(-1, *noise.shape[2:]) ** 2) / 2 - self.each(group.log_volume())

    def given_rest(
        self, group: Group, precision: Array, latent: Array, session: Array, span: slice
    ) -> tuple[Array, ...]:
        """The mean of one session's `span` of parameters, and the pull and precision of their offsets x, given a
        person's other values: exp(pull·x - x·precision·x / 2).

        `precision` is the group's, or one from `precision_up_to` that leaves the later values out.
        """
        (sessions, size), mean = latent.shape[:2], self.mean(group)
        rows = self.each(precision.reshape(*precision.shape[:2], sessions, size, sessions, size)[:, :, session, span])
        pull = jnp.zeros_like(latent[0, span])
        for other, p in np.ndindex(sessions, size):
            if sessions > 1 or not span.start <= p < span.stop:
                own = (other == session) & (span.start <= p < span.stop)
                pull -= rows[:, other, p] * jnp.where(own, 0, latent[other, p] - mean[other, p])
        return mean[session, span], pull, rows[:, session, span]

    def coefficients_given(self, group: Group, precision: Array, latent: Array) -> tuple[Array, Array]:
        """The pull and precision of a change to each chain's flattened coefficients, given the people."""
        prior, xp, (sessions, size, chains, _) = self.prior, precision.__array_namespace__(), latent.shape
        assert prior is not None
        design, used = self.design * (self.member * self.real)[:, None, None], prior.used.ravel()
        weights, einsum = (
            precision.reshape(chains, -1, sessions, size, sessions, size),
            partial(xp.einsum, optimize=True),
        )
        squares = einsum("gsqn,trn->gstqr", design, self.design)
        sums = einsum("gsqn,tucn->cgstuq", design, latent - self.mean(group))
        joint = einsum("cgsptu,gstqr->cqpru", weights, squares).reshape(chains, len(used), len(used))
        pull = einsum("cgsptu,cgstuq->cqp", weights, sums).reshape(chains, -1) * used
        pull += (prior.mean - group.coefficients).reshape(chains, -1) @ prior.precision
        return pull, joint * used[:, None] * used + prior.precision

    def scatter(self, group: Group, latent: Array) -> jax.Array:
        """[chain, group, value, value]: the sums of products of people's offsets from their means."""
        offsets = (latent - self.mean(group)).reshape(-1, *latent.shape[2:])
        return jnp.einsum("icn,gn,jcn->cgij", offsets, self.member * self.real, offsets)

    def log_posterior(self, group: Group, scatter: Array) -> jax.Array:
        """Of the group given people with that `scatter`, up to a constant."""
        assert self.prior is not None
        misfit = (group.precision() * scatter).sum(axis=(-3, -2, -1)) / 2
        return self.prior.log_density(group) - misfit - group.log_volume() @ (self.member @ self.real)

"""The population: a normal distribution of latent values for each person, and the prior of its parameters.

Each parameter has its own *group vector*: its coefficients (a mean per session, then effects), an SD per
group and session, and the partial correlations between sessions. `group` arrays are [entry, parameter,
chain]; people's latent values are [session, parameter, chain, slot]. The algebra runs in JAX or NumPy alike.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax import Array
from numpyro import distributions as dist

from riskjax.parameters import Prior

# Below this, float32 cannot tell people apart, and a chain would never leave.
SMALLEST_SD = 1e-6
Matrix = list[list[Any]]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Population:
    """Attributes:
    design: [session, coefficient, slot].
    member: [group, slot]: 1 for the group whose SD a person has.
    real: [slot]: 0 for a spare slot, which the group never sees.
    mean, sd: [coefficient, parameter]: the coefficients' normal priors.
    used: [coefficient, parameter]: 0 where a parameter's formula lacks that effect.
    concentration: [parameter]: of the LKJ prior on the correlations between sessions.
    scales: [parameter]: 1 where latent 0 is natural 0, so that multiplying everyone's value is a natural move.
    broad: [entry, parameter]: a wide group vector. Exploration starts under it; unpooled people keep it.
    typical: The same for a population like those met before; some chains start under it.
    sigma_priors: One for each parameter; None for a fixed population.
    """

    design: Any
    member: Any
    real: Any
    mean: Any
    sd: Any
    used: Any
    concentration: Any
    scales: Any
    broad: Any
    typical: Any
    sigma_priors: tuple[Prior, ...] | None = field(metadata={"static": True})

    @property
    def pooled(self) -> bool:
        return self.sigma_priors is not None

    @property
    def sessions(self) -> int:
        return self.design.shape[0]

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The (earlier, later) sessions of each correlation."""
        return [(early, late) for late in range(self.sessions) for early in range(late)]

    @property
    def free(self) -> np.ndarray:
        """[entry, parameter]: all but the effects that a parameter's formula lacks."""
        free = np.ones(self.broad.shape, bool)
        free[: len(self.used)] = self.used > 0
        return free

    def with_people(self, change: Callable[[Any], Any]) -> "Population":
        """With `change` applied to each array whose last axis is people."""
        return replace(self, design=change(self.design), member=change(self.member), real=change(self.real))

    def fixed(self) -> "Population":
        return replace(self, sigma_priors=None)

    def split(self, group: Any) -> tuple[Any, Any, Any]:
        """The coefficients, the SDs [group, session, ...] and the partial correlations."""
        first = len(self.mean)
        second = first + len(self.member) * self.sessions
        return group[:first], group[first:second].reshape(-1, self.sessions, *group.shape[1:]), group[second:]

    def moments(self, group: Any) -> tuple[Any, Any]:
        """Everyone's means and SDs."""
        coefficients, sigma, _ = self.split(group)
        mean = sum(
            self.design[:, q, None, None] * (coefficients[q] * self.used[q, :, None])[..., None]
            for q in range(len(self.mean))
        )
        return mean, sum(self.member[g] * sigma[g][..., None] for g in range(len(self.member)))

    def factor(self, group: Any) -> Matrix:
        """The rows of the correlation matrix's Cholesky factor; each element is [parameter, chain]."""
        xp, partial = group.__array_namespace__(), dict(zip(self.pairs, self.split(group)[2], strict=True))
        rows = []
        for late in range(self.sessions):
            row, left = [], xp.ones_like(group[0])
            for early in range(late):
                row.append(partial[early, late] * left)
                left = left * xp.sqrt((1 - partial[early, late]) * (1 + partial[early, late]))
            rows.append([*row, left])
        return rows

    def correlations(self, group: Any) -> list[Any]:
        rows = self.factor(group)
        return [sum(a * b for a, b in zip(rows[early], rows[late], strict=False)) for early, late in self.pairs]

    def precision(self, group: Any) -> Any:
        """The inverse of the correlation matrix: [session, session, parameter, chain]."""
        xp, rows = group.__array_namespace__(), self.factor(group)
        identity = np.eye(self.sessions, dtype=group.dtype)[:, :, None, None]
        return xp.asarray(sum(row[:, None] * row for row in whiten(rows, identity)))

    def conditional(self, group: Any, latent: Any) -> tuple[Any, Any]:
        """The mean and SD of each latent value, given the same person's other sessions."""
        mean, sd = self.moments(group)
        if self.sessions == 1:
            return mean, sd
        xp, precision = group.__array_namespace__(), self.precision(group)[..., None]
        diagonal = xp.stack([precision[s, s] for s in range(self.sessions)])
        others = 1 - np.eye(self.sessions, dtype=group.dtype)[:, :, None, None, None]
        pull = sum((others * precision)[:, s] * ((latent - mean) / sd)[s] for s in range(self.sessions))
        return mean - sd * pull / diagonal, sd / xp.sqrt(diagonal)

    def log_density(self, group: Array, latent: Array) -> Array:
        """Of each person's latent values, per parameter, up to a constant."""
        mean, sd = self.moments(group)
        rows = [[element[..., None] for element in row] for row in self.factor(group)]
        noise = whiten(rows, (latent - mean) / sd)
        return jnp.asarray(-sum(noise[s] ** 2 / 2 + jnp.log(sd[s] * rows[s][s]) for s in range(self.sessions)))

    def log_prior(self, group: Array) -> Array:
        """Of each parameter's group vector, up to a constant: [parameter, chain]."""
        coefficients, sigma, partial = self.split(group)
        total = -sum(((coefficients - self.mean[..., None]) / self.sd[..., None]) ** 2) / 2
        spreads = []
        for index, prior in enumerate(self.sigma_priors or ()):
            law, values = prior.distribution(), sigma[:, :, index].reshape(-1, group.shape[-1])
            spreads.append(sum(jnp.where((values > SMALLEST_SD) & law.support(values), law.log_prob(values), -jnp.inf)))
        # Under LKJ the partial correlations are independent, with symmetric beta distributions.
        for (early, _), value in zip(self.pairs, partial, strict=True):
            exponent = self.concentration[:, None] - 1 + (self.sessions - 2 - early) / 2
            total += jnp.where(jnp.abs(value) < 1, exponent * jnp.log((1 - value) * (1 + value)), -jnp.inf)
        return total + jnp.stack(spreads)

    def join(self, coefficients: Array, sigma: Array, cholesky: Array) -> Array:
        """The group vectors [entry, parameter] of `model`'s sites."""
        partial = [
            cholesky[:, late, early] / jnp.linalg.norm(cholesky[:, late, early:], axis=-1) for early, late in self.pairs
        ]
        return jnp.vstack([coefficients, sigma.reshape(-1, sigma.shape[-1]), *partial])


def whiten(rows: Matrix, values: Any) -> list[Any]:
    """Solve a lower triangular system whose elements are arrays."""
    solved: list[Any] = []
    for row, value in zip(rows, values, strict=True):
        solved.append((value - sum(a * b for a, b in zip(row, solved, strict=False))) / row[-1])
    return solved


def model(population: Population, log_likelihood: Callable[[Array], Array]) -> Array:
    """The population as a non-centred NumPyro model. Returns the latent values [session, parameter, slot].

    `log_likelihood` maps them to log-likelihoods of any shape. The sites are `coefficients`, `sigma_0`,
    `sigma_1`, ..., `cholesky` (with several sessions) and `noise`; `group`, `mu`, `sigma` and `latent` are recorded.
    """
    population = jax.tree.map(jnp.asarray, population)
    sessions, (_, parameters), slots = population.sessions, population.mean.shape, len(population.real)
    group = population.broad
    if population.sigma_priors is not None:
        coefficients = numpyro.sample("coefficients", dist.Normal(population.mean, population.sd).to_event(2))
        shape = (len(population.member), sessions)
        sigma = [
            numpyro.sample(f"sigma_{index}", prior.distribution().expand(shape).to_event(2))
            for index, prior in enumerate(population.sigma_priors)
        ]
        cholesky: Any = jnp.ones((parameters, 1, 1))
        if sessions > 1:
            cholesky = numpyro.sample("cholesky", dist.LKJCholesky(sessions, population.concentration).to_event(1))
        stacked = numpyro.deterministic("sigma", jnp.stack(sigma, axis=-1))
        group = population.join(jnp.asarray(coefficients), jnp.asarray(stacked), cholesky)
        numpyro.deterministic("mu", group[:sessions])
    numpyro.deterministic("group", group)

    noise: Any = numpyro.sample("noise", dist.Normal().expand((sessions, parameters, 1, slots)).to_event(4))
    mean, sd = population.moments(group[..., None])
    rows = population.factor(group[..., None])
    mixed = [sum(weight[..., None] * noise[s] for s, weight in enumerate(row)) for row in rows]
    latent = (mean + sd * jnp.stack(mixed))[:, :, 0]
    numpyro.deterministic("latent", latent)
    numpyro.factor("responses", log_likelihood(latent).sum())
    return latent

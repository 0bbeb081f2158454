"""Sites: Gaussian summaries of a person's likelihood, as in expectation propagation (Minka, 2001).

A site times a normal population is normal, so a proposal made from sites follows the group wherever that moves.
Matrices lead and people are last: written out like this, the algebra is twenty times as fast as through LAPACK.
"""

from typing import NamedTuple

import jax.numpy as jnp

from riskjax.arrays import Array


class Sites(NamedTuple):
    """A likelihood as the sum over components of exp(height + slope·x - x·precision·x / 2), with x = z - centre.

    Attributes:
        height: [session, component, 1, slot].
        centre, slope: [session, parameter, component, 1, slot].
        precision: [session, parameter, parameter, component, 1, slot].
    """

    height: Array
    centre: Array
    slope: Array
    precision: Array

    def of_session(self, session: Array) -> "Sites":
        return Sites(*(part[session] for part in self))

    def at(self, point: Array) -> tuple[Array, Array]:
        """For one session's sites, each component's log value and its gradient at `point` [parameter, chain, slot]."""
        offset = point[:, None] - self.centre
        gradient = self.slope - sum(self.precision * offset[:, None])
        return self.height + sum((self.slope + gradient) * offset) / 2, gradient


class Normal(NamedTuple):
    """The density proportional to exp(pull·x - x·precision·x / 2), for any trailing axes.

    With R the precision's Cholesky factor, `columns[j]` stacks R[j:, j], (R⁻¹ pull)[j] and column j of R's inverse
    transpose. One elimination of the bordered matrix gives all three.
    """

    columns: list[Array]

    @classmethod
    def of(cls, pull: Array, precision: Array) -> "Normal":
        size, columns = len(pull), []
        identity = jnp.expand_dims(jnp.eye(size, dtype=pull.dtype), range(2, precision.ndim))
        rest = jnp.concatenate([precision, pull[None], jnp.broadcast_to(identity, precision.shape)])
        for left in range(size, 0, -1):
            column = rest[:, 0] / jnp.sqrt(rest[0, 0])
            rest = rest[1:, 1:] - column[1:, None] * column[None, 1:left]
            columns.append(column)
        return cls(columns)

    def log_root(self) -> Array:
        """The log determinant of R."""
        return sum(jnp.log(column[0]) for column in self.columns)

    def log_mass(self) -> Array:
        """The log of the density's integral, less a constant."""
        return sum(self.centre() ** 2) / 2 - self.log_root()

    def centre(self) -> Array:
        """R⁻¹ pull: the mean, in standard units."""
        return jnp.stack([column[-len(self.columns) - 1] for column in self.columns])

    def distance(self, x: Array) -> Array:
        """Mahalanobis's, squared."""
        size = len(x)
        return sum((sum(column[: size - j] * x[j:]) - column[size - j]) ** 2 for j, column in enumerate(self.columns))

    def from_standard(self, scores: Array) -> Array:
        """The offset from the mean that `scores` stand for."""
        return sum(column[-len(scores) :] * scores[j] for j, column in enumerate(self.columns))


def choose(weights: Array, level: Array) -> Array:
    """The component that a uniform `level` picks, in proportion to `weights` [component, ...]."""
    passed = jnp.tensordot(jnp.tri(len(weights), dtype=weights.dtype), weights, 1)
    return (level * passed[-1] > passed[:-1]).sum(axis=0)


def pick(values: Array, index: Array) -> Array:
    """From [..., component, chain, slot]. Selecting fuses into one vectorised loop, and indexing does not."""
    picked = values[..., 0, :, :]
    for component in range(1, values.shape[-3]):
        picked = jnp.where(index == component, values[..., component, :, :], picked)
    return picked

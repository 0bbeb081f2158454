"""The first passage of a Wiener process with unit noise between the boundaries 0 and `a`.

The process starts at `w * a` with drift `v`. Every function describes the lower boundary; for the upper one
pass `-v` and `1 - w`. All of them broadcast, jit and differentiate.

The density is that of Navarro & Fuss (2009): a series of mirror images for small times and a Fourier series
for large ones. Each has its leading exponent taken out, so its logarithm stays finite. In float32 the
relative error near a boundary is about 1e-6 over the distance from it, as a share of `a`.

Examples:
    >>> print(rj.wfpt.probability(0.0, 1.0, 0.5).round(2))
    0.5
"""

from functools import cache
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import scipy.special
from jax import Array
from jax.typing import ArrayLike
from numpyro import distributions as dist

# The value of t / a² at which one series hands over to the other.
_HANDOVER = 0.15


def _floats(*values: ArrayLike) -> list[Array]:
    dtype = jnp.result_type(*values, float)
    return [jnp.asarray(value, dtype) for value in values]


def _terms(like: Array) -> tuple[int, int]:
    """How many images and Fourier terms reach the precision of this array's type at the handover."""
    return (4, 7) if like.dtype == jnp.float64 else (2, 4)


def _images(w: Array, count: int) -> list[tuple[int, Array]]:
    """The sign and distance, in units of `a`, of the nearest mirror images of the start."""
    return [(-1, j + 1 - w) if j % 2 else (1, j + w) for j in range(count)]


def _polynomial(coefficients: np.ndarray, x: Array) -> Array:
    total = jnp.zeros_like(x)
    for coefficient in coefficients[::-1].tolist():
        total = total * x + coefficient
    return total


@cache
def _interpolant(function: Any, degree: int) -> np.ndarray:
    return np.polynomial.chebyshev.cheb2poly(np.polynomial.chebyshev.chebinterpolate(function, degree))


# XLA computes sin and erfc one element at a time, or with both branches. Polynomials vectorise.
def _smooth_erfcx(y: np.ndarray) -> np.ndarray:
    x = 3 * (1 + y) / (1 - y)
    return scipy.special.erfcx(x) * (x + 3)


@jax.custom_jvp
def _erfcx(x: Array) -> Array:
    """exp(x²) erfc(x) for x >= 0."""
    inverse = 1 / (x + 3)
    degree = 24 if x.dtype == jnp.float64 else 10
    return _polynomial(_interpolant(_smooth_erfcx, degree), (x - 3) * inverse) * inverse


def _smooth_sine(y: np.ndarray) -> np.ndarray:
    offset = np.sqrt(1 + y) / np.sqrt(8)
    return np.cos(np.pi * offset) / (0.25 - offset**2)


@jax.custom_jvp
def _sine(w: Array) -> Array:
    """sin(π w) for w in [0, 1]."""
    degree = 10 if w.dtype == jnp.float64 else 4
    return _polynomial(_interpolant(_smooth_sine, degree), 8 * (w - 0.5) ** 2 - 1) * w * (1 - w)


# Differentiating the polynomials themselves would triple the size of the compiled gradient.
_erfcx.defjvps(lambda dx, value, x: dx * (2 * x * value - 2 / np.pi**0.5))
_sine.defjvps(lambda dw, value, w: dw * np.pi * (1 - 2 * _sine(w / 2) ** 2))


def _fourier(u: Array, w: Array) -> list[Array]:
    """k sin(k π w) exp(-(k² - 1) π² u / 2) for k = 1, 2, ..."""
    decay = jnp.exp(-(np.pi**2) * u / 2)
    twice_cosine = 2 - 4 * _sine(w / 2) ** 2
    before, sine, terms = jnp.zeros_like(w), _sine(w), []
    for k in range(1, _terms(u)[1] + 1):
        terms.append(k * sine * decay ** (k * k - 1) if k > 1 else sine)
        before, sine = sine, twice_cosine * sine - before
    return terms


def log_density(t: ArrayLike, v: ArrayLike, a: ArrayLike, w: ArrayLike) -> Array:
    """The log density of reaching the lower boundary first, at decision time `t`; -inf unless `t` > 0."""
    t, v, a, w = _floats(t, v, a, w)
    started = t > 0
    t = jnp.where(started, t, 1)
    u = t / a**2
    early, late = jnp.minimum(u, 2 * _HANDOVER), jnp.maximum(u, _HANDOVER / 2)
    images = sum(sign * r * jnp.exp((w - r) * (w + r) / (2 * early)) for sign, r in _images(w, _terms(u)[0] + 1)[1:])
    small = u < _HANDOVER
    series = jnp.where(small, (w + images) * jax.lax.rsqrt(2 * np.pi * early) / early, np.pi * sum(_fourier(late, w)))
    exponent = jnp.where(small, -((a * w + v * t) ** 2) / (2 * t), -v * a * w - v**2 * t / 2 - np.pi**2 * u / 2)
    series = jnp.maximum(series / a**2, jnp.finfo(u.dtype).tiny)
    return jnp.where(started, exponent + jnp.log(series), -jnp.inf)


def log_mass(start: ArrayLike, end: ArrayLike, v: ArrayLike, a: ArrayLike, w: ArrayLike) -> Array:
    """The log probability of reaching the lower boundary first, between the times `start` and `end`.

    Each series is integrated term by term over its own side of the handover. No probability near 1 is
    subtracted from another, so the result is accurate when nearly all passages fall outside the interval.
    """
    start, end, v, a, w = _floats(start, end, v, a, w)
    start = jnp.maximum(start, 1e-9)
    end = jnp.maximum(end, start)
    handover = _HANDOVER * a**2
    middle = jnp.clip(handover, start, end)
    speed, distance = jnp.abs(v), a * w
    slowest = v**2 / 2 + np.pi**2 / (2 * a**2)

    peak = jnp.clip(distance / jnp.maximum(speed, 1e-9), start, middle)
    has_early = start < handover
    scale = jnp.where(has_early, -((distance + v * peak) ** 2) / (2 * peak), -v * distance - slowest * start)
    scale = jax.lax.stop_gradient(scale)

    def scaled(exponent: Array) -> Array:
        return jnp.exp(jnp.minimum(exponent - scale, 30))

    def early(r: Array, t: Array) -> tuple[Array, Array]:
        """An image's distribution function: whether `t` is past its peak, and the rest of it."""
        root = jax.lax.rsqrt(2 * t)
        past = speed * t > r
        side = jnp.where(past, 1, -1)
        tails = _erfcx((speed * t + r) * root) - side * _erfcx(side * (speed * t - r) * root)
        return past, tails / 2 * scaled(-((distance + v * t) ** 2 + (r - distance) * (r + distance)) * root**2)

    def late(t: Array) -> Array:
        """The mass that arrives after `t`."""
        terms = enumerate(_fourier(jnp.maximum(t / a**2, _HANDOVER / 2), w), 1)
        series = sum(term / ((v * a) ** 2 + (k * np.pi) ** 2) for k, term in terms)
        return 2 * np.pi * series * scaled(-v * distance - slowest * t)

    total = jnp.where(end > handover, late(middle) - late(end), 0)
    for sign, r in _images(w, _terms(a)[0]):
        (was_past, before), (is_past, after) = early(a * r, start), early(a * r, middle)
        whole = jnp.where(is_past & ~was_past, scaled(-v * distance - speed * a * r), 0)
        total += jnp.where(has_early, sign * (whole + after - before), 0)
    return scale + jnp.log(jnp.maximum(total, 1e-30))


def probability(v: ArrayLike, a: ArrayLike, w: ArrayLike) -> Array:
    """The probability of reaching the lower boundary first."""
    v, a, w = _floats(v, a, w)
    flat = jnp.abs(v * a) < 1e-6
    rate = jnp.where(flat, 1, 2 * jnp.abs(v) * a)
    towards = jnp.expm1(-rate * (1 - w)) / jnp.expm1(-rate)
    return jnp.where(flat, (1 - w) * (1 - v * a * w), towards * jnp.where(v > 0, jnp.exp(-rate * w), 1))


def sample(key: Array, v: ArrayLike, a: ArrayLike, w: ArrayLike) -> tuple[Array, Array]:
    """Whether the lower boundary is reached, and when. Times invert the exact distribution function."""
    v, a, w = jnp.broadcast_arrays(*_floats(v, a, w))
    which, quantile = jax.random.uniform(key, (2, *v.shape), v.dtype)
    lower = which < probability(v, a, w)
    # Given the boundary, the time depends on the drift's size alone.
    v, w = -jnp.abs(v), jnp.where(lower, w, 1 - w)
    target = jnp.log(quantile * probability(v, a, w))

    def halve(step: Array, log_time: Array) -> Array:
        short = log_mass(0, jnp.exp(log_time), v, a, w) < target
        return log_time + jnp.where(short, 1, -1) * 5 * 0.5 ** step.astype(v.dtype)

    # The search spans t / a² from exp(-18) to exp(2).
    steps = 40 if v.dtype == jnp.float64 else 22
    return lower, jnp.exp(jax.lax.fori_loop(0, steps, halve, 2 * jnp.log(a) - 8))


class Wiener(dist.Distribution):
    """A choice and its time as one number: negative at the lower boundary, positive at the upper.

    Examples:
        numpyro.sample("rt", Wiener(v, a, w, t0), obs=jnp.where(upper, rt, -rt))
    """

    arg_constraints: ClassVar[dict[str, Any]] = {  # type: ignore[misc]
        "v": dist.constraints.real,
        "a": dist.constraints.positive,
        "w": dist.constraints.unit_interval,
        "t0": dist.constraints.nonnegative,
    }
    support = dist.constraints.real

    def __init__(
        self,
        v: ArrayLike,
        a: ArrayLike,
        w: ArrayLike,
        t0: ArrayLike = 0.0,
        *,
        validate_args: bool | None = None,
    ) -> None:
        self.v, self.a, self.w, self.t0 = jnp.broadcast_arrays(*_floats(v, a, w, t0))
        super().__init__(self.v.shape, validate_args=validate_args)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        lower, time = sample(key, jnp.broadcast_to(self.v, sample_shape + self.batch_shape), self.a, self.w)
        return jnp.where(lower, -1, 1) * (time + self.t0)

    def log_prob(self, value: Any, intermediates: Any = None) -> Array:
        lower = value < 0
        v, w = jnp.where(lower, self.v, -self.v), jnp.where(lower, self.w, 1 - self.w)
        return log_density(jnp.abs(value) - self.t0, v, self.a, w)

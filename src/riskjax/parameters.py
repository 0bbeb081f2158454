"""Parameters declared as data: a name, a meaning, a link to the latent scale, and priors.

Examples:
    >>> rj.parameters.bounded("k", "decay", 0, 5).link.bounds
    (0.0, 5.0)
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.special
from numpyro import distributions as dist

from riskjax.errors import InputError

# The NumPyro families that a prior may use, with the arguments that define each.
FAMILIES = {
    "Normal": ("loc", "scale"),
    "HalfNormal": ("scale",),
    "HalfCauchy": ("scale",),
    "Exponential": ("rate",),
    "LogNormal": ("loc", "scale"),
    "Gamma": ("concentration", "rate"),
    "InverseGamma": ("concentration", "rate"),
    "Uniform": ("low", "high"),
}


@dataclass(frozen=True)
class Prior:
    """A NumPyro distribution as plain data, so that it can be hashed, printed and saved."""

    family: str
    arguments: tuple[float, ...]

    @classmethod
    def of(cls, value: Any) -> "Prior":
        """The prior that a NumPyro distribution, or text such as "HalfNormal(0.5)", describes."""
        text = str(value)
        if isinstance(value, dist.Distribution):
            family = type(value).__name__
            text = f"{family}({', '.join(str(getattr(value, name)) for name in FAMILIES.get(family, ()))})"
        try:
            family, inside = re.findall(r"^\s*(\w+)\((.*)\)\s*$", text)[0]
            prior = cls(family, tuple(float(number) for number in inside.split(",")))
            getattr(dist, family)(**dict(zip(FAMILIES[family], prior.arguments, strict=True)), validate_args=True)
        except (AttributeError, IndexError, KeyError, ValueError):
            known = ", ".join(f"{name}({', '.join(names)})" for name, names in FAMILIES.items())
            raise InputError(f"{text} is not a usable prior. Give valid numbers to one of: {known}.") from None
        return prior

    def below(self, value: Any) -> Any:
        """The distribution function, in NumPy."""
        first, last, special = self.arguments[0], self.arguments[-1], scipy.special
        return {
            "Normal": lambda: special.ndtr((value - first) / last),
            "HalfNormal": lambda: special.erf(value / first / 2**0.5),
            "HalfCauchy": lambda: np.arctan(value / first) * 2 / np.pi,
            "Exponential": lambda: -np.expm1(-first * value),
            "LogNormal": lambda: special.ndtr((np.log(value) - first) / last),
            "Gamma": lambda: special.gammainc(first, last * value),
            "InverseGamma": lambda: special.gammaincc(first, last / value),
            "Uniform": lambda: (value - first) / (last - first),
        }[self.family]()

    def scaled(self, factor: float) -> "Prior":
        """So many times as wide. One that has no single scale, or a bound, stays as it is."""
        power = {"Normal": 1, "HalfNormal": 1, "HalfCauchy": 1, "Exponential": -1}.get(self.family, 0)
        return Prior(self.family, (*self.arguments[:-1], self.arguments[-1] * factor**power))

    def inside(self, value: Any) -> Any:
        """The nearest value that is well inside the support."""
        low, high = self.arguments[0], self.arguments[-1]
        return np.clip(value, 0.9 * low + 0.1 * high, 0.1 * low + 0.9 * high) if self.family == "Uniform" else value

    def distribution(self) -> dist.Distribution:
        return getattr(dist, self.family)(*self.arguments, validate_args=False)

    def __str__(self) -> str:
        return f"{self.family}({', '.join(f'{number:.10g}' for number in self.arguments)})"


def normal(mean: float, sd: float) -> Prior:
    return Prior("Normal", (mean, sd))


def half_normal(sd: float) -> Prior:
    return Prior("HalfNormal", (sd,))


@dataclass(frozen=True)
class Link:
    """natural = offset + scale * curve(latent)."""

    curve: Literal["identity", "probit", "logistic", "exp"] = "identity"
    offset: float = 0.0
    scale: float = 1.0

    def __call__(self, latent: Any) -> Any:
        """The natural value. NumPy input stays in NumPy, which spares summaries a compilation."""
        in_jax = isinstance(latent, jax.Array)
        xp, special = (jnp, jax.scipy.special) if in_jax else (np, scipy.special)
        curves: dict[str, Callable[[Any], Any]] = {
            "identity": lambda z: z,
            "probit": lambda z: special.erfc(z * -(0.5**0.5)) / 2,
            "logistic": special.expit,
            "exp": xp.exp,
        }
        return self.offset + self.scale * curves[self.curve](latent)

    def inverse(self, natural: Any) -> np.ndarray:
        inverses = {"probit": scipy.special.ndtri, "logistic": scipy.special.logit, "exp": np.log}
        return inverses.get(self.curve, np.asarray)((natural - self.offset) / self.scale)

    @property
    def bounds(self) -> tuple[float, float]:
        low, high = np.sort(self(np.array([-np.inf, np.inf])))
        return float(low), float(high)

    def __str__(self) -> str:
        curve = {"identity": "z", "probit": "Φ(z)"}.get(self.curve, f"{self.curve}(z)")
        scaled = curve if abs(self.scale) == 1 else f"{abs(self.scale):g} {curve}"
        return f"{self.offset:g} {'+' if self.scale > 0 else '-'} {scaled}" if self.offset else scaled


class Priors(NamedTuple):
    """One parameter's priors, on the latent scale.

    Attributes:
        mu, sigma: Of the population's mean, which is normal, and of its SD.
        effect: The normal prior of a difference between two groups, or of a slope per SD.
        unpooled: The normal prior of a person who is fitted alone.
    """

    mu: Prior
    sigma: Prior
    effect: Prior
    unpooled: Prior

    @classmethod
    def weak(cls, mean: tuple[float, float], spread: float) -> "Priors":
        """From where a cohort's mean may lie (centre, SD), and the size of differences between people."""
        return cls(normal(*mean), half_normal(spread), normal(0, spread), normal(mean[0], max(mean[1], 1.25 * spread)))


@dataclass(frozen=True)
class Parameter:
    """One parameter of an agent.

    Attributes:
        priors, published: The default ones, and those that `priors="hbayesdm"` gives.
        typical: The latent mean and SD that simulations use unless they are given another, and that chains start near.
        below_fastest: A non-decision time. When a person is fitted alone, its link is their fastest scored
            time multiplied by logistic(latent).
    """

    name: str
    meaning: str
    link: Link
    priors: Priors
    published: Priors
    typical: tuple[float, float]
    below_fastest: bool = False


def _hbayesdm(sigma: Prior, unpooled: float) -> Priors:
    return Priors(normal(0, 1), sigma, normal(0, 1), normal(0, unpooled))


def bounded(
    name: str,
    meaning: str,
    low: float = 0,
    high: float = 1,
    *,
    mean: tuple[float, float] = (0, 2),
    spread: float = 1.5,
    typical: tuple[float, float] = (0, 0.4),
) -> Parameter:
    """A parameter between `low` and `high`, through the normal CDF. `mean` and `spread` are `Priors.weak`'s."""
    link = Link("probit", low, high - low)
    return Parameter(name, meaning, link, Priors.weak(mean, spread), _hbayesdm(half_normal(0.2), 1), typical)


def free(
    name: str,
    meaning: str,
    *,
    mean: tuple[float, float] = (0, 5),
    spread: float = 5,
    typical: tuple[float, float] = (0, 1),
) -> Parameter:
    """A parameter on the whole real line. The default priors suit one that adds to log-odds."""
    return Parameter(name, meaning, Link(), Priors.weak(mean, spread), _hbayesdm(Prior("HalfCauchy", (1,)), 5), typical)


def positive(
    name: str,
    meaning: str,
    *,
    mean: tuple[float, float] = (0, 3),
    spread: float = 1,
    typical: tuple[float, float] = (0, 0.4),
) -> Parameter:
    """A parameter above zero, through exp."""
    return Parameter(name, meaning, Link("exp"), Priors.weak(mean, spread), _hbayesdm(half_normal(0.2), 3), typical)

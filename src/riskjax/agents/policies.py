"""What an agent's policy returns: a distribution over its response to one trial."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import log_ndtr

from riskjax import wfpt
from riskjax.tasks import decks
from riskjax.tasks.bart import STRETCH


class Softmax(NamedTuple):
    """A choice among the four decks, with log-odds on the first axis."""

    logits: Array

    def _weights(self, trial: Any) -> tuple[Array, list[Array]]:
        """The logits less their maximum, and their exponentials. Written out, the sums fuse into one loop."""
        logits: Any = [self.logits[deck] for deck in range(4)]
        if trial.empty is not None:
            logits = [jnp.where(trial.empty >> deck & 1, -1e30, logit) for deck, logit in enumerate(logits)]
        top = jax.lax.stop_gradient(jnp.maximum(jnp.maximum(*logits[:2]), jnp.maximum(*logits[2:])))
        return decks.pick(logits, trial.choice) - top, [jnp.exp(logit - top) for logit in logits]

    def log_prob(self, trial: Any) -> Array:
        chosen, weights = self._weights(trial)
        return chosen - jnp.log(sum(weights))

    def probability(self, trial: Any) -> Array:
        """Of each deck."""
        _, weights = self._weights(trial)
        return jnp.stack(weights) / sum(weights)

    def sample(self, key: Array, trial: Any) -> Any:
        _, (a, b, c, d) = self._weights(trial)
        level = jax.random.uniform(key) * (a + b + c + d)
        choice = sum((level >= edge).astype(jnp.int32) for edge in (a, a + b, a + b + c))
        return trial._replace(choice=choice)


def _sigmoid_parts(logit: Array) -> tuple[Array, Array]:
    """(a, b) such that log sigmoid = a - log b, with b from 1 to 2. A product of many b needs only one log."""
    against = jnp.where(logit < 0, logit, 0)
    return against, 1 + jnp.exp(2 * against - logit)


class Logistic(NamedTuple):
    """A choice of 1 (pump, or play) against 0, with these log-odds."""

    logit: Array

    def log_prob(self, trial: Any) -> Array:
        against, norm = _sigmoid_parts(jnp.where(trial.choice == 1, self.logit, -self.logit))
        return against - jnp.log(norm)

    def probability(self, trial: Any) -> Array:
        """Of choosing 1."""
        return jax.nn.sigmoid(self.logit)

    def sample(self, key: Array, trial: Any) -> Any:
        return trial._replace(choice=(jax.random.uniform(key) < self.probability(trial)).astype(jnp.int32))


class Pumping(NamedTuple):
    """For the classic BART: `logit(j)` is the log-odds of pumping at a balloon's decision `j`, from 1."""

    logit: Callable[[Array], Array]

    def log_prob(self, trial: Any) -> Array:
        total, product = jnp.zeros(()), jnp.ones(())
        for offset in range(STRETCH):
            logit, happened = self.logit(trial.number + offset), offset < trial.choice + trial.collected
            against, norm = _sigmoid_parts(jnp.where(offset < trial.choice, logit, -logit))
            total, product = total + jnp.where(happened, against, 0), product * jnp.where(happened, norm, 1)
        return total - jnp.log(product)

    def probability(self, trial: Any) -> Array:
        """Of pumping, at the last decision made."""
        return jax.nn.sigmoid(self.logit(trial.reached + trial.collected))

    def sample(self, key: Array, trial: Any) -> Any:
        level, going, pumps = jax.random.uniform(key), jnp.ones(()), jnp.int32(0)
        for offset in range(STRETCH):
            going *= jax.nn.sigmoid(self.logit(trial.number + offset))
            pumps += level < going
        return trial._replace(choice=pumps)


class Intending(NamedTuple):
    """For the classic BART: a number of pumps is drawn beforehand from a normal that is cut at 0, and is rounded."""

    mean: Array
    sd: Array

    def _edge(self, pumps: Array) -> Array:
        return (jnp.maximum(pumps - 0.5, 0) - self.mean) / self.sd

    def _between(self, low: Array, high: Array) -> Array:
        """The log of a standard normal's mass, taken in the lower tail, where it is accurate."""
        flip = low + high > 0
        outer, inner = log_ndtr(jnp.where(flip, -high, low)), log_ndtr(jnp.where(flip, -low, high))
        return inner + jnp.log(-jnp.expm1(outer - inner))

    def logit(self, j: Array) -> Array:
        """The log-odds of going on at decision `j`."""
        return log_ndtr(-self._edge(j)) - self._between(self._edge(j - 1), self._edge(j))

    def log_prob(self, trial: Any) -> Array:
        # A balloon's stretches telescope, so only its last is scored, and for the whole of it.
        low = self._edge(trial.reached)
        high = jnp.where(trial.collected == 1, self._edge(trial.reached + 1), jnp.abs(low) + 30)
        return jnp.where(trial.ends, self._between(low, high) - log_ndtr(self.mean / self.sd), 0)

    def probability(self, trial: Any) -> Array:
        return Pumping(self.logit).probability(trial)

    def sample(self, key: Array, trial: Any) -> Any:
        going = log_ndtr(-self._edge(trial.number - 1 + jnp.arange(STRETCH + 1)))
        return trial._replace(choice=(jnp.log(jax.random.uniform(key)) < going[1:] - going[0]).sum(dtype=jnp.int32))


class Diffusion(NamedTuple):
    """A choice and its time from a Wiener process whose lower boundary is choice 1.

    With a `window`, the density is conditional on a response of either kind within those times.
    """

    v: Array
    a: Array
    w: Array
    t0: Array
    window: tuple[float, float] | None = None

    def log_prob(self, trial: Any) -> Array:
        # Next to a boundary both series cancel to noise, and a sampler would find where their ratio is huge.
        margin = 0 if self.window is None else 1e-3 if jnp.result_type(self.w) == jnp.float32 else 1e-5
        w, pumped = jnp.clip(self.w, margin, 1 - margin), trial.choice == 1
        toward = jnp.where(pumped, self.v, -self.v), self.a, jnp.where(pumped, w, 1 - w)
        density = wfpt.log_density(trial.rt - self.t0, *toward)
        if self.window is None:
            return density
        start, end = (edge - self.t0 for edge in self.window)
        lower, upper = wfpt.log_mass(start, end, self.v, self.a, w), wfpt.log_mass(start, end, -self.v, self.a, 1 - w)
        return density - jnp.maximum(lower, upper) - jnp.log(1 + jnp.exp(-jnp.abs(lower - upper)))

    def probability(self, trial: Any) -> Array:
        """Of choosing 1."""
        return wfpt.probability(self.v, self.a, self.w)

    def sample(self, key: Array, trial: Any) -> Any:
        lower, time = wfpt.sample(key, self.v, self.a, self.w)
        return trial._replace(choice=lower.astype(jnp.int32), rt=self.t0 + time)

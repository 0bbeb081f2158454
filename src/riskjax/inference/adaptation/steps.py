"""Learning the steps of the transport kernel from draws, and from the gradients there."""

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg
from scipy.special import ndtri

from riskjax.arrays import Array, float_type
from riskjax.inference.chains import Chains
from riskjax.inference.compilation import compiled
from riskjax.inference.config import Config
from riskjax.inference.kernels.transport import Steps
from riskjax.inference.sweeps import Kernel
from riskjax.inference.target import CHAINS, Draws, State, Target
from riskjax.population import coordinates

# A steeper slope is the edge of what is possible.
STEEPEST = 1e6


@compiled()
def _gradient(state: State, target: Target) -> Array:
    """[chain, entry]: of the log density that transport walks on. An agent needs no derivative: differences serve."""
    population, group, prior = target.population, state.group, target.population.prior
    assert prior is not None
    spread = 0.01 * group.sigma.mean(axis=(0, 1, 2))
    nudges = jnp.vstack([jnp.diag(spread), -jnp.diag(spread)])[..., None, None]
    up, down = jnp.split(jax.lax.map(lambda nudge: target.log_likelihoods(state.latent + nudge), nudges), 2)
    rises = (up - down).reshape(len(up), population.sessions, -1, *up.shape[2:]).sum(axis=2)
    slopes = jnp.where(population.real > 0, rises.swapaxes(0, 1) / (2 * spread[:, None, None]), 0)

    def linearised(vector: Array) -> Array:
        moved = coordinates.unflatten(vector, group)
        return (slopes * population.draw(moved, population.noise(group, state.latent))).sum() + prior.log_density(
            moved
        ).sum()

    return jax.grad(linearised)(coordinates.flatten(group))


def none(entries: int) -> Steps:
    shift, growth = np.zeros((2, entries, entries), float_type())
    return Steps(shift, growth, np.zeros(entries, float_type()), np.asarray(2, float_type()))


def compile_programs(chains: Chains, kernel: Kernel, state: State) -> None:
    """A spare core compiles the gradient while the sweeps compile."""
    put = chains.placement
    jobs = [
        lambda: chains.run([state], kernel._replace(sweeps=0), 1),
        lambda: _gradient(put.state(state), chains.target),
    ]
    put.in_parallel(lambda job: job(), jobs)


def _gradients(chains: Chains, draws: Draws, chosen: range) -> np.ndarray:
    """[chain, chosen draw, entry]."""
    put = chains.placement

    def of(job: int) -> np.ndarray:
        states = (draws.state(np.s_[job * chains.each : (job + 1) * chains.each], draw) for draw in chosen)
        return np.stack([put.fetch(_gradient(put.state(state), chains.target)) for state in states], axis=1)

    return np.concatenate(put.in_parallel(of, range(CHAINS)), dtype=float)


def _information(scores: np.ndarray, least: np.ndarray) -> np.ndarray:
    """The scatter of `scores` [point, term], steadied by a tenth of `least`. It is a Student-t's, for heavy tails."""
    weights = np.ones(len(scores))
    for _ in range(8):
        information = (scores.T * weights) @ scores / max(len(scores), 1) + 0.1 * least
        weights = 1.1 / ((scores * np.linalg.solve(information, scores.T).T).mean(axis=1) + 0.1)
    return information


def learn(chains: Chains, draws: Draws, size: float, config: Config) -> Steps:
    """A flow for each axis of the group's mixing (Molgedey & Schuster, 1994), taken more often if that is slow.

    Of all the flows that move the group at one speed along that axis, it has the least Fisher information.
    """
    vectors = coordinates.flatten(draws.group).astype(float)
    steps, free = none(vectors.shape[-1]), np.ptp(vectors, axis=(0, 1)) > 0
    count, centre, scale = free.sum(), vectors[..., free].mean(axis=(0, 1)), vectors[..., free].std(axis=(0, 1))
    standard = (vectors[..., free] - centre) / scale
    points, jumps = standard.reshape(-1, count), np.diff(standard, axis=1).reshape(-1, count)
    correlation = points.T @ points / len(points) + 0.01 * np.eye(count)
    speeds, axes = scipy.linalg.eigh(jumps.T @ jumps / len(jumps), correlation)

    chosen = range(vectors.shape[1] - 1, -1, -len(points) // max(config.window // 2, 10 * count))
    slopes = _gradients(chains, draws, chosen)[..., free] * scale
    # The rates at which shifting an entry, and rescaling it, change the log density and the log volume.
    scores = np.concatenate([slopes, slopes * standard[:, chosen] + 1], axis=-1).reshape(-1, 2 * count)
    least = scipy.linalg.block_diag(np.linalg.inv(correlation), 2 * np.eye(count))
    aims = np.vstack([axes, np.zeros_like(axes)])
    flows = np.linalg.solve(_information(scores[(np.abs(scores) < STEEPEST).all(axis=1)], least), aims)
    shift, growth = np.hsplit((flows / np.sqrt((flows * aims).sum(axis=0))).T, 2)

    steps.shift[:count, free], steps.growth[:count, free] = shift * scale - growth * centre, growth
    steps.share[:count] = (speeds + 1e-3) ** -config.focus
    return steps._replace(size=np.asarray(size, float_type()))


def resized(size: float, rate: float, config: Config) -> float:
    """A step whose log ratio is normal is accepted at the rate 2 Φ(-c size) (Roberts, Gelman & Gilks, 1997)."""
    return float(size * ndtri(config.acceptance / 2) / ndtri(np.clip(rate, 0.05, 0.7) / 2))

"""The NumPyro model sampled by BlackJAX's NUTS, in four chains with Stan's schedule of adaptation.

A pooled posterior is one joint chain. Unpooled people each get a chain, step size and dense mass matrix.
"""

from collections.abc import Callable, Generator
from functools import partial
from typing import Any, NamedTuple

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import optax
from blackjax.adaptation.step_size import dual_averaging_adaptation
from jax import Array
from jax.flatten_util import ravel_pytree
from numpyro.distributions import biject_to
from numpyro.infer.util import constrain_fn, potential_energy

from riskjax.inference import optimise, population, runtime
from riskjax.inference.request import Request, Shortfall
from riskjax.inference.target import CHAINS, Draws, Source, State, Target

CALL = 25
# Calls in each window of warm-up, and whether the window ends with a new mass matrix.
WINDOWS = ((3, False), (1, True), (2, True), (4, True), (8, True), (20, True), (2, False))


class Chain(NamedTuple):
    """Each field has a first axis of independent posteriors: one if pooled, else a person each."""

    position: Any
    step_size: Any
    inverse_mass: Any
    averaging: Any


def _model(target: Target) -> Callable:
    return partial(population.model, target.population, lambda latent: target.log_likelihoods(latent[:, :, None]))


def _unravel(target: Target) -> tuple[int, Callable]:
    """The length of a position, and the map from one to the model's unconstrained sites."""

    def sites() -> dict[str, Array]:
        prior = partial(population.model, target.population, jnp.zeros_like)
        trace = numpyro.handlers.trace(numpyro.handlers.seed(prior, 0)).get_trace()
        free = (site for site in trace.values() if site["type"] == "sample" and not site["is_observed"])
        return {site["name"]: biject_to(site["fn"].support).inv(site["value"]) for site in free}

    flat, unravel = ravel_pytree(jax.tree.map(jnp.zeros_like, jax.eval_shape(sites)))
    return len(flat), unravel


def _separately(target: Target, function: Callable, *arguments: Any) -> Any:
    """Map `function(target, ...)` over the independent posteriors."""

    def one(index: Array, *arguments: Any) -> Any:
        own = target.with_people(lambda array: jax.lax.dynamic_slice_in_dim(array, index, 1, axis=-1))
        return function(own, *arguments)

    if target.population.pooled:
        return jax.tree.map(lambda x: jnp.asarray(x)[None], function(target, *jax.tree.map(lambda x: x[0], arguments)))
    return jax.vmap(one)(jnp.arange(len(target.population.real)), *arguments)


def _count(target: Target) -> int:
    return 1 if target.population.pooled else len(target.population.real)


@runtime.compiled()
def _start(key: Array, target: Target) -> Chain:
    """A dispersed point, moved by a little gradient ascent to where the first trajectories are sane."""

    def start(target: Target, key: Array) -> Chain:
        size, unravel = _unravel(target)

        def log_density(position: Array) -> Array:
            return -potential_energy(_model(target), (), {}, unravel(position))

        # Some models are impossible in places, so the climb starts from the best of many points.
        centre_key, key = jax.random.split(key)
        points = jax.random.uniform(key, (64, size), minval=-1)
        if target.population.pooled:
            sites = jax.vmap(unravel)(points)
            shift = jax.random.normal(centre_key, sites["coefficients"].shape)
            sites = {name: values - 1.5 * name.startswith("sigma") for name, values in sites.items()}
            sites["coefficients"] = target.population.mean[None] + target.population.sd[None] * shift
            points = jax.vmap(lambda one: ravel_pytree(one)[0])(sites)
        position = points[jnp.argmax(jnp.nan_to_num(jax.lax.map(log_density, points), nan=-jnp.inf))]
        position = optimise.ascend(log_density, position, optax.adam(0.05), 40)
        inverse_mass = jnp.ones(size) if target.population.pooled else jnp.eye(size)
        step_size = jnp.full((), 0.1, position.dtype)
        return Chain(position, step_size, inverse_mass, dual_averaging_adaptation(0.8)[0](step_size))

    return _separately(target, start, jax.random.split(key, _count(target)))


@runtime.compiled()
def _advance(key: Array, target: Target, chain: Chain, restart: Any, adapt: Any, thin: Any) -> tuple[Chain, Any, Array]:
    """One call's draws: their positions and states, and how many transitions diverged."""
    begin, update, final = dual_averaging_adaptation(0.85)
    kernel = blackjax.nuts.build_kernel()

    def advance(target: Target, key: Array, chain: Chain) -> Any:
        model, (_, unravel) = _model(target), _unravel(target)

        def log_density(position: Array) -> Array:
            return -potential_energy(model, (), {}, unravel(position))

        def transition(count: Array, carry: Any) -> Any:
            point, averaging, divergences = carry
            step_size = jnp.where(adapt, jnp.exp(averaging.log_step_size), chain.step_size)
            point, info = kernel(jax.random.fold_in(key, count), point, log_density, step_size, chain.inverse_mass)
            return point, update(averaging, jnp.nan_to_num(info.acceptance_rate)), divergences + info.is_divergent

        def draw(carry: Any, index: Array) -> Any:
            carry = jax.lax.fori_loop(index * thin, (index + 1) * thin, transition, carry)
            sites = constrain_fn(model, (), {}, unravel(carry[0].position), return_deterministic=True)
            likelihood = target.log_likelihoods(sites["latent"][:, :, None])[:, 0]
            return carry, (carry[0].position, State(sites["latent"], likelihood, sites["group"]))

        averaging = jax.tree.map(partial(jnp.where, restart), begin(chain.step_size), chain.averaging)
        carry = blackjax.nuts.init(chain.position, log_density), averaging, jnp.int32(0)
        (point, averaging, divergences), history = jax.lax.scan(draw, carry, jnp.arange(CALL))
        step_size = jnp.where(adapt, final(averaging), chain.step_size)
        return Chain(point.position, step_size, chain.inverse_mass, averaging), history, divergences

    return _separately(target, advance, jax.random.split(key, _count(target)), chain)


def _inverse_mass(positions: np.ndarray, dense: bool) -> np.ndarray:
    """From `positions` [posterior, draw, dimension], shrunk as Stan shrinks it."""
    centred, count = positions - positions.mean(axis=1, keepdims=True), positions.shape[1]
    scatter = centred.mT @ centred if dense else (centred**2).sum(axis=1)
    floor = np.eye(positions.shape[2], dtype=positions.dtype) if dense else 1
    return (scatter + 5e-3 * floor) / (count + 5)


def sample(source: Source, request: Request) -> Generator[tuple[Draws, np.ndarray], Shortfall, None]:
    pooled = source.population.pooled
    target, slot = source.target(1 if pooled else None)
    target, rngs = jax.device_put(target), request.rng.spawn(CHAINS)

    def key(job: int) -> np.ndarray:
        return runtime.keys(rngs[job])

    def advance(job: int, restart: bool, adapt: bool, thin: int = 1) -> tuple[np.ndarray, State]:
        runtime.heed_interrupt()
        settings = np.bool_(restart), np.bool_(adapt), np.int32(thin)
        chains[job], (positions, states), diverged = jax.device_get(_advance(key(job), target, chains[job], *settings))
        request.progress.update(CALL)
        divergences[job] += int(diverged.sum())
        latent, likelihood = (np.concatenate(part, axis=-1)[..., None, :] for part in states[:2])
        return positions, State(latent, likelihood, states.group[0][..., None])

    def warm_up(job: int) -> None:
        for calls, learns in WINDOWS:
            positions = [advance(job, call == 0, True)[0] for call in range(calls)]
            if learns:
                inverse_mass = _inverse_mass(np.concatenate(positions, axis=1), dense=not pooled)
                chains[job] = chains[job]._replace(inverse_mass=inverse_mass)

    def keep(job: int) -> None:
        for first in range(0, request.draws, CALL):
            draws.write(advance(job, False, False, thin)[1], slice(job, job + 1), slice(first, first + CALL))

    divergences = [0] * CHAINS
    chains = [jax.device_get(_start(key(job), target)) for job in range(CHAINS)]
    shapes = State(*(part[0] for part in advance(0, True, False, 0)[1]))
    request.stage("warming up", CHAINS * CALL * sum(calls for calls, _ in WINDOWS))
    runtime.in_parallel(warm_up, range(CHAINS))
    thin = 1
    while True:
        divergences[:] = [0] * CHAINS
        draws = Draws.empty(shapes, CHAINS, request.draws)
        request.stage("sampling", CHAINS * request.draws)
        runtime.in_parallel(keep, range(CHAINS))
        request.findings["divergences"] = sum(divergences)
        yield draws, slot
        thin *= 2

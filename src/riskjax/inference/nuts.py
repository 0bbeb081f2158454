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

from riskjax.inference import optimise
from riskjax.inference.chains import dispersed
from riskjax.inference.compilation import compiled
from riskjax.inference.request import Request, Round, Run, Shortfall
from riskjax.inference.seeds import keys
from riskjax.inference.target import CHAINS, Draws, Source, State, Target
from riskjax.inference.threads import heed_interrupt, in_parallel
from riskjax.population import numpyro_sites
from riskjax.population.definition import Group

CALL = 25
# Calls in each window of warm-up, and whether the window ends with a new mass matrix.
WINDOWS = ((3, False), (1, True), (2, True), (4, True), (8, True), (20, True), (2, False))


class Chain(NamedTuple):
    """Each field has a first axis of independent posteriors: one if pooled, else a person each."""

    position: Any
    step_size: Any
    inverse_mass: Any
    averaging: Any


def _model(target: Target, known: Group) -> Callable:
    return partial(
        numpyro_sites.model, target.population, known, lambda latent: target.log_likelihoods(latent[:, :, None])
    )


def _sites(target: Target, group: Group) -> dict[str, Array]:
    """The model's unconstrained sites at `group`, with no correlations and everyone at their mean."""
    values = {"coefficients": group.coefficients.ravel()} | {
        f"sigma_{index}": own.T for index, own in enumerate(group.sigma.T)
    }
    prior = numpyro.handlers.seed(partial(numpyro_sites.model, target.population, group, jnp.zeros_like), 0)
    trace = numpyro.handlers.trace(numpyro.handlers.substitute(prior, values)).get_trace()
    free = (site for site in trace.values() if site["type"] == "sample" and not site["is_observed"])
    return {site["name"]: biject_to(site["fn"].support).inv(site["value"]) * (site["name"] in values) for site in free}


def _log_density(target: Target, known: Group) -> tuple[Callable, Callable]:
    """Of a position, and the map from one to the sites."""
    unravel = ravel_pytree(jax.tree.map(jnp.zeros_like, jax.eval_shape(partial(_sites, target, known))))[1]
    return lambda position: -potential_energy(_model(target, known), (), {}, unravel(position)), unravel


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


@compiled()
def _start(key: Array, target: Target, group: Group) -> Chain:
    """A dispersed point, moved by a little gradient ascent to where the first trajectories are sane."""

    def start(target: Target, key: Array) -> Chain:
        (log_density, _), centre = _log_density(target, group), ravel_pytree(_sites(target, group))[0]
        # Some models are impossible in places, so the climb starts from the best of many points.
        size = len(centre)
        points = centre + (centre == 0) * jax.random.uniform(key, (64, size), minval=-1)
        position = points[jnp.argmax(jnp.nan_to_num(jax.lax.map(log_density, points), nan=-jnp.inf))]
        position = optimise.ascend(log_density, position, optax.adam(0.05), 40)
        inverse_mass = jnp.ones(size) if target.population.pooled else jnp.eye(size)
        step_size = jnp.full((), 0.1, position.dtype)
        return Chain(position, step_size, inverse_mass, dual_averaging_adaptation(0.8)[0](step_size))

    return _separately(target, start, jax.random.split(key, _count(target)))


@compiled()
def _advance(
    key: Array, target: Target, known: Group, chain: Chain, restart: Any, adapt: Any, thin: Any
) -> tuple[Chain, Any, Array]:
    """One call's draws: their positions and states, and the sums of [divergences, acceptance rates]."""
    begin, update, final = dual_averaging_adaptation(0.85)
    kernel = blackjax.nuts.build_kernel()

    def advance(target: Target, key: Array, chain: Chain) -> Any:
        model, (log_density, unravel) = _model(target, known), _log_density(target, known)

        def transition(count: Array, carry: Any) -> Any:
            point, averaging, sums = carry
            step_size = jnp.where(adapt, jnp.exp(averaging.log_step_size), chain.step_size)
            point, info = kernel(jax.random.fold_in(key, count), point, log_density, step_size, chain.inverse_mass)
            rate = jnp.nan_to_num(info.acceptance_rate)
            return point, update(averaging, rate), sums + jnp.stack([info.is_divergent, rate])

        def draw(carry: Any, index: Array) -> Any:
            carry = jax.lax.fori_loop(index * thin, (index + 1) * thin, transition, carry)
            sites = constrain_fn(model, (), {}, unravel(carry[0].position))
            latent, group = numpyro.handlers.substitute(model, sites)()
            return carry, (carry[0].position, State(latent, target.log_likelihoods(latent[:, :, None])[:, 0], group))

        averaging = jax.tree.map(partial(jnp.where, restart), begin(chain.step_size), chain.averaging)
        carry = blackjax.nuts.init(chain.position, log_density), averaging, jnp.zeros(2)
        (point, averaging, sums), history = jax.lax.scan(draw, carry, jnp.arange(CALL))
        step_size = jnp.where(adapt, final(averaging), chain.step_size)
        return Chain(point.position, step_size, chain.inverse_mass, averaging), history, sums

    return _separately(target, advance, jax.random.split(key, _count(target)), chain)


def _inverse_mass(positions: np.ndarray, dense: bool) -> np.ndarray:
    """From `positions` [posterior, draw, dimension], shrunk as Stan shrinks it."""
    centred, count = positions - positions.mean(axis=1, keepdims=True), positions.shape[1]
    scatter = centred.mT @ centred if dense else (centred**2).sum(axis=1)
    floor = np.eye(positions.shape[2], dtype=positions.dtype) if dense else 1
    return (scatter + 5e-3 * floor) / (count + 5)


def sample(source: Source, request: Request) -> Generator[Round, Shortfall, None]:
    pooled = source.population.pooled
    target, slot = source.target(1 if pooled else None)
    target, rngs = jax.device_put(target), request.rng.spawn(CHAINS)

    def key(job: int) -> np.ndarray:
        return keys(rngs[job])

    def advance(job: int, restart: bool, adapt: bool, thin: int = 1) -> tuple[np.ndarray, State]:
        heed_interrupt()
        settings = np.bool_(restart), np.bool_(adapt), np.int32(thin)
        chains[job], (positions, states), found = jax.device_get(
            _advance(key(job), target, source.broad, chains[job], *settings)
        )
        request.progress.update(CALL)
        sums[job] += found.sum(axis=0)
        latent, likelihood = (np.concatenate(part, axis=-1)[..., None, :] for part in states[:2])
        return positions, State(latent, likelihood, states.group.map(lambda part: part[0, :, None]))

    def warm_up(job: int) -> None:
        for calls, learns in WINDOWS:
            positions = [advance(job, call == 0, True)[0] for call in range(calls)]
            if learns:
                inverse_mass = _inverse_mass(np.concatenate(positions, axis=1), dense=not pooled)
                chains[job] = chains[job]._replace(inverse_mass=inverse_mass)

    def keep(job: int) -> None:
        for first in range(0, request.draws, CALL):
            draws.write(advance(job, False, False, thin)[1], slice(job, job + 1), slice(first, first + CALL))

    sums, warm_up_steps, thin = np.zeros((CHAINS, 2)), CALL * sum(calls for calls, _ in WINDOWS), 1
    chains = [jax.device_get(_start(key(job), target, dispersed(request.rng, source))) for job in range(CHAINS)]
    shapes = jax.tree.map(lambda part: part[0], advance(0, True, False, 0)[1])
    request.stage("warming up", CHAINS * warm_up_steps)
    in_parallel(warm_up, range(CHAINS))
    while True:
        sums[:], draws, steps = 0, Draws.empty(shapes, CHAINS, request.draws), thin * request.draws
        request.stage("sampling", CHAINS * request.draws)
        in_parallel(keep, range(CHAINS))
        divergences, accepted = sums.sum(axis=0)
        acceptance = {"nuts": round(float(accepted / (CHAINS * steps * _count(target))), 3)}
        yield Round(draws, slot, Run(CHAINS, warm_up_steps, steps, acceptance, divergences=int(divergences)))
        # Shorter steps cure divergences, and thinning cures a low ESS. Either doubles the work.
        if divergences:
            chains[:] = [chain._replace(step_size=chain.step_size / 2) for chain in chains]
        else:
            thin *= 2

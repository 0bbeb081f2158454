"""The NumPyro model sampled by BlackJAX's NUTS, in four chains, with its parts for Stan's adaptation.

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
from blackjax.adaptation.mass_matrix import mass_matrix_adaptation
from blackjax.adaptation.step_size import dual_averaging_adaptation
from blackjax.adaptation.window_adaptation import build_schedule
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

# BlackJAX's own window_adaptation would compile NUTS a second time, and could not be interrupted.
CALL, WARM_UP = 25, 1000


class Chain(NamedTuple):
    """Each field has a first axis of independent posteriors: one if pooled, else a person each."""

    position: Any
    step_size: Any
    mass: Any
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
        mass, step_size = mass_matrix_adaptation(target.population.pooled)[0](size), jnp.full((), 0.1, position.dtype)
        return Chain(position, step_size, mass, dual_averaging_adaptation(0.8)[0](step_size))

    return _separately(target, start, jax.random.split(key, _count(target)))


@compiled()
def _advance(
    key: Array, target: Target, known: Group, chain: Chain, schedule: Array, thin: Any
) -> tuple[Chain, State, Array]:
    """One call's draws, and the sums of [divergences, acceptance rates].

    For each draw, `schedule` says whether the step size adapts, whether the mass does, and whether a window ends.
    """
    begin, update, final = dual_averaging_adaptation(0.85)
    (_, observe, estimate), kernel = mass_matrix_adaptation(target.population.pooled), blackjax.nuts.build_kernel()

    def where(condition: Array, chosen: Any, other: Any) -> Any:
        return jax.tree.map(partial(jnp.where, condition), chosen, other)

    def advance(target: Target, key: Array, chain: Chain) -> Any:
        model, (log_density, unravel) = _model(target, known), _log_density(target, known)

        def transition(count: Array, carry: Any) -> Any:
            (point, (_, step_size, mass, averaging), sums), (adapts, learns, ends) = carry, schedule[count // thin]
            step_size = jnp.where(adapts, jnp.exp(averaging.log_step_size), step_size)
            point, info = kernel(
                jax.random.fold_in(key, count), point, log_density, step_size, mass.inverse_mass_matrix
            )
            rate, mass = jnp.nan_to_num(info.acceptance_rate), where(learns, observe(mass, point.position), mass)
            averaging = update(averaging, rate)
            step_size = jnp.where(adapts, final(averaging), step_size)
            mass, averaging = where(ends, (estimate(mass), begin(step_size)), (mass, averaging))
            return point, Chain(point.position, step_size, mass, averaging), sums + jnp.stack([info.is_divergent, rate])

        def draw(carry: Any, index: Array) -> Any:
            carry = jax.lax.fori_loop(index * thin, (index + 1) * thin, transition, carry)
            sites = constrain_fn(model, (), {}, unravel(carry[0].position))
            latent, group = numpyro.handlers.substitute(model, sites)()
            return carry, State(latent, target.log_likelihoods(latent[:, :, None])[:, 0], group)

        carry = blackjax.nuts.init(chain.position, log_density), chain, jnp.zeros(2)
        (_, chain, sums), history = jax.lax.scan(draw, carry, jnp.arange(CALL))
        return chain, history, sums

    return _separately(target, advance, jax.random.split(key, _count(target)), chain)


def sample(source: Source, request: Request) -> Generator[Round, Shortfall, None]:
    pooled = source.population.pooled
    target, slot = source.target(1 if pooled else None)
    target, rngs = jax.device_put(target), request.rng.spawn(CHAINS)

    def key(job: int) -> np.ndarray:
        return keys(rngs[job])

    def advance(job: int, schedule: np.ndarray, thin: int = 1) -> State:
        heed_interrupt()
        chains[job], states, found = jax.device_get(
            _advance(key(job), target, source.broad, chains[job], schedule, np.int32(thin))
        )
        request.progress.update(CALL)
        sums[job] += found.sum(axis=0)
        latent, likelihood = (np.concatenate(part, axis=-1)[..., None, :] for part in states[:2])
        return State(latent, likelihood, states.group.map(lambda part: part[0, :, None]))

    def warm_up(job: int) -> None:
        for part in np.insert(np.asarray(build_schedule(WARM_UP), bool), 0, True, axis=1).reshape(-1, CALL, 3):
            advance(job, part)

    def keep(job: int) -> None:
        for first in range(0, request.draws, CALL):
            draws.write(advance(job, fixed, thin), slice(job, job + 1), slice(first, first + CALL))

    sums, fixed, thin = np.zeros((CHAINS, 2)), np.zeros((CALL, 3), bool), 1
    chains = [jax.device_get(_start(key(job), target, dispersed(request.rng, source))) for job in range(CHAINS)]
    shapes = jax.tree.map(lambda part: part[0], advance(0, fixed, 0))
    request.stage("warming up", CHAINS * WARM_UP)
    in_parallel(warm_up, range(CHAINS))
    while True:
        sums[:], draws, steps = 0, Draws.empty(shapes, CHAINS, request.draws), thin * request.draws
        request.stage("sampling", CHAINS * request.draws)
        in_parallel(keep, range(CHAINS))
        divergences, accepted = sums.sum(axis=0)
        acceptance = {"nuts": round(float(accepted / (CHAINS * steps * _count(target))), 3)}
        yield Round(draws, slot, Run(CHAINS, WARM_UP, steps, acceptance, divergences=int(divergences)))
        # Shorter steps cure divergences, and thinning cures a low ESS. Either doubles the work.
        if divergences:
            chains[:] = [chain._replace(step_size=chain.step_size / 2) for chain in chains]
        else:
            thin *= 2

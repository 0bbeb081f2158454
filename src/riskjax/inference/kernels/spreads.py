"""The SDs and the correlations between sessions, given the people: Hamiltonian Monte Carlo (Neal, 2011).

It sees the people through their scatter alone. In log SDs and Fisher's transform, their number sets the scale.
"""

import jax
import jax.numpy as jnp

from riskjax.arrays import Array
from riskjax.inference.kernels import noise
from riskjax.inference.target import State, accept
from riskjax.population import correlations
from riskjax.population.definition import Group, Population

LEAPFROGS, LONGEST_LEAP = 4, 0.5


def step(key: Array, state: State, population: Population, scatter: Array) -> tuple[State, Array]:
    """`scatter` is the population's, at this state. The info is whether each chain accepted."""
    group, (sessions, size, chains, _) = state.group, state.latent.shape
    people, count = population.member @ population.real, group.sigma[0].size
    start = jnp.hstack(
        [
            part.reshape(chains, part.size // chains)
            for part in (jnp.log(group.sigma), correlations.to_free(group.retest))
        ]
    )
    # A parameter that the others nearly determine is held more tightly.
    identity = jnp.broadcast_to(jnp.eye(size, dtype=start.dtype), group.correlation.shape)
    tight = 1 + (jax.scipy.linalg.solve_triangular(group.correlation, identity, lower=True) ** 2).sum(axis=-2)
    of_sigma = jnp.repeat(people, sessions)[:, None] * tight[:, None]
    of_retest = jnp.repeat(people.sum() * tight / 2, sessions * (sessions - 1) // 2, axis=1)
    information = jnp.hstack([of_sigma.reshape(chains, -1), of_retest])

    def log_density(position: Array) -> tuple[Array, tuple[Array, Group]]:
        free = position[:, count:].reshape(chains, size, (position.shape[1] - count) // size)
        retest, log_jacobian = correlations.from_free(free, sessions)
        new = group._replace(sigma=jnp.exp(position[:, :count]).reshape(group.sigma.shape), retest=retest)
        each = population.log_posterior(new, scatter) + log_jacobian.sum(axis=-1) + position[:, :count].sum(axis=-1)
        return each.sum(), (each, new)

    uniform = noise.uniforms(key, (chains, 2 + start.shape[1]), start.dtype)
    # Strong correlations need short leaps, so the length is drawn at random.
    leap = LONGEST_LEAP * uniform[:, :1]

    def leapfrog(carry: tuple[Array, Array], first: Array) -> tuple[Array, Array]:
        position, momentum = carry
        gradient, (density, new) = jax.grad(log_density, has_aux=True)(position)
        kick = leap * gradient * jax.lax.rsqrt(information) / 2
        momentum += jnp.where(first, 0, kick)
        energy = (momentum**2).sum(axis=-1) / 2 - density
        return (position + leap * (momentum + kick) * jax.lax.rsqrt(information), momentum + kick), (energy, new)

    energy, groups = jax.lax.scan(leapfrog, (start, noise.normals(uniform[:, 2:])), jnp.arange(LEAPFROGS + 1) == 0)[1]
    accepted = jnp.log(uniform[:, 1]) < energy[0] - energy[-1]
    return state._replace(group=accept(accepted, groups.map(lambda part: part[-1]), group)), accepted

"""The covariance between parameters given the people: Metropolis-Hastings in Bartlett's coordinates.

Write the covariance of the noise e as L Lᵀ, and its scatter as F Fᵀ. In X = L⁻¹ F the likelihood is that of independent
normal and chi variables (Bartlett, 1933), however nearly singular the scatter is. The proposal is normal in X, and is
centred one Newton step from the likelihood's peak toward the prior, and overrelaxed (Adler, 1981).
A parameter's SDs are all scaled alike.
"""

import jax
import jax.numpy as jnp
import numpy as np

from riskjax.arrays import Array
from riskjax.inference.kernels import noise
from riskjax.inference.target import State, accept
from riskjax.population import correlations
from riskjax.population.definition import Group, Population


def step(
    key: Array, state: State, population: Population, scatter: Array, overrelaxation: Array
) -> tuple[State, Array]:
    """`scatter` is the population's, at this state. The info is whether each chain accepted."""
    prior, group, (sessions, size, chains, _) = population.prior, state.group, state.latent.shape
    assert prior is not None
    identity, rows = np.eye(size, dtype=scatter.dtype), sessions * population.real.sum()
    unmix = group._replace(correlation=jnp.broadcast_to(identity, group.correlation.shape)).whitening()
    blocks = (unmix @ scatter @ unmix.mT).reshape(chains, -1, sessions, size, sessions, size)
    root = jnp.linalg.cholesky(jnp.einsum("cgspsq->cpq", blocks), symmetrize_input=False)

    def log_density(x: Array) -> tuple[Array, Group]:
        factor = jax.lax.linalg.triangular_solve(x, jnp.broadcast_to(root, x.shape), lower=True)
        scale = jnp.sqrt((factor**2).sum(axis=-1))
        new = group._replace(sigma=group.sigma * scale[..., None, None, :], correlation=factor / scale[..., None])
        chi = (jnp.log((x * identity).sum(axis=-1) / jnp.sqrt(rows)) * (rows - size + np.arange(size))).sum(axis=-1)
        jacobian = jnp.log(new.sigma).sum(axis=(-3, -2, -1)) + (size + 1) / 2 * correlations.log_determinant(
            new.correlation
        )
        return prior.log_density(new) + jacobian + chi - (x**2 - rows * identity).sum(axis=(-2, -1)) / 2, new

    variance, peak = (
        np.tri(size, dtype=scatter.dtype) - identity / 2,
        jnp.broadcast_to(jnp.sqrt(rows) * identity, root.shape),
    )
    centre = peak + variance * jax.grad(lambda x: log_density(x)[0].sum())(peak)
    uniform = noise.uniforms(key, root.shape, root.dtype)
    here = jax.scipy.linalg.solve_triangular(group.correlation, root, lower=True)
    spread = jnp.sqrt(variance * (1 - overrelaxation**2))
    points = jnp.stack([here, centre + overrelaxation * (centre - here) + spread * noise.normals(uniform)])
    densities, groups = log_density(points)
    weights = densities + ((points - centre) ** 2 * (1 + identity)).sum(axis=(-2, -1)) / 2
    # The numbers above the diagonal are spare.
    accepted = jnp.log(uniform[:, 0, -1]) < weights[1] - weights[0]
    proposed = group._replace(sigma=groups.sigma[1], correlation=groups.correlation[1])
    return state._replace(group=accept(accepted, proposed, group)), accepted

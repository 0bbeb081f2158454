"""Moves of the group vectors: given the people, and carrying the people along."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from riskjax.inference import flows, ridges
from riskjax.inference.population import Population
from riskjax.inference.target import State, Target

# The direction in which people follow the flow.
FLOWING = -ridges.LEADERS - 1


class Site(NamedTuple):
    """A Gaussian summary of what a person's data say about a latent value: exp(pull z - precision z² / 2)."""

    precision: Any
    pull: Any

    def times(self, mean: Any, sd: Any, power: Any = 1) -> tuple[Any, Any]:
        """The mean and SD of a normal multiplied by this site raised to `power`."""
        shrink = 1 / (1 + power * self.precision * sd**2)
        return (mean + power * self.pull * sd**2) * shrink, sd * shrink.__array_namespace__().sqrt(shrink)


class Carry(NamedTuple):
    """How the group and the people move together.

    Attributes:
        site: [session, parameter, 1, slot], with the person's other parameters integrated out.
        follow: [session, parameter moved, parameter, 1, slot]: how far each other one follows when one is
            moved, per unit of the follower's variance under its prior times `own`.
        own: The precision of the sites with the other parameters held fixed.
        flow: For a large cohort; otherwise None.
        factor: [direction, entry, parameter, noise]: the steps. Direction p changes parameter p's group
            vector. The next changes every coefficient and nothing else. The next changes every coefficient and
            SD, and people follow `flow`. The rest slide along `ridge`.
        inverse, centre: `inverse` turns the group's offset from `centre` [entry, parameter] into the noise that
            `factor` would turn into it. Where it is 0, a step is a plain random walk.
        edges: [direction]: the cumulative chance of each.
    """

    site: Site
    follow: Any
    own: Any
    flow: flows.Flow | None
    factor: Any
    inverse: Any
    centre: Any
    edges: Any
    ridge: ridges.Ridge


def spread_steps(population: Population) -> int:
    return 3 * (len(population.broad) - len(population.mean))


def noise_size(population: Population) -> int:
    """How many standard normals per parameter and chain `given_people` needs."""
    return len(population.mean) + spread_steps(population) * (spread_steps(population) // 3 + 2)


def _log_uniform(noise: Array) -> Array:
    """The log of a uniform number, from two standard normals. One kind of random number compiles once."""
    return -(noise[0] ** 2 + noise[1] ** 2) / 2


def given_people(noise: Array, population: Population, state: State) -> State:
    """Draw the coefficients from their normal conditional, then walk the SDs and correlations."""
    count = len(population.mean)
    coefficients = _draw_coefficients(noise[:count], population, state)
    group = jnp.concatenate([coefficients, state.group[count:]])
    steps = noise[count:].reshape(spread_steps(population), -1, *noise.shape[1:])
    return state._replace(group=_walk_spreads(steps, population, group, state.latent))


def _weights(population: Population, group: Array) -> Array:
    """Each group's inverse covariance across sessions: [group, session, session, parameter, chain]."""
    sigma = population.split(group)[1]
    return population.precision(group) / (sigma[:, :, None] * sigma[:, None])


def _draw_coefficients(noise: Array, population: Population, state: State) -> Array:
    """Found as a change from the present ones, which float32 holds better than the values themselves."""
    design = population.design * (population.member * population.real)[:, None, None]
    weights, used = _weights(population, state.group), population.used.T[:, None]
    present, noise = (jnp.moveaxis(part, 0, -1) for part in (state.group[: len(noise)], noise))
    squares = jnp.einsum("gsqn,trn->gstqr", design, population.design)
    sums = jnp.einsum("gsqn,tpcn->gstpcq", design, state.latent - population.moments(state.group)[0])
    prior = (population.sd.T**-2)[:, None]
    precision = (weights[..., None, None] * squares[:, :, :, None, None]).sum((0, 1, 2))
    precision = precision * used[..., None] * used[..., None, :] + prior[..., None] * jnp.eye(noise.shape[-1])
    pull = (weights[..., None] * sums).sum((0, 1, 2)) * used + (population.mean.T[:, None] - present) * prior
    if noise.shape[-1] == 1:
        # The usual case needs no call to LAPACK, which would cost more than the rest of this move.
        change = (pull + noise * jnp.sqrt(precision[..., 0])) / precision[..., 0]
    else:
        root = jnp.linalg.cholesky(precision)
        shaken = pull + (root * noise[..., None, :]).sum(-1)
        change = jax.scipy.linalg.cho_solve((root, True), shaken[..., None])[..., 0]
        # With an SD near 0 or a correlation near 1, rounding swamps a pivot. Staying put is then a valid move,
        # because whether it does so does not depend on the coefficients.
        pivots = jnp.einsum("...ii->...i", root) ** 2 / jnp.einsum("...ii->...i", precision)
        change = jnp.where((pivots > 1000 * jnp.finfo(root.dtype).eps).all(axis=-1, keepdims=True), change, 0)
    return jnp.moveaxis(present + change, -1, 0)


def _walk_spreads(steps: Array, population: Population, group: Array, latent: Array) -> Array:
    """A random walk on log SD and atanh correlation. It sees the people through their scatter alone."""
    member = population.member * population.real
    residual = latent - population.moments(group)[0]
    scatter = jnp.einsum("gn,stpcn->gstpc", member, residual[:, None] * residual)
    people = member.sum(axis=1)[:, None, None, None]
    scale = 2.4 / (steps.shape[1] - 2) ** 0.5

    def log_target(group: Array) -> Array:
        _, sigma, partial = population.split(group)
        diagonal = jnp.stack([row[-1] for row in population.factor(group)])
        terms = [
            jnp.log(sigma) - people * jnp.log(sigma * diagonal),
            -_weights(population, group) * scatter / 2,
            jnp.log((1 - partial) * (1 + partial)),
        ]
        rows = [row for term in terms if term.size for row in term.reshape(-1, *group.shape[1:])]
        return population.log_prior(group) + sum(rows)

    def step(group: Array, noise: Array) -> tuple[Array, None]:
        coefficients, sigma, partial = population.split(group)
        _, stretch, turn = population.split(jnp.concatenate([coefficients, scale * noise[2:]]))
        sigma = sigma * jnp.exp(stretch * jax.lax.rsqrt(2 * people + 1))
        turn = turn * jax.lax.rsqrt(people.sum() + turn**2)
        parts = [coefficients, sigma.reshape(-1, *group.shape[1:]), (partial + turn) / (1 + partial * turn)]
        proposed = jnp.concatenate(parts)
        accept = _log_uniform(noise) < log_target(proposed) - log_target(group)
        return jnp.where(accept[None], proposed, group), None

    return jax.lax.scan(step, group, steps)[0]


def carrying_people(
    noise: Array, level: Array, target: Target, carry: Carry, step: Array, state: State
) -> tuple[State, Array, Array]:
    """Step the group, and move each person as their own posterior would move if it were Gaussian.

    A person whose data say little shifts and scales with the group, as in a non-centred model, and one whose
    data say much stays. `noise` is [3 + noise, chain] standard normals and `level` [chain] is uniform.
    Returns the state, the direction [direction, chain] that each chain took, and whether it was accepted.
    """
    population = target.population
    index = sum(level > edge for edge in carry.edges[:-1])
    direction = jnp.arange(len(carry.edges))[:, None] == index
    size = direction * step[:, None] * noise[2]
    stepped, log_hastings = _stepped(carry, direction, size.sum(axis=0), state.group, noise[3:])
    slides = direction[-ridges.LEADERS :].any(axis=0)
    slid, log_volume = ridges.slide(population, carry.ridge, state.group, size[-ridges.LEADERS :])
    group = jnp.where(slides[None, None], slid, stepped)

    flowing = direction[FLOWING]
    in_full = (slides | flowing)[None, None, :, None]
    site = Site(*(jnp.where(in_full, 0, part) for part in carry.site))
    shifts, log_jacobian = _transport(population, site, state.group, group, state.latent)
    followed = sum(carry.follow[:, p] * shifts[:, p, None] for p in range(shifts.shape[1]))
    # A follower's own SD is the same before and after the step, so the move can be undone exactly.
    variance = 1 / (carry.own + population.conditional(state.group, state.latent)[1] ** -2)
    latent = state.latent + shifts + jnp.where(in_full, 0, followed * variance)
    if carry.flow is not None:
        old = jnp.where(flowing[None, None], state.group, group)
        shifts, log_stretch = flows.move(population, carry.flow, old, group, latent)
        latent, log_jacobian = latent + shifts, log_jacobian + log_stretch.sum(axis=0) / len(log_jacobian)
    log_likelihood = target.log_likelihoods(latent)
    # Differences are taken person by person, so float32 stays accurate over many thousands.
    prior = population.log_density(group, latent) - population.log_density(state.group, state.latent)
    each = sum(log_likelihood - state.log_likelihood) + sum(prior + log_jacobian)
    log_ratio = jnp.where(population.real > 0, each, 0).sum(axis=-1)
    log_ratio += (
        sum(population.log_prior(group) - population.log_prior(state.group)) + log_hastings + slides * log_volume
    )

    accept = _log_uniform(noise) < log_ratio
    keep = accept[:, None] & (population.real > 0)
    moved = State(
        jnp.where(keep[None, None], latent, state.latent),
        jnp.where(keep[None], log_likelihood, state.log_likelihood),
        jnp.where(accept[None, None], group, state.group),
    )
    return moved, direction, accept


def _stepped(carry: Carry, direction: Array, size: Array, group: Array, noise: Array) -> tuple[Array, Array]:
    """An autoregressive step around the centre, and its log Hastings ratio. From `size` 1, a fresh draw."""

    def scores(group: Array) -> Array:
        offset = direction[:, None, None] * (group - carry.centre[..., None])[None]
        return jnp.einsum("kepm,kepc->mc", carry.inverse, offset)

    size, before = jnp.minimum(jnp.abs(size), 1)[None], scores(group)
    change = size * noise - (1 - jnp.sqrt(1 - size**2)) * before
    stepped = group + jnp.einsum("kepm,kmc->epc", carry.factor, direction[:, None] * change[None])
    return stepped, (scores(stepped) ** 2 - before**2).sum(axis=0) / 2


def _transport(population: Population, site: Site, old: Array, new: Array, latent: Array) -> tuple[Array, Array]:
    """Session by session, the shift that keeps each value's standard score, and its log Jacobian."""
    sides: list[tuple] = [(*population.moments(group), population.factor(group), []) for group in (old, new)]
    shifts, stretch = [], jnp.ones_like(latent[0])
    for s in range(population.sessions):
        priors = []
        for mean, sd, rows, earlier in sides:
            offset = sum(weight[..., None] * noise for weight, noise in zip(rows[s], earlier, strict=False))
            priors.append((mean[s] + sd[s] * offset, sd[s] * rows[s][s][..., None]))
        (centre, width), (new_centre, new_width) = (Site(site.precision[s], site.pull[s]).times(*p) for p in priors)
        shifts.append(new_centre - centre + (new_width / width - 1) * (latent[s] - centre))
        stretch *= new_width / width
        for (*_, earlier), (mean, sd), value in zip(sides, priors, (latent[s], latent[s] + shifts[s]), strict=True):
            earlier.append((value - mean) / sd)
    return jnp.stack(shifts), jnp.log(stretch)

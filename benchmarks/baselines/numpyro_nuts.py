"""A hierarchical model as a competent NumPyro user writes it: a vmapped scan, non-centred, default NUTS.

"orl" is written out here and needs no riskjax. Any other model is `riskjax.numpyro_model`.

    python numpyro_nuts.py MODEL TIDY_CSV OUT_NPZ [CHAINS DRAWS [hbayesdm]]
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from jax.scipy.special import ndtr
from numpyro.infer import MCMC, NUTS, init_to_median


def padded(values, subject, session):
    """[session, person, trial]; padding repeats the first value, and the caller masks it."""
    position = pd.Series(values).groupby([subject, session]).cumcount().to_numpy()
    array = np.full((session.max() + 1, subject.max() + 1, position.max() + 1), values[0])
    array[session, subject, position] = values
    return array


def orl_log_likelihood(params, trials, mask):
    a_rew, a_pun, k, beta_f, beta_p = params

    def step(state, inputs):
        value, frequency, perseverance = state
        (choice, net), counts = inputs
        log_prob = jax.nn.log_softmax(value + beta_f * frequency + beta_p * perseverance)[choice]
        chosen = jnp.arange(4) == choice
        own, other = jnp.where(net >= 0, a_rew, a_pun), jnp.where(net >= 0, a_pun, a_rew)
        value += chosen * own * (net - value)
        sign = jnp.sign(net)
        frequency += jnp.where(chosen, own * (sign - frequency), other * (-sign / 3 - frequency))
        return (value, frequency, jnp.where(chosen, 1, perseverance) / 3**k), log_prob * counts

    return jax.lax.scan(step, (jnp.zeros(4),) * 3, (trials, mask))[1].sum()


def by_hand(path, priors):
    """The sampler, and the sites that are judged."""
    table = pd.read_csv(path, dtype={"subject": str})
    links = [ndtr, ndtr, lambda z: 5 * ndtr(z), lambda z: z, lambda z: z]
    means, spreads = np.array([1.5, 1.5, 1.5, 3, 5]), [dist.HalfNormal(sd) for sd in (1.0, 1.0, 1.0, 2.0, 8.0)]
    if priors:
        means, spreads = np.ones(5), [dist.HalfNormal(0.2)] * 3 + [dist.HalfCauchy(1.0)] * 2
    keys = pd.factorize(table["subject"])[0], pd.factorize(table["session"], sort=True)[0]
    columns = table["choice"].to_numpy() - 1, (table["gain"] - table["loss"]).to_numpy() / 100
    trials = tuple(padded(values, *keys) for values in columns)
    mask = padded(np.arange(len(table)), *keys) > 0
    mask[keys[1][0], keys[0][0], 0] = True
    sessions, people, _ = mask.shape

    def model():
        mu = numpyro.sample("mu", dist.Normal(0, means[:, None]).expand((len(links), sessions)))
        sigma = jnp.stack([numpyro.sample(f"sigma{i}", law.expand((sessions,))) for i, law in enumerate(spreads)])
        noise = numpyro.sample("noise", dist.Normal().expand((len(links), sessions, people)))
        if not priors:
            factor = numpyro.sample("factor", dist.LKJCholesky(len(links)))
            numpyro.deterministic("parameter_r", (factor @ factor.T)[np.triu_indices(len(links), 1)])
            noise = jnp.einsum("pq,qsn->psn", factor, noise)
        if sessions > 1:
            cholesky = numpyro.sample("cholesky", dist.LKJCholesky(sessions).expand((len(links),)))
            angle = jnp.arcsin(numpyro.deterministic("r", cholesky[:, 1, 0]))[:, None, None] / 2
            noise = cholesky @ noise if priors else jnp.cos(angle) * noise + jnp.sin(angle) * noise[:, ::-1]
        latent = mu[..., None] + sigma[..., None] * noise
        params = numpyro.deterministic("params", jnp.stack([f(z) for f, z in zip(links, latent, strict=True)]))
        each = jax.vmap(jax.vmap(orl_log_likelihood))(params.transpose(1, 2, 0), trials, mask)
        numpyro.factor("choices", each.sum())

    correlations = ["r"] * (sessions > 1) + ["parameter_r"] * (not priors)
    return NUTS(model), ["mu", *(f"sigma{i}" for i in range(len(links))), "params", *correlations]


def from_riskjax(name, path, priors):
    import riskjax as rj

    # From NumPyro's default starts, a chain of some of these models never moves.
    return NUTS(rj.numpyro_model(name, path, priors=priors or None), init_strategy=init_to_median), [
        "mu",
        "sigma",
        *rj.agent(name).names,
    ]


def main(name, path, out, chains=4, draws=1000, priors=""):
    chains, draws = int(chains), int(draws)
    numpyro.set_host_device_count(chains)
    kernel, sites = by_hand(path, priors) if name == "orl" else from_riskjax(name, path, priors)
    method = "parallel" if jax.default_backend() == "cpu" else "vectorized"
    mcmc = MCMC(kernel, num_warmup=draws, num_samples=draws, num_chains=chains, chain_method=method, progress_bar=False)
    mcmc.run(jax.random.key(0))
    samples = mcmc.get_samples(group_by_chain=True)
    np.savez(out, **{site: samples[site] for site in sites})


if __name__ == "__main__":
    main(*sys.argv[1:])

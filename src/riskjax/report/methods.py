"""A methods paragraph that a paper can quote, from a fit's settings."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from riskjax.fitting.effects import DIFFERENCE, SLOPE
from riskjax.fitting.settings import Settings
from riskjax.inference.diagnostics import MAX_R_HAT, MIN_ESS
from riskjax.parameters import Link

_KERNELS = {
    "people": "people by independence and random-walk Metropolis-Hastings (Tierney, 1994)",
    "coefficients": "means by overrelaxed Gibbs sampling (Adler, 1981)",
    "covariance": "the covariance by Metropolis-Hastings",
    "spreads": "SDs by Hamiltonian Monte Carlo (Neal, 2011)",
    "transport": "the group and people together by non-centred steps (Yu & Meng, 2011)",
}
_SAMPLERS = {
    "auto": "a blocked Metropolis-within-Gibbs sampler whose proposals were learnt in warm-up and then fixed",
    "nuts": "the No-U-Turn sampler (Hoffman & Gelman, 2014) as implemented in BlackJAX (Cabezas et al., 2024)",
    "de": "differential-evolution MCMC (Turner, Sederberg, Brown & Steyvers, 2013)",
}
_LIBRARIES = {"jax": "JAX", "numpyro": "NumPyro", "blackjax": "BlackJAX"}


def _population(settings: Settings) -> Iterator[str]:
    if settings["pooling"] == "none":
        yield "Each person and session was fitted alone, with normal priors on the latent scale."
        return
    yield "On the latent scale, each parameter was normal across people with mean mu and SD sigma."
    if settings["correlated"]:
        yield "Parameters were correlated, under an LKJ(1) prior (Lewandowski, Kurowicka & Joe, 2009)."
    elif len(settings["links"]) > 1:
        yield "Parameters were independent of one another."
    if "+" in settings["task"]:
        yield "The tasks shared one population, which kept the people who did only some of them."
    if len(settings["sessions"]) > 1:
        yield (
            f"The {len(settings['sessions'])} sessions were fitted jointly, each with its own mu and sigma and with an "
            "LKJ prior on each parameter's correlations between sessions (Sullivan-Toole, Haines, Dale & Olino, 2022)."
        )
    if settings["formula"]:
        yield f"Means followed {settings['formula']}, with centred terms and measurements in SD units."
        yield from (line for line in settings["account"] if line.split(" is a ")[0] in settings["covariates"])
        yield (
            "We standardised each effect by sigma, as d. Bayes factors are Savage-Dickey density ratios, under a "
            f"normal prior on d with mean 0 and SD {DIFFERENCE} ({SLOPE} for a slope)."
        )
    if settings["sd_groups"]:
        yield f"The groups {', '.join(settings['sd_groups'])} each had their own sigma."


def _sampling(settings: Settings) -> Iterator[str]:
    run, sampler = settings["run"], settings["sampler"]
    yield f"We sampled with {_SAMPLERS[sampler]}, with seed {settings['seed']}, in {settings['precision']}."
    if "chains" not in run:
        yield f"We kept 4 chains of {settings['draws']:,} draws."
        return
    moves = [
        text for name, text in _KERNELS.items() if name in run["acceptance"] and (sampler, name) != ("de", "people")
    ]
    if moves and settings["pooling"] == "partial":
        yield f"It moved {'; '.join(moves)}."
    grouped = f", in 4 {'ensembles' if sampler == 'de' else 'superchains'}," * (run["chains"] > 4)
    yield (
        f"Each of {run['chains']} chains{grouped} ran {run['warm_up']:,} iterations of warm-up and {run['sweeps']:,} "
        f"more, from which we kept {4 * settings['draws']:,} draws in all."
    )
    if run["refined"]:
        yield f"For {run['refined']:,} slow people, each kept draw got up to {run['refinements']:,} further moves."


def _convergence(settings: Settings) -> str:
    chains = settings["run"].get("chains")
    nested = ", nested over the superchains (Margossian et al., 2024)," * (
        settings["sampler"] == "auto" and (chains or 4) > 4
    )
    return (
        f"Our criterion of convergence was a rank-normalised split R-hat{nested} of at most {MAX_R_HAT} and a bulk "
        f"{'and tail ' * bool(chains)}effective sample size of at least {MIN_ESS} for every quantity "
        "(Vehtari et al., 2021)."
    )


def _reached(found: dict[str, Any]) -> str:
    return (
        f"The fit {'met' if found['converged'] else 'did NOT meet'} it, with a largest R-hat of "
        f"{found['max_r_hat']:.3f} and a smallest bulk effective sample size of {found['min_ess_bulk']:,.0f}."
    )


def paragraph(settings: Settings, diagnostics: dict[str, Any] | None = None) -> str:
    source = f" ({settings['summary']}; {settings['paper']})" if settings["paper"] else ""
    options = ", ".join(f"{name} = {value}" for name, value in (settings["options"] or {}).items())
    used = [name for name in _LIBRARIES if name == "jax" or settings["sampler"] == "nuts"]
    libraries = ", ".join(f"{_LIBRARIES[name]} {settings['versions'][name]}" for name in used)
    return " ".join(
        [
            f"We fitted the {settings['model']} model{source}{f' with {options}' * bool(options)}.",
            *_population(settings),
            "Links and priors are in the table below.",
            *_sampling(settings),
            _convergence(settings),
            *([_reached(diagnostics)] if diagnostics else []),
            "Intervals are 95% highest-density intervals.",
            f"We used riskjax {settings['versions']['riskjax']} with {libraries}.",
        ]
    )


def priors_table(settings: Settings) -> pd.DataFrame:
    table = pd.DataFrame(settings["priors"]).T
    unused = ["effect"] * (not settings["formula"]) + ["lkj"] * (len(settings["sessions"]) == 1)
    table = table.drop(columns=unused, errors="ignore")
    table.insert(0, "meaning", pd.Series(settings["meanings"]))
    table.insert(1, "link", [str(Link(**link)) for link in settings["links"].values()])
    table.loc[settings["below_fastest"], "link"] = "fastest scored time times logistic(z)"
    return table.rename_axis("parameter").reset_index()

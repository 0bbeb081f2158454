"""A methods paragraph that a paper can quote, from a fit's settings."""

from typing import Any

import pandas as pd

from riskjax.inference.diagnostics import MAX_R_HAT, MIN_ESS
from riskjax.parameters import Link

_SAMPLERS = {
    "auto": "a blocked Metropolis-within-Gibbs sampler whose proposals were learnt in warm-up and then fixed",
    "nuts": "the No-U-Turn sampler (Hoffman & Gelman, 2014) as implemented in BlackJAX (Cabezas et al., 2024)",
    "de": "differential-evolution MCMC (Turner, Sederberg, Brown & Steyvers, 2013)",
}


def paragraph(settings: dict[str, Any]) -> str:
    source = f" ({settings['summary']}; {settings['paper']})" if settings["paper"] else ""
    options = ", ".join(f"{name} = {value}" for name, value in (settings["options"] or {}).items())
    sentences = [f"We fitted the {settings['model']} model{source}{f' with {options}' * bool(options)}."]
    if settings["pooling"] == "none":
        sentences.append("Each person and session was fitted alone, with normal priors on the latent scale.")
    else:
        sentences.append("On the latent scale, each parameter was normal across people with mean mu and SD sigma.")
        if len(settings["sessions"]) > 1:
            sentences.append(
                f"The {len(settings['sessions'])} sessions were fitted jointly, each with its own mu and sigma and "
                "with an LKJ prior on each parameter's correlations between sessions (Sullivan-Toole, Haines, Dale "
                "& Olino, 2022)."
            )
        if settings["formula"]:
            sentences.append(f"Means followed {settings['formula']}, with centred terms and measurements in SD units.")
        if settings["sd_groups"]:
            sentences.append(f"The groups {', '.join(settings['sd_groups'])} each had their own sigma.")
    versions = settings["versions"]
    return " ".join(
        [
            *sentences,
            f"Links and priors are in the table below. We kept 4 chains of {settings['draws']:,} draws from "
            f"{_SAMPLERS[settings['sampler']]}, with seed {settings['seed']}, in {settings['precision']}.",
            f"Our criterion of convergence was a rank-normalised split R-hat of at most {MAX_R_HAT} and a bulk "
            f"effective sample size of at least {MIN_ESS} for every quantity (Vehtari et al., 2021).",
            f"Intervals are 95% highest-density intervals. We used riskjax {versions['riskjax']} with JAX "
            f"{versions['jax']}, NumPyro {versions['numpyro']} and BlackJAX {versions['blackjax']}.",
        ]
    )


def priors_table(settings: dict[str, Any]) -> pd.DataFrame:
    table = pd.DataFrame(settings["priors"]).T
    unused = ["effect"] * (not settings["formula"]) + ["lkj"] * (len(settings["sessions"]) == 1)
    table = table.drop(columns=unused, errors="ignore")
    table.insert(0, "meaning", pd.Series(settings["meanings"]))
    table.insert(1, "link", [str(Link(**link)) for link in settings["links"].values()])
    table.loc[settings["below_fastest"], "link"] = "fastest scored time times logistic(z)"
    return table.rename_axis("parameter").reset_index()

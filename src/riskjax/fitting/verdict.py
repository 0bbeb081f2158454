"""Whether a fit can be trusted: its convergence, and the priors that its data fight."""

from typing import Any

import numpy as np

from riskjax.errors import listing
from riskjax.fitting.record import Record
from riskjax.inference.diagnostics import MAX_R_HAT, MIN_ESS, Mixing
from riskjax.population import priors

# Likelihoods that are NaN this often have cut a real part out of the posterior, and not just its far tails.
MOST_UNDEFINED = 1e-3
# A prior is fought when it puts no more than this beyond the posterior's median, counting both tails.
CONFLICT = 0.025


def prior_conflicts(fit: Record) -> list[dict[str, str]]:
    """Without pooling, a prior is fought when more than a quarter of the sessions fight it."""
    found = []
    for name, parts in priors.from_text(fit.settings["priors"]).items():
        for part, prior in parts.items():
            if part == "unpooled" and name not in fit.settings["below_fastest"]:
                medians = fit.links[name].inverse(np.median(fit.by_run(name)[:, ::10], axis=1))
            elif part in fit.draws["posterior"].data_vars:
                medians = np.median(fit.variable(part).sel(parameter=name), axis=(0, 1))
            else:
                continue
            below, from_zero = (
                prior.below(medians),
                len(prior.arguments) == 1 or (part, prior.arguments[0]) == ("sigma", 0),
            )
            beyond = 1 - below if from_zero else 2 * np.minimum(below, 1 - below)
            if np.mean(beyond < CONFLICT) > (0.25 if part == "unpooled" else 0):
                found.append({"parameter": name, "part": part, "prior": str(prior)})
    return found


def diagnose(fit: Record) -> dict[str, Any]:
    # A fit from before tail ESS was recorded is judged as it was then.
    fields, run = [field for field in Mixing._fields if field in fit.draws], fit.settings["run"]
    short, figures = [], []
    for name in map(str, fit.draws["posterior"].data_vars):
        labelled = fit.variable(name, "r_hat")
        r_hat, *sizes = values = np.minimum([fit.variable(name, field).to_numpy() for field in fields], 1e9)
        figures.append(values.reshape(len(fields), -1))
        for index in map(tuple, np.argwhere(~Mixing(r_hat, sizes[0], sizes[-1]).converged & ~np.isnan(sizes[0]))):
            labels = {str(dim): labelled[dim][at].item() for dim, at in zip(labelled.dims, index, strict=True)}
            short.append({"quantity": name, **labels, **dict(zip(fields, values[:, *index].tolist(), strict=True))})
    r_hat, *sizes = np.hstack(figures)
    return {
        "converged": not (short or run.get("divergences") or run.get("undefined_share", 0) > MOST_UNDEFINED),
        "max_r_hat": float(np.nanmax(r_hat)),
        **{f"min_{field}": float(np.nanmin(size)) for field, size in zip(fields[1:], sizes, strict=True)},
        "unconverged_people": list(dict.fromkeys(one["subject"] for one in short if "subject" in one)),
        "unconverged_quantities": short,
        "prior_conflicts": prior_conflicts(fit),
        **{name: value for name, value in fit.settings.items() if name in ("sampler", "seed", "rounds", "seconds")},
        **run,
    }


def _unmixed(found: dict[str, Any], exhausted: bool) -> str:
    group = [
        f"{one['quantity']} of {one.get('parameter', one.get('parameter_pair'))}"
        for one in found["unconverged_quantities"]
        if "subject" not in one
    ]
    people = found["unconverged_people"]
    parts = [listing(dict.fromkeys(group))] * bool(group) + [f"the estimates for {listing(people)}"] * bool(people)
    remedy = (
        "It stopped early, as the remaining rounds could not suffice: the chains disagree, or the data say too "
        "little for this model. Try independent parameters (--independent), narrower priors or a simpler model."
        if exhausted
        else "Raise max_rounds (--max-rounds) or draws (--draws)."
    )
    rule = f"R-hat must be at most {MAX_R_HAT} and ESS at least {MIN_ESS}."
    return f"{rule} Do not rely on {' or on '.join(parts)}. {remedy}"


def in_words(found: dict[str, Any], exhausted: bool) -> str:
    sizes = "".join(
        f", smallest {kind} ESS {found[key]:,.0f}" for kind in ("bulk", "tail") if (key := f"min_ess_{kind}") in found
    )
    sentences = [
        f"{'Converged' if found['converged'] else 'NOT converged'}: largest R-hat {found['max_r_hat']:.3f}{sizes}."
    ]
    if found["unconverged_quantities"]:
        sentences.append(_unmixed(found, exhausted))
    if found.get("divergences"):
        sentences.append(
            f"{found['divergences']:,} NUTS transitions diverged, so its draws may be biased. Use the default sampler."
        )
    if found.get("undefined"):
        advice = ", so part of the posterior is missing. Mend the model's equations" * (
            found["undefined_share"] > MOST_UNDEFINED
        )
        sentences.append(f"The likelihood was NaN at {found['undefined']:,} proposals, which were rejected{advice}.")
    if conflicts := [f"{one['parameter']}.{one['part']} ~ {one['prior']}" for one in found["prior_conflicts"]]:
        sentences.append(
            f"The data fight the prior {listing(conflicts, 20)}, which biases those estimates. Widen it (--prior)."
        )
    return " ".join(sentences)

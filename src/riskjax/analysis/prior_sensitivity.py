"""How a fit's conclusions move under narrower and wider priors."""

from typing import Any

import numpy as np
import pandas as pd

from riskjax.analysis import drawn, refits
from riskjax.errors import InputError
from riskjax.fitting import effects, psis
from riskjax.fitting.result import Fit
from riskjax.inference import diagnostics
from riskjax.inference.compilation import compiled
from riskjax.parameters import Prior
from riskjax.population import correlations, priors
from riskjax.population.definition import Group, Hyperprior

# For a normal prior, these halve and double its variance.
FACTORS = {"narrower": 0.5**0.5, "wider": 2**0.5}


@compiled()
def _log_ratio(changed: Hyperprior, prior: Hyperprior, groups: Group) -> Any:
    return changed.log_density(groups) - prior.log_density(groups)


def has_conclusions(fit: Fit) -> bool:
    return bool(fit.settings["units"]) or "retest_r" in fit.draws["posterior"]


def _conclusions(fit: Fit, groups: Group, chosen: np.ndarray | slice = slice(None)) -> pd.DataFrame:
    found, sessions, groups = effects.linear(fit), fit.settings["sessions"], groups.map(lambda part: part[chosen])
    order = correlations.session_pairs(len(sessions))
    pairs = [f"{sessions[early]} to {sessions[late]}" for early, late in zip(*order, strict=True)]
    retests = [("retest_r", "", pair, name, "") for name in fit.links for pair in pairs]
    d = np.divide(*found.of(groups.coefficients[:, len(sessions) :], groups.sigma))
    values = np.vstack([d, correlations.values(groups.retest, order).reshape(len(groups.sigma), len(retests)).T])
    low, high = diagnostics.hdi(values)
    table = pd.DataFrame([*found.labels.itertuples(index=False), *retests], columns=effects.LABELS)
    return table.assign(mean=values.mean(axis=1), hdi_low=low, hdi_high=high, p_positive=(values > 0).mean(axis=1))


def sensitivity(fit: Fit, *, seed: int = 0) -> pd.DataFrame:
    """Each standardised effect and retest correlation, under the fit's priors and under narrower and wider ones.

    `method` says whether the fit's draws were reweighted, or the group was refitted because Pareto k ruled that out.
    A fit that has not converged is not refitted, and those rows are left out.
    `changed` marks a row whose 95% HDI lies otherwise about 0 than the fit's own does.

    Args:
        fit: One with a formula, or of several sessions.
        seed: For any refit.

    Examples:
        >>> groups = rj.read({"a": data, "b": rj.simulate("ev", people=12, seed=1)})
        >>> rj.sensitivity(rj.fit("good_decks", groups))["priors"].tolist()
        ['as fitted', 'narrower', 'wider']
    """
    if not has_conclusions(fit):
        raise InputError("Only effects and retest correlations are checked. Fit with a formula, or several sessions.")
    count, settled = 4 * fit.settings["draws"], priors.from_text(fit.settings["priors"])
    groups, prior = drawn.groups(fit, np.arange(count)), drawn.problem(fit).population.prior
    tables = [_conclusions(fit, groups).assign(priors="as fitted", method="")]
    for name, factor in FACTORS.items():
        changed = {
            parameter: {part: one.scaled(factor) if isinstance(one, Prior) else one for part, one in parts.items()}
            for parameter, parts in settled.items()
        }
        problem = drawn.problem(fit, changed)
        (log_weights,), (unreliable,) = psis.weights(
            np.asarray(_log_ratio(problem.population.prior, prior, groups))[None]
        )
        if not unreliable:
            chosen = np.searchsorted(np.exp(log_weights).cumsum(), (np.arange(count) + 0.5) / count)
            table = _conclusions(fit, groups, chosen).assign(priors=name, method="reweighted")
        elif not fit.converged:
            continue
        else:
            refitted, mixed = refits.group_draws(problem, refits.short_request(seed))
            table = _conclusions(fit, refitted).assign(priors=name, method="refitted" if mixed else "NOT converged")
        tables.append(table)
    sides = [1 * (table["hdi_low"] > 0) - (table["hdi_high"] < 0) for table in tables]
    tables = [table.assign(changed=side != sides[0]) for table, side in zip(tables, sides, strict=True)]
    return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)

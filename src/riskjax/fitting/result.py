"""A fitted model."""

from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from riskjax.agents.agent import Agent
from riskjax.errors import InputError, listing
from riskjax.fitting import storage, summaries
from riskjax.fitting.record import Record
from riskjax.inference.diagnostics import MAX_R_HAT, MIN_ESS, Mixing
from riskjax.writable import Writable


class Fit(Record, Writable):
    """What `riskjax.fit` and `riskjax.load` return. Tables have a mean, SD, 95% HDI, R-hat and bulk ESS.

    Attributes:
        draws: Everything that the fit knows, as an `xarray.DataTree` in ArviZ's layout.
        settings: The model, priors, sampler, seed and versions.
    """

    @cached_property
    def _subjects(self) -> pd.DataFrame:
        return summaries.subjects(self)

    def subjects(self) -> pd.DataFrame:
        """Each person's parameters on the natural scale. `has_data` is false for a missed session."""
        return self._subjects.copy()

    def group(self) -> pd.DataFrame:
        """The latent `mu`, `sigma` and effects, and the population's natural median and mean."""
        return summaries.group(self)

    def reliability(self, *, every_measure: bool = False) -> pd.DataFrame:
        """The latent correlation between sessions: that of true values, not of the exported estimates.

        `every_measure` adds the natural-scale and intraclass correlations, and the estimates' reliability.
        """
        return summaries.reliability_measures(self) if every_measure else summaries.reliability(self)

    def session_differences(self) -> pd.DataFrame:
        """Later session minus earlier, in each group-level quantity."""
        return summaries.session_differences(self)

    def contrasts(self) -> pd.DataFrame:
        """For each factor of the formula: the natural-scale median at each level, and their differences."""
        return summaries.contrasts(self)

    def correlations(self) -> pd.DataFrame:
        """Each measured covariate's correlation with the true latent values, given the formula's other terms."""
        return summaries.correlations(self)

    @cached_property
    def diagnostics(self) -> dict[str, Any]:
        """Whether every quantity has R-hat <= 1.01 and bulk ESS >= 400, and which fall short."""
        short, r_hats, sizes = [], [], []
        for name in map(str, self.draws["posterior"].data_vars):
            r_hat = self.variable(name, "r_hat")
            mixing = Mixing(r_hat.to_numpy(), self.variable(name, "ess_bulk").to_numpy())
            r_hats.append(np.nanmax(mixing.r_hat))
            sizes.append(np.nanmin(mixing.ess_bulk))
            for index in map(tuple, np.argwhere(~mixing.converged & ~np.isnan(mixing.ess_bulk))):
                labels = {str(dim): r_hat[dim][at].item() for dim, at in zip(r_hat.dims, index, strict=True)}
                figures = {
                    "r_hat": min(float(mixing.r_hat[index]), 1e9),
                    "ess_bulk": float(mixing.ess_bulk[index]),
                }
                short.append({"quantity": name, **labels, **figures})
        return {
            "converged": not short,
            "max_r_hat": min(float(max(r_hats)), 1e9),
            "min_ess_bulk": float(min(sizes)),
            "unconverged_people": list(dict.fromkeys(one["subject"] for one in short if "subject" in one)),
            "unconverged_quantities": short,
        } | {
            name: self.settings[name]
            for name in ("sampler", "seed", "rounds", "seconds", "divergences")
            if name in self.settings
        }

    @property
    def converged(self) -> bool:
        return self.diagnostics["converged"]

    def verdict(self) -> str:
        """Whether the fit can be trusted, in plain words."""
        found = self.diagnostics
        figures = f"largest R-hat {found['max_r_hat']:.3f}, smallest bulk ESS {found['min_ess_bulk']:,.0f}"
        if found.get("divergences"):
            figures += f" ({found['divergences']:,} NUTS transitions diverged; compare with the default sampler)"
        if self.converged:
            return f"Converged: {figures}."
        group = [
            f"{one['quantity']} of {one['parameter']}" for one in found["unconverged_quantities"] if "parameter" in one
        ]
        people = found["unconverged_people"]
        parts = [listing(dict.fromkeys(group))] * bool(group) + [f"the estimates for {listing(people)}"] * bool(people)
        return (
            f"NOT converged: {figures}; at most {MAX_R_HAT} and at least {MIN_ESS} are needed. "
            f"Do not rely on {' or on '.join(parts)}. Raise max_rounds (--max-rounds) or draws (--draws)."
        )

    def save(self, path: str | PathLike, *, overwrite: bool = False) -> None:
        """Write the whole fit to one netCDF file, which `riskjax.load` and ArviZ open."""
        storage.save(self.draws, path, overwrite=overwrite)

    def __repr__(self) -> str:
        return f"{self.settings['model']} fitted to {self.data!r}. {self.verdict()}"


def load(path: str | PathLike, *, agent: Agent | None = None) -> Fit:
    """Open a saved fit: a `fit.nc`, or the folder that holds one.

    The tables of a fit of your own agent need nothing more. To simulate from it, pass that `agent` too.
    """
    fit = Fit(storage.read(path), agent)
    if agent is not None and agent.names != list(fit.links):
        raise InputError(f"{path} has the parameters {', '.join(fit.links)}. Pass the agent that it was fitted with.")
    return fit

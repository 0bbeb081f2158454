"""A fitted model."""

import json
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from riskjax import posterior, summaries
from riskjax.agents import catalogue
from riskjax.agents.agent import Agent
from riskjax.cohort import Cohort
from riskjax.errors import InputError, listing
from riskjax.inference.diagnostics import MAX_R_HAT, MIN_ESS, Mixing
from riskjax.parameters import Link


class Fit:
    """What `riskjax.fit` and `riskjax.load` return. Tables have a mean, SD, 95% HDI, R-hat and bulk ESS.

    Attributes:
        draws: Everything that the fit knows, as an `xarray.DataTree` in ArviZ's layout.
        settings: The model, priors, sampler, seed and versions.
    """

    def __init__(self, draws: xr.DataTree, agent: Agent | None = None, data: Cohort | None = None) -> None:
        self.draws, self._agent, self._data = draws, agent, data
        self.settings: dict[str, Any] = json.loads(draws.attrs["settings"])
        self.links = {name: Link(**link) for name, link in self.settings["links"].items()}
        self.pooled = self.settings["pooling"] == "partial"

    @cached_property
    def agent(self) -> Agent:
        if self._agent is not None:
            return self._agent
        if self.settings["options"] is None:
            raise InputError(
                f"{self.settings['model']} is your own agent, and a saved fit holds no code. "
                "Open it with riskjax.load(path, agent=your_agent)."
            )
        return catalogue.agent(self.settings["model"], **self.settings["options"])

    @cached_property
    def data(self) -> Cohort:
        return self._data or posterior.cohort_of(self.draws, self.settings["task"], self.settings["notes"])

    def variable(self, name: str, group: str = "posterior") -> xr.DataArray:
        return self.draws[group].to_dataset()[name]

    def by_run(self, name: str, group: str = "posterior") -> np.ndarray:
        """The draws [row of `data.runs`, draw] of a parameter, with the chains end to end."""
        draws = summaries.with_sessions(self, self.variable(name, group))
        session, subject = np.nonzero(self.data.run_of >= 0)
        order = np.argsort(self.data.run_of[session, subject])
        values = draws.transpose("subject", "session", "chain", "draw").to_numpy()
        return values[subject[order], session[order]].reshape(len(order), -1)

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
        from riskjax.storage import save

        save(self, path, overwrite=overwrite)

    def write(self, folder: str | PathLike, *, overwrite: bool = False) -> None:
        """Write what `riskjax fit` writes: the tables, the diagnostics, `fit.nc` and `report.html`."""
        from riskjax.report.outputs import write_fit

        write_fit(self, folder, overwrite=overwrite)

    def __repr__(self) -> str:
        return f"{self.settings['model']} fitted to {self.data!r}. {self.verdict()}"

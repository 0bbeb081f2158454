"""A fitted model."""

from functools import cached_property
from itertools import combinations
from os import PathLike
from typing import Any

import pandas as pd

from riskjax.agents.agent import Agent
from riskjax.errors import InputError
from riskjax.fitting import effects, storage, summaries, verdict
from riskjax.fitting.record import Record
from riskjax.io import files
from riskjax.writable import Writable


class Fit(Record, Writable):
    """What `riskjax.fit` and `riskjax.load` return. Tables have a mean, SD, 95% HDI, R-hat and bulk ESS.

    Attributes:
        draws: Everything that the fit knows, as an `xarray.DataTree` in ArviZ's layout.
        settings: The model, priors, sampler, seed and versions.

    Examples:
        >>> fit.converged, fit.subjects().shape
        (True, (36, 10))
    """

    @cached_property
    def _subjects(self) -> pd.DataFrame:
        return summaries.subjects(self)

    def subjects(self) -> pd.DataFrame:
        """Each person's parameters on the natural scale. `has_data` is false for a missed session or task."""
        return self._subjects.copy()

    def group(self) -> pd.DataFrame:
        """The latent `mu`, `sigma` and effects, and the population's natural median and mean."""
        return summaries.group(self)

    def reliability(self, *, every_measure: bool = False) -> pd.DataFrame:
        """The latent correlation between sessions: that of true values, not of the exported estimates.

        `every_measure` adds the natural-scale and intraclass correlations, and the estimates' reliability.
        """
        return summaries.reliability_measures(self) if every_measure else summaries.reliability(self)

    def parameter_correlations(self) -> pd.DataFrame:
        """The latent correlation of each pair of parameters across people. It is empty if they were independent."""
        columns = ["parameter_pair", "first", "second", *summaries.COLUMNS, "p_positive"]
        if not self.settings["correlated"]:
            return pd.DataFrame(columns=columns)
        (first, second), draws = zip(*combinations(self.links, 2), strict=True), self.variable("parameter_r")
        positive = (draws > 0).mean(("chain", "draw")).to_numpy()
        return summaries.stored(self, "parameter_r").assign(first=first, second=second, p_positive=positive)[columns]

    def session_differences(self) -> pd.DataFrame:
        """Later session minus earlier, in each group-level quantity."""
        return summaries.session_differences(self)

    @cached_property
    def _effects(self) -> pd.DataFrame:
        return effects.standardised(self)

    def effects(self) -> pd.DataFrame:
        """Each contrast, slope and interaction as a standardised effect `d`, with its 95% HDI and Bayes factors."""
        return self._effects.copy()

    def contrasts(self) -> pd.DataFrame:
        """For each factor of the formula: the natural-scale median at each level, and their differences."""
        own = self._effects.rename(columns={"term": "level"}).assign(quantity="difference")
        table = effects.contrasts(self)
        keys = ["factor", "quantity", "level", "parameter", "session"]
        return table.merge(own[[*keys, *effects.STANDARDISED]], how="left", on=keys)

    def correlations(self) -> pd.DataFrame:
        """Each measured covariate's correlation with the true latent values, given the formula's other terms."""
        return effects.correlations(self)

    def long_draws(self, *variables: str) -> pd.DataFrame:
        """A row for each draw of each quantity, of those `variables` of the posterior or of all.

        The columns are `variable`, the labels that any of them has, `chain`, `draw` and `value`.
        """
        return summaries.long_draws(self, variables)

    @cached_property
    def diagnostics(self) -> dict[str, Any]:
        """Whether every quantity has R-hat <= 1.01 and bulk and tail ESS >= 400, which fall short, and what ran."""
        return verdict.diagnose(self)

    @property
    def converged(self) -> bool:
        return self.diagnostics["converged"]

    def verdict(self) -> str:
        """Whether the fit can be trusted, in plain words."""
        return verdict.in_words(self.diagnostics, self.settings["exhausted"])

    def save(self, path: str | PathLike, *, overwrite: bool = False) -> None:
        """Write the whole fit to one netCDF file, which `riskjax.load` and ArviZ open.

        A built-in model first simulates people's scores, for ArviZ's predictive plots.
        """
        files.check_file(path, overwrite)
        if self.settings["options"] is not None and "posterior_predictive" not in self.draws:
            Writable.predictor(self)
        storage.save(self.draws, path, overwrite=overwrite)

    def write(
        self,
        folder: str | PathLike,
        *,
        overwrite: bool = False,
        figures: bool = False,
        events: bool = False,
        long_draws: bool = False,
    ) -> None:
        """Write what `riskjax fit` writes. The last three options add PDF figures, BIDS events and `draws.csv`."""
        Writable.writer(self, folder, overwrite=overwrite, figures=figures, events=events, long_draws=long_draws)

    def __repr__(self) -> str:
        return f"{self.settings['model']} fitted to {self.data!r}. {self.verdict()}"


def load(path: str | PathLike, *, agent: Agent | None = None) -> Fit:
    """Open a saved fit: a `fit.nc`, or the folder that holds one.

    The tables of a fit of your own agent need nothing more. To simulate from it, pass that `agent` too.

    Args:
        path: The file or folder.
        agent: Your own agent, if the fit is of one.

    Examples:
        >>> fit.save("saved.nc")
        >>> rj.load("saved.nc").settings["model"]
        'ev'
    """
    fit = Fit(storage.read(path), agent)
    if agent is not None and agent.names != list(fit.links):
        raise InputError(f"{path} has the parameters {', '.join(fit.links)}. Pass the agent that it was fitted with.")
    return fit

"""A fit's draws and settings, and the plain ways to read them."""

import json
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from riskjax.agents import catalogue
from riskjax.agents.agent import Agent
from riskjax.cohort import GROUP, KEYS, Cohort
from riskjax.errors import InputError
from riskjax.fitting import posterior
from riskjax.fitting.settings import Settings
from riskjax.parameters import Link


class Record:
    def __init__(self, draws: xr.DataTree, agent: Agent | None = None, data: Cohort | None = None) -> None:
        self.draws, self._agent, self._data = draws, agent, data
        self.settings: Settings = json.loads(draws.attrs["settings"])
        self.links = {name: Link(**link) for name, link in self.settings["links"].items()}
        self.pooled = self.settings["pooling"] == "partial"

    @cached_property
    def agent(self) -> Agent:
        if self._agent is not None:
            return self._agent if self._data else catalogue.resolve(self._agent, self.data)
        if self.settings["options"] is None:
            raise InputError(
                f"{self.settings['model']} is your own agent, and a saved fit holds no code. "
                "Open it with riskjax.load(path, agent=your_agent)."
            )
        return catalogue.agent(self.settings["model"], **self.settings["options"])

    @cached_property
    def data(self) -> Cohort:
        return self._data or posterior.cohort_of(
            self.draws, self.settings["task"], self.settings["notes"], self.settings["sessions"]
        )

    @property
    def covariates(self) -> pd.DataFrame:
        """For each row of `data.runs`: its subject and session, and the covariates that the fit used."""
        played, runs = self.data.run_of.ravel(), self.data.runs[KEYS]
        table = pd.DataFrame(self.settings["covariates"], played)[played >= 0]
        if GROUP in self.data.trials:
            table[GROUP] = self.data.trials[GROUP].groupby(self.data.run_of_row).first()
        return runs.join(table)

    @property
    def tasks(self) -> dict[str, str]:
        """Each parameter's task."""
        return dict(zip(self.links, self.settings["tasks"], strict=True))

    @property
    def each(self) -> int:
        """How many real chains lie end to end in each of the four, where the fit recorded it."""
        chains, length = self.settings["run"].get("chains", 4) // 4, self.settings["draws"]
        return 1 if length % chains else chains

    def variable(self, name: str, group: str = "posterior") -> xr.DataArray:
        return self.draws[group].to_dataset()[name]

    def flat(self, name: str, *dims: str) -> np.ndarray:
        """A variable's draws, with the chains end to end, by `dims`. An effect that a formula lacks is 0."""
        values = self.variable(name)
        values = values.expand_dims([dim for dim in dims if dim not in values.dims]).transpose("chain", "draw", *dims)
        return values.fillna(0).to_numpy().reshape(-1, *values.shape[2:]).astype(float)

    def by_run(self, name: str, group: str = "posterior") -> np.ndarray:
        """The draws [row of `data.runs`, draw] of a parameter, with the chains end to end."""
        draws = self.variable(name, group)
        if "run" in draws.dims:
            return draws.transpose("run", "chain", "draw").to_numpy().reshape(draws.sizes["run"], -1)
        draws = self.with_sessions(draws)
        session, subject = np.nonzero(self.data.run_of >= 0)
        order = np.argsort(self.data.run_of[session, subject])
        values = draws.transpose("subject", "session", "chain", "draw").to_numpy()
        return values[subject[order], session[order]].reshape(len(order), -1)

    def with_sessions(self, draws: xr.DataArray) -> xr.DataArray:
        """With a session dimension, which a fit of one session lacks."""
        return draws if "session" in draws.dims else draws.expand_dims(session=self.settings["sessions"])

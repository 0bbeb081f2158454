"""Fits kept in a folder as they finish, so that a study of several can resume."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from riskjax.fitting import call, storage
from riskjax.fitting.result import Fit, load
from riskjax.fitting.setup import Setup
from riskjax.io import files
from riskjax.version import __version__

# A fit, with a table of its scores.
Scored = tuple[Fit, pd.DataFrame]


def _as_text(value: Any) -> str:
    """A NumPyro distribution has no lasting text, and needs none: the settled priors hold its values."""
    return json.dumps(value, default=lambda other: type(other).__name__)


@dataclass(frozen=True)
class Checkpoint:
    """The files of one fit. Their names hold a digest of the data, the model and every option, so a run finds
    only what it would have made itself. With no `folder`, nothing is kept.
    """

    folder: Path | None
    name: str
    digest: str
    setup: Setup
    sampling: dict[str, Any]

    @classmethod
    def of(cls, folder: str | PathLike | None, name: str, setup: Setup, sampling: dict, *more: Any) -> "Checkpoint":
        """`more` is whatever else decides the result."""
        if folder is None:
            return cls(None, name, "", setup, sampling)
        agent, trials = setup.problem.agent, setup.cohort.trials.drop(columns=["file", "row"], errors="ignore")
        options = sorted((key, value) for key, value in sampling.items() if key != "progress")
        described = __version__, agent.name, agent.options, agent.task, setup.priors, options, _as_text(more)
        digest = hashlib.sha256(repr((described, list(trials), setup.cohort.sessions)).encode())
        digest.update(pd.util.hash_pandas_object(trials, index=False).to_numpy().tobytes())
        digest.update(_as_text(setup.design and setup.design.values).encode())
        return cls(Path(folder), name, digest.hexdigest()[:16], setup, sampling)

    def _path(self, ending: str) -> Path:
        assert self.folder is not None
        return self.folder / f"{self.name}.{self.digest}{ending}"

    @property
    def file(self) -> Path:
        return self._path(".nc")

    def _has(self, ending: str) -> bool:
        # A file holds no code, so nothing could show that a user's own agent is still the same.
        return self.folder is not None and self.setup.problem.agent.options is not None and self._path(ending).exists()

    def _made(self, make: Callable[[dict[str, Any]], tuple[Fit, Any]]) -> tuple[Fit, Any]:
        if self.folder is None:
            return make(self.sampling)
        last_round = self.folder / f"{self.name}{files.LAST_ROUND}"
        fit, more = make(self.sampling | {"checkpoint": last_round})
        storage.save(fit.draws, self.file, overwrite=True)
        last_round.unlink(missing_ok=True)
        return fit, more

    def fit(self) -> Fit:
        if self._has(".nc"):
            return Fit(storage.read(self.file), self.setup.problem.agent, self.setup.cohort)
        return self._made(lambda sampling: (call.sample(self.setup, **sampling), None))[0]

    def scored(self, score: Callable[[Fit], pd.DataFrame]) -> Scored:
        """The fit is kept before it is scored."""
        return self._with_scores(lambda: (fit := self.fit(), score(fit)))

    def refitted(self, refit: Callable[[dict[str, Any]], Scored]) -> Scored:
        """`refit` takes the options for sampling, and both fits and scores."""
        return self._with_scores(lambda: self._made(refit))

    def _with_scores(self, make: Callable[[], Scored]) -> Scored:
        if self._has(".nc") and self._has(".scores"):
            return load(self.file), pd.read_parquet(self._path(".scores"))
        fit, scores = make()
        if self.folder is not None:
            with files.new_file(self._path(".scores"), overwrite=True) as temporary:
                scores.to_parquet(temporary)
        return fit, scores

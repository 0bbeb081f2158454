"""What a fit records about itself. It is saved as JSON."""

from typing import Any, Literal, TypedDict


class Model(TypedDict):
    """What was fitted, and to what. `options` is None for a user's own agent, and `tasks` has each parameter's."""

    model: str
    options: dict[str, Any] | None
    links: dict[str, dict[str, Any]]
    below_fastest: list[str]
    meanings: dict[str, str]
    summary: str
    paper: str
    task: str
    tasks: list[str]
    sessions: list[Any]
    notes: list[str]
    pooling: Literal["partial", "none"]
    correlated: bool
    published: bool
    priors: dict[str, dict[str, str]]
    formula: str | dict[str, str] | None
    units: dict[str, float]
    measured: list[str]
    sd_groups: list[str]
    levels: dict[str, dict[str, Any]]
    effect_correlation: list[list[float]]
    account: list[str]
    covariate_files: list[str]
    covariates: dict[str, list[Any]]


class Sampling(TypedDict):
    """How. `run` holds the fields of `inference.request.Run`, as far as the fit's version recorded them."""

    sampler: str
    seed: int
    draws: int
    rounds: int
    exhausted: bool
    seconds: float
    run: dict[str, Any]
    device: str
    precision: str
    versions: dict[str, str]


class Settings(Model, Sampling):
    pass

"""Small invented cohorts, and a reader that does what a refusal says."""

import re

import numpy as np
import pandas as pd
import pytest

from riskjax.errors import InputError
from riskjax.io import read

LOSSES = np.array([[0, 0, 150, 0, 300, 0, 200, 0, 250, 350], [0] * 8 + [1250, 0], [0, 50] * 5, [0] * 9 + [250]])


def dealt(choice):
    choice = pd.Series(choice)
    loss = LOSSES[choice - 1, choice.groupby(choice).cumcount() % 10]
    return pd.DataFrame(
        {"trial": choice.index + 1, "choice": choice, "gain": np.where(choice < 3, 100, 50), "loss": loss}
    )


def cards(people=3, trials=100, seed=0):
    rng = np.random.default_rng(seed)
    sessions = [dealt(rng.integers(1, 5, trials)).assign(subject=f"p{n}") for n in range(people)]
    return pd.concat(sessions, ignore_index=True)


def balloons(people=3, trials=30, seed=0, top=64):
    rng = np.random.default_rng(seed)
    limit, wanted = rng.integers(1, top + 1, people * trials), rng.integers(top // 4, top * 3 // 4 + 1, people * trials)
    keys = {"subject": np.repeat([f"p{n}" for n in range(people)], trials), "trial": [*range(1, trials + 1)] * people}
    return pd.DataFrame({**keys, "pumps": np.minimum(limit, wanted), "popped": (wanted >= limit).astype(int)})


def stacked(make, name, labels, **size):
    """A cohort for each label, with each person's rows together."""
    parts = [make(seed=seed, **size).assign(**{name: label}) for seed, label in enumerate(labels)]
    return pd.concat(parts).sort_values("subject", kind="stable", ignore_index=True)


def same(cohort, frame):
    names = [name for name in ("choice", "gain", "loss", "pumps", "popped") if name in frame]
    return cohort.trials[names].to_numpy().tolist() == frame[names].to_numpy().tolist()


def hinted(source, names, **options):
    """Reading is refused with a message that has `names`. Read again with the first option that it offers."""
    with pytest.raises(InputError, match=names) as refusal:
        read(source, **options)
    flag, value = re.search(r"\(--([a-z-]+) '?([^)']*)'?\)", str(refusal.value)).groups()
    if flag == "column":
        return read(source, **options | {"columns": options.get("columns", {}) | dict([value.split("=")])})
    return read(source, **options, **{flag.replace("-", "_"): float(value) if flag == "payoff-unit" else value})

"""Random streams from a user's seed."""

import numpy as np

from riskjax.errors import InputError


def generator(seed: int) -> np.random.Generator:
    if not (isinstance(seed, int | np.integer) and seed >= 0):
        raise InputError(f"seed is {seed!r}. Give a whole number, 0 or more.")
    return np.random.default_rng(seed)


def keys(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """Raw JAX keys, made on the host, where making them compiles nothing."""
    return rng.integers(2**32, size=(*shape, 2), dtype=np.uint32)

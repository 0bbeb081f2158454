"""The types of arrays, for code that runs in NumPy and in JAX alike."""

from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import jax
import numpy as np

# A NumPy or a JAX array. Their stubs do not agree, so a union would not check.
Array: TypeAlias = Any


def float_type() -> np.dtype:
    """float32, or float64 where the user has enabled it in JAX."""
    return jax.dtypes.canonicalize_dtype(float)


def spans(sizes: Iterable[int]) -> list[slice]:
    """Slices of those sizes, end to end."""
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]

"""The types of arrays, for code that runs in NumPy and in JAX alike."""

from typing import Any, TypeAlias

import jax
import numpy as np

# A NumPy or a JAX array. Their stubs do not agree, so a union would not check.
Array: TypeAlias = Any


def float_type() -> np.dtype:
    """float32, or float64 where the user has enabled it in JAX."""
    return jax.dtypes.canonicalize_dtype(float)

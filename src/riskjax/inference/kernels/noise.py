"""Random numbers for kernels. Each takes one array of them, as every further call costs 0.2 s to compile."""

import jax
import jax.numpy as jnp
from jax import Array

from riskjax.inference.compilation import on_cpu


def stream(seed: Array, count: Array | int, use: Array | int) -> Array:
    """A key for each use in each sweep. These generators need their keys only to differ, which saves hashing them."""
    # Philox is several times as fast on a CPU, but JAX 0.10 cannot split it across devices.
    impl = "philox4x32" if on_cpu() and jax.typeof(seed).sharding.mesh.size <= 1 else "threefry2x32"
    return jax.random.wrap_key_data(seed + jnp.stack([jnp.uint32(count), jnp.uint32(use)]), impl=impl)


def uniforms(key: Array, shape: tuple[int, ...], dtype: jnp.dtype) -> Array:
    """Symmetric about one half, and never 0 or 1."""
    return jax.random.uniform(key, shape, dtype) + jnp.finfo(dtype).eps / 2


def normals(uniform: Array) -> Array:
    return jax.lax.erf_inv(2 * uniform - 1) * 2**0.5

"""Compiling a program once for all threads, and keeping it on disk for the next process. No JAX setting changes."""

import contextlib
import hashlib
import inspect
import os
import pickle
import threading
import uuid
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import serialize_executable

from riskjax.arrays import float_type


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def _entry(lowered: jax.stages.Lowered, device: jax.Device) -> Path:
    processor = np.show_config(mode="dicts")["SIMD Extensions"]
    machine = jax.__version__, device.client.platform_version, device.device_kind, device.id, processor
    name = hashlib.sha256(f"{machine}{os.environ.get('XLA_FLAGS')}{lowered.as_text()}".encode()).hexdigest()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "riskjax" / name


def _executable(lowered: jax.stages.Lowered, devices: set[jax.Device]) -> jax.stages.Compiled:
    # On a CPU, LLVM's first level compiles a third sooner and runs as fast.
    options: Any = {"xla_backend_optimization_level": 1} if on_cpu() else None
    if len(devices) > 1 or jax.config.values["jax_compilation_cache_dir"] is not None:
        return lowered.compile(options)
    entry = _entry(lowered, *devices)
    # An entry that is missing, or fails zlib's checksum, is made again.
    with contextlib.suppress(OSError, zlib.error, jax.errors.JaxRuntimeError):
        saved, trees = zlib.decompress(entry.read_bytes()), (lowered.in_tree, lowered.out_tree)
        return serialize_executable.deserialize_and_load(saved, *trees, execution_devices=list(devices))
    executable = lowered.compile(options)
    # The folder may be read-only, and a program that calls back into Python cannot be saved.
    with contextlib.suppress(OSError, ValueError, TypeError, pickle.PicklingError, jax.errors.JaxRuntimeError):
        entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        partial = entry.with_suffix(f".{uuid.uuid4().hex}")
        partial.write_bytes(zlib.compress(serialize_executable.serialize(executable)[0], 1))
        partial.replace(entry)
    return executable


class Program:
    """A function that is compiled for each shape of its positional arguments, and each value of the `static` ones."""

    def __init__(self, function: Callable, static: tuple[str, ...]) -> None:
        self._static = [name in static for name in inspect.signature(function).parameters]
        self._jitted = jax.jit(function, static_argnames=static)
        self._executables: dict[Any, jax.stages.Compiled] = {}
        self._lock = threading.Lock()

    def lower(self, *arguments: Any) -> jax.stages.Lowered:
        # Left to itself, a GPU keeps only three digits of each factor in a matrix product.
        with jax.default_matmul_precision("highest"), jax.numpy_rank_promotion("allow"):
            return self._jitted.lower(*arguments)

    def __call__(self, *arguments: Any) -> Any:
        fixed = tuple(value for value, static in zip(arguments, self._static, strict=True) if static)
        rest = [value for value, static in zip(arguments, self._static, strict=True) if not static]
        leaves, tree = jax.tree.flatten(rest)
        devices = {device for leaf in leaves if isinstance(leaf, jax.Array) for device in leaf.sharding.device_set}
        devices = devices or {jax.config.values["jax_default_device"] or jax.local_devices()[0]}
        key = fixed, tree, tuple(map(jax.typeof, leaves)), frozenset(devices), float_type()
        with self._lock:
            if key not in self._executables:
                self._executables[key] = _executable(self.lower(*arguments), devices)
        return self._executables[key](*rest)


def compiled(*static: str) -> Callable[[Callable], Program]:
    return lambda function: Program(function, static)

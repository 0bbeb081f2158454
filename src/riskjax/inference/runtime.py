"""The machine: its cores, the compilation cache, and the progress bar."""

import os
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeVar

import jax
import jax.experimental.compilation_cache.compilation_cache
import numpy as np
from tqdm import tqdm

from riskjax.errors import InputError

T = TypeVar("T")
# In a thread that `in_parallel` started, `stop` is the event that ends its work.
_worker = threading.local()


def cores() -> int:
    """How many this thread may use: one, if it is itself among several that share them."""
    if hasattr(_worker, "stop"):
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def numpy_threads() -> int:
    """More than six spend their time waiting for each other between NumPy's short calls."""
    return min(cores(), 6)


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def float_type() -> np.dtype:
    return jax.dtypes.canonicalize_dtype(float)


def compiled(*static: str) -> Callable[[Callable], Callable]:
    """`jax.jit` with these static arguments. On a CPU, LLVM's first level compiles a third sooner and runs as fast."""

    def decorate(function: Callable) -> Callable:
        @wraps(function)
        def exact(*arguments: Any) -> Any:
            # Left to itself, a GPU keeps only three digits of each factor in a matrix product.
            with jax.default_matmul_precision("highest"):
                return function(*arguments)

        @cache
        def program() -> Callable:
            options = {"xla_backend_optimization_level": 1} if on_cpu() else None
            return jax.jit(exact, static_argnames=static, compiler_options=options)

        @wraps(function)
        def call(*arguments: Any) -> Any:
            return program()(*arguments)

        call.program = program  # type: ignore[attr-defined]
        return call

    return decorate


def generator(seed: int) -> np.random.Generator:
    if not (isinstance(seed, int | np.integer) and seed >= 0):
        raise InputError(f"seed is {seed!r}. Give a whole number, 0 or more.")
    return np.random.default_rng(seed)


def keys(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """Raw JAX keys, made on the host, where making them compiles nothing."""
    return rng.integers(2**32, size=(*shape, 2), dtype=np.uint32)


def in_parallel(function: Callable[[Any], T], items: Iterable[Any], threads: int | None = None) -> list[T]:
    """Map over threads. XLA and NumPy release the interpreter's lock, so one CPU device uses every core."""
    items, stop = list(items), threading.Event()
    wide, device = float_type() == np.float64, jax.config.values["jax_default_device"]

    def heeding(item: Any) -> T:
        heed_interrupt()
        return function(item)

    if min(len(items), cores()) <= 1:
        return [heeding(item) for item in items]

    def call(item: Any) -> T:
        _worker.stop = stop
        # A context of the caller's holds for the caller's thread only.
        with jax.enable_x64(wide), jax.default_device(device):
            return function(item)

    pool = ThreadPoolExecutor(threads or cores())
    try:
        return list(pool.map(call, items))
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def heed_interrupt() -> None:
    """Long work calls this often. Only the main thread hears Ctrl-C, and this passes it on to the others."""
    if hasattr(_worker, "stop") and _worker.stop.is_set():
        raise CancelledError


def in_batches(function: Callable[[slice], T], count: int, most: int) -> list[T]:
    """NumPy work on `count` items, in slices that the threads share evenly. `most` is the size that suits two."""
    threads = numpy_threads()
    most *= max(threads // 2, 1)
    pieces = min(-(-count // (most * threads)) * threads, count)
    slices = [slice(count * piece // pieces, count * (piece + 1) // pieces) for piece in range(pieces)]
    return in_parallel(function, slices, threads)


def keep_compilations() -> None:
    """Turn on JAX's persistent compilation cache, unless the user has set it up or has nowhere to keep it."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "riskjax"
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError:
            return
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.experimental.compilation_cache.compilation_cache.reset_cache()
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def progress_bar(show: bool | None, total: int = 1, label: str = "compiling") -> tqdm:
    """On standard error. `None` shows it on a terminal or in a notebook."""
    show = sys.stderr.isatty() or "ipykernel" in sys.modules if show is None else show
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
    return tqdm(total=total, desc=label, disable=not show, leave=False, bar_format=layout)

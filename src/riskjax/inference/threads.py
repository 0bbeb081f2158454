"""Spreading work over the processor's cores."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any, TypeVar

import jax
import numpy as np

from riskjax.arrays import float_type
from riskjax.inference import machine

T = TypeVar("T")
# In a thread that `in_parallel` started, `stop` is the event that ends its work.
_worker = threading.local()


def cores() -> int:
    """How many this thread may use: one, if it is itself among several that share them."""
    if hasattr(_worker, "stop"):
        return 1
    return machine.cores()


def numpy_threads() -> int:
    """More than six spend their time waiting for each other between NumPy's short calls."""
    return min(cores(), 6)


def in_parallel(function: Callable[[Any], T], items: Iterable[Any], threads: int | None = None) -> list[T]:
    """Map over threads. XLA and NumPy release the interpreter's lock, so one CPU device uses every core."""
    items, stop = list(items), threading.Event()
    wide, device = float_type() == np.float64, jax.config.values["jax_default_device"]

    def heeding(item: Any) -> T:
        heed_interrupt()
        return function(item)

    if min(len(items), cores(), threads or 2) <= 1:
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

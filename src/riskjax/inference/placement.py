"""Where the blocked sampler's arrays live: on one device, or with people split across several."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from riskjax.inference import threads
from riskjax.inference.sweeps import Kernel
from riskjax.inference.target import State, Target


class Placement:
    """With several devices, XLA derives the sums that must cross between them from where the inputs lie.

    Under `jax.distributed` every process runs the same host code on the same values.
    """

    def __init__(self, devices: Sequence[Any] = ()) -> None:
        self.devices = list(devices)
        self.count = max(len(self.devices), 1)

    def _put(self, array: Any, by_people: bool) -> Any:
        if isinstance(array, jax.Array):
            return array
        if self.count == 1:
            return jax.device_put(array, *self.devices)
        array = np.asarray(array)
        axes = [None] * (array.ndim - 1) + ["people"] if by_people else []
        sharding = NamedSharding(Mesh(np.array(self.devices), ("people",)), PartitionSpec(*axes))
        return jax.make_array_from_callback(array.shape, sharding, array.__getitem__)

    def people(self, tree: Any) -> Any:
        """Arrays whose last axis is people."""
        return jax.tree.map(lambda array: self._put(array, True), tree)

    def whole(self, tree: Any) -> Any:
        """Arrays that every device needs. Those already placed stay where they are."""
        return jax.tree.map(lambda array: self._put(array, False), tree)

    def target(self, target: Target) -> Target:
        return self.whole(target.with_people(self.people))

    def kernel(self, kernel: Kernel) -> Kernel:
        typed = jax.tree.map(lambda part: np.asarray(part, jax.dtypes.canonicalize_dtype(np.result_type(part))), kernel)
        return self.whole(typed._replace(sites=self.people(typed.sites)))

    def state(self, state: State) -> State:
        return State(self.people(state.latent), self.people(state.log_likelihood), self.whole(state.group))

    def in_parallel(self, function: Callable, jobs: Sequence[Any]) -> list[Any]:
        """Devices that share the people must be called in one order."""
        return threads.in_parallel(function, jobs, 1 if self.count > 1 else None)

    def fetch(self, tree: Any) -> Any:
        if self.count > 1 and jax.process_count() > 1:
            return multihost_utils.process_allgather(tree, tiled=True)
        return jax.tree.map(np.asarray, tree)

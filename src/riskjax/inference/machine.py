"""How much of the machine this process may use. A container's limits count."""

import math
import os
from pathlib import Path

import psutil

CGROUP = Path("/sys/fs/cgroup")


def _limit(name: str) -> list[float]:
    """The numbers in a file of Linux's control groups. It says "max", or does not exist, where there is no limit."""
    file = CGROUP / name
    return (
        [math.inf if word == "max" else int(word) for word in file.read_text().split()]
        if file.exists()
        else [math.inf, 1]
    )


def cores() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota, period = _limit("cpu.max")
    return math.ceil(min(count, quota / period))


def memory() -> float:
    """In bytes."""
    return min(psutil.virtual_memory().total, _limit("memory.max")[0])

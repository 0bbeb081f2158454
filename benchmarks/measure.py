"""What the benchmark scripts share: timing a whole process, ArviZ's diagnostics, and the record of a run."""

import json
import os
import platform
import subprocess
import sys
import threading
import time
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd


def whole_process(command, compilations, quiet=True, patience=None):
    """Run a command with this compilation cache. Returns its wall and CPU seconds, peak memory and output.

    If it has to be stopped after `patience` seconds, the output is None.
    """
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    # JAX would otherwise take most of a GPU's memory at once, and leave none to a process that it starts.
    environment["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    if compilations is not None:
        environment["XDG_CACHE_HOME"] = str(compilations)
    began = time.perf_counter()
    errors = subprocess.STDOUT if quiet else None
    process = subprocess.Popen(
        list(map(str, command)), env=environment, stdout=subprocess.PIPE, stderr=errors, text=True
    )
    alarm = threading.Timer(patience, process.kill)
    alarm.daemon = True
    alarm.start()
    output = process.stdout.read()
    alarm.cancel()
    _, status, usage = os.wait4(process.pid, 0)
    if patience and time.perf_counter() - began > patience:
        output = None
    elif os.waitstatus_to_exitcode(status) not in (0, 3):
        raise RuntimeError(f"{command} failed:\n{output}")
    peak = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return {
        "seconds": time.perf_counter() - began,
        "cpu_seconds": usage.ru_utime + usage.ru_stime,
        "peak_gb": peak,
    }, output


def worst(arrays):
    """ArviZ's lowest bulk ESS and highest R-hat among arrays [chain, draw, ...]."""
    from arviz_stats.base import array_stats

    axes = {"chain_axis": 0, "draw_axis": 1}
    arrays = [np.asarray(array, float).reshape(*array.shape[:2], -1) for array in arrays]
    return {
        "ess": min(float(np.nanmin(array_stats.ess(array, method="bulk", **axes))) for array in arrays),
        "r_hat": max(float(np.nanmax(array_stats.rhat(array, **axes))) for array in arrays),
    }


def _machine():
    import jax

    from riskjax.inference.machine import cores

    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if "model name" in line] if info.exists() else []
    return {
        "processor": names[0].partition(": ")[2] if names else platform.processor(),
        "cores": cores(),
        "devices": [device.device_kind for device in jax.devices()],
        "python": platform.python_version(),
    } | {name: version(name) for name in ("riskjax", "jax", "numpyro", "blackjax")}


@cache
def machine():
    """Asked of another process, so that this one leaves the GPU to those that it times."""
    return json.loads(whole_process([sys.executable, __file__], None, quiet=False)[1])


def save(tables, out):
    """As JSON, beside the hardware and versions."""
    records = {name: json.loads(pd.DataFrame(table).to_json(orient="records")) for name, table in tables.items()}
    Path(out).write_text(json.dumps({"machine": machine()} | records, indent=1))


def report(tables, out=None):
    """Print the tables, and with `out` save them."""
    for name, table in tables.items():
        print(f"\n{name}\n{pd.DataFrame(table).to_string(index=False, float_format='{:.4g}'.format, na_rep='')}")
    print(f"\n{machine()}")
    if out:
        save(tables, out)


if __name__ == "__main__":
    print(json.dumps(_machine()))

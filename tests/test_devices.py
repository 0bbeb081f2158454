"""People split across CPU devices, and across two processes on loopback, against the one-device posterior."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from toys import GAUSSIAN, measurements

import riskjax as rj

Y = np.random.default_rng(0).normal(1, 1.2, (203, 1))
PROGRAM = """
import json, re, sys
import jax
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 2)
if len(sys.argv) > 1:
    jax.distributed.initialize(sys.argv[1], 2, int(sys.argv[2]), coordinator_bind_address=sys.argv[1])
import riskjax as rj
from riskjax.inference import sweeps
from test_devices import GAUSSIAN, Y, measurements

advance, calls = sweeps.advance, []
sweeps.advance = lambda *arguments: calls.append(arguments) or advance(*arguments)
fit = rj.fit(GAUSSIAN, measurements(Y), devices=jax.devices())
text = advance.lower(*calls[0]).compile().as_text()
crossing = sorted(set(re.findall(r" (all-reduce|all-gather|all-to-all|collective-permute)[-a-z]*\\(", text)))
means = [*fit.group()["mean"][:2], *fit.subjects()["mean"]]
print(json.dumps({"devices": jax.device_count(), "converged": fit.converged, "crossing": crossing, "means": means}))
"""


@pytest.mark.slow
@pytest.mark.parametrize("processes", [1, 2])
def test_split_people(processes):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    extras = [[]] if processes == 1 else [[address, "0"], [address, "1"]]
    options = {"cwd": Path(__file__).parent, "stdout": subprocess.PIPE, "text": True}
    running = [subprocess.Popen([sys.executable, "-c", PROGRAM, *extra], **options) for extra in extras]
    try:
        results = [json.loads(process.communicate(timeout=1200)[0].splitlines()[-1]) for process in running]
    finally:
        for process in running:
            process.kill()
    whole = rj.fit(GAUSSIAN, measurements(Y))
    expected = np.vstack([table[["mean", "sd"]] for table in (whole.group()[:2], whole.subjects())])
    assert results[0] == results[-1]
    assert results[0]["converged"] and results[0]["devices"] == 2 * processes
    assert results[0]["crossing"] == ["all-reduce"]
    assert (np.abs(results[0]["means"] - expected[:, 0]) < 0.15 * expected[:, 1]).all()

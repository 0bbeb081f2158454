"""Diagnostics, compilation and threads."""

import subprocess
import sys
import threading
from concurrent.futures import CancelledError

import jax
import numpy as np
import pytest
import scipy.signal
from arviz_stats.base import array_stats

from riskjax.inference import diagnostics, machine
from riskjax.inference.compilation import compiled
from riskjax.inference.threads import cores, heed_interrupt, in_parallel


def test_diagnostics_agree_with_arviz():
    draws = np.random.default_rng(0).normal(size=(6, 4, 500))
    for index, rho in enumerate((0.0, 0.5, 0.9, 0.99, -0.4)):
        draws[index] = scipy.signal.lfilter([1], [1, -rho], draws[index])
    draws[5] = np.round(draws[5] * [[1], [1], [1], [2]])
    found, axes = diagnostics.mixing(draws), {"chain_axis": 1, "draw_axis": 2}
    np.testing.assert_allclose(found.r_hat, array_stats.rhat(draws, **axes), rtol=1e-4)
    np.testing.assert_allclose(found.ess_bulk, array_stats.ess(draws, method="bulk", **axes), rtol=1e-3)
    tails = array_stats.ess(draws, method="tail", prob=(0.05, 0.95), **axes)
    np.testing.assert_allclose(found.ess_tail, tails, rtol=1e-3)
    np.testing.assert_allclose(diagnostics.hdi(draws[1].ravel()), array_stats.hdi(draws[1].ravel(), 0.95))
    assert not diagnostics.mixing(np.zeros((1, 4, 500))).converged.any()


@pytest.mark.parametrize("each", [4, 40])
def test_short_chains_laid_end_to_end_hide_nothing(each):
    noise = np.random.default_rng(0).normal(size=(4, each, 1000 // each))
    drifting, stray, apart = noise + np.linspace(0, 1, noise.shape[-1]), noise.copy(), noise.copy()
    stray[:, ::4] += 1.5
    apart[0] += 0.5
    found = diagnostics.mixing(np.stack([noise, drifting, stray, apart]).reshape(4, 4, -1), each)
    assert found.converged.tolist() == [True, False, False, False]


def test_matrix_products_keep_full_precision_on_any_device():
    text = compiled()(lambda a: a @ a).lower(np.eye(3, dtype=np.float32)).as_text()
    assert "HIGHEST" in text


def test_threads_keep_the_callers_device():
    with jax.default_device(device := jax.devices()[-1]):
        assert in_parallel(lambda _: jax.config.values["jax_default_device"], range(2)) == [device] * 2


def test_a_failure_stops_work_nested_in_other_threads(monkeypatch):
    monkeypatch.setattr(machine, "cores", lambda: 2)
    started, stopped = threading.Event(), []

    def endless(_):
        started.set()
        with pytest.raises(CancelledError):
            while True:
                heed_interrupt()
        stopped.append(cores())

    def work(job):
        if job:
            return in_parallel(endless, range(2))
        started.wait()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        in_parallel(work, range(2))
    assert stopped == [1]


def test_a_cut_cache_entry_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def run():
        return compiled()(lambda x: 2 * x + 1)(np.arange(3.0)).tolist()

    assert run() == [1, 3, 5]
    (entry,) = (tmp_path / "riskjax").iterdir()
    written = entry.stat().st_mtime_ns
    assert run() == [1, 3, 5] and entry.stat().st_mtime_ns == written
    entry.write_bytes(entry.read_bytes()[:100])
    assert run() == [1, 3, 5] and entry.stat().st_size > 100


def test_a_containers_limits_count(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "CGROUP", tmp_path)
    (tmp_path / "cpu.max").write_text("50000 100000\n")
    (tmp_path / "memory.max").write_text("1000\n")
    assert (machine.cores(), machine.memory()) == (1, 1000)
    (tmp_path / "memory.max").write_text("max\n")
    assert machine.memory() > 1e8


def test_jax_settings_are_left_alone_and_io_needs_no_import():
    program = """
import jax, riskjax as rj
before = dict(jax.config.values)
assert callable(rj.io.read) and callable(rj.fit)
data = rj.simulate("good_decks", people=2)
rj.log_likelihood("good_decks", data, data.truth)
assert {name: jax.config.values[name] for name in before} == before and callable(rj.fit)
"""
    subprocess.run([sys.executable, "-c", program], check=True)

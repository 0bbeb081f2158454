"""What XLA makes of the sampler for an NVIDIA GPU: its loops, the kernels in each, and any host transfers.

It runs nothing, and with `--target` needs no GPU: only JAX's CUDA plugin, and one of XLA's descriptions of a
card (a GpuTargetConfigProto as text, such as h100_sxm.txtpb in XLA's source).
"""

import argparse
import re
from collections import Counter
from pathlib import Path
from unittest import mock

import jax
import numpy as np
from jax.experimental import topologies
from measure import report

import riskjax as rj
from riskjax.fitting.call import set_up
from riskjax.inference import blocked, sweeps
from riskjax.inference.progress import progress_bar
from riskjax.inference.request import Request

KINDS = {
    "kernels": ("fusion",),
    "copies": ("copy",),
    "library_calls": ("custom-call",),
    "host_transfers": ("send", "recv", "infeed", "outfeed", "copy-start"),
}


class Called(Exception):
    """Carries the arguments of the sampler's first call."""


def compiled_for(device, model, people, sessions):
    problem = set_up(model, rj.simulate(model, people=people, sessions=sessions)).problem
    request = Request(np.random.default_rng(0), 1000, 1, 50, (), progress_bar(False))

    def stop(*arguments):
        raise Called(*arguments)

    def shape(array):
        return jax.ShapeDtypeStruct(array.shape, array.dtype, sharding=sharding)

    sharding = jax.NamedSharding(jax.sharding.Mesh([device], "people"), jax.P())
    with mock.patch("jax.default_backend", lambda: "gpu"):
        try:
            with mock.patch.object(sweeps, "advance", stop):
                next(blocked.sample(problem, request))
        except Called as call:
            return sweeps.advance.lower(*jax.tree.map(shape, call.args)).compile()


def outline(text):
    """A row for each loop's body and each branch, with what one pass through it launches itself."""
    bodies = dict(re.findall(r"^(?:ENTRY )?%(\S+) [^\n]*\{\n(.*?)^\}", text, re.M | re.S))

    def rows(name, label, depth):
        operations = Counter(re.findall(r"^\s*(?:ROOT )?%\S+ = (?:\(.*?\)|\S+) ([a-z-]+)\(", bodies[name], re.M))
        yield {"part": f"{'. ' * depth}{label}".ljust(34)} | {
            kind: sum(operations[one] for one in names) for kind, names in KINDS.items()
        }
        for line in bodies[name].splitlines():
            for body in re.findall(r"body=%([\w.-]+)", line):
                turns = re.search(r'known_trip_count":\{"n":"(\d+)', line)
                yield from rows(body, f"loop of {turns[1]}" if turns else "loop, tested", depth + 1)
            for branch in re.findall(r"(?:true|false)_computation=%([\w.-]+)", line):
                yield from rows(branch, "branch, tested", depth + 1)

    return list(rows(re.search(r"^ENTRY %(\S+)", text, re.M)[1], "call", 0))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="orl")
    parser.add_argument("--people", type=int, default=5000)
    parser.add_argument("--sessions", type=int, default=1)
    parser.add_argument("--target", type=Path, help="the card's description; by default, the attached GPU")
    parser.add_argument("--text", type=Path, help="a file for the whole program")
    a = parser.parse_args()
    if a.target:
        card = topologies.get_topology_desc("card", "cuda", target_config=a.target.read_text(), topology="1x1x1")
    program = compiled_for(card.devices[0] if a.target else jax.devices("cuda")[0], a.model, a.people, a.sessions)
    if a.text:
        a.text.write_text(program.as_text())
    report({"program": outline(program.as_text())})

"""The benchmark suite. It runs on whatever device JAX finds, and needs no data.

Each case runs in a process of its own with an empty compilation cache, so its time and memory are its own.
"""

import argparse
import json
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from measure import report, save, whole_process
from race import CONTENDERS, race

SECTIONS = ("throughput", "fits", "retest", "plum", "sweep", "recovery", "baselines")
# A GPU takes many seconds to compile each program, so a quick run has few of them.
QUICK_MODELS = {"throughput": ("orl", "par4", "plum"), "sweep": ("plum:3", "plum:4")}


@contextmanager
def timed(rows, **labels):
    """Adds a row with the seconds that the block took, and how many of them went on tracing and compiling."""
    import jax.monitoring

    spans, row, began = [], dict(labels), time.perf_counter()

    def listen(event, start, end, **_):
        spans.extend([(start, end)] * event.startswith("/jax/core/compile/"))

    jax.monitoring.register_event_time_span_listener(listen)
    yield row
    seconds, compiling, reached = time.perf_counter() - began, 0, 0
    for start, end in sorted(spans):  # Traces nest, so overlaps count once.
        compiling, reached = compiling + max(end - max(start, reached), 0), max(end, reached)
    rows.append(row | {"seconds": seconds, "compile_s": compiling, "run_s": seconds - compiling})


def throughput(rows, people, *models):
    import jax
    import jax.numpy as jnp
    import numpy as np

    import riskjax as rj
    from riskjax.agents.catalogue import NAMES
    from riskjax.fitting.call import set_up

    def measure(name, function, inputs, count):
        gradient = jax.grad(lambda *given: function(*given).sum(), len(inputs) - 1)
        for kind, program in (("value", jax.jit(function)), ("gradient", jax.jit(gradient))):
            with timed(rows, model=name, of=kind) as row:
                jax.block_until_ready(program(*inputs))
                began = time.perf_counter()
                jax.block_until_ready([program(*inputs) for _ in range(20)])
                row["ns_per_trial"] = (time.perf_counter() - began) / 20 / count * 1e9

    for name in models or NAMES:
        problem, chains = set_up(name, rj.simulate(name, people=people)).problem, 8
        target = jax.device_put(problem.target(chains)[0])
        typical = np.array([one.typical[0] - one.below_fastest for one in problem.agent.parameters])[:, None, None]
        latent = jnp.asarray(typical + np.zeros((chains, len(target.population.real))))
        measure(
            name,
            lambda target, latent: target.log_likelihood(latent, 0),
            (target, latent),
            chains * len(problem.encoded.run),
        )
    times = jnp.linspace(0.01, 5, 1000 * people)
    measure("wfpt.log_density", lambda t: rj.wfpt.log_density(t, 1.0, 1.5, 0.4), (times,), len(times))


def fits(rows, people):
    import riskjax as rj
    from riskjax.fitting import summaries
    from riskjax.inference.diagnostics import mixing
    from riskjax.io import write_csv

    folder = Path(tempfile.mkdtemp(dir=sys.argv[-1]))
    write_csv(rj.simulate("orl", people=people).trials, folder / "data.csv")
    with timed(rows, people=people, step="read"):
        data = rj.read(folder / "data.csv")
    with timed(rows, people=people, step="fit") as row:
        fit = rj.fit("orl", data)
        row |= {"converged": fit.converged, "ess": fit.diagnostics["min_ess_bulk"]}
        row["ess_per_s"] = row["ess"] / fit.settings["seconds"]
    steps = {
        "all files and report": lambda: fit.write(folder / "out"),
        "diagnostics": lambda: [mixing(fit.by_run(name).reshape(people, 4, -1)) for name in fit.links],
        "summaries": lambda: (summaries.subjects(fit), fit.group()),
        "predictive check": lambda: rj.predictive(fit),
        "save": lambda: fit.save(folder / "fit.nc"),
    }
    for step, function in steps.items():
        with timed(rows, people=people, step=step):
            function()


def retest(rows, people):
    import riskjax as rj

    data = rj.simulate("orl", people=people, sessions=2)
    with timed(rows, people=people) as row:
        study = rj.retest(data)
        row |= {"converged": study.converged, "ess": study.joint.diagnostics["min_ess_bulk"]}


def plum(rows, people):
    import thesis_race

    speed = thesis_race.race("plum", people, min(people, 12), Path(sys.argv[-1]))["plum: speed"]
    rows.extend({"blocks": 2 * people} | row for row in speed)


def sweep(rows, people, *variants):
    import riskjax as rj

    data = rj.simulate("plum", people=people, sessions=2)
    with timed(rows, blocks=2 * people, variants=len(variants) or 32) as row:
        row["converged"] = rj.compare(variants or "plum:all", data).converged


def recovery(rows, studies):
    import riskjax as rj

    with timed(rows, studies=studies, people=40) as row:
        row["coverage"] = rj.recover("orl", studies=studies).parameters["coverage"].mean()


def in_a_process(section, size, models):
    with tempfile.TemporaryDirectory() as folder:
        cost, output = whole_process(
            [sys.executable, __file__, "--case", section, size, *models, folder], Path(folder, "cache"), quiet=False
        )
    return [{**row, "peak_gb": row.get("peak_gb", cost["peak_gb"])} for row in json.loads(output)]


def baselines(sessions, quick):
    contenders, baseline = CONTENDERS[: 3 if quick else 4], (4, 500 if quick else 1000)
    return [
        {"sessions": sessions, "priors": priors or "default"} | row
        for priors in ([None] if quick else [None, "hbayesdm"])
        for row in race("orl", (), 50, sessions, contenders, baseline, patience=90 if quick else None, priors=priors)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="smaller cases, and fewer models")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--people", nargs="+", type=int, help="the sizes of the fits")
    parser.add_argument("--out", default="benchmark.json", help="the JSON file (default benchmark.json)")
    a = parser.parse_args()
    sizes = {
        "throughput": [64 if a.quick else 512],
        "fits": a.people or ([1, 50, 500] if a.quick else [1, 50, 500, 5000]),
        "retest": [20 if a.quick else 50],
        "plum": [4 if a.quick else 82],
        "sweep": [4 if a.quick else 82],
        "recovery": [3 if a.quick else 20],
    }
    sizes["baselines"] = [1] if a.quick else [1, 2]
    tables = {}
    for name in (name for name in SECTIONS if name in a.only):
        for size in sizes[name]:
            print(f"{name}: {size}", file=sys.stderr)
            rows = (
                baselines(size, a.quick)
                if name == "baselines"
                else in_a_process(name, size, QUICK_MODELS.get(name, ()) if a.quick else ())
            )
            tables.setdefault(name, []).extend(rows)
            save(tables, a.out)
    report(tables)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--case"]:
        found = []
        globals()[sys.argv[2]](found, int(sys.argv[3]), *sys.argv[4:-1])
        print(json.dumps(found, default=float))
    else:
        main()

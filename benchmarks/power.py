"""Does `power` agree with the share of full fits, of simulated studies, whose interval excludes 0?"""

import argparse
import time

import pandas as pd
from measure import report
from real_studies import SHORT

import riskjax as rj
from riskjax.fitting import call
from riskjax.inference.threads import in_parallel

EFFECT = {"a_pun": 0.5, "k": 0.8, "beta_f": 0.5}


def study(seed, people):
    typical = {one.name: one.typical for one in rj.agent("orl").parameters}
    groups = {
        side: rj.simulate(
            "orl",
            people=people,
            mu={name: typical[name][0] + (side - 0.5) * d * typical[name][1] for name, d in EFFECT.items()},
            seed=2 * seed + side,
        )
        for side in (0, 1)
    }
    rows = call.sample(call.set_up("orl", rj.read(groups)), seed=seed, progress=False, **SHORT).group()
    rows = rows.query("quantity == 'effect'").set_index("parameter")
    return rows["hdi_low"] * rows["hdi_high"] > 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=32, help="in each group")
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--out", help="a JSON file")
    a = parser.parse_args()
    began = time.process_time()
    curve = rj.power("orl", effect=EFFECT, people=[16, a.people, 64, 128])
    print(f"{curve}\n{time.process_time() - began:.0f} CPU seconds", flush=True)
    other = rj.power("orl", effect=EFFECT, people=[16, a.people, 64, 128], seed=1).table["power"]
    print(f"Another seed differs by at most {(other - curve.table['power']).abs().max():.3f}.", flush=True)
    found = pd.DataFrame(in_parallel(lambda seed: study(seed, a.people), range(a.studies)))
    table = curve.table.query("people == @a.people").set_index("parameter")
    report({"power": table.assign(full_fits=found.mean(), se=found.sem()).reset_index()}, a.out)

"""Whether `compare` picks the generating model: cohorts are simulated from each model, and ranked by all."""

import argparse

from measure import report

import riskjax as rj

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["orl", "pvl_delta", "pvl_decay", "vpp", "ev", "vse"])
    parser.add_argument("--studies", type=int, default=4)
    parser.add_argument("--people", type=int, default=20)
    parser.add_argument("--draws", type=int, default=200, help="in each chain of each fit, which gets one round")
    parser.add_argument("--out", help="a JSON file")
    a = parser.parse_args()
    first, *rivals = a.models
    found = rj.recover(first, against=rivals, studies=a.studies, people=a.people, draws=a.draws, max_rounds=1)
    report({"confusion": found.confusion}, a.out)

"""Fit each model to the largest public cohort of its task, and write the default populations of `simulate`."""

import argparse
import json
from pathlib import Path

from cohorts import large

import riskjax as rj

FILE = Path(rj.agents.__file__).with_name("populations.json")


def population(fit, credit):
    def means(name):
        return [float(f"{value:.3g}") for value in fit.variable(name).mean(("chain", "draw")).to_numpy().ravel()]

    return {
        "source": f"{len(fit.data.subjects):,} people of {credit}",
        **{name: dict(zip(fit.links, means(name), strict=True)) for name in ("mu", "sigma")},
        "parameter_r": means("parameter_r") if fit.settings["correlated"] else [],
        "ess": round(fit.group()["ess_bulk"].min()),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="of public data")
    parser.add_argument("models", nargs="+")
    parser.add_argument("--people", type=int, help="an even sample of so many")
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--max-rounds", type=int, default=1)
    parser.add_argument("--fits", type=Path, default=Path("fits"), help="where fits are kept, and looked for first")
    a = parser.parse_args()
    for model in a.models:
        (cohort, credit), file = large(a.folder, rj.agent(model).task.name), a.fits / f"{model}.nc"
        if not file.exists():
            step = len(cohort.subjects) // (a.people or len(cohort.subjects))
            rj.fit(model, cohort.select(subjects=cohort.subjects[::step]), draws=a.draws, max_rounds=a.max_rounds).save(
                file
            )
        fit = rj.load(file)
        print(model, fit.settings["seconds"], fit.verdict()[:100], flush=True)
        FILE.write_text(json.dumps(json.loads(FILE.read_text()) | {model: population(fit, credit)}, indent=1) + "\n")

"""The whole of Fenton's (2021) BART study, on your three-bag logs or on a simulated cohort."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt

import riskjax as rj
from riskjax import plots, thesis
from riskjax.io import write_csv

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("files", nargs="*", help="three-bag logs, with times")
parser.add_argument("--people", type=int, default=12, help="how many to simulate, with two blocks each")
parser.add_argument("--variants", type=int, nargs="+", default=range(1, 33), help="by default all 32")
parser.add_argument("--out", type=Path, default=Path("thesis-study"))
arguments = parser.parse_args()

data = rj.read(arguments.files) if arguments.files else rj.simulate("plum_rt", people=arguments.people, sessions=2)
print(data.account())
arguments.out.mkdir(parents=True)


def keep(name, table, figure=None):
    write_csv(table, arguments.out / f"{name}.csv")
    if figure is not None:
        figure.savefig(arguments.out / f"{name}.pdf")
        plt.close(figure)


scores = thesis.m_and_adjusted_score(data)
keep("m_and_adjusted_score", scores, plots.m_and_adjusted_score(scores))
keep("m_by_bag", rj.scores(data), plots.m_by_block(scores))

# Choice models and RT models score different observations, so each family is ranked apart.
for family in ("plum", "plum_rt"):
    ranking = rj.compare([f"{family}:{number}" for number in arguments.variants], data)
    print(ranking.verdict())
    keep(f"{family}_bpic", ranking.table)
    keep(f"{family}_wins", ranking.wins)
    keep(f"{family}_bpic_centred", ranking.centred, plots.by_person(ranking))

models = {"plum": "plum", "plum_rt": "plum_rt", "plum_in_window": rj.agent("plum", window=(0.2, 5))}
fits = {name: rj.fit(model, data, pooling="none") for name, model in models.items()}
for name in ("plum", "plum_rt"):
    print(fits[name])
    simulated, best = thesis.simulated_m(fits[name]), thesis.parameters_and_m(fits[name])
    keep(f"{name}_simulated_m", simulated, plots.simulated_m(simulated))
    keep(f"{name}_map", best, plots.parameters_and_m(best))
    keep(f"{name}_correlations", thesis.pairwise_correlations(best))
times = thesis.times_by_distance(fits["plum_rt"])
keep("times_by_distance", times, plots.times_by_distance(times))

plays = {name: thesis.predicted_play(fits[name]) for name in ("plum_in_window", "plum_rt")}
for name, play in plays.items():
    keep(f"{name}_predictive_m", play.m)
    keep(f"{name}_stopping_points", play.stops, plots.stopping_points(play))
contrasts = {
    "hdi_widths": thesis.hdi_widths(fits["plum_in_window"], fits["plum_rt"]),
    "predictive_strays": thesis.predictive_strays(*plays.values()),
}
for name, contrast in contrasts.items():
    keep(name, contrast.values, plots.choice_against_rt(contrast))
    keep(f"{name}_tests", contrast.tests)
    print(contrast.tests.round(3).to_string(index=False))

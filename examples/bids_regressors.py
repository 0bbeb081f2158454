"""From a fit to a design matrix in nilearn: pumps, with the model's chance of pumping as a parametric modulator.

    python bids_regressors.py [BIDS_FOLDER]

Without a folder, it simulates a cohort that decides every three seconds.
"""

import sys

import numpy as np
import pandas as pd
from nilearn.glm.first_level import make_first_level_design_matrix

import riskjax as rj

REPETITION_TIME = 2.0

simulated = len(sys.argv) == 1
data = rj.simulate(rj.agent("par2", pop_range=(0, 11)), people=12, mu={"tau": 0}) if simulated else rj.read(sys.argv[1])
path, events = next(iter(rj.events(rj.fit("par2", data)).items()))
if simulated:
    events = events.assign(onset=3.0 * events.index, duration=0.5)

pumps = events.query("trial_type == 'pump'")
# Centred, the modulator is apart from the response to any pump.
chance = pumps["probability_before"] - pumps["probability_before"].mean()
conditions = pd.concat([events.assign(modulation=1), pumps.assign(trial_type="pump_by_chance", modulation=chance)])
scans = np.arange(0, events["onset"].max() + 20, REPETITION_TIME)
design = make_first_level_design_matrix(scans, conditions[["onset", "duration", "trial_type", "modulation"]])
print(path, design.iloc[:8, :3].round(3), sep="\n")

"""The figures of a study of groups."""

import numpy as np

from riskjax.errors import InputError, listing
from riskjax.fitting import effects as effect_tables
from riskjax.fitting.result import Fit
from riskjax.fitting.summaries import medians
from riskjax.report.chart import Chart, Panel, colour, filled, forest, legend


def groups(fit: Fit, factor: str | None = None) -> Chart:
    """The posterior of each level's population median, side by side; by default, for the formula's first factor."""
    factors, sessions = fit.settings["levels"], fit.settings["sessions"]
    if (factor := factor or next(iter(factors), None)) not in factors or factor is None:
        raise InputError(f"Name a factor of the fit's formula. It has {listing(factors) if factors else 'none'}.")
    median = medians(fit, effect_tables.level_means(fit, factor)).transpose("parameter", "session", "level", ...)
    panels = [
        Panel(
            name + f", session {session}" * (len(sessions) > 1),
            [mark for index, draws in enumerate(levels) for mark in filled(draws, colour(index))],
            "population median",
            show_y=False,
        )
        for name, own in zip(fit.links, median.to_numpy(), strict=True)
        for session, levels in zip(sessions, own, strict=True)
        if np.ptp(levels, axis=0).any()
    ]
    caption = "The posterior of each group's median, on the natural scale, with other covariates as in the cohort."
    return Chart(f"By {factor}", caption, panels, legend(list(factors[factor])))


def effects(fit: Fit) -> Chart:
    """Each contrast, slope and interaction as a standardised effect, with its HDI."""
    table = fit.effects()
    if table.empty:
        raise InputError("This fit has no effects. Fit with groups, or with a formula.")
    panels = [
        forest(
            f"{factor}: {term}" if factor else str(term), rows, "parameter", "session", ["d", "d_low", "d_high"], "d"
        )
        for (factor, term), rows in table.groupby(["factor", "term"], sort=False)
    ]
    caption = "d is the latent difference, or the slope per SD, over the SD between people. Lines are 95% HDIs."
    return Chart("Effects", caption, panels, legend(table["session"], "session ") * (table["session"].nunique() > 1))

"""What the decks' payoffs say about a reading: which column is the deck, the scale, and which decks are good.

In every version of the task two decks pay about twice what the other two do, and those two are the bad ones.
"""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from riskjax.io.options import spell, spell_column
from riskjax.io.runs import starts
from riskjax.io.table import SAMPLE, Table
from riskjax.io.units import CARDS, convert, payoff_worth

LETTER = 100  # added to a deck that is given by its letter, whose meaning is never in doubt
_USUAL = 65, 160  # the gain of a bad deck's card; some versions raise it from 100 as the deck is used
_KEEP = f"{spell('deck_order', 'file')} keeps the file's decks"


def deck_code(text: str) -> int:
    found = re.fullmatch(r"[\['\"]*(?:deck|card|pile)?[ _-]?(?:0?([0-4])(?:[.,]0*)?|([a-d]))['\"\]]*", text.lower())
    return -1 if not found else int(found[1]) if found[1] else LETTER + "abcd".index(found[2]) + 1


class Pay(NamedTuple):
    """For each [run, deck], the number of cards that gained and the mean of their gains."""

    cards: np.ndarray
    gain: np.ndarray

    @classmethod
    def of(cls, run: np.ndarray, deck: np.ndarray, gain: np.ndarray) -> "Pay":
        cell, size = run * 4 + (deck - 1), 4 * (int(run[-1]) + 1)
        cards = np.bincount(cell if gain.all() else cell[gain > 0], minlength=size).reshape(-1, 4)
        return cls(cards, np.bincount(cell, gain, size).reshape(-1, 4) / np.where(cards > 0, cards, np.nan))

    @property
    def level(self) -> np.ndarray:
        """Each run's gain on a bad deck; NaN unless its four decks pay as the task's do."""
        a, b, c, d = np.sort(self.gain).T
        return np.where((b <= 1.6 * a) & (c >= 1.4 * b) & (c <= 3 * b) & (d <= 1.35 * c), (c + d) / 2, np.nan)

    def explains(self, squares: np.ndarray) -> np.ndarray:
        """The share of the variance in each run's gains that lies between decks, given their sums of squares."""
        total = np.nansum(self.cards * self.gain, axis=1) ** 2 / np.maximum(self.cards.sum(axis=1), 1)
        between = np.nansum(self.cards * self.gain**2, axis=1) - total
        return between / np.where(squares - total > 0.03 * total, squares - total, np.nan)


def check_and_convert(table: Table, ours: str) -> None:
    """Bring `gain` and `loss` to the task's dollars, and the decks in `ours` to the task's order."""
    run, gain = table.values["run"], table.values["gain"]
    pay = Pay.of(run, table.values[ours], gain)
    if table.options["deck_order"] != "file":
        if "gain" in table:
            _check_sides(table, pay)
            _check_column(table, ours, pay)
        _reorder(table, ours, pay)
    scale = _scale(table, pay)
    cards = pay.cards.sum(axis=1)
    typical = np.nansum(pay.cards * pay.gain, axis=1) / np.where(cards > 0, cards, np.nan)
    worth = scale * payoff_worth(table, "outcome" if "outcome" in table else "gain", typical * scale, CARDS)
    table.values.update({name: convert(table, table.values[name], worth) for name in ("gain", "loss")})


def _check_sides(table: Table, pay: Pay) -> None:
    """Every card gains and some lose, and in all the losses are of the size of the gains."""
    file, gain, loss = (table.values[name] for name in ("file", "gain", "loss"))
    at = np.flatnonzero(starts(file))
    cards, gains, losses, won, lost = (
        np.bincount(file[at], np.add.reduceat(of, at, dtype=float))
        for of in (file >= 0, gain, loss, gain > 0, loss > 0)
    )
    if (swapped := (cards >= 40) & (lost == cards) & (won < 0.7 * cards)).any():
        table.refuse(
            swapped[file],
            f"every card loses and only some gain. If the columns are swapped, give "
            f"{spell_column('gain', table.name('loss'))} and {spell_column('loss', table.name('gain'))}. For the "
            f"variant that pays so, {_KEEP}, of which 3 and 4 are scored as good.",
        )
    unlike = (cards >= 100) & (lost >= 10) & ((losses > 30 * gains) | (30 * losses < gains))
    if unlike.any() and table.options["payoff_unit"] is None and not (table.is_tidy or np.isnan(pay.level).all()):
        table.refuse(
            unlike[file],
            f"{table.name('loss')} is not on the scale of {table.name('gain')}. Give both in one unit, or name the "
            f"amounts with {spell_column('loss')}. If they are right, give {spell('payoff_unit', 1)}.",
        )


def _check_column(table: Table, ours: str, pay: Pay) -> None:
    """A gain follows from its deck. If not, the column is a key or a place on the screen, or is out of step."""
    run, gain = table.values["run"], table.values["gain"]
    squares = np.bincount(run, gain * gain)
    loose = pay.explains(squares) < 0.5
    if not loose.any():
        return
    rows = np.flatnonzero(loose[run])[:SAMPLE]
    for name in table.unused_names:
        column = table.unused(name, rows).translated(deck_code)
        if 3 <= len(column.values) <= 4 and column.values.min() >= 0:
            other = Pay.of(run[rows], column.codes + 1, gain[rows]).explains(squares[: run[rows[-1]] + 1])
            if (other[np.unique(run[rows])] > 0.75).mean() > 0.8 and loose.mean() > 0.5:
                table.refuse(
                    loose[run],
                    f"the gains go with {name} and not with {table.name(ours)}. Give {spell_column(ours, name)}; "
                    f"{_KEEP}.",
                )
    top = np.zeros(len(loose))
    np.maximum.at(top, run, gain)
    two_sizes = np.bincount(run, (gain != top[run]) & (2 * gain != top[run])) == 0
    table.refuse(
        (loose & two_sizes & (pay.cards.sum(axis=1) >= 40))[run],
        f"the gains do not go with {table.name(ours)}, which may be a place on the screen or a row out of step. "
        f"Name the deck's column with {spell_column(ours)}; {_KEEP}.",
    )


def _by_file(table: Table, values: np.ndarray) -> np.ndarray:
    """For each run, the median of `values` over the runs of its file that have one."""
    file = table.values["file"][np.searchsorted(table.values["run"], np.arange(len(values)))]
    return pd.Series(values).groupby(file).transform("median").to_numpy()


def _scale(table: Table, pay: Pay) -> np.ndarray:
    """For each run, what undoes an exact multiple of the usual payoffs. Any other multiple is refused."""
    level = np.where(pay.cards.sum(axis=1) >= 10, pay.level, np.nan)
    dollars = level[:, None] * [unit.worth for unit in CARDS]
    usual = np.sum((dollars >= _USUAL[0]) & (dollars <= _USUAL[1]), axis=1) > 0
    off = ~usual & ~np.isnan(level)
    if table.options["payoff_unit"] is not None or not off.any():
        return np.ones(len(level))
    run, (_, low, high, highest) = table.values["run"], np.sort(pay.gain).T
    equal = highest - high <= 1e-9 * high
    exact = equal & np.isclose(high, 2 * low) & (not table.is_tidy)
    level_decks = equal[off].all()  # else gains rise, by some 7% on average
    times = float(f"{np.median(level[off]) / 100:.3g}" if level_decks else f"{np.median(level[off]) / 107:.1g}")
    table.refuse(
        (off & ~exact)[run],
        f"the decks pay about {times:g} times the usual 100 and 50, on which the models' priors rest. Give "
        f"{spell('payoff_unit', float(f'{1 / times:.6g}'))} to undo that; a payoff unit of 1 keeps them.",
    )
    scale = 100 / np.where(off, level, np.where(usual, 100, _by_file(table, np.where(usual, 100, level))))
    scale[np.isnan(scale)] = 1
    for worth in np.unique(scale[scale != 1]):
        who = "" if (scale == worth).all() else f" for {table.people((scale == worth)[run])}"
        table.notes.append(f"Payoffs were {1 / worth:g} times the usual{who}, and were multiplied by {worth:g}.")
    return scale


def _reorder(table: Table, ours: str, pay: Pay) -> None:
    """A and B are the decks that pay more, and A and C those that lose more often."""
    run, deck, level = table.values["run"], table.values[ours], pay.level
    later, earlier = np.fmax(*pay.gain.T[2:]), np.fmin(*pay.gain.T[:2])
    odd = (later >= 1.4 * earlier) & ((pay.cards.sum(axis=1) >= 20) | ~np.isnan(level))
    if not odd.any():
        return
    level = np.where(np.isnan(level), _by_file(table, level), level)
    relative = pay.gain / np.where(np.isnan(level), np.fmax(later, earlier), level)[:, None]
    high, low = (relative >= 0.75) & (relative < 1.4), (relative > 0.25) & (relative < 0.75)
    odd |= (_by_file(table, odd.astype(float)) >= 0.5) & (high[:, 2:].any(axis=1) | low[:, :2].any(axis=1))
    clear = ((high | low) == (pay.cards > 0)).all(axis=1) & (high.sum(axis=1) <= 2) & (low.sum(axis=1) <= 2)
    bad = np.argsort(np.argsort(low.astype(int) - high, kind="stable"), kind="stable") < 2

    cell, gain, loss = run * 4 + deck - 1, table.values["gain"], table.values["loss"]
    drawn = table.values.get("play", np.ones(len(run)))
    lost = (loss > 0) | ("outcome" in table and gain < 0.75 * pay.gain.ravel()[cell])
    cards, losses, net = (np.bincount(cell, drawn * of, bad.size).reshape(-1, 4) for of in (1, lost, gain - loss))
    pays = [net[odd][side[odd]].sum() / max(cards[odd][side[odd]].sum(), 1) for side in (bad, ~bad)]
    problem = "decks 3 and 4 do not both pay less a card than 1 and 2, yet scores count them as the good decks."
    table.refuse((odd & ~clear)[run], f"{problem} Recode the decks as the task's A to D; {_KEEP}.")
    if table.options["deck_order"] is None and (table.is_tidy or pays[0] >= pays[1]):
        table.refuse(odd[run], f"{problem} If they were shuffled, give {spell('deck_order', 'payoffs')}; {_KEEP}.")

    layout = bad @ (1 << np.arange(4))
    shared = [np.stack([np.bincount(layout, of[:, one])[layout] for one in range(4)], 1) for of in (losses, cards)]
    rate = (losses + 4 * shared[0] / np.maximum(shared[1], 1)) / (cards + 4)
    becomes = np.argsort(np.argsort(2 * ~bad - rate, kind="stable"), kind="stable") + 1
    becomes[~odd] = 1, 2, 3, 4
    table.values[ours] = becomes.ravel()[cell]
    example = ", ".join("ABCD"[one - 1] for one in becomes[odd.argmax()])
    table.notes.append(
        f"Decks were shuffled, and were recoded by their payoffs (the first person's 1 to 4 are {example}): "
        f"{table.people(odd[run])}."
    )

"""Trials of the Iowa Gambling Task: the free choice of decks, and play or pass."""

import re

import numpy as np
import pandas as pd

from riskjax.errors import listing
from riskjax.io.options import spell
from riskjax.io.order import arrange_by_trial, positions, run_mean, starts
from riskjax.io.table import Table
from riskjax.io.units import CARDS, convert, payoff_worth

DECK_SIZES = (40, 60)
_LETTER = 100  # added to a deck that is given by its letter, whose meaning is never in doubt


def igt(table: Table) -> pd.DataFrame:
    arrange_by_trial(table)
    table.drop(table.missed("choice"), "with a missed response")
    if (unanswered := table.blank("choice")).any():
        paid = [np.nan_to_num(table.numbers(ours, blank_ok=True)) for ours in ("gain", "loss", "outcome")]
        table.drop(unanswered & ~np.any(paid, axis=0), "with a missed response: no choice and no payoff")
    gain, loss = _payoffs(table, blank_ok=False)
    if "outcome" in table:
        table.notes.append("With net outcomes only, a card has a gain or a loss: unfit for ev and vse.")
    table.values.update(choice=_decks(table, "choice", gain), gain=gain, loss=loss)
    _note_deck_size(table)
    _note_deck_order(table)
    _note_twins(table)
    return table.frame("choice", "gain", "loss")


def play_pass(table: Table) -> pd.DataFrame:
    arrange_by_trial(table)
    missed = table.missed("play") | table.blank("play")
    keyed = table.in_file(~table.blank("key"))
    one_two = table.in_file(table.matching("play", r"^2([.,]0*)?$") & ~missed)
    play = table.matching("play", r"^(1([.,]0*)?|true|yes|play(ed)?)$") & ~missed
    passed = table.matching("play", r"^(false|no|pass(ed)?)$") | missed
    passed |= np.where(one_two, *(table.matching("play", rf"^{code}([.,]0*)?$") for code in (2, 0)))
    if (bad := ~(play | passed)).any():
        table.refuse(bad, f"neither a play (1) nor a pass (0, or else 2). {table.if_missed('play', bad)}", "play")
    if one_two.any():
        table.notes.append(f"In {table.name('play')}, 1 is a play and 2 is a pass.")
    table.note(missed | keyed & table.blank("key") & passed, "Counted {rows} with a missed response as passes")

    gain, loss = _payoffs(table, blank_ok=passed)
    table.refuse(
        passed & (gain != loss),
        "which is a pass, yet the row has an outcome. Code a play as 1, and give a pass the outcome 0.",
        "play",
    )
    table.values.update(deck=_decks(table, "deck", gain), play=play.astype(np.int64), outcome=gain - loss)
    return table.frame("deck", "play", "outcome")


def _payoffs(table: Table, blank_ok: bool | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gains and the sizes of losses, in the task's dollars."""
    if "outcome" in table:
        net = np.nan_to_num(table.numbers("outcome", blank_ok=blank_ok, whole=True))
        gain, loss = np.maximum(net, 0), np.maximum(-net, 0)
    else:
        gain = np.nan_to_num(table.numbers("gain", blank_ok=blank_ok, whole=True))
        table.refuse(gain < 0, "but a gain cannot be negative. Put losses in a column of their own.", "gain")
        loss = _losses(table, blank_ok)
    worth = payoff_worth(table, "outcome" if "outcome" in table else "gain", gain, CARDS)
    return convert(gain, worth), convert(loss, worth)


def _losses(table: Table, blank_ok: bool | np.ndarray) -> np.ndarray:
    loss = table.numbers("loss", blank_ok=True, whole=True)
    if (blank := np.isnan(loss) & ~np.asarray(blank_ok)).any():
        # Some labs leave the cell empty when nothing is lost. Then the column has losses and no zeros.
        meant = table.in_file(np.abs(loss) > 0) & ~table.in_file(loss == 0)
        table.refuse(blank & ~meant, "not a number. Fill it in, with 0 if nothing was lost.", "loss")
        table.note(blank, "Took a blank loss for 0 in {rows}")
    loss = np.nan_to_num(loss)
    if "fee_flag" in table:
        loss = np.where(table.matching("fee_flag", "^0$"), 0.0, loss)
    if (loss < 0).any():
        negative = run_mean(table, (loss < 0).astype(float), loss != 0)[table.values["run"]]
        if table.options["loss_sign"] is None:
            table.refuse(
                np.where(negative >= 0.5, loss > 0, loss < 0),
                "against the sign of this person's other losses. Correct it or, if each is a loss, give "
                f"{spell('loss_sign', 'ignore')}.",
                "loss",
            )
        signs = "have either sign" if (loss > 0).any() else "are negative"
        table.notes.append(f"Losses {signs} in the input, and were taken by their size.")
    return np.abs(loss)


def _deck_code(text: str) -> int:
    found = re.fullmatch(r"[\['\"]*(?:deck|card|pile)?[ _-]?(?:0?([0-4])(?:[.,]0*)?|([a-d]))['\"\]]*", text.lower())
    return -1 if not found else int(found[1]) if found[1] else _LETTER + "abcd".index(found[2]) + 1


def _decks(table: Table, ours: str, gain: np.ndarray) -> np.ndarray:
    column = table.columns[ours].translated(_deck_code)
    code = column.values.astype(np.int64)[column.codes]
    first = table.options["first_deck"]
    from_zero = _counts_from_zero(table, ours, code, gain) if first is None else np.full(len(code), first == 0)
    deck = np.where(code > _LETTER, code - _LETTER, code + from_zero)
    if (bad := (code < 0) | (deck < 1) | (deck > 4)).any():
        decks = "0 to 3" if from_zero[bad.argmax()] else "1 to 4"
        remedy = table.if_missed(ours, bad) if ours == "choice" else "Correct it."
        table.refuse(bad, f"not a deck ({decks}, or A to D). {remedy}", ours)
    if from_zero.any():
        who = "" if from_zero.all() else f" for {table.people(from_zero)}"
        table.notes.append(f"Decks were numbered from 0{who}, and are now 1 to 4.")
    return deck


def _counts_from_zero(table: Table, ours: str, code: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """For each row, whether its file numbers the decks from 0. A 0 that pays nothing may be a miss."""
    has_four = table.in_file(code == 4)
    from_zero = table.in_file((code == 0) & ((gain > 0) | (ours == "deck"))) & ~has_four
    unsure = ~has_four & ~from_zero & (code > 0) & (code < _LETTER)
    if from_zero.any() and not has_four.any():
        return from_zero | unsure
    doubt = f"and no deck is 0 or 4, so they may count from either. Give {spell('first_deck', 0)} or 1."
    if from_zero.any():
        table.refuse(unsure, doubt, ours)
    elif not has_four.any() and unsure.sum() >= 20:
        # Decks A and B pay alike, and twice what C pays. If "2" pays half of "1", those are B and C.
        one, two = (gain[(code == deck) & (gain > 0)] for deck in (1, 2))
        if len(one) and len(two) and two.mean() < 0.7 * one.mean() and not table.is_tidy:
            table.refuse(unsure, doubt, ours)
    return from_zero


def _note_deck_size(table: Table) -> None:
    cell = table.values["run"] * 4 + table.values["choice"] - 1
    drawn = np.bincount(cell)
    for size in DECK_SIZES:
        at, just_past = (drawn == size).sum(), ((drawn > size) & (drawn <= size + 3)).sum()
        alone = at >= (1 if size == DECK_SIZES[-1] else 2) and drawn.max() == size
        if at > (drawn == size - 1).sum() and (alone or (at >= 5 and at > 1.5 * just_past)):
            table.notes.append(
                f"Some stop at exactly {size} cards from one deck, so decks may hold {size} cards and run "
                f"out; if so, set the deck size: {table.people(drawn[cell] == size)}."
            )


def _note_deck_order(table: Table) -> None:
    gain, bad_deck = table.values["gain"], table.values["choice"] <= 2
    if "gain" in table and (odd := run_mean(table, gain, ~bad_deck) > run_mean(table, gain, bad_deck)).any():
        table.notes.append(
            "Decks 3 and 4 pay more a card than 1 and 2, yet scores count them as the good decks. "
            f"If the decks were shuffled, recode them as A to D: {table.people(odd[table.values['run']])}."
        )


def _note_twins(table: Table) -> None:
    """Two long sessions with the same choices are one session entered twice, unless they hardly vary."""
    choice, first = table.values["choice"], starts(table.values["run"])
    at, position = np.flatnonzero(first), positions(first)
    weights = np.random.default_rng(0).integers(2**62, size=position.max() + 1)
    varied = np.add.reduceat(starts(choice), at, dtype=int) >= 20
    prints = pd.Series(np.add.reduceat(choice * weights[position], at), index=at)[varied]
    twins = prints[prints.duplicated(keep=False)]
    if len(twins):
        subject = table.labels["subject"]
        names = pd.Series(subject.values[subject.codes[twins.index]]).groupby(twins.to_numpy(), sort=False)
        groups = listing(" = ".join(group.iloc[:4]) for _, group in names)
        table.notes.append(f"Kept sessions with identical choices, which may be copies: {groups}.")

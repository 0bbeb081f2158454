"""Trials of the Iowa Gambling Task: the free choice of decks, and play or pass."""

from math import exp, lgamma, log

import numpy as np
import pandas as pd

from riskjax.cohort import NET_ONLY
from riskjax.errors import listing
from riskjax.io.deck_rules import LETTER, check_and_convert, deck_code
from riskjax.io.options import spell, spell_column, spell_ignore
from riskjax.io.order import arrange_by_trial
from riskjax.io.payoffs import payoffs
from riskjax.io.runs import positions, starts
from riskjax.io.table import SAMPLE, Table

DECK_SIZES = (30, 40, 50, 60, 80)


def igt(table: Table) -> pd.DataFrame:
    arrange_by_trial(table)
    table.drop(table.missed("choice"), "with a missed response")
    if (unanswered := table.blank("choice")).any():
        table.drop(unanswered & _unpaid(table), "with a missed response: no choice and no payoff")
    _refuse_offers(table)
    payoffs(table, blank_ok=False)
    table.values["choice"] = _decks(table, "choice", table.values["gain"])
    _refuse_sorted(table)
    check_and_convert(table, "choice")
    lost = table.values["gain"][table.values["loss"] > 0]
    if "outcome" in table or (len(lost) >= 10 and not lost.any() and not table.is_tidy):
        table.notes.append(NET_ONLY)
    copies = _note_twins(table)
    if (size := _deck_size(table, copies)) is None:
        return table.frame("choice", "gain", "loss")
    table.values["deck_size"] = size
    return table.frame("choice", "gain", "loss", "deck_size")


def _unpaid(table: Table) -> np.ndarray:
    paid = [np.nan_to_num(table.numbers(ours, blank_ok=True)) for ours in ("gain", "loss", "outcome") if ours in table]
    return ~np.any(paid, axis=0)


def _refuse_offers(table: Table) -> None:
    """A free choice always pays. A column that tells which cards did not is the answer to an offer."""
    if not table.unused_names or ("gain" in table and not table.matching("gain", r"^(0([.,]0*)?|na|n/a|)$").any()):
        return
    rows = np.arange(min(len(table), SAMPLE))
    unpaid = _unpaid(table)[rows]
    for name in table.unused_names if unpaid.mean() >= 0.05 else []:
        code = table.unused(name, rows).codes
        cards, idle = np.bincount(code), np.bincount(code, unpaid)
        passes = idle == cards
        if len(cards) <= 3 and (~passes).sum() == 1 and cards[passes].sum() >= max(2, 0.6 * unpaid.sum()):
            table.refuse(
                np.pad(passes[code], (0, len(table) - len(code))),
                f"nothing is paid when {name} is as in this row, so decks may be offered and not chosen. For the "
                f"play-or-pass task, give {spell_column('deck', table.name('choice'))} and "
                f"{spell_column('play', name)}, and no choice. If not, give {spell_ignore(name)}.",
            )


def _refuse_sorted(table: Table) -> None:
    if table.values["key"].max() < 0:
        run, choice = table.values["run"], table.values["choice"]
        stretches = np.bincount(run[starts(run, choice)])
        falls = np.bincount(run[1:], (choice[1:] < choice[:-1]) & (run[1:] == run[:-1]), len(stretches))
        by_deck = (stretches == 4) & (falls == 0) & (np.bincount(run) >= 40)
        table.refuse(
            by_deck[run] & (by_deck.mean() > 0.5),
            "the rows are sorted by deck, and nothing numbers the trials. Restore the order played, or name a "
            f"column that gives it with {spell_column('order')}.",
        )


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

    table.values["play"] = play.astype(np.int64)
    payoffs(table, blank_ok=passed)
    table.refuse(
        (table.values["play"] == 0) & (table.values["gain"] != table.values["loss"]),
        "which is a pass, yet the row has an outcome. Code a play as 1, and give a pass the outcome 0.",
        "play",
    )
    table.values["deck"] = _decks(table, "deck", table.values["gain"])
    check_and_convert(table, "deck")
    table.values["outcome"] = table.values["gain"] - table.values["loss"]
    return table.frame("deck", "play", "outcome")


def _decks(table: Table, ours: str, gain: np.ndarray) -> np.ndarray:
    column = table.columns[ours].translated(deck_code)
    code = column.values.astype(np.int64)[column.codes]
    first = table.options["first_deck"]
    if first != 0 and {*column.values} <= {1, 2, 3, 4} and (code == 4).any():
        return code
    from_zero = _counts_from_zero(table, ours, code, gain) if first is None else np.full(len(code), first == 0)
    deck = np.where(code > LETTER, code - LETTER, code + from_zero)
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
    unsure = ~has_four & ~from_zero & (code > 0) & (code < LETTER)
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


def _deck_size(table: Table, copies: np.ndarray) -> np.ndarray | None:
    """For each row, the cards that its decks hold: from a column, or where too many stop at one count for chance."""
    run = table.values["run"]
    cell = run * 4 + (table.values["choice"] - 1)
    drawn = np.bincount(cell, minlength=4 * len(copies)).reshape(-1, 4)
    most = drawn.max(axis=1)
    if "deck_size" in table:
        size = table.counts("deck_size", blank_ok=True).astype(float)
        table.refuse(starts(size) & ~starts(run), "and differs within this session. Correct it.", "deck_size")
        table.refuse(
            (size >= 0) & (size < most[run]), "yet a deck deals more cards. Raise it, or leave it blank.", "deck_size"
        )
        return np.where(size < 0, np.nan, size)
    if "deck_size" in table.options["columns"]:
        return None
    # A deck whose last card is among the session's last few is no sign of a limit.
    last = np.zeros(drawn.shape, dtype=np.int64)
    last.ravel()[cell] = np.arange(len(cell))
    early = np.bincount(drawn[(last.max(axis=1, keepdims=True) - last >= 3) & ~copies[:, None]], minlength=100)
    size = np.full(len(most), np.nan)
    for limit in DECK_SIZES:
        reach = most == limit
        hits, near = int(early[limit]), int(early[limit - 3 : limit + 4].sum())
        if 3 * hits > near and _by_chance(hits, near) < 1e-4 and reach.any():
            size[reach | (most.max() == limit) & np.isnan(size)] = limit
            table.notes.append(
                f"Decks hold {limit} cards, and an empty one leaves the choice, for those who stop at just that "
                f"many: {table.people(reach[run])}. For no limit, give {spell_column('deck_size', '')}."
            )
        elif most.max() == limit and reach.sum() > max(int((most == limit - 1).sum()), int(limit != 60)):
            table.notes.append(
                f"Some stop at exactly {limit} cards from one deck, which may be chance. If decks hold {limit} "
                f"cards, give deck_size={limit} (--set deck_size={limit}): {table.people(reach[run])}."
            )
    return None if np.isnan(size).all() else size[run]


def _by_chance(hits: int, near: int) -> float:
    """The chance that at least `hits` of `near` counts fall on one of seven neighbouring values."""
    ways = [
        lgamma(near + 1) - lgamma(k + 1) - lgamma(near - k + 1) + (near - k) * log(6) for k in range(hits, near + 1)
    ]
    return sum(exp(way - near * log(7)) for way in ways)


def _note_twins(table: Table) -> np.ndarray:
    """Two long sessions with the same choices are one entered twice, unless they hardly vary. True for copies."""
    choice, first = table.values["choice"], starts(table.values["run"])
    at, position = np.flatnonzero(first), positions(first)
    weights = np.random.default_rng(0).integers(2**62, size=position.max() + 1)
    varied = np.add.reduceat(starts(choice), at, dtype=int) >= 20
    prints = pd.Series(np.add.reduceat(choice * weights[position], at), index=at)
    twins = prints[prints.duplicated(keep=False) & varied]
    if len(twins):
        subject = table.labels["subject"]
        names = pd.Series(subject.values[subject.codes[twins.index]]).groupby(twins.to_numpy(), sort=False)
        groups = listing(" = ".join(group.iloc[:4]) for _, group in names)
        table.notes.append(f"Kept sessions with identical choices, which may be copies: {groups}.")
    return prints.duplicated().to_numpy() & varied

"""Each card's gain and loss, checked against the totals that the file keeps."""

import re

import numpy as np

from riskjax.io.clocks import numbers
from riskjax.io.layouts import NET, plain
from riskjax.io.options import spell, spell_column, spell_ignore
from riskjax.io.order import number_trials
from riskjax.io.runs import pairs, run_mean, start_over, starts
from riskjax.io.table import SAMPLE, Table

BANK = 2000
_TOTAL = r"total|bank|balance|cum|score|money|cash|capital|credit"


def _amounts(table: Table, blank_ok: bool | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gains and the sizes of losses, in the file's unit."""
    if "outcome" in table:
        net = _by_card(table, "outcome", np.nan_to_num(table.numbers("outcome", blank_ok=blank_ok, whole=True)))
        return np.maximum(net, 0), np.maximum(-net, 0)
    gain = np.nan_to_num(table.numbers("gain", blank_ok=blank_ok, whole=True), copy=False)
    table.refuse(gain < 0, "but a gain cannot be negative. Put losses in a column of their own.", "gain")
    return _by_card(table, "gain", gain), _by_card(table, "loss", _losses(table, blank_ok))


def _losses(table: Table, blank_ok: bool | np.ndarray) -> np.ndarray:
    loss = table.numbers("loss", blank_ok=True, whole=True)
    if (blank := np.isnan(loss) & ~np.asarray(blank_ok)).any():
        # Some labs leave the cell empty when nothing is lost. Then the column has losses and no zeros.
        meant = table.in_file(np.abs(loss) > 0) & ~table.in_file(loss == 0)
        table.refuse(blank & ~meant, "not a number. Fill it in, with 0 if nothing was lost.", "loss")
        table.note(blank, "Took a blank loss for 0 in {rows}")
    loss[np.isnan(loss)] = 0
    if "fee_flag" in table:
        loss = np.where(table.matching("fee_flag", "^0$"), 0.0, loss)
    if (loss < 0).any():
        if table.options["loss_sign"] is None and (loss > 0).any():
            negative = run_mean(table, (loss < 0).astype(float), loss != 0)[table.values["run"]]
            table.refuse(
                np.where(negative >= 0.5, loss > 0, loss < 0),
                "against the sign of this person's other losses. Correct it or, if each is a loss, give "
                f"{spell('loss_sign', 'ignore')}.",
                "loss",
            )
        signs = "have either sign" if (loss > 0).any() else "are negative"
        table.notes.append(f"Losses {signs} in the input, and were taken by their size.")
    return np.abs(loss)


def _running(ours: str, values: np.ndarray, at: np.ndarray) -> np.ndarray:
    """For each run, which starts at `at`, whether the values are a running total."""
    length = np.diff(at, append=len(values))

    def within(steps: np.ndarray) -> np.ndarray:
        steps = np.r_[steps[:1], steps]
        steps[at] = 0
        return np.add.reduceat(steps, at, dtype=steps.dtype if steps.dtype.kind == "f" else np.int32)

    if length.max() < 6:
        return np.zeros(len(at), dtype=bool)
    if ours == "outcome":  # a card's outcome is as large as its change from the last; a bank is far larger
        moved, size = within(np.abs(np.diff(values))), np.add.reduceat(np.abs(values), at)
        spread = np.maximum.reduceat(values, at) - np.minimum.reduceat(values, at)
        return (length >= 20) & (moved < 0.4 * size) & (spread * length > 4 * moved)
    if not (steady := within(values[1:] < values[:-1]) == 0).any():
        return steady
    rises = within(values[1:] > values[:-1])
    if ours == "gain":
        return steady & (length >= 6) & (rises >= np.maximum(0.4 * length, 5))
    return steady & (rises >= 2) & (np.add.reduceat(values > 0, at, dtype=np.int32) >= rises + 5)


def _by_card(table: Table, ours: str, values: np.ndarray) -> np.ndarray:
    """The values, or their differences in the sessions where they are a running total."""
    run, first = table.values["run"], starts(table.values["run"])
    at = np.flatnonzero(first)
    running, file = _running(ours, values, at), table.values["file"][at]
    if not running.any():
        return values
    # A session with too few losses to tell goes with the rest of its file.
    mostly = (np.bincount(file, running) >= 0.5 * np.bincount(file))[file]
    falls = np.logical_or.reduceat(np.r_[False, values[1:] < values[:-1]] & ~first, at)
    running = (mostly if ours == "outcome" else running | mostly & ~falls)[run]
    if not running.any():
        return values
    card = np.round(np.diff(values, prepend=0), 10)
    opening, largest = values[first & running], card[running & ~first].max()
    banks = [bank for bank in (0, BANK) if 0 <= np.median(opening) - bank <= 1.5 * largest]
    unknown = np.r_[False, np.diff(table.values["trial"]) > 1] & ~first if banks else first
    table.refuse(
        running & unknown,
        "a running total, and the total before this card is not known. Name a column with each card's own amount: "
        f"{spell_column(ours)}.",
        ours,
    )
    who = "" if running.all() else f" for {table.people(running)}"
    table.notes.append(f"{table.name(ours)} is a running total{who}, so its differences were taken.")
    return np.where(running, np.where(first, values - banks[0], card), values)


def _check_totals(table: Table) -> None:
    """Compare `net` with an unused column of net outcomes or of the bank."""
    for name in list(table.unused_names):
        if plain(name) in NET.split():
            _check_net(table, name)
        elif re.search(_TOTAL, plain(name)) and table.values["key"].max() < 0:
            _check_bank(table, name)


def _check_net(table: Table, name: str) -> None:
    stated, net = numbers(table.unused(name)), table.values["net"]
    wrong = ~np.isclose(stated, net) & ~np.isnan(stated)
    if np.isclose(stated, net).mean() >= 0.5 and not np.isclose(stated, np.abs(net)).all():
        table.refuse(
            wrong,
            f"{name} is not the gain less the loss, as it is in most rows. Correct it, name the right column with "
            f"{spell_column('loss')}, or give {spell_ignore(name)}.",
        )


def _check_bank(table: Table, name: str) -> None:
    """With no trial numbers, the bank is what shows that rows were sorted, or that a session starts over."""
    run, net, total = table.values["run"], table.values["net"], numbers(table.unused(name))
    first, before = starts(run, table.values["part"]), np.round(total - net, 6)
    if np.isnan(total).any() or (~first).sum() < 10:
        return
    follows = np.isclose(before, np.roll(total, 1)) & ~first
    if follows.sum() >= 0.8 * (~first).sum():
        opening = before[first][np.cumsum(first) - 1]
        start_over(table, ~follows & ~first & (before == opening), f"{name} goes back to its first value")
        return
    size = min(len(run), SAMPLE)
    balances = pairs(
        np.tile(run[:size], 2), np.unique(np.r_[before[:size], total[:size].round(6)], return_inverse=True)[1]
    )
    # In any order, each balance but the first is some card's result, as often as it is some card's start.
    unmatched = np.abs(np.bincount(balances, np.repeat([1, -1], size))).sum()
    if unmatched <= 2 * (run[size - 1] + 2) < 0.5 * size:
        table.refuse(
            ~follows & ~first,
            f"{name} adds up only in another order of the rows. Restore the order played, name a column that gives "
            f"it with {spell_column('order')}, or give {spell_ignore(name)}.",
        )


def payoffs(table: Table, blank_ok: bool | np.ndarray) -> None:
    """Set `gain` and `loss`, in the file's unit."""
    gain, loss = _amounts(table, blank_ok)
    table.values.update(gain=gain, loss=loss)
    if table.unused_names:
        runs, table.values["net"] = table.values["run"][-1], gain - loss
        _check_totals(table)
        del table.values["net"]
        if table.values["run"][-1] != runs:
            table.values["trial"][:] = -1
            number_trials(table)

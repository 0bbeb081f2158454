"""The Iowa Gambling Task: free choices among four decks, of which C and D are good."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from riskjax.cohort import NET_ONLY, Cohort
from riskjax.errors import InputError, require_counts
from riskjax.tasks import decks
from riskjax.tasks.task import Columns, Rows, Statistic, Task, block_axis, mean_by, running_total

_NO_LIMIT = np.iinfo(np.int32).max


class Card(NamedTuple):
    """A trial: the deck chosen (0 to 3), then its gain and the size of its loss, divided by `payscale`.

    `empty` has bit d set if deck d had run out; it is None if decks have no limit.
    """

    choice: Any
    gain: Any
    loss: Any
    empty: Any = None

    @property
    def net(self) -> Array:
        return self.gain - self.loss

    @property
    def chosen(self) -> Array:
        """True for the chosen deck, with decks on the first axis."""
        return decks.one_hot(self.choice)


class Schedule(NamedTuple):
    """`size` is each run's number of cards in a deck, where the data give one."""

    cards: Any
    length: Any
    size: Any = None


def require_gain_and_loss(cohort: Cohort, model_name: str) -> None:
    """Refuse net outcomes to a model that weighs a card's gain against its loss."""
    if NET_ONLY in cohort.notes:
        raise InputError(
            f"{model_name} weighs each card's gain against its loss, and these data have only net outcomes. Give "
            "both columns (--column gain=NAME --column loss=NAME), or use a model of net outcomes, such as orl."
        )


@dataclass(frozen=True)
class DeckTask(Task):
    """The settings that both forms of the task share.

    Attributes:
        trials: The length of a simulated session.
        gains, losses: For each deck the sequence that a simulation deals, over and over.
        payscale: Agents see payoffs divided by this. One that is meant for the file's own unit, such as 1 for
            payoffs already divided by 100, has the same effect as the default.
    """

    length = "trials"

    trials: int = 100
    gains: tuple[tuple[float, ...], ...] | None = None
    losses: tuple[tuple[float, ...], ...] | None = None
    payscale: float = 100

    def __post_init__(self) -> None:
        require_counts(trials=self.trials)
        if not (isinstance(self.payscale, int | float) and self.payscale > 0):
            raise InputError(f"payscale is {self.payscale!r}. Give a number above 0.")
        for part in (self.gains, self.losses):
            if part is not None and not (len(part) == 4 and all(isinstance(d, tuple) and d for d in part)):
                raise InputError("gains and losses each need four sequences of cards, one for each deck.")

    def divisor(self, cohort: Cohort) -> float:
        """What the cohort's payoffs are divided by. The reader may have done part of `payscale`'s work."""
        return 100 if any(np.isclose(self.payscale * factor, 100) for factor in cohort.rescaled) else self.payscale

    def cards(self, length: int, divisor: float | None = None) -> np.ndarray:
        """Scaled here and not in XLA, where a fused multiply-add would leave a net of zero slightly off it."""
        return decks.standard_cards(length, self.gains, self.losses) / (divisor or self.payscale)

    def steps(self, schedules: Any) -> int:
        return int(schedules.length.max())

    def begin(self) -> Array:
        return jnp.zeros(4, jnp.int32)


@dataclass(frozen=True)
class Igt(DeckTask):
    """The task with free choice. A deck that has run out cannot be chosen.

    Attributes:
        deck_size: The cards in a deck, for everyone. Without it, a `deck_size` column gives each session's.
    """

    name = "igt"
    score = "good_decks"

    deck_size: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_counts(deck_size=1 if self.deck_size is None else self.deck_size)

    def encode(self, cohort: Cohort) -> tuple[Card, np.ndarray]:
        columns, run = Rows.of(cohort)
        choice = columns["choice"].astype(np.int32) - 1
        empty = None
        if (size := self._size(columns)) is not None:
            taken = [running_total(choice == deck, run) - (choice == deck) for deck in range(4)]
            empty = sum((count >= size).astype(np.int32) << deck for deck, count in enumerate(taken))
            if (beyond := np.flatnonzero(empty >> choice & 1)).size:
                raise InputError(
                    f"{self.describe(cohort, beyond[0])}: a deck deals more than deck_size={size[beyond[0]]} "
                    "cards. Raise deck_size, or leave it unset: a deck_size column can give each study its own."
                )
        divisor = self.divisor(cohort)
        return Card(choice, columns["gain"] / divisor, columns["loss"] / divisor, empty), np.arange(len(run))

    def _size(self, columns: Columns) -> np.ndarray | None:
        """Each row's cards in a deck. A setting that the data's own sizes include is for those sessions alone."""
        if self._sized_by_data(columns):
            return np.nan_to_num(columns["deck_size"], nan=_NO_LIMIT).astype(np.int32)
        return None if self.deck_size is None else np.full(len(columns["choice"]), self.deck_size)

    def _sized_by_data(self, columns: Columns) -> bool:
        return "deck_size" in columns and (self.deck_size is None or self.deck_size in columns["deck_size"])

    def chance(self, trials: Card) -> np.ndarray:
        empty = np.zeros_like(trials.choice) if trials.empty is None else trials.empty
        return -np.log(4.0 - np.bitwise_count(empty).astype(float))

    def decode(self, trials: Card, run: np.ndarray, schedules: Schedule) -> Rows:
        gain, loss = (np.round(part.astype(float) * self.payscale, 2) for part in (trials.gain, trials.loss))
        columns = {"choice": trials.choice + 1, "gain": gain, "loss": loss}
        if schedules.size is not None:
            columns["deck_size"] = np.where(schedules.size < _NO_LIMIT, schedules.size, np.nan)[run]
        return Rows(columns, run)

    def schedules(self, rng: np.random.Generator, runs: int) -> Schedule:
        if self.deck_size is not None and self.trials > 4 * self.deck_size:
            raise InputError(f"Four decks of {self.deck_size} cards cannot last {self.trials} trials.")
        cards = self.cards(self.trials)
        return Schedule(np.broadcast_to(cards, (runs, *cards.shape)), np.full(runs, self.trials))

    def replay(self, rng: np.random.Generator, cohort: Cohort) -> Schedule:
        columns, run = Rows.of(cohort)
        length = np.bincount(run)
        payoffs = np.stack([columns["gain"], columns["loss"]]) / self.divisor(cohort)
        unseen = self.cards(int(length.max()), self.divisor(cohort))
        cards = decks.replayed_cards(rng, run, columns["choice"] - 1, payoffs, unseen, len(length))
        size = self._size(columns) if self._sized_by_data(columns) else None
        return Schedule(cards, length, None if size is None else size[np.cumsum(length) - 1])

    def present(self, schedule: Schedule, state: Array) -> tuple[Card, Array]:
        size = self.deck_size if schedule.size is None else schedule.size
        empty = None if size is None else jnp.sum((state >= size) << jnp.arange(4))
        return Card(0, 0.0, 0.0, empty), sum(state[deck] for deck in range(4)) < schedule.length

    def respond(self, schedule: Schedule, state: Array, trial: Card) -> tuple[Array, Card]:
        gain, loss = schedule.cards[:, trial.choice, decks.pick(state, trial.choice)]
        return state + trial.chosen, trial._replace(gain=gain, loss=loss)

    def scores(self, rows: Rows, runs: int) -> Columns:
        good = rows.columns["choice"] >= 3
        net_score = np.bincount(rows.run, 2 * good - 1, runs).astype(int)
        return {"good_decks": mean_by(rows.run, good, runs), "net_score": net_score}

    def statistics(self, rows: Rows, block: int) -> list[Statistic]:
        choice, (axis, x) = rows.columns["choice"], block_axis(rows, block)
        shares = [
            Statistic(f"deck {name}", axis, x, choice == deck, rows.run) for deck, name in enumerate(decks.DECKS, 1)
        ]
        followed, stayed = rows.run[1:] == rows.run[:-1], choice[1:] == choice[:-1]
        won = (rows.columns["gain"] >= rows.columns["loss"])[:-1]
        reactions = [
            Statistic(name, axis, x[1:][after], value[after], rows.run[1:][after])
            for name, after, value in (
                ("win-stay", followed & won, stayed),
                ("lose-shift", followed & ~won, ~stayed),
            )
        ]
        return shares + reactions

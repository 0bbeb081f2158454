"""The Iowa Gambling Task: free choices among four decks, of which C and D are good."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from riskjax.cohort import Cohort
from riskjax.errors import InputError, require_counts
from riskjax.tasks import decks
from riskjax.tasks.task import Columns, Rows, Statistic, Task, block_axis, mean_by, running_total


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
    cards: Any
    length: Any


@dataclass(frozen=True)
class DeckTask(Task):
    """The settings that both forms of the task share.

    Attributes:
        trials: The length of a simulated session.
        gains, losses: For each deck the sequence that a simulation deals, over and over.
        payscale: Agents see payoffs divided by this.
    """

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

    def cards(self, length: int) -> np.ndarray:
        """Scaled here and not in XLA, where a fused multiply-add would leave a net of zero slightly off it."""
        return decks.standard_cards(length, self.gains, self.losses) / self.payscale

    def steps(self, schedules: Any) -> int:
        return int(schedules.length.max())

    def begin(self) -> Array:
        return jnp.zeros(4, jnp.int32)


@dataclass(frozen=True)
class Igt(DeckTask):
    """The task with free choice. With `deck_size` set, a deck that has run out cannot be chosen."""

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
        if self.deck_size is not None:
            taken = [running_total(choice == deck, run) - (choice == deck) for deck in range(4)]
            empty = sum((count >= self.deck_size).astype(np.int32) << deck for deck, count in enumerate(taken))
            if (beyond := np.flatnonzero(empty >> choice & 1)).size:
                raise InputError(
                    f"{self.describe(cohort, beyond[0])}: a deck deals more than deck_size={self.deck_size} "
                    "cards. Raise deck_size, or leave it unset."
                )
        card = Card(choice, columns["gain"] / self.payscale, columns["loss"] / self.payscale, empty)
        return card, np.arange(len(run))

    def chance(self, trials: Card) -> np.ndarray:
        empty = np.zeros_like(trials.choice) if trials.empty is None else trials.empty
        return -np.log(4.0 - np.bitwise_count(empty).astype(float))

    def decode(self, trials: Card, run: np.ndarray, schedules: Schedule) -> Rows:
        gain, loss = (np.round(part.astype(float) * self.payscale, 2) for part in (trials.gain, trials.loss))
        return Rows({"choice": trials.choice + 1, "gain": gain, "loss": loss}, run)

    def schedules(self, rng: np.random.Generator, runs: int) -> Schedule:
        if self.deck_size is not None and self.trials > 4 * self.deck_size:
            raise InputError(f"Four decks of {self.deck_size} cards cannot last {self.trials} trials.")
        cards = self.cards(self.trials)
        return Schedule(np.broadcast_to(cards, (runs, *cards.shape)), np.full(runs, self.trials))

    def replay(self, rng: np.random.Generator, cohort: Cohort) -> Schedule:
        columns, run = Rows.of(cohort)
        length = np.bincount(run)
        payoffs = np.stack([columns["gain"], columns["loss"]]) / self.payscale
        unseen = self.cards(int(length.max()))
        return Schedule(decks.replayed_cards(rng, run, columns["choice"] - 1, payoffs, unseen, len(length)), length)

    def present(self, schedule: Schedule, state: Array) -> tuple[Card, Array]:
        empty = None if self.deck_size is None else jnp.sum((state >= self.deck_size) << jnp.arange(4))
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

"""The play-or-pass Iowa Gambling Task: the task offers a deck, and the person plays it or passes."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from riskjax.cohort import Cohort
from riskjax.tasks import decks
from riskjax.tasks.igt import DeckTask
from riskjax.tasks.task import Columns, Rows, Statistic, block_axis, mean_by


class Offer(NamedTuple):
    """A trial: the deck offered (0 to 3), 1 for play or 0 for pass, and the net outcome over `payscale`."""

    deck: Any
    choice: Any
    net: Any


class Schedule(NamedTuple):
    offers: Any
    cards: Any
    length: Any


@dataclass(frozen=True)
class PlayPass(DeckTask):
    """A simulation offers each deck equally often, in random order. A pass uses up no card."""

    name = "play_pass"
    score = "good_decks"

    trials: int = 120

    def encode(self, cohort: Cohort) -> tuple[Offer, np.ndarray]:
        columns, run = Rows.of(cohort)
        deck, play = columns["deck"].astype(np.int32) - 1, columns["play"].astype(np.int32)
        return Offer(deck, play, columns["outcome"] / self.divisor(cohort)), np.arange(len(run))

    def decode(self, trials: Offer, run: np.ndarray, schedules: Schedule) -> Rows:
        outcome = np.round(trials.net.astype(float) * self.payscale, 2)
        return Rows({"deck": trials.deck + 1, "play": trials.choice, "outcome": outcome}, run)

    def _net_cards(self, length: int, divisor: float | None = None) -> np.ndarray:
        gains, losses = self.cards(length, divisor)
        return (gains - losses)[None]

    def schedules(self, rng: np.random.Generator, runs: int) -> Schedule:
        offers = rng.permuted(np.tile(np.arange(self.trials) % 4, (runs, 1)), axis=1)
        return Schedule(offers, np.tile(self._net_cards(self.trials), (runs, 1, 1, 1)), np.full(runs, self.trials))

    def replay(self, rng: np.random.Generator, cohort: Cohort) -> Schedule:
        rows = Rows.of(cohort)
        length, deck, played = np.bincount(rows.run), rows.columns["deck"] - 1, rows.columns["play"] == 1
        offers = np.zeros((len(length), length.max()), int)
        offers[rows.run, rows.position] = deck
        outcomes, unseen = (
            rows.columns["outcome"][None, played] / self.divisor(cohort),
            self._net_cards(int(length.max()), self.divisor(cohort)),
        )
        cards = decks.replayed_cards(rng, rows.run[played], deck[played], outcomes, unseen, len(length))
        return Schedule(offers, cards, length)

    def begin(self) -> Any:
        return jnp.int32(0), super().begin()

    def present(self, schedule: Schedule, state: Any) -> tuple[Offer, Array]:
        step, _ = state
        return Offer(schedule.offers[step], 0, 0.0), step < schedule.length

    def respond(self, schedule: Schedule, state: Any, trial: Offer) -> tuple[Any, Offer]:
        step, drawn = state
        net = trial.choice * schedule.cards[0, trial.deck, decks.pick(drawn, trial.deck)]
        return (step + 1, drawn + trial.choice * decks.one_hot(trial.deck)), trial._replace(net=net)

    def scores(self, rows: Rows, runs: int) -> Columns:
        """`good_decks` is the share of plays that were on good decks."""
        good, played = rows.columns["deck"] >= 3, rows.columns["play"] == 1
        return {
            "good_decks": mean_by(rows.run[played], good[played], runs),
            "net_score": np.bincount(rows.run[played], 2 * good[played] - 1, runs).astype(int),
            "play_good": mean_by(rows.run[good], played[good], runs),
            "play_bad": mean_by(rows.run[~good], played[~good], runs),
        }

    def statistics(self, rows: Rows, block: int) -> list[Statistic]:
        (axis, x), play = block_axis(rows, block), rows.columns["play"]
        offers = {name: rows.columns["deck"] == deck for deck, name in enumerate(decks.DECKS, 1)}
        return [Statistic(f"play deck {name}", axis, x[of], play[of], rows.run[of]) for name, of in offers.items()]

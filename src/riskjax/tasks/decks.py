"""Four decks of cards, as both forms of the Iowa Gambling Task deal them."""

import jax.numpy as jnp
import numpy as np
from jax import Array

DECKS = "ABCD"

_GAINS = ((100,), (100,), (50,), (50,))
_LOSSES = (
    (0, 0, 150, 0, 300, 0, 200, 0, 250, 350),
    (0, 0, 0, 0, 0, 0, 0, 0, 1250, 0),
    (0, 0, 50, 0, 25, 0, 75, 0, 50, 50),
    (0, 0, 0, 0, 0, 0, 0, 0, 0, 250),
)


def one_hot(deck: Array) -> Array:
    """True at `deck` along a new first axis of four."""
    return jnp.arange(4).reshape(4, *(1,) * jnp.ndim(deck)) == deck


def pick(values: Array, deck: Array) -> Array:
    """`values[deck]` along the first axis. Selecting vectorises over people, and indexing does not."""
    first_pair = jnp.where(deck == 0, values[0], values[1])
    return jnp.where(deck < 2, first_pair, jnp.where(deck == 2, values[2], values[3]))


def standard_cards(
    length: int, gains: tuple[tuple[float, ...], ...] | None, losses: tuple[tuple[float, ...], ...] | None
) -> np.ndarray:
    """[gain or loss, deck, card]: each deck's sequence, repeated to `length`."""
    sequences = (gains or _GAINS, losses or _LOSSES)
    return np.abs([[np.resize(np.array(deck, float), length) for deck in part] for part in sequences])


def cards_drawn(run: np.ndarray, deck: np.ndarray) -> np.ndarray:
    """How many cards its run had already taken from each row's deck."""
    order = np.lexsort((deck, run))
    key = (run * 4 + deck)[order]
    drawn = np.empty(len(run), int)
    drawn[order] = np.arange(len(run)) - np.searchsorted(key, key)
    return drawn


def replayed_cards(
    rng: np.random.Generator,
    run: np.ndarray,
    deck: np.ndarray,
    payoffs: np.ndarray,
    unseen: np.ndarray,
    runs: int,
) -> np.ndarray:
    """[run, payoff, deck, card]: a run's own cards, then cards that others drew at that position.

    Past the deepest card seen a deck starts again, after whole rounds of ten, so it keeps its mean and its losses.
    `payoffs` is [payoff, row]. A deck that nobody drew from deals `unseen` [payoff, deck, card].
    """
    length = unseen.shape[-1]
    cards = np.tile(unseen.astype(np.float32), (runs, 1, 1, 1))
    position = cards_drawn(run, deck)
    for one in np.unique(deck):
        rows = np.flatnonzero(deck == one)
        rows = rows[np.argsort(position[rows], kind="stable")]
        counts = np.bincount(position[rows])
        place, seen = np.arange(length), len(counts)
        place[seen:] %= seen - seen % 10 or seen
        donors = (np.cumsum(counts) - counts)[place] + rng.integers(counts[place], size=(runs, length))
        cards[:, :, one] = payoffs[:, rows[donors]].swapaxes(0, 1)
    cards[run, :, deck, position] = payoffs.T
    return cards

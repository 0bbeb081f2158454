"""A whole cohort's trials laid out for one vectorised scan, with people on the last axis.

People are sorted by length and cut into blocks, and each block's trials into chunks. A scan visits the
chunks in turn, so a long session pads only its own block, and a block's state stays in the processor's cache.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from riskjax.agents import scans
from riskjax.agents.agent import Agent
from riskjax.agents.joint import by_task
from riskjax.arrays import spans
from riskjax.cohort import Cohort
from riskjax.errors import InputError
from riskjax.tasks.igt import require_gain_and_loss


class Encoded(NamedTuple):
    """All trials end to end as agents see them; for each, its run, its cohort row and whether it is scored."""

    trials: Any
    run: np.ndarray
    row: np.ndarray
    scored: np.ndarray

    @property
    def parts(self) -> list["Encoded"]:
        """Of each task. Those of a joint model lie end to end, with a plain tuple of their `trials`."""
        each = self.trials if type(self.trials) is tuple else (self.trials,)
        cuts = spans(len(trials.choice) for trials in each)
        return [Encoded(trials, *(part[cut] for part in self[1:])) for trials, cut in zip(each, cuts, strict=True)]

    @property
    def rt(self) -> np.ndarray:
        """Each trial's time, which is infinite in a task that has none."""
        return np.concatenate([getattr(one.trials, "rt", np.full(len(one.run), np.inf)) for one in self.parts])


def require_task(agent: Agent, cohort: Cohort) -> None:
    if cohort.task != agent.task.name:
        raise InputError(
            f"{agent.name} is a model of the {agent.task.name} task, and these are {cohort.task} data. "
            f"`riskjax models` lists the models of each task{'. Give a file for each' * (len(agent.parts) > 1)}."
        )


def encode(agent: Agent, cohort: Cohort) -> Encoded:
    require_task(agent, cohort)
    if len(agent.parts) > 1:
        parts = [encode(one, data) for one, data, _ in by_task(agent, cohort)]
        rows = [cohort.rows_of_task(one.task.name)[own.row] for one, own in zip(agent.parts, parts, strict=True)]
        row, scored = np.concatenate(rows), np.concatenate([own.scored for own in parts])
        return Encoded(tuple(own.trials for own in parts), cohort.run_of_row[row], row, scored)
    if agent.needs_gain_and_loss:
        require_gain_and_loss(cohort, agent.name)
    trials, row = agent.task.encode(cohort)
    run, scored = cohort.run_of_row[row], np.ones(len(row), bool)
    if agent.window is not None:
        scored = (trials.rt >= agent.window[0]) & (trials.rt <= agent.window[1]) & (trials.rt > 0)
        if (unscored := np.flatnonzero(np.bincount(run, scored) == 0)).size:
            where = agent.task.describe(cohort, row[np.searchsorted(run, unscored[0])])
            raise InputError(
                f"{where}: no decision of this block has a time from {agent.window[0]} to {agent.window[1]} s. "
                "Give the times, leave the person out, or fit a model of choices alone."
            )
    return Encoded(trials, run, row, scored)


def chance(agent: Agent, encoded: Encoded) -> np.ndarray:
    """Each run's log-likelihood for someone who chooses at random."""
    return np.bincount(encoded.run, agent.task.chance(encoded.trials) * encoded.scored)


class Chunks(NamedTuple):
    """The order of the scan.

    Attributes:
        block, first: [session, chunk]: whose chunk it is, and whether it opens that block.
        count: [session]: how many are in use. None scans them all.
    """

    block: Any
    first: Any
    count: Any


class Packed(NamedTuple):
    """Trials [session, chunk, trial, column]; slot `n` is column `n // blocks` of block `n % blocks`.

    Padding repeats a real trial, so it is valid input, and is not `scored`.
    """

    trials: Any
    scored: Any


def rounded_up(count: int) -> int:
    """To a number with two significant bits, so that similar cohorts share a compiled program."""
    unit = 1 << max(count.bit_length() - 2, 0)
    return -(-count // unit) * unit


def _fastest_width(longest: np.ndarray, chains: int, multiple: int) -> int:
    """Wide blocks spread a step's overhead; narrow ones stay in cache and pad unequal lengths less."""
    people, widths = len(longest), []
    for lanes in (640, 320, 160):
        blocks = -(-people * chains // lanes)
        widths.append(-(-people // (blocks * multiple)) * multiple)
    return min(widths, key=lambda width: longest[::width].sum() * (width * chains + 40))


def layout(encoded: Encoded, run_of: np.ndarray, chains: int | None, multiple: int) -> tuple[np.ndarray, np.ndarray]:
    """Lay out the runs `run_of` [session, person] (-1 for none) for `chains` at a time; None makes one block.

    Returns the runs [session, block, column], in blocks whose width `multiple` divides, and each person's slot.
    """
    people, needed = run_of.shape[1], np.append(np.bincount(encoded.run), 0)[run_of].max(axis=0)
    order = np.argsort(-needed, kind="stable")
    width = -(-people // multiple) * multiple
    if chains is not None and jax.default_backend() == "cpu":
        width = _fastest_width(needed[order], chains, multiple)
    elif chains is not None:
        # A GPU wants one block, unless a few long sessions would pad everyone else many times over.
        while width > multiple and needed[order][::width].sum() * width > 4 * needed.sum():
            width = -(-width // (2 * multiple)) * multiple
    blocks, rank = -(-people // width), np.argsort(order)
    runs = np.pad(run_of[:, order], ((0, 0), (0, blocks * width - people)), constant_values=-1)
    return runs.reshape(-1, blocks, width), rank % width * blocks + rank // width


def pack(encoded: Encoded, runs: np.ndarray) -> tuple[Chunks, Packed]:
    """One task's trials, for the runs of a `layout`."""
    run_length, blocks = np.bincount(encoded.run, minlength=runs.max() + 1), runs.shape[1]
    length = np.where(runs >= 0, run_length[runs], 0)
    opening = np.where(length > 0, (np.cumsum(run_length) - run_length)[runs], 0)

    longest = length.max(axis=2)
    # Any few people of a cohort get arrays of one shape, and so share a compiled program.
    few = runs[0].size <= 32 and (runs >= 0).sum() < len(run_length)
    room = np.full_like(longest, run_length.max()) if few else longest
    size = min((100, 50, 20), key=lambda size: (-(-room // size) * (size + 2)).sum())
    counts = -(-longest // size)
    block, part = np.zeros((2, len(runs), rounded_up(int((-(-room // size)).sum(axis=1).max()) or 1)), np.int32)
    for session, count in enumerate(counts):
        used = np.repeat(np.arange(blocks), count)
        block[session, : len(used)] = used
        part[session, : len(used)] = np.arange(len(used)) - (np.cumsum(count) - count)[used]
    in_use = np.arange(block.shape[1]) < counts.sum(axis=1)[:, None]

    at = np.arange(len(runs))[:, None], block
    position = (part[..., None] * size + np.arange(size))[..., None]
    length, opening = length[at][:, :, None], opening[at][:, :, None]
    source = opening + np.minimum(position, np.maximum(length - 1, 0))
    scored = (position < length) & in_use[..., None, None] & encoded.scored[source]
    trials = jax.tree.map(lambda x: x[source].astype(jax.dtypes.canonicalize_dtype(x.dtype)), encoded.trials)

    return Chunks(block, part == 0, counts.sum(axis=1).astype(np.int32)), Packed(trials, scored)


def log_likelihood(
    agent: Agent, switches: scans.Values, params: Array, chunks: Chunks, packed: Packed, session: Any
) -> Array:
    """[chain, slot] log-likelihoods of one session, for natural-scale `params` [parameter, chain, slot]."""
    _, chains, count = params.shape
    width = packed.scored.shape[-1]
    chunks, packed = jax.tree.map(jnp.asarray, (chunks, packed))
    by_block = jnp.moveaxis(params.reshape(-1, chains, width, count // width), -1, 0)

    def over_people(function: Any, trial_axis: tuple = ()) -> Any:
        inner = jax.vmap(function, in_axes=-1, out_axes=-1)
        return jax.vmap(inner, in_axes=(-2, -2, *trial_axis) if trial_axis else -2, out_axes=-2)

    start = over_people(partial(scans.start, agent, switches=switches))
    step = partial(scans.step, agent, switches)

    def advance(named: scans.Values, state: Any, trial: Any) -> Any:
        if agent.broadcasts:
            return step(named, state, jax.tree.map(lambda x: x[None], trial))
        return over_people(step, (None,))(named, state, trial)

    def named_values(block: Any) -> dict[str, Array]:
        return dict(zip(agent.names, by_block[block], strict=True))

    def visit(chunk: Any, carry: Any) -> Any:
        state, totals = carry
        block = chunks.block[session, chunk]
        named = named_values(block)
        state = jax.tree.map(partial(jnp.where, chunks.first[session, chunk]), start(named), state)
        trials, scored = jax.tree.map(lambda x: x[session, chunk], (packed.trials, packed.scored[..., None, :]))
        # A GPU launches a loop's body from the host on every turn; unrolled trials fuse into few kernels.
        # A trial with a time is so much work that ten of them would take a minute to compile.
        unroll = 1 if jax.default_backend() == "cpu" else 2 if agent.timed else 10
        zero = jnp.zeros((chains, width), params.dtype)
        state, total = scans.accumulate(partial(advance, named), state, zero, trials, scored, unroll)
        return state, totals.at[block].add(total)

    visits = chunks.block.shape[1] if chunks.count is None else chunks.count[session]
    carry = start(named_values(0)), jnp.zeros_like(by_block[:, 0])
    return jnp.moveaxis(jax.lax.fori_loop(0, visits, visit, carry)[1], 0, -1).reshape(chains, count)

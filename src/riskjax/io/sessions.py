"""Which session came first. Labels say so, or else the order of rows; the alphabet of a folder never does."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from riskjax.errors import InputError, listing
from riskjax.io import dates
from riskjax.io.labels import spelling
from riskjax.io.options import spell

_OF = r"(test|treatment|training|intervention|op|scan|drug|stress)?"
_STAGES = {
    r"follow ?up|fu": 3,
    r"screen(ing)?": -3,
    rf"pr[eä]{_OF}|before|vor(her)?": -1,
    rf"post{_OF}|after|re ?test|nach(her)?": 2,
    r"base(line)?|bl|initial": -2,
    r"mid(dle|point)?|during": 1,
}
_ORDINALS = ("first|one|i", "second|two|ii", "third|three|iii", "fourth|four|iv", "fifth|five|v")
_DAYS = {"h|hr|hour": 1 / 24, "d|day": 1, "w|wk|week": 7, "m|mo|mth|month": 30.4, "y|yr|year": 365}


class _Meaning(NamedTuple):
    stage: int  # 0 if the label names none
    pattern: str
    numbers: list[float]
    days: float | None


@lru_cache(maxsize=4096)
def _meaning(label: str) -> _Meaning:
    if re.fullmatch(r"-?\d+(\.\d+)?", label):
        return _Meaning(0, "#", [float(label)], None)
    text = " ".join(re.findall(r"\d+|[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label).casefold()))
    for number, words in enumerate(_ORDINALS, 1):
        text = re.sub(rf"\b({words}|{number} (st|nd|rd|th))\b", str(number), text)
    stage = next((stage for words, stage in _STAGES.items() if re.search(rf"\b({words})\b", text)), 0)
    numbers = [float(number) for number in re.findall(r"\d+", text)]
    unit = next((days for words, days in _DAYS.items() if re.search(rf"\b({words})s?\b", text)), None)
    days = numbers[0] * unit if unit and len(numbers) == 1 else None
    return _Meaning(-1 if text == "test" else stage, re.sub(r"\d+", "#", text), numbers, days)


def _precedes(one: str, other: str) -> bool:
    """Whether the labels themselves say so. "6 months" may lie on either side of "post"."""
    a, b = _meaning(one), _meaning(other)
    if a.pattern == b.pattern:
        return a.numbers < b.numbers
    if a.days is not None and b.days is not None and min(a.stage, b.stage) >= 0:
        return a.days < b.days
    if a.stage and b.stage:
        return a.stage < b.stage
    return a.stage < 0 or (b.stage == 3 and a.days is None) or (b.stage == 2 and not one)


def _ordered(labels: list[str], witnessed: Iterable[Sequence[str]], together: Iterable[Sequence[str]]) -> list[str]:
    """`witnessed` are people's labels in an order that means something; `together`, those in any order."""
    if len({_meaning(label).pattern for label in labels}) == 1:
        return sorted(labels, key=lambda label: _meaning(label).numbers)
    earlier = {label: [other for other in labels if _precedes(other, label)] for label in labels}

    def is_open(one: str, other: str) -> bool:
        return one not in earlier[other] and other not in earlier[one]

    for sequence in witnessed:
        for one, other in combinations(sequence, 2):
            if is_open(one, other) and _sorted(earlier | {other: [*earlier[other], one]}):
                earlier[other].append(one)
    order = _sorted(earlier) or labels
    for sequence in together:
        if any(is_open(*pair) for pair in pairwise(sorted(sequence, key=order.index))):
            raise InputError(
                f"Nothing says in which order the sessions {listing(sequence)} were played. Name them, earliest "
                f"first, as in {spell('session_order', ','.join(labels[:8]))}."
            )
    return order


def _sorted(earlier: Mapping[str, list[str]]) -> list[str]:
    try:
        return list(TopologicalSorter(earlier).static_order())
    except CycleError:
        return []


def _as_given(labels: list[str], given: str) -> list[str]:
    place = {spelling(label.strip()): at for at, label in enumerate(given.split(","))}
    if missing := [label for label in labels if spelling(label) not in place]:
        raise InputError(f"{spell('session_order', given)} leaves out {listing(missing)}. Name every session.")
    return sorted(labels, key=lambda label: place[spelling(label)])


def _sequences(runs: pd.DataFrame) -> tuple[list[tuple[str, ...]], list[tuple[str, ...]]]:
    """The distinct sequences of labels within a `source`, commonest first, and within a person."""

    def within(*keys: str) -> list[tuple[str, ...]]:
        found: dict[Any, list[str]] = {}
        for *key, label in zip(*(runs[name].tolist() for name in (*keys, "session")), strict=True):
            found.setdefault(tuple(key), []).append(label)
        return pd.Series([tuple(labels) for labels in found.values()]).value_counts().index.tolist()

    return within("subject", "source"), within("subject")


def _place_in_time(runs: pd.DataFrame, labels: list[str], shared: bool) -> pd.Series:
    if len({_meaning(label).pattern for label in labels}) == 1:
        return _places(runs, _ordered(labels, [], []))
    if shared:
        return _places(runs, _ordered(labels, *_sequences(runs)))
    place = np.zeros(len(runs))
    session, source = runs["session"].to_numpy(), runs["source"].to_numpy()
    for rows in runs.groupby("subject").indices.values():
        own = session[rows].tolist()
        order = _ordered(own, [session[rows[source[rows] == one]] for one in {*source[rows]}], [own])
        place[rows] = [order.index(label) for label in own]
    return pd.Series(place, runs.index)


def _places(runs: pd.DataFrame, order: list[str]) -> pd.Series:
    return runs["session"].map({label: at for at, label in enumerate(order)})


def in_order(runs: pd.DataFrame, given: str | None, named: bool, notes: list[str]) -> tuple[list[str], list[str]]:
    """Each run's session, and the sessions, earliest first.

    Labels that people do not share, such as dates, tokens and testing slots, become each person's 1, 2, 3.

    Args:
        runs: `subject`, `session` and `source`, in the order read. That order counts only within a source.
        given: The `session_order` option.
        named: Whether the user named the column, so that labels which several people have are meant.
    """
    labels = runs["session"].unique().tolist()
    if len(labels) == 1:
        return runs["session"].tolist(), labels
    each = runs["subject"].value_counts()
    listed = given not in (None, "dmy", "mdy", "ymd")
    readings = [] if listed else dates.readings(labels, given)
    meant = listed or (named and not readings and 2 * len(labels) <= len(each))
    if each.max() == 1 and not meant:
        notes.append(
            f"Nobody has two sessions, so {listing(labels, 4)} count as one. To keep them apart, give "
            f"{spell('session_order', ','.join(labels[:2]) + ',...' * (len(labels) > 2))}."
        )
        return ["1"] * len(runs), ["1"]
    shared = meant or len(labels) <= each.max() * (1 if readings else 2)
    if given and listed:
        places = [_places(runs, _as_given(labels, given))]
    else:
        places = [_places(runs, sorted(labels, key=moments.__getitem__)) for moments in readings]
        places = places or [_place_in_time(runs, labels, shared)]
    if not shared:
        places = [place.groupby(runs["subject"]).rank(method="first") for place in places]
    if not places[0].equals(places[-1]):
        raise InputError(
            f"The sessions {listing(runs['session'][places[0] != places[-1]].unique(), 4)} may have the day or the "
            f"month first, which changes their order. Give {spell('session_order', 'dmy')} or 'mdy'."
        )
    if shared:
        return runs["session"].tolist(), runs["session"][places[0].sort_values().index].unique().tolist()
    notes.append(f"People do not share the labels {listing(labels, 4)}, so each person's sessions are numbered.")
    return places[0].astype(int).astype(str).tolist(), [str(nth + 1) for nth in range(each.max())]


def file_ranks(pieces: pd.DataFrame, given: str | None) -> np.ndarray:
    """Each piece's place in time, from 0, where its `session` is its file's tag."""
    labels, order = in_order(pieces, given, False, [])
    rank = pd.Series(pd.Index(order).get_indexer(pd.Index(labels)))
    # Two groups' first sessions may be in files of their own, with nothing before either.
    follows = (rank > rank.groupby(pieces["subject"]).transform("min")).groupby(rank).any()
    opens = [not follows[at] and not any(_precedes(one, tag) for one in order[:at]) for at, tag in enumerate(order)]
    return pd.factorize(np.where(np.array(opens)[rank], 0, rank), sort=True)[0]


def tags(paths: list[str], pairs: Iterable[tuple[int, int]]) -> list[str]:
    """For each path, the words in which the `pairs` of files that hold the same person differ."""
    word = rf"(?<!\d)(?:{dates.NUMERIC_DATE})(?!\d)|[^\W\d_]+\d*|\d+"
    words = [re.findall(word, re.sub(r"(?<=[a-z])(?=[A-Z])", " ", path)) for path in paths]
    marked: list[list[tuple[int, str]]] = [list(enumerate(path)) for path in words]
    if len({*map(len, words)}) == 1:
        places = {at for one, other in pairs for at, _ in {*marked[one]} ^ {*marked[other]}}
        return [" ".join(text for at, text in path if at in places) for path in marked]
    differing = {text for one, other in pairs for text in {*words[one]} ^ {*words[other]}}
    return [" ".join(text for text in path if text in differing) for path in words]

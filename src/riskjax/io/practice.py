"""Rows of practice, whichever column marks them."""

import re

import numpy as np

from riskjax.errors import InputError, listing
from riskjax.io.cells import Column
from riskjax.io.labels import spelling
from riskjax.io.options import spell
from riskjax.io.runs import number_runs
from riskjax.io.table import YES, Table

_PRACTICE = r"^prac|^([a-z]+[_. -]?)?practi[cs]e([_. -]?\w+)?$|^(ü|ue)bung"
_NOT_PRACTICE = r"^(no|non|not|post|after|end)[_. -]?prac"
# These may also name a group or a whole session, so they count only where they are the lesser part.
_LIKE_PRACTICE = r"^(train(ing)?|demo|warm[_ -]?up|tutorial|example|familiari[sz]ation)([_. -]?(block|trials?|\d+))?$"


def drop_practice(table: Table) -> None:
    practice = table.matching("practice", f"^({YES})$") | table.matching("screen", r"practi[cs]e")
    practice |= table.matching("phase", r"^prac|practi[cs]e") & ~table.matching("phase", _NOT_PRACTICE)
    if table.options["practice"] is not None:
        practice |= _as_given(table, str(table.options["practice"]))
    in_name = np.array([bool(re.search(r"(?i)(?<![a-z])prac(ti[cs]e)?(?![a-z])", s.stem)) for s in table.sheets])
    if in_name.any() and not in_name.all():
        practice |= (in_name & np.array([sheet.walked for sheet in table.sheets]))[table.values["file"]]
    table.drop(practice, "of practice")

    table.drop(_marked(table, table.labels["session"], by_person=True), "of practice, going by the session")
    if "kind" in table:
        table.drop(_marked(table, table.columns["kind"]), f"of practice, going by {table.name('kind')}")
    for name in table.steady:
        table.drop(_marked(table, table.unused(name)), f"of practice, going by {name}")
    # PsychoPy and E-Prime give a practice loop columns of its own, which are empty in the other rows.
    for name in [name for name in table.unused_names if re.search(r"(?i)^prac.*(this(trial)?n|sample)$", name)]:
        if not (filled := ~table.unused(name).blank()).all():
            table.drop(filled, f"of practice, going by {name}")


def _marked(table: Table, column: Column, by_person: bool = False) -> np.ndarray:
    if not column.has(f"{_PRACTICE}|{_LIKE_PRACTICE}"):
        return np.zeros(len(table), dtype=bool)
    owner = table.labels["subject"].codes if by_person else number_runs(table)
    sure, like = column.matches(_PRACTICE) & ~column.matches(_NOT_PRACTICE), column.matches(_LIKE_PRACTICE)
    share = (np.bincount(owner, sure | like) / np.maximum(np.bincount(owner), 1))[owner]
    # Someone who gave up during practice has nothing else, but a whole group may be called "practice".
    return (sure & (share[sure] < 1).any()) | (like & (share < 0.4))


def _as_given(table: Table, given: str) -> np.ndarray:
    name, _, label = (part.strip() for part in given.partition("="))
    if name not in table.names:
        raise InputError(f"{spell('practice', given)} must be COLUMN=LABEL. The columns are {listing(table.names)}.")
    column = table.unused(name).translated(lambda text: spelling(text) == spelling(label))
    if not (marked := column.values.astype(bool)[column.codes]).any():
        raise InputError(f"{spell('practice', given)}: no row has that label. Check the spelling.")
    return marked

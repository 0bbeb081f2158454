"""Subject ids and session labels, from cells and from file names."""

import re
import unicodedata
from typing import Any

# Text that a spreadsheet would run is written after an apostrophe, and read without it.
FORMULA = r"'*[=+\-@\t\r]"


def as_label(text: str) -> str:
    """Text as typed. Accents take one form, since macOS stores them apart and nobody can see that."""
    return unicodedata.normalize("NFC", text[1:] if re.match("'" + FORMULA, text) else text)


def as_session(text: str) -> str:
    return re.sub(r"^(0|[1-9]\d*)[.,]0+$", r"\1", as_label(text))


def spelling(label: str) -> str:
    """What is left of a label without case, leading zeros, a full stop, and the spaces or dashes between its words."""
    text = unicodedata.normalize("NFKC", as_session(label)).casefold().rstrip(".")
    text = re.sub(r"(?<=[^\W\d])[\s_-]+(?=\w)|(?<=\d)[\s_-]+(?=[^\W\d])", "", text)
    return re.sub(r"(?<![\d.,])0+(?=\d)", "", text)


def respelled(labels: list[str]) -> dict[str, str]:
    """For each label that is another spelling of an earlier one, that one."""
    first: dict[str, str] = {}
    return {label: kept for label in labels if (kept := first.setdefault(spelling(label), label)) != label}


def typed_sessions(labels: list[str]) -> list[Any]:
    """Whole numbers if every label is a plain one, else the text."""
    if all(re.fullmatch(r"0|[1-9][0-9]{0,17}", label) for label in labels):
        return [int(label) for label in labels]
    return labels


def _entity(stem: str, key: str) -> str | None:
    found = re.search(rf"(?:^|_){key}-([^_]+)", stem)
    return found[1] if found else None


def subject_in_name(stem: str) -> str:
    """A BIDS name gives the id as participants.tsv spells it; any other name is the id."""
    label = _entity(stem, "sub")
    return as_label(f"sub-{label}" if label else stem)


def session_in_name(stem: str) -> str:
    return _entity(stem, "ses") or "1"


def run_in_name(stem: str) -> int:
    """The number of a BIDS run, or -1."""
    label = _entity(stem, "run")
    return int(label) if label and label.isdecimal() else -1

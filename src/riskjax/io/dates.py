"""Dates in labels and file names, under each way of reading them."""

import re
from datetime import date

Moment = tuple[int, ...]

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*"
NUMERIC_DATE = r"\d{4}[-/._]\d\d?[-/._]\d\d?|\d\d?[-/._]\d\d?[-/._]\d{4}|\d\d?[-/.]\d\d?[-/.]\d\d"
_NAMED_DATE = (
    rf"(?:(?P<day>\d\d?)(?:st|nd|rd|th)?[\W_]*)?(?P<month>{_MONTH})[\W_]*"
    r"(?:(?P<later_day>\d\d?)(?:st|nd|rd|th)?[\W_]+(?=\d{4}))?(?P<year>\d{4}|\d\d)"
)


def _moment(label: str, order: str) -> Moment | None:
    """Year, month, day and whatever numbers follow, such as a time."""
    if found := re.search(rf"(?<!\d)({NUMERIC_DATE})(?!\d)", label):
        parts = re.findall(r"\d+", found[0])
        order = "ymd" if len(parts[0]) == 4 else order
        year, month, day = (int(parts[order.index(part)]) for part in "ymd")
    elif found := re.search(rf"(?<![a-z\d]){_NAMED_DATE}(?!\d)", label):
        year, month = int(found["year"]), _MONTHS.index(found["month"][:3]) + 1
        day = int(found["day"] or found["later_day"] or 1)
    else:
        return None
    time = [int(number) for number in re.findall(r"\d+", label[found.end() :])]
    if time and (half := re.search(r"[\d ]([ap])m$", label)):
        time[0] = time[0] % 12 + 12 * (half[1] == "p")
    try:
        return *date(year + 2000 * (year < 100), month, day).timetuple()[:3], *time
    except ValueError:
        return None


def readings(labels: list[str], order: str | None = None) -> list[dict[str, Moment]]:
    """Each way in which all labels are dates, day first or month first; none if they are not."""
    found: list[dict[str, Moment]] = []
    for one in [order] if order in ("dmy", "mdy", "ymd") else ["dmy", "mdy"]:
        moments = {}
        for label in labels:
            if (moment := _moment(label.casefold(), one)) is None:
                break
            moments[label] = moment
        else:
            found += [moments] * (moments not in found)
    return found

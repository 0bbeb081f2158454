"""How much one call reads."""

from riskjax.errors import InputError

LIMITS = {"people": 500_000, "rows": 30_000_000, "files": 250_000, "bytes": 2_000_000_000}
MAX_PUMPS = 10_000


def check_limit(what: str, count: int, where: str = "The input") -> None:
    if count > LIMITS[what]:
        raise InputError(f"{where} is past the limit of {LIMITS[what]:,} {what}. Read it in parts.")

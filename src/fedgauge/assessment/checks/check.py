"""What a data check finds."""

from typing import Literal

from scipy import special

from fedgauge.records import Record

Severity = Literal["problem", "caution", "note"]


class Check(Record):
    """A `problem` gives the verdict check_data. `weight` is the columns' share of the gain."""

    kind: str
    severity: Severity
    message: str
    columns: list[str] = []
    weight: float | None = None


class Difference(Record):
    """One trait of the data, in the federation and at this site, as the report shows it."""

    name: str
    federation: str
    site: str
    weight: float | None = None


def at_least(count: float, n: int) -> float:
    """A share that `count` of `n` almost surely exceeds, so that a few cases raise no alarm."""
    return float(special.betaincinv(count, n - count + 1, 0.02)) if count else 0.0


def worst_first(checks: list[Check]) -> list[Check]:
    return sorted(
        checks, key=lambda c: (["problem", "caution", "note"].index(c.severity), -(c.weight or 0))
    )

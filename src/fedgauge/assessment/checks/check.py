"""What a data check finds."""

from typing import Literal, Protocol, Self

from scipy import special

from fedgauge.records import IntArray, Record

Severity = Literal["problem", "caution", "note"]


class Check(Record):
    """`kind` is its code, and `weight` its columns' in the model. A problem gives check_data."""

    kind: str
    severity: Severity
    message: str
    columns: list[str] = []
    weight: float | None = None
    files: list[str] = []
    count: int | None = None  # of `unit`s that the reader left out or reinterpreted
    unit: str = ""
    group: str = ""  # COLUMN=VALUE, if it was found only there
    accepted: bool = False  # a problem that the user overruled


class Difference(Record):
    """One trait of the data, in the federation and at this site, as the report shows it."""

    name: str
    federation: str
    site: str
    weight: float | None = None


class DataChecks(Protocol):
    kinds: tuple[str, ...]  # those that can be a problem

    def within(self, rows: IntArray) -> Self:
        """The same checks on a group of the cases."""

    def alone(self, rows: IntArray) -> Self:
        """The checks as if these were all the cases, and quick enough for each of many periods."""

    def run(self) -> list[Check]: ...

    def differences(self) -> list[Difference]: ...


def share_lower_bound(count: float, n: int) -> float:
    """A share that `count` of `n` almost surely exceeds, so that a few cases raise no alarm."""
    return float(special.betaincinv(count, n - count + 1, 0.02)) if count else 0.0


def worst_first(checks: list[Check]) -> list[Check]:
    return sorted(
        checks, key=lambda c: (["problem", "caution", "note"].index(c.severity), -(c.weight or 0))
    )

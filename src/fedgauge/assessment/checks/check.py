"""What the data checks of tables and of images have in common."""

from typing import Protocol

from scipy import special

from fedgauge.messages import Message
from fedgauge.records import IntArray, Record


class Difference(Record):
    """One trait of the data, at the source and at this site, as the report shows it."""

    name: str
    federation: str
    site: str
    weight: float | None = None


class DataChecks(Protocol):
    """The data checks of some cases. In the methods, `rows` are positions among those cases."""

    def subset(self, rows: IntArray) -> "DataChecks":
        """The checks of some of the cases, as if those were all."""

    def unreadable(self) -> list[Message]:
        """The files that could not be read. They are no cases, so they are in no subset."""

    def usable_rows(self) -> tuple[IntArray, list[Message]]:
        """The rows that the model can be used on, and why the others are left out."""

    def run(self, labels: IntArray) -> list[Message]:
        """The findings, worst first. `labels` has -1 where a label is unknown."""

    def problems_within(self, rows: IntArray) -> list[Message]:
        """The problems of some of the cases that show only in comparison with the rest."""

    def differences(self) -> list[Difference]:
        """The main traits of the data, at the source and here."""


def share_lower_bound(count: float, n: int) -> float:
    """A one-sided 98% lower bound for `count` out of `n`, so that a few cases raise no alarm."""
    return float(special.betaincinv(count, n - count + 1, 0.02)) if count else 0.0

"""What the data checks of tables and of images have in common."""

from typing import Protocol, Self

from scipy import special

from fedgauge.messages import Message
from fedgauge.records import IntArray, Record

DOUBT = 0.02
"""The chance, at most, that sampling alone takes a proportion over a check's limit."""

FEWEST_VALUES = 20
"""Fewer values than this do not show how a column is distributed."""


class Difference(Record):
    """One trait of the data, at the source and at this site, as the report shows it."""

    name: str
    federation: str
    site: str
    weight: float | None = None


class DataChecks(Protocol):
    """The data checks of some cases. In the methods, `rows` are positions among those cases."""

    def subset(self, rows: IntArray) -> Self:
        """The checks of some of the cases, as if those were all."""

    def usable_rows(self) -> tuple[IntArray, list[Message]]:
        """The rows that the model can be used on, and why the others are left out."""

    def run(self, labels: IntArray) -> list[Message]:
        """What the checks find, worst first. `labels` has -1 where a label is unknown."""

    def since(self, earlier: Self, rows_per_patient: float) -> Self:
        """These checks, which then compare the cases with the site's `earlier` ones too."""
        return self

    def unreadable(self) -> list[Message]:
        """The files that could not be read. They are no cases, so they are in no subset."""
        return []

    def problems_within(self, rows: IntArray) -> list[Message]:
        """The problems of some of the cases that show only in comparison with the rest."""
        return []

    def differences(self) -> list[Difference]:
        """The main traits of the data, at the source and here."""
        return []


def share_lower_bound(count: float, n: float, doubt: float = DOUBT) -> float:
    """A one-sided lower bound for `count` out of `n`, so that a few cases raise no alarm."""
    return float(special.betaincinv(count, n - count + 1, doubt)) if count else 0.0


def about_column(code: str, column: str, text: str, *, broken: bool) -> Message:
    """A problem or a caution. `text` continues the sentence that begins with the column's name."""
    return Message(code, f'Column "{column}" {text}', "problem" if broken else "caution", (column,))

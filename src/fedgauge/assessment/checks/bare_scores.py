"""The data checks of scores that have no table of predictors to be compared with."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fedgauge.assessment.checks import scores
from fedgauge.assessment.checks.check import DataChecks, Difference
from fedgauge.assessment.checks.defaults import piles
from fedgauge.estimators.risk.sketch import row_hashes
from fedgauge.messages import Message, worst_first
from fedgauge.records import BoolArray, FloatArray, IntArray

_CERTAIN = 0.99  # a classifier's rounded outputs are often identical where it is this sure


class NoChecks(DataChecks):
    """The checks of cases that hold nothing to check. See `DataChecks`."""

    def __init__(self, n: int) -> None:
        self.n = n

    def subset(self, rows: IntArray) -> "NoChecks":
        return NoChecks(len(rows))

    def usable_rows(self) -> tuple[IntArray, list[Message]]:
        return np.arange(self.n), []

    def run(self, labels: IntArray) -> list[Message]:
        return []


class BareScoreChecks(NoChecks):
    """The checks of one column of scores, with NaN where missing, that has no release."""

    def __init__(self, name: str, values: FloatArray) -> None:
        self.name = name
        self.values = values

    def subset(self, rows: IntArray) -> "BareScoreChecks":
        return BareScoreChecks(self.name, self.values[rows])

    def usable_rows(self) -> tuple[IntArray, list[Message]]:
        return scores.scored_rows(np.isfinite(self.values), self.name)

    def run(self, labels: IntArray) -> list[Message]:
        return worst_first(scores.faults(self.name, self.values, labels))[:1]


class ClassScoreChecks(NoChecks):
    """The checks of a classifier's scores, of shape (n_cases, n_classes).

    `not_probabilities` marks the rows that should be probabilities and are not.
    """

    def __init__(self, name: str, values: FloatArray, not_probabilities: BoolArray) -> None:
        self.name = name
        self.values = values
        self.not_probabilities = not_probabilities

    def subset(self, rows: IntArray) -> "ClassScoreChecks":
        return ClassScoreChecks(self.name, self.values[rows], self.not_probabilities[rows])

    def usable_rows(self) -> tuple[IntArray, list[Message]]:
        return scores.scored_rows(np.isfinite(self.values.sum(axis=1)), self.name)

    def run(self, labels: IntArray) -> list[Message]:
        return list(self._faults())[:1]

    def _faults(self) -> Iterator[Message]:
        n = len(self.values)
        wrong = int(self.not_probabilities.sum())
        if wrong:
            text = (
                f"In {wrong:,} of {n:,} rows the scores are not probabilities that sum to 1. Check "
                "for a code for unknown, another scale, or a class that is left out."
            )
            yield Message("scale", text, "problem", (self.name,))
        is_certain = (self.values.max(axis=1) >= _CERTAIN) & (self.values.min(axis=1) >= 0)
        is_certain &= self.values.max(axis=1) <= 1
        counts = np.sort(np.unique(row_hashes(self.values[~is_certain]), return_counts=True)[1])
        if found := piles(np.pad(counts, 1), n):
            largest = counts[found[-1] - 1]
            text = (
                f"{largest / n:.0%} of the rows have exactly the same scores, which looks like a "
                "default for cases that were not scored. Empty those cells."
            )
            yield Message("pile_up", text, "problem", (self.name,))


@dataclass(frozen=True)
class WithImages(DataChecks):
    """The checks of a table's `rows`, together with those of each row's image."""

    rows: DataChecks
    images: DataChecks

    def subset(self, rows: IntArray) -> Self:
        return replace(self, rows=self.rows.subset(rows), images=self.images.subset(rows))

    def since(self, earlier: Self, rows_per_patient: float) -> Self:
        return replace(self, rows=self.rows.since(earlier.rows, rows_per_patient))

    def unreadable(self) -> list[Message]:
        return self.images.unreadable()

    def usable_rows(self) -> tuple[IntArray, list[Message]]:
        return self.rows.usable_rows()

    def run(self, labels: IntArray) -> list[Message]:
        return worst_first([*self.rows.run(labels), *self.images.run(labels)])

    def problems_within(self, rows: IntArray) -> list[Message]:
        return self.images.problems_within(rows)

    def differences(self) -> list[Difference]:
        return [*self.images.differences(), *self.rows.differences()]

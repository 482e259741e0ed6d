"""A model's decisions beside the outcomes, known or expected: what a metric is computed from."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedgauge.patients import Patients
from fedgauge.records import BoolArray, FloatArray, IntArray
from fedgauge.scores import Decisions, Rows


@dataclass(frozen=True)
class Sample:
    """The decisions and outcomes of the same cases.

    Attributes
    ----------
    decisions : Decisions
    outcomes : ndarray of shape (n_cases,) or (n_cases, n_classes)
        Labels as integers; or probabilities of class 1; or a probability for each class.
    patients : Patients or None
        Sampling errors are clustered by these. None means that every case is its own patient.
    min_cell : float
        A proportion of fewer cases than this is withheld, as NaN.
    """

    decisions: Decisions
    outcomes: IntArray | FloatArray
    patients: Patients | None = None
    min_cell: float = 1e-9

    @property
    def n(self) -> int:
        """The number of cases."""
        return len(self.outcomes)

    def cases(self, rows: Rows) -> "Sample":
        """The sample of some of the cases."""
        patients = None if self.patients is None else self.patients.cases(rows)
        return Sample(self.decisions.cases(rows), self.outcomes[rows], patients, self.min_cell)

    def predicted_as(self, c: int) -> BoolArray:
        """Whether each case is predicted to be of class `c`."""
        return np.asarray(self.decisions.predicted == c)

    def probability(self, c: int) -> FloatArray:
        """Each case's probability of being of class `c`, which is 0 or 1 for a label."""
        if self.outcomes.dtype.kind != "f":
            return np.asarray(self.outcomes == c, dtype=np.float64)
        if self.outcomes.ndim == 2:
            return np.asarray(self.outcomes[:, c])
        return np.asarray(self.outcomes if c else 1 - self.outcomes)

    @cached_property
    def events(self) -> FloatArray:
        """Each case's probability of being of the positive class."""
        return self.probability(self.decisions.positive)

    def probability_correct(self) -> FloatArray:
        """Each case's probability of being of the class that was predicted for it."""
        predicted = self.decisions.predicted
        if self.outcomes.dtype.kind != "f":
            return np.asarray(self.outcomes == predicted, dtype=np.float64)
        if self.outcomes.ndim == 2:
            return np.asarray(self.outcomes[np.arange(self.n), predicted])
        return np.where(predicted, self.outcomes, 1 - self.outcomes)

    @cached_property
    def flag_table(self) -> FloatArray:
        """The 2 × 2 table of cases, indexed by [is positive, is flagged]."""
        flagged = self.decisions.flagged
        n_flagged = np.count_nonzero(flagged)
        events = self.events.sum()
        found = self.events[flagged].sum()
        missed = events - found
        return np.array([[self.n - n_flagged - missed, n_flagged - found], [missed, found]])

    @cached_property
    def class_counts(self) -> FloatArray:
        """The number of cases of each class."""
        if self.outcomes.ndim == 2:
            return np.asarray(self.outcomes.sum(axis=0))
        return np.array([self.probability(c).sum() for c in range(self.decisions.classes)])

    @cached_property
    def correct_counts(self) -> FloatArray:
        """The number of cases of each class that were predicted to be of that class."""
        decisions = self.decisions
        counts = np.bincount(decisions.predicted, self.probability_correct(), decisions.classes)
        return np.asarray(counts, dtype=np.float64)

    @cached_property
    def presence(self) -> FloatArray:
        """For each class, the probability that at least one case is of that class."""
        if self.outcomes.ndim == 2:
            return np.asarray(1 - (1 - self.outcomes).prod(axis=0))
        classes = range(self.decisions.classes)
        return np.array([1 - np.prod(1 - self.probability(c)) for c in classes])

    def proportion(self, part: float, whole: float) -> float:
        """`part` over `whole`, or NaN if `whole` is under `min_cell`."""
        return float(part / whole) if whole >= self.min_cell else math.nan

"""A classifier's confusion matrix, with each class's recall and precision."""

from typing import Self

import numpy as np

from fedgauge.records import Floats, IntArray, Record
from fedgauge.scores import Decisions


class Confusion(Record):
    """A confusion matrix. A figure that is undefined, or withheld, is NaN.

    Attributes
    ----------
    counts : ndarray of shape (n_classes, n_classes)
        The number of cases, by true class and predicted class.
    cases, precision : ndarray of shape (n_classes,)
        Each class's number of cases, and its precision.
    """

    counts: Floats
    cases: Floats
    precision: Floats

    @classmethod
    def of(cls, decisions: Decisions, labels: IntArray) -> Self:
        """Count the cases whose label is not negative."""
        classes = decisions.classes
        known = labels >= 0
        cells = classes * labels[known] + decisions.predicted[known]
        counts = np.bincount(cells, minlength=classes**2).reshape(classes, classes)
        predicted = counts.sum(axis=0)
        precision = np.diag(counts) / np.where(predicted > 0, predicted, np.nan)
        return cls(counts=counts, cases=counts.sum(axis=1), precision=precision)

    @property
    def recall(self) -> Floats:
        """Each class's recall, or NaN where it has no case."""
        return np.diag(self.counts) / np.where(self.cases > 0, self.cases, np.nan)

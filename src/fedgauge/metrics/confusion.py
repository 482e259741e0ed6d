"""A classifier's confusion matrix, with each class's recall and precision."""

from typing import Self

import numpy as np

from fedgauge.metrics.disclosure import pooled_classes
from fedgauge.records import Floats, IntArray, Record
from fedgauge.scores import Decisions


class Confusion(Record):
    """A confusion matrix. A figure that `min_cell` withholds is NaN.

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
    def of(cls, decisions: Decisions, labels: IntArray, min_cell: int = 1) -> Self:
        """Count the labelled cases.

        The row of a rare class is withheld, as its recall is. In the other rows, rare mistakes are
        withheld, along with enough other cells that none of them follows by subtraction.
        """
        classes = decisions.classes
        known = labels >= 0
        cells = classes * labels[known] + decisions.predicted[known]
        whole = np.bincount(cells, minlength=classes**2).reshape(classes, classes)
        counts = whole.astype(float)
        cases = whole.sum(axis=1)
        predicted = whole.sum(axis=0)
        precision = np.where(predicted >= min_cell, np.diag(whole) / predicted.clip(1), np.nan)
        if min_cell <= 1:
            return cls(counts=counts, cases=cases, precision=precision)
        if classes > 2:  # with two classes, the recall gives the whole row anyway
            for c in range(classes):
                others = np.flatnonzero(np.arange(classes) != c)
                counts[c, others[pooled_classes(whole[c, others], min_cell)]] = np.nan
        rare = np.isin(np.arange(classes), pooled_classes(cases, min_cell))
        counts[rare] = precision[rare] = np.nan
        return cls(counts=counts, cases=np.where(rare, np.nan, cases), precision=precision)

    @property
    def recall(self) -> Floats:
        """Each class's recall, or NaN where it has no case."""
        return np.diag(self.counts) / np.where(self.cases > 0, self.cases, np.nan)

"""A model's decisions beside the outcomes, known or expected: what a metric is computed from."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from fedgauge.metrics.follow_up import FollowUp
from fedgauge.metrics.logistic import fit_logistic
from fedgauge.metrics.statistic import Statistic
from fedgauge.patients import Patients
from fedgauge.records import BoolArray, FloatArray, IntArray, Rows
from fedgauge.scores import Decisions

_SMOOTHING_PRIOR = (0.1, 1.0)  # the precisions of the level and the slope; few events need them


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
    weights : ndarray of shape (n_cases,) or None
        How much each case counts, with a mean of 1: the inverse of the probability that it was
        drawn for an audit, and that it was not censored. None means that all count equally.
    follow_up : FollowUp or None
        For a time-to-event outcome, how long each case was followed.
    """

    decisions: Decisions
    outcomes: IntArray | FloatArray
    patients: Patients | None = None
    min_cell: float = 1e-9
    weights: FloatArray | None = None
    follow_up: FollowUp | None = None

    @property
    def n(self) -> int:
        """The number of cases."""
        return len(self.outcomes)

    def cases(self, rows: Rows) -> "Sample":
        """The sample of some of the cases."""
        return replace(
            self,
            decisions=self.decisions.cases(rows),
            outcomes=self.outcomes[rows],
            patients=None if self.patients is None else self.patients.cases(rows),
            weights=None if self.weights is None else with_mean_one(self.weights[rows]),
            follow_up=None if self.follow_up is None else self.follow_up.cases(rows),
        )

    @cached_property
    def kept(self) -> dict[str, Statistic]:
        """The statistics that took long to compute, by metric, for a comparison to use again."""
        return {}

    @property
    def each_weight(self) -> FloatArray | float:
        """`weights`, or 1 if there are none."""
        return 1.0 if self.weights is None else self.weights

    @property
    def drawn_weight(self) -> FloatArray | float:
        """`each_weight` without the part that allows for censoring."""
        if self.follow_up is None or self.weights is None:
            return self.each_weight
        return with_mean_one(self.follow_up.drawn_weights)

    def among(self, chosen: BoolArray) -> BoolArray | FloatArray:
        """The weights of the `chosen` cases, and 0 for the others."""
        return chosen if self.weights is None else chosen * self.weights

    @property
    def is_interim(self) -> bool:
        """Whether the outcomes are those so far, before the model's horizon."""
        return self.follow_up is not None and self.follow_up.is_interim

    @cached_property
    def smoothed(self) -> "Sample":
        """The same cases of two classes, with each label replaced by a fitted probability.

        A few labels with large weights show their own variance poorly. These show what is usual.
        """
        decisions = self.decisions
        ranking = decisions.predicted if decisions.ranking is None else decisions.ranking
        _, tie, counts = np.unique(ranking, return_inverse=True, return_counts=True)
        normal_scores = special.ndtri((np.cumsum(counts) - counts / 2) / self.n)[tie]
        design = np.column_stack([np.ones(self.n), normal_scores])
        trials = np.ones(self.n) * self.each_weight
        fit = fit_logistic(design, trials * self.probability(1), _SMOOTHING_PRIOR, trials=trials)
        return replace(self, outcomes=np.asarray(special.expit(design @ fit.coefficients)))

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


def with_mean_one(weights: FloatArray) -> FloatArray:
    """Scale weights so that their mean is 1, unless they are all 0."""
    return weights / weights.mean() if weights.any() else weights

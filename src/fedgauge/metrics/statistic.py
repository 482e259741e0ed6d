"""A metric's value with each case's influence on it, from which its sampling error follows.

An outcome may be a 0/1 label or a probability, so the same code gives a metric's measured value
and its expected value.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from fedgauge.metrics.intervals import confidence, critical_z
from fedgauge.patients import Patients
from fedgauge.records import BoolArray, FloatArray

# One patient's leverage is capped, so that a metric which rests on one patient stays finite.
_MAX_LEVERAGE = 0.75


@dataclass(frozen=True)
class Statistic:
    """A metric's value on some cases, and its linear approximation in those cases.

    Attributes
    ----------
    value : float
        NaN where the metric is undefined.
    influence : ndarray of shape (n_cases,)
        How far each case moves the value. After `by_patient`, there is one for each patient.
    size : float
        The effective sample size, such as the number of events for sensitivity.
    weights : ndarray of shape (n_cases,) or None
        Each case's share of the metric's denominator. None means equal shares.
    gradient : ndarray of shape (n_cases,) or None
        The derivative of the value with respect to each case's outcome.
    outcome_deviation : ndarray of shape (n_cases,) or None
        The standard deviation that each case's unknown outcome gives the value, with its sign.
    outcome_variance : float
        The variance that comes from not knowing these cases' outcomes.
    through_weights : ndarray of shape (n_cases,) or None
        The part of `influence` that censoring weights apply to, if that is not all of it.
    bounds : (float, float) or None
        The interval, where it does not follow from `size`, as that of a median does not.
    """

    value: float
    influence: FloatArray
    size: float = 0.0
    weights: FloatArray | None = None
    gradient: FloatArray | None = None
    outcome_deviation: FloatArray | None = None
    outcome_variance: float = 0.0
    through_weights: FloatArray | None = None
    bounds: tuple[float, float] | None = None

    @classmethod
    def undefined(cls, n: int) -> "Statistic":
        """The statistic of `n` cases on which the metric has no value."""
        return cls(math.nan, np.zeros(n), outcome_variance=math.nan)

    @classmethod
    def of_outcomes(
        cls,
        value: float,
        if_one: FloatArray,
        if_zero: FloatArray,
        probability: FloatArray,
        size: float,
        weights: FloatArray,
    ) -> "Statistic":
        """Build it from each case's influence under either outcome, and its probability of a 1."""
        gradient = if_one - if_zero
        deviation = 1.0 - probability  # Working in place saves most of the time on a large file.
        deviation *= probability
        if deviation.any():
            np.sqrt(deviation.clip(0), out=deviation)
            deviation *= gradient
        influence = probability * gradient
        influence += if_zero
        return cls(
            value=value,
            influence=influence,
            size=size,
            weights=weights,
            gradient=gradient,
            outcome_deviation=deviation,
            outcome_variance=float(deviation @ deviation),
        )

    @property
    def case_mix_variance(self) -> float:
        """The variance that comes from drawing other cases of the same population."""
        return float(self.influence @ self.influence)

    def by_patient(self, patients: Patients) -> "Statistic":
        """Cluster the sampling error by patient, with a sandwich estimator.

        Unknown outcomes are taken to be perfectly correlated within a patient, as they are when the
        outcome is the patient's own.
        """
        if not patients.repeat or math.isnan(self.value):
            return self
        n = len(self.influence)
        case_weights = np.full(n, 1 / n) if self.weights is None else self.weights
        weights = patients.totals(case_weights)
        influence = corrected_for_few(patients.totals(self.influence), weights)

        # The design effect if each patient's cases were copies of one another.
        if_copies = float(weights @ weights / (case_weights @ case_weights))
        design_effect = if_copies
        if self.case_mix_variance > 1e-24:
            design_effect = max(float(influence @ influence) / self.case_mix_variance, 1)

        outcome_variance = self.outcome_variance * if_copies
        if self.outcome_deviation is not None:
            deviation = patients.totals(self.outcome_deviation)
            outcome_variance = max(float(deviation @ deviation), self.outcome_variance)
        return replace(
            self,
            influence=influence,
            size=self.size / design_effect,
            outcome_variance=outcome_variance,
        )


def corrected_for_few(influence: FloatArray, shares: FloatArray) -> FloatArray:
    """Correct each patient's `influence`, given their `shares` of the metric's denominator.

    The sandwich estimator is too small with few patients. It is corrected for each patient's
    leverage, and scaled to Student's t (Bell and McCaffrey, 2002).
    """
    effective_patients = 1 / float(shares @ shares)
    t = float(special.stdtrit(max(effective_patients - 1, 1), (1 + confidence()) / 2))
    return influence * (t / critical_z()) / np.sqrt(1 - np.minimum(shares, _MAX_LEVERAGE))


def mean_statistic(outcomes: FloatArray, among: BoolArray | FloatArray | None = None) -> Statistic:
    """The mean outcome `among` some cases, or all: accuracy, or PPV among the flagged.

    `among` may also give each case a weight.
    """
    if among is None:
        among = np.ones(len(outcomes), dtype=bool)
    size = float(among.sum())
    if not size:
        return Statistic.undefined(len(outcomes))
    weights = among / size
    value = min(float(outcomes @ among / size), 1.0)
    if_one = weights * (1 - value)
    if_zero = weights * -value
    return Statistic.of_outcomes(value, if_one, if_zero, outcomes, size, weights)


def recall_statistic(
    outcomes: FloatArray, predicted: BoolArray, weights: FloatArray | None = None
) -> Statistic:
    """The share of cases with the outcome that were `predicted` to have it."""
    weighted = outcomes if weights is None else outcomes * weights
    size = float(weighted.sum())
    if size < 1e-9:
        return Statistic.undefined(len(outcomes))
    value = min(float(weighted @ predicted / size), 1.0)
    if_one = (predicted - value) / size
    if weights is not None:
        if_one *= weights
    if_zero = np.zeros(len(outcomes))
    return Statistic.of_outcomes(value, if_one, if_zero, outcomes, size, weighted / size)


def count_statistic(counts: FloatArray) -> Statistic:
    """The mean of a count for each case, such as a patient's number of alerts."""
    value = float(counts.mean())
    return Statistic(value, (counts - value) / len(counts), size=len(counts))


def macro_average(part_of: Callable[[int], Statistic], presence: FloatArray) -> Statistic:
    """The unweighted mean over the classes that are present.

    Parameters
    ----------
    part_of : callable
        Gives a class's statistic. Only one is held at a time, since there may be thousands.
    presence : ndarray of shape (n_classes,)
        The probability that the class has any case, which is its weight in the mean.
    """
    kept = np.flatnonzero(presence > 1e-6)
    n = len(part_of(0).influence)
    if not len(kept):
        return Statistic.undefined(n)
    influence, weights = np.zeros((2, n))
    figures = []
    for c in kept:
        part = part_of(int(c))
        influence += presence[c] * part.influence
        weights += presence[c] * (0 if part.weights is None else part.weights)
        figures.append((part.value, min(part.outcome_variance, 0.25), part.size))
    values, variances, sizes = np.transpose(figures)
    p = presence[kept]
    count = float(p.sum())
    value = float(p @ values) / count
    variance = p**2 @ variances + (p * (1 - p)) @ (values - value) ** 2
    return Statistic(
        value=value,
        influence=influence / count,
        size=count**2 / float(np.sum(p**2 / sizes)),
        weights=weights / count,
        outcome_variance=float(variance) / count**2,
    )

"""Scores: one model's outputs on some cases. Everything after a predictor starts from these."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from scipy import special

from fedgauge.records import BoolArray, FloatArray, IntArray, Rows
from fedgauge.stays import Stays

ALL = slice(None)


@dataclass(frozen=True)
class Decisions:
    """What one model says about each case. Metrics compare this with the outcomes.

    Attributes
    ----------
    predicted : ndarray of shape (n_cases,)
        The predicted class. For a risk model, whether the case is flagged.
    ranking : ndarray of shape (n_cases,) or None
        With two classes, a number that is higher for class 1. For a classifier, its log odds.
    classes : int
        The number of classes.
    positive : int
        With two classes, the number of the class that is the disease.
    risk : ndarray of shape (n_cases,) or None
        The probability of the positive class, as users of the model see it.
    threshold : float
        The risk at which a case is flagged.
    flags : ndarray of shape (n_cases,) or None
        Which cases are flagged, if these are not simply the ones predicted to be positive.
    alerts, n_scores : ndarray of shape (n_cases,) or None
        If each case combines a patient's rows, the number of those that were flagged, and of all.
    stays : Stays or None
        For an early-warning score, each case's scores over time.
    """

    predicted: IntArray | BoolArray
    ranking: FloatArray | None
    classes: int = 2
    positive: int = 1
    risk: FloatArray | None = None
    threshold: float = 0.5
    flags: BoolArray | None = None
    alerts: FloatArray | None = None
    n_scores: FloatArray | None = None
    stays: Stays | None = None

    @cached_property
    def order(self) -> IntArray:
        """The permutation that sorts `ranking`, which several metrics and curves share."""
        assert self.ranking is not None
        return np.argsort(self.ranking)

    @property
    def flagged(self) -> BoolArray:
        """Whether the model flags each case as positive."""
        return np.asarray(self.predicted == self.positive) if self.flags is None else self.flags

    def at_threshold(self, threshold: float) -> "Decisions":
        """The same model, flagging the cases whose risk is at least `threshold`."""
        assert self.risk is not None
        return replace(self, threshold=threshold, flags=self.risk >= threshold)

    def with_unscored(self, n: int) -> "Decisions":
        """These decisions, and then those for `n` cases without a score, which are not flagged."""

        def padded(values: np.ndarray | None, fill: object) -> Any:
            return None if values is None else np.append(values, np.full(n, fill, values.dtype))

        lowest = 0 if self.ranking is None else self.ranking.min(initial=0) - 1
        return replace(
            self,
            predicted=padded(self.predicted, 1 - self.positive),
            ranking=padded(self.ranking, lowest),
            risk=padded(self.risk, 0),
            # A threshold of 0 stands for treating everyone, which needs no score.
            flags=padded(self.flagged, self.threshold == 0 and bool(self.flagged.all())),
            alerts=padded(self.alerts, 0),
            n_scores=padded(self.n_scores, 0),
        )

    def cases(self, rows: Rows) -> "Decisions":
        """The decisions on some of the cases."""
        return replace(
            self,
            predicted=self.predicted[rows],
            ranking=None if self.ranking is None else self.ranking[rows],
            risk=None if self.risk is None else self.risk[rows],
            flags=None if self.flags is None else self.flags[rows],
            alerts=None if self.alerts is None else self.alerts[rows],
            n_scores=None if self.n_scores is None else self.n_scores[rows],
            stays=None if self.stays is None else self.stays.cases(rows),
        )


@dataclass(frozen=True)
class Covariates:
    """Patients' predictors as numbers, with the source's bounds for scaling them to [0, 1].

    Attributes
    ----------
    values : ndarray of shape (n_cases, n_inputs)
        NaN where missing. A categorical column has an input for each category.
    low, span, fill, column : ndarray of shape (n_inputs,)
        Each input's lower bound and range, its usual value, and the column that it comes from.
    """

    values: FloatArray
    low: FloatArray
    span: FloatArray
    fill: FloatArray
    column: IntArray

    @classmethod
    def none(cls, n: int) -> Self:
        """The covariates of `n` cases of which only the score is known."""
        empty = np.empty(0)
        return cls(np.empty((n, 0)), empty, empty, empty, np.empty(0, dtype=int))

    def unit_scale(self, values: FloatArray) -> FloatArray:
        """Scale values of the inputs to [0, 1], clipping those outside the source's range."""
        scaled = np.subtract(values, self.low, dtype=np.float64)
        scaled /= self.span
        return np.clip(scaled, 0, 1, out=scaled)

    def scaled(self, rows: Rows = ALL) -> FloatArray:
        """These rows on [0, 1], with the usual value where one is missing."""
        values = self.values[rows]
        scaled = self.unit_scale(values)
        if (is_missing := np.isnan(values)).any():
            np.copyto(scaled, self.unit_scale(self.fill), where=is_missing)
        return scaled

    def blocks(self) -> Iterator[tuple[slice, FloatArray]]:
        """`scaled`, a thousand rows at a time, so that no large copy is made."""
        for start in range(0, len(self.values), 1024):
            rows = slice(start, start + 1024)
            yield rows, self.scaled(rows)


@dataclass(frozen=True)
class RiskScores:
    """The scores of a model that gives each patient a risk of one outcome.

    Attributes
    ----------
    raw : ndarray of shape (n_cases,)
        The model's own output, which rises with the risk.
    log_odds : ndarray of shape (n_cases,)
        The raw output after calibration on the validation data. Label-free estimates start here.
    threshold : float
        The risk at which a patient is flagged.
    covariates : Covariates
        The patients' predictors.
    delivered_risk : ndarray of shape (n_cases,) or None
        The risk that users see, if it is not the calibrated one: a vendor's own probability, or
        the risk after recalibration at a site.
    raw_threshold : float or None
        The raw output at which a patient is flagged, if the threshold is set on that scale.
    alerts, n_scores, stays
        As in `Decisions`.
    """

    raw: FloatArray
    log_odds: FloatArray
    threshold: float
    covariates: Covariates
    delivered_risk: FloatArray | None = None
    raw_threshold: float | None = None
    alerts: FloatArray | None = None
    n_scores: FloatArray | None = None
    stays: Stays | None = None

    @property
    def n(self) -> int:
        """The number of cases."""
        return len(self.raw)

    @cached_property
    def calibrated_risk(self) -> FloatArray:
        """The probability that corresponds to `log_odds`."""
        return np.asarray(special.expit(self.log_odds))

    @property
    def risk(self) -> FloatArray:
        """The risk that users see. Calibration and net benefit describe this."""
        return self.calibrated_risk if self.delivered_risk is None else self.delivered_risk

    @cached_property
    def flagged(self) -> BoolArray:
        """Whether each patient is at or above the threshold."""
        if self.raw_threshold is not None:
            return self.raw >= self.raw_threshold
        return self.risk >= self.threshold

    def decisions(self, index: int = 0) -> Decisions:
        """The model's decisions. A risk model has a single checkpoint, so `index` is always 0."""
        return self._decisions

    @cached_property
    def _decisions(self) -> Decisions:
        return Decisions(
            self.flagged,
            self.raw,
            risk=self.risk,
            threshold=self.threshold,
            alerts=self.alerts,
            n_scores=self.n_scores,
            stays=self.stays,
        )

    def cases(self, rows: Rows) -> "RiskScores":
        """The scores of some of the cases."""
        return replace(
            self,
            raw=self.raw[rows],
            log_odds=self.log_odds[rows],
            covariates=replace(self.covariates, values=self.covariates.values[rows]),
            delivered_risk=None if self.delivered_risk is None else self.delivered_risk[rows],
            alerts=None if self.alerts is None else self.alerts[rows],
            n_scores=None if self.n_scores is None else self.n_scores[rows],
            stays=None if self.stays is None else self.stays.cases(rows),
        )


@dataclass(frozen=True)
class ClassScores:
    """A classifier's scores, from each of its checkpoints.

    Attributes
    ----------
    preds : ndarray of shape (n_checkpoints, n_cases)
        The predicted classes.
    fetch : callable or None
        Gives one checkpoint's logits, of shape (n_cases, classes), so that they need not all be in
        memory. None where only the predicted classes are known.
    auxiliary : tuple of ndarray of shape (n_cases, classes)
        The logits of second opinions: classifiers that were fitted apart from the checkpoints.
    features : ndarray of shape (n_cases, n_features) or None
        Image features that no training changes, from which domain shift is measured.
    temperatures : mapping
        The temperature that calibrates each checkpoint, by its index, where one was fitted.
    alerts, n_scores : ndarray of shape (n_cases,) or None
        As in `Decisions`, for the main model.
    delivered : ndarray of shape (n_cases, classes) or None
        A single model's probabilities exactly as it gave them, which matters at a threshold.
    """

    preds: IntArray
    classes: int
    fetch: Callable[[int], FloatArray] | None = None
    auxiliary: tuple[FloatArray, ...] = ()
    features: FloatArray | None = None
    temperatures: Mapping[int, float] = field(default_factory=dict)
    alerts: FloatArray | None = None
    n_scores: FloatArray | None = None
    delivered: FloatArray | None = None

    @classmethod
    def of_logits(cls, fetch: Callable[[int], FloatArray], checkpoints: int) -> Self:
        """Make the scores from a function that returns the logits of each checkpoint."""
        classes = fetch(0).shape[1]
        small = np.min_scalar_type(classes)
        preds = [fetch(index).argmax(axis=1).astype(small) for index in range(checkpoints)]
        return cls(np.stack(preds), classes, fetch)

    @property
    def n(self) -> int:
        """The number of cases."""
        return int(self.preds.shape[1])

    @property
    def has_logits(self) -> bool:
        """Whether more is known than the predicted classes."""
        return self.fetch is not None

    def logits(self, index: int) -> FloatArray:
        """One checkpoint's logits, of shape (n_cases, classes)."""
        assert self.fetch is not None
        return self.fetch(index).astype(np.float64)

    def probabilities(self, index: int) -> FloatArray:
        """One checkpoint's calibrated probabilities, of shape (n_cases, classes)."""
        if self.delivered is not None:
            return self.delivered
        temperature = self.temperatures.get(index, 1)
        return np.asarray(special.softmax(self.logits(index) / temperature, axis=1))

    def decisions(self, index: int) -> Decisions:
        """One checkpoint's predicted classes and, with two classes, its calibrated log odds."""
        ranking = None
        if self.classes == 2 and self.has_logits:
            ranking = np.diff(self.logits(index)).ravel() / self.temperatures.get(index, 1)
        return Decisions(
            self.preds[index], ranking, self.classes, alerts=self.alerts, n_scores=self.n_scores
        )

    def cases(self, rows: Rows) -> "ClassScores":
        """The scores of some of the cases."""
        chosen = np.arange(self.n)[rows]
        if np.array_equal(chosen, np.arange(self.n)):
            return self
        fetch = self.fetch
        subset = None if fetch is None else lambda index: fetch(index)[chosen]
        return replace(
            self,
            preds=self.preds.take(chosen, axis=1),
            fetch=subset,
            auxiliary=tuple(logits[chosen] for logits in self.auxiliary),
            features=None if self.features is None else self.features[chosen],
            alerts=None if self.alerts is None else self.alerts[chosen],
            n_scores=None if self.n_scores is None else self.n_scores[chosen],
            delivered=None if self.delivered is None else self.delivered[chosen],
        )


Scores: TypeAlias = RiskScores | ClassScores

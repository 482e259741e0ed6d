"""The curves and tables that the report shows beside the estimates."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fedgauge.assessment.cohort import Cohort
from fedgauge.estimators.auto import ClassMixOutlook
from fedgauge.estimators.bins import cell_starts
from fedgauge.estimators.combined import ModelEstimates, ModelEstimator, are_complete
from fedgauge.estimators.registry import Source, auto_for
from fedgauge.estimators.results import Estimate
from fedgauge.messages import Message
from fedgauge.metrics.confusion import Confusion
from fedgauge.metrics.intervals import interval
from fedgauge.metrics.registry import NET_BENEFIT, PPV
from fedgauge.metrics.statistic import mean_statistic
from fedgauge.patients import Patients
from fedgauge.records import FloatArray
from fedgauge.scores import RiskScores

_CALIBRATION_BINS = 10
_MIN_BIN = 20  # cases
_MISCALIBRATED = 0.2  # how far observed over expected may be from 1 without a warning
_CURVE_POINTS = 21
_CURVE_CASES = 10_000  # a larger cohort's decision curve is drawn from a sample
_MAX_CONFUSION_CLASSES = 12


@dataclass(frozen=True)
class CalibrationBin:
    """Cases with similar probabilities: their mean, and the share of events with its interval."""

    n: int
    expected: float
    observed: float
    low: float
    high: float


@dataclass(frozen=True)
class CalibrationCurve:
    """Whether events happen as often as the model says.

    `observed` and `expected` are numbers of events among `n` cases, and `deviation` is the
    standard error of their difference.
    """

    n: int
    observed: int
    expected: float
    deviation: float
    bins: list[CalibrationBin]

    @classmethod
    def of(cls, probabilities: FloatArray, events: FloatArray, patients: Patients) -> Self:
        """Bin the labelled cases by the model's probability of an event."""
        order = np.argsort(probabilities)
        bins = []
        for rows in np.split(order, cell_starts(len(order), _MIN_BIN, _CALIBRATION_BINS)[1:]):
            share = mean_statistic(events[rows]).by_patient(patients.cases(rows))
            expected = float(probabilities[rows].mean())
            bounds = interval(share.value, share.size)
            bins.append(CalibrationBin(len(rows), expected, share.value, *bounds))
        variance = mean_statistic(probabilities).by_patient(patients).outcome_variance
        deviation = len(order) * math.sqrt(variance)
        return cls(len(order), int(events.sum()), float(probabilities.sum()), deviation, bins)

    @property
    def ratio(self) -> float:
        """Observed over expected."""
        return self.observed / self.expected if self.expected else math.nan

    def warnings(self) -> list[Message]:
        """Warn if the probabilities are off, which they can be while the ranking is good."""
        beyond_chance = abs(self.observed - self.expected) > 2 * self.deviation
        if not (beyond_chance and abs(self.ratio - 1) >= _MISCALIBRATED):
            return []
        text = (
            f"The model's probabilities are too {'high' if self.ratio < 1 else 'low'} here: "
            f"observed over expected is {self.ratio:.2f}. Do not quote them to patients."
        )
        return [Message("miscalibrated", text)]


@dataclass(frozen=True)
class DecisionCurve:
    """The net benefit at each threshold, of the model and of treating everyone.

    The model's own threshold is among `thresholds`, with the estimate of the results table.
    """

    thresholds: list[float]
    model: list[Estimate]
    treat_all: list[float]


@dataclass(frozen=True)
class Details:
    """What the report shows besides the estimates. Each part is None if the data cannot support it.

    Attributes
    ----------
    threshold : float or None
        The risk at which a case is flagged.
    score_threshold : float or None
        The vendor's score at which a case is flagged.
    is_fedgauges_risk : bool
        Whether the model gives only points, so that the risks are fedgauge's calibration of those.
    known_ranges : dict
        For each calibration metric, the range that held most of the other labelled sites.
    """

    threshold: float | None
    score_threshold: float | None
    is_fedgauges_risk: bool
    known_ranges: dict[str, tuple[float, float]]
    calibration: CalibrationCurve | None
    decision_curve: DecisionCurve | None
    confusion: Confusion | None
    class_mix: ClassMixOutlook | None


def details_of(
    cohort: Cohort,
    source: Source,
    estimator: ModelEstimator,
    found: ModelEstimates,
    can_be_used: bool,
) -> Details:
    """Work out the details for the model of `estimator`, whose estimates were `found`.

    `can_be_used` is False if the data look broken or are too few.
    """
    target = cohort.target
    outcome = target.outcome
    auto = estimator.auto
    best = found.best
    known = cohort.labels >= 0

    calibration = confusion = class_mix = None
    if known.any():
        index = auto.models[estimator.model]
        probabilities, events = outcome.forecasts(target.scores, index, cohort.labels)
        patients = target.patients.cases(known)
        calibration = CalibrationCurve.of(probabilities[known], events[known], patients)
        if "accuracy" in best and len(outcome.class_names) <= _MAX_CONFUSION_CLASSES:
            confusion = Confusion.of(estimator.decisions, cohort.labels)
    elif can_be_used:
        class_mix = auto.class_mix_outlook(best[outcome.metrics[0].name])

    has_benefit = "net_benefit" in best and not math.isnan(best["net_benefit"].estimate)
    ranges = {name: auto.known_range(name) for name in best}
    scores = target.scores
    score_threshold = scores.raw_threshold if isinstance(scores, RiskScores) else None
    is_points = isinstance(scores, RiskScores) and scores.delivered_risk is None
    return Details(
        score_threshold=score_threshold,
        is_fedgauges_risk=is_points and score_threshold is not None,
        threshold=estimator.decisions.threshold if "flagged" in best else None,
        known_ranges={name: own[1:] for name, own in ranges.items() if own},
        calibration=calibration,
        decision_curve=_decision_curve(cohort, source, estimator, best) if has_benefit else None,
        confusion=confusion,
        class_mix=class_mix,
    )


def _decision_curve(
    cohort: Cohort, source: Source, estimator: ModelEstimator, best: dict[str, Estimate]
) -> DecisionCurve:
    own_threshold = estimator.decisions.threshold
    estimator = replace(_on_a_sample(cohort, source, estimator), earlier={})
    decisions = estimator.decisions
    assert decisions.risk is not None
    reach = max(float(np.quantile(decisions.risk, 0.98)), 1.2 * own_threshold)
    grid = np.linspace(0, min(math.ceil(10 * reach) / 10, 0.98), _CURVE_POINTS).tolist()

    def net_benefit(threshold: float) -> Estimate:
        moved = replace(estimator, decisions=decisions.at_threshold(threshold))
        return moved.estimate([PPV, NET_BENEFIT]).best["net_benefit"]

    curve = {threshold: net_benefit(threshold) for threshold in grid}
    prevalence = curve[0].estimate  # everyone is flagged, and a false alarm costs nothing
    curve[own_threshold] = best["net_benefit"]
    thresholds = sorted(t for t, row in curve.items() if not math.isnan(row.estimate))
    treat_all = [(prevalence - t) / (1 - t) for t in thresholds]
    return DecisionCurve(thresholds, [curve[t] for t in thresholds], treat_all)


def _on_a_sample(cohort: Cohort, source: Source, estimator: ModelEstimator) -> ModelEstimator:
    """The same estimator on at most `_CURVE_CASES` cases, among which are those of an audit."""
    target = cohort.target
    if target.scores.n <= _CURVE_CASES:
        return estimator
    rows = np.random.default_rng(0).choice(target.scores.n, _CURVE_CASES, replace=False)
    if not are_complete(cohort.labels):
        rows = np.union1d(rows, np.flatnonzero(cohort.labels >= 0))
    smaller = replace(
        target, scores=target.scores.cases(rows), patients=target.patients.cases(rows)
    )
    return replace(
        estimator,
        auto=auto_for(smaller, source),
        decisions=estimator.decisions.cases(rows),
        patients=smaller.patients,
        labels=cohort.labels[rows],
    )

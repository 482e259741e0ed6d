"""The curves and tables that the report shows beside the estimates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedgauge.assessment.alert_details import AlertRow, RunUp, alert_table, run_up
from fedgauge.assessment.cohort import Cohort
from fedgauge.assessment.risk_groups import RiskGroup, risk_groups
from fedgauge.assessment.thresholds import DecisionCurve, ThresholdRow, Thresholds
from fedgauge.estimators.auto import AgreementLine, ClassMixOutlook
from fedgauge.estimators.bins import cell_starts
from fedgauge.estimators.combined import ModelEstimates, ModelEstimator
from fedgauge.estimators.registry import Source
from fedgauge.messages import Message
from fedgauge.metrics.confusion import Confusion
from fedgauge.metrics.intervals import interval
from fedgauge.metrics.sample import Sample
from fedgauge.metrics.statistic import mean_statistic
from fedgauge.records import FloatArray
from fedgauge.scores import RiskScores

_CALIBRATION_BINS = 10
_MIN_BIN = 20  # cases
_MISCALIBRATED = 0.2  # how far observed over expected may be from 1 without a warning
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
    def of(cls, probabilities: FloatArray, events: FloatArray, labelled: Sample) -> Self:
        """Bin the `labelled` cases by the model's probability of an event."""
        n = labelled.n
        patients = labelled.patients
        assert patients is not None
        weights = np.ones(n) * labelled.each_weight
        starts = cell_starts(n, _MIN_BIN, _CALIBRATION_BINS)[1:]
        is_ranked = probabilities is labelled.decisions.risk and labelled.decisions.positive == 1
        order = labelled.decisions.order if is_ranked else np.argsort(probabilities)
        bins = []
        for rows in np.split(order, starts):
            in_bin = weights[rows]
            if in_bin.any():
                share = mean_statistic(events[rows], in_bin).by_patient(patients.cases(rows))
                expected = float(probabilities[rows] @ in_bin / in_bin.sum())
                bounds = interval(share.value, share.size * in_bin.sum() / (in_bin @ in_bin))
                bins.append(CalibrationBin(len(rows), expected, share.value, *bounds))
        variance = mean_statistic(probabilities, weights).by_patient(patients).outcome_variance
        observed = round(float(events @ weights))
        expected = float((probabilities * labelled.drawn_weight).sum())
        return cls(n, observed, expected, n * math.sqrt(variance), bins)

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
    thresholds : list of ThresholdRow, or of AlertRow
        The model's performance at other thresholds.
    risk_groups : list of RiskGroup
        For a time-to-event outcome, the cumulative incidence in each group of scores.
    run_up : RunUp or None
        For an early-warning score, its course before the events.
    """

    threshold: float | None
    score_threshold: float | None
    is_fedgauges_risk: bool
    known_ranges: dict[str, tuple[float, float]]
    calibration: CalibrationCurve | None
    decision_curve: DecisionCurve | None
    confusion: Confusion | None
    class_mix: ClassMixOutlook | None
    thresholds: Sequence[ThresholdRow | AlertRow]
    risk_groups: list[RiskGroup]
    run_up: RunUp | None
    agreement_line: AgreementLine | None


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
    labelled = estimator.labelled
    scores = target.scores

    calibration = confusion = class_mix = None
    if labelled.n:
        of_labelled = scores if labelled.n == scores.n else scores.cases(cohort.labels.known)
        forecasts = outcome.forecasts(of_labelled, auto.models[estimator.model], labelled)
        if forecasts and (labelled.weights is None or labelled.weights.any()):
            calibration = CalibrationCurve.of(*forecasts, labelled)
        has_few_classes = len(outcome.class_names) <= _MAX_CONFUSION_CLASSES
        if "accuracy" in best and has_few_classes and labelled.weights is None:
            confusion = Confusion.of(estimator.decisions, cohort.labels.classes)
    elif can_be_used:
        class_mix = auto.class_mix_outlook(best[outcome.metrics[0].name])

    rows: Sequence[ThresholdRow | AlertRow] = []
    curve = None
    if target.stays is not None:
        rows = alert_table(labelled)
    elif "flagged" in best and estimator.decisions.ranking is not None:
        thresholds = Thresholds(cohort, source, estimator, best)
        rows = thresholds.table()
        curve = thresholds.decision_curve()
    ranges = {name: auto.known_range(name) for name in best}
    score_threshold = scores.raw_threshold if isinstance(scores, RiskScores) else None
    is_points = isinstance(scores, RiskScores) and scores.delivered_risk is None
    return Details(
        score_threshold=score_threshold,
        is_fedgauges_risk=is_points and score_threshold is not None,
        threshold=estimator.decisions.threshold if "flagged" in best else None,
        known_ranges={name: spread[1:] for name, spread in ranges.items() if spread},
        calibration=calibration,
        decision_curve=curve,
        confusion=confusion,
        class_mix=class_mix,
        thresholds=rows,
        risk_groups=risk_groups(labelled),
        run_up=None if target.stays is None else run_up(target.stays),
        agreement_line=auto.agreement_line(),
    )

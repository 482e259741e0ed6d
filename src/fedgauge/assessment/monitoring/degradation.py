"""Whether the model has got worse since the site's first labelled periods.

The AUC and the level of risk are risk-adjusted: each is what the labels show, less what the model
expects of those very patients. So a change of patients alone does not move them. The other metrics
are compared as they are measured.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from fedgauge.estimators.measured import measured_size
from fedgauge.metrics.auc import auc, auc_statistic, auc_variance
from fedgauge.metrics.intervals import unit_variance
from fedgauge.metrics.logistic import fit_logistic
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.registry import AUC, OE_RATIO
from fedgauge.metrics.sample import Sample
from fedgauge.metrics.sample_sizes import MIN_EVENTS
from fedgauge.records import FloatArray

FALSE_ALARMS = 0.03
"""The chance of any alert of this kind at a stable site, however long it is watched."""

_PATIENCE = 6  # half of that chance is spent in so many periods
_MIN_CHANGE = 0.03
_MIN_LEVEL_CHANGE = 0.15  # in log odds


@dataclass(frozen=True)
class LabelledPeriod:
    """A period's labelled cases and, for a binary outcome, their calibrated log odds."""

    name: str
    sample: Sample
    log_odds: FloatArray | None

    @property
    def weights(self) -> FloatArray:
        """Each case's weight for censoring. An audit's weights are not needed, given the risks."""
        follow_up = self.sample.follow_up
        if follow_up is None:
            return np.ones(self.sample.n)
        return follow_up.weights() / follow_up.drawn_weights

    @property
    def cases_per_patient(self) -> float:
        """The mean number of labelled cases of a patient."""
        return self.sample.n / self.sample.patients.count if self.sample.patients else 1.0


@dataclass(frozen=True)
class Change:
    """A metric's change of `size`, from the period `since`. For `oe_ratio` it is in log odds."""

    metric: Metric
    since: str
    size: float


class Degradation:
    """A change-point test after each period. The union bound holds it to `FALSE_ALARMS`.

    Parameters
    ----------
    baseline : sequence of LabelledPeriod
        The first periods, in which no change is looked for.
    metrics : sequence of Metric
        Those to watch. `oe_ratio` stands for the level of risk.
    n_findings : int
        The number of findings of the model that share the chance of a false alarm.

    References
    ----------
    Maillard (2019), sequential change-point detection; Steiner and others (2000), risk adjustment.
    """

    def __init__(
        self, baseline: Sequence[LabelledPeriod], metrics: Sequence[Metric], n_findings: int = 1
    ) -> None:
        self.metrics = metrics
        self.n_findings = n_findings
        self.n_baseline = len(baseline)
        self.names = [period.name for period in baseline]
        self.usual = {metric.name: _baseline_value(metric, baseline) for metric in metrics}
        self.level = 0.0
        log_odds = [period.log_odds for period in baseline if period.log_odds is not None]
        if log_odds:
            events = np.concatenate([period.sample.events for period in baseline])
            weights = np.concatenate([period.weights for period in baseline])
            ones = np.ones((len(events), 1))
            offset = np.concatenate(log_odds)
            fit = fit_logistic(ones, weights * events, [0.04], offset=offset, trials=weights)
            self.level = float(fit.coefficients[0])
        self.series = {m.name: [self._figure(m, period) for period in baseline] for m in metrics}

    def _figure(self, metric: Metric, period: LabelledPeriod) -> tuple[float, float]:
        """The period's value or residual, and its precision if nothing has changed."""
        if period.log_odds is not None and metric in (AUC, OE_RATIO):
            value, precision = self._risk_adjusted(metric, period.log_odds, period)
            return value, precision / period.cases_per_patient
        statistic = metric.statistic(period.sample)
        if math.isnan(statistic.value + self.usual[metric.name]):
            return 0.0, 0.0
        # Half way between the usual value and this one, as in a test of two proportions.
        middle = (self.usual[metric.name] + statistic.value) / 2
        spread = max(unit_variance(middle, metric.scale), 0.04)
        return statistic.value, measured_size(metric, statistic) / spread

    def _risk_adjusted(
        self, metric: Metric, log_odds: FloatArray, period: LabelledPeriod
    ) -> tuple[float, float]:
        risk = special.expit(log_odds + self.level)
        events = period.sample.events
        weights = period.weights
        if metric is OE_RATIO:
            information = float(weights @ (risk * (1 - risk))) + 1
            variance = float(weights**2 @ (risk * (1 - risk))) + 1
            return float(weights @ (events - risk)) / information, information**2 / variance
        n_events = events.sum()
        n_others = np.count_nonzero(weights) - n_events
        if min(n_events, n_others) < MIN_EVENTS:
            return 0.0, 0.0
        expected = auc(log_odds, risk)
        usual = float(np.clip(np.nan_to_num(self.usual["auc"], nan=0.5), 0.5, 0.9))
        variance = auc_variance(min(usual, expected), n_events, n_others)
        return auc_statistic(log_odds, events, weights).value - expected, 1 / variance

    def changes(self, period: LabelledPeriod) -> Iterator[Change]:
        """Take in one more period, and test each period since the baseline as a change's start."""
        self.names.append(period.name)
        looks = len(self.names) - self.n_baseline
        spent = FALSE_ALARMS * _PATIENCE / ((looks + _PATIENCE - 1) * (looks + _PATIENCE))
        tests = sum(2 if metric.better == "within" else 1 for metric in self.metrics)
        bound = -special.ndtri(spent / looks / tests / self.n_findings)
        for metric in self.metrics:
            self.series[metric.name].append(self._figure(metric, period))
            change = self._latest_change(metric, bound)
            if change:
                yield change

    def _latest_change(self, metric: Metric, bound: float) -> Change | None:
        """Find the clearest change, and then any later one (binary segmentation)."""
        series = self.series[metric.name]
        least = _MIN_LEVEL_CHANGE if metric is OE_RATIO else _MIN_CHANGE
        change = None
        first = 0  # the first period of the level that later ones are compared with
        earliest = self.n_baseline  # the first period in which a change may start
        while earliest < len(series):
            shifts, errors = _shifts(series[first:], earliest - first)
            worse_by = {"higher": -shifts, "lower": shifts, "within": np.abs(shifts)}[metric.better]
            evidence = np.where(worse_by >= least, worse_by / errors, 0)
            place = int(evidence.argmax())
            if evidence[place] <= bound:
                break
            first = earliest + place
            earliest = first + 1
            change = Change(metric, self.names[first], float(shifts[place]))
        return change


def _shifts(series: list[tuple[float, float]], earliest: int) -> tuple[FloatArray, FloatArray]:
    """For each start from `earliest`: the mean from then on less the mean before, and its error."""
    values, precisions = np.transpose(series)
    total_precision = np.cumsum(precisions)
    total = np.cumsum(precisions * values)
    starts = np.s_[earliest - 1 : -1]
    before = total_precision[starts] + 1e-12
    after = total_precision[-1] - total_precision[starts] + 1e-12
    shifts = (total[-1] - total[starts]) / after - total[starts] / before
    return shifts, np.sqrt(1 / before + 1 / after)


def _baseline_value(metric: Metric, baseline: Sequence[LabelledPeriod]) -> float:
    values = np.array([metric.value(period.sample) for period in baseline])
    sizes = np.array([period.sample.n for period in baseline])
    known = ~np.isnan(values)
    return float(np.average(values[known], weights=sizes[known])) if known.any() else math.nan

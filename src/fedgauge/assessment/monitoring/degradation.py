"""Whether the model has got worse since the site's first labelled periods.

The AUC and the level of risk are risk-adjusted: each is what the labels show, less what the model
expects of those very patients. So a change of patients alone does not move them. The other metrics
are compared as they are measured.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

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
_SURE = 2.0  # standard errors, for a recovery and for the effect of treatment
_MIN_CHANGE = 0.03
_MIN_RELATIVE_CHANGE = 0.15  # of a metric that has a unit, such as hours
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
    """A metric's change of `size`, from the period `since`. For `oe_ratio` it is in log odds.

    `may_be_treatment` says that since then only the flagged patients have had fewer outcomes.
    """

    metric: Metric
    since: str
    size: float
    may_be_treatment: bool = False


class Degradation:
    """A change-point test after each period. The union bound holds it to `FALSE_ALARMS`.

    A change that has been found stands until later periods show a recovery.

    Parameters
    ----------
    baseline : sequence of LabelledPeriod
        The first periods, in which no change is looked for.
    metrics : sequence of Metric
        Those to watch. `oe_ratio` stands for the level of risk.
    share : float
        This test's share of the chance of a false alarm, among several findings or groups.

    References
    ----------
    Maillard (2019), sequential change-point detection; Steiner and others (2000), risk adjustment.
    """

    def __init__(
        self, baseline: Sequence[LabelledPeriod], metrics: Sequence[Metric], share: float = 1.0
    ) -> None:
        self.metrics = metrics
        self.share = share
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
        self.levels = [self._levels_by_flag(period) for period in baseline]
        self.standing: dict[str, Change] = {}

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
            return _level(risk, events, weights)
        n_events = events.sum()
        n_others = np.count_nonzero(weights) - n_events
        if min(n_events, n_others) < MIN_EVENTS:
            return 0.0, 0.0
        expected = auc(log_odds, risk)
        usual = float(np.clip(np.nan_to_num(self.usual["auc"], nan=0.5), 0.5, 0.9))
        variance = auc_variance(min(usual, expected), n_events, n_others)
        return auc_statistic(log_odds, events, weights).value - expected, 1 / variance

    def _levels_by_flag(self, period: LabelledPeriod) -> list[tuple[float, float]]:
        """The level of risk and its precision, among the flagged and among the others."""
        if period.log_odds is None:
            return [(0.0, 0.0)] * 2
        risk = special.expit(period.log_odds + self.level)
        flagged = period.sample.decisions.flagged
        weights = period.weights
        levels = (
            _level(risk, period.sample.events, weights * among) for among in (flagged, ~flagged)
        )
        return [(level, precision / period.cases_per_patient) for level, precision in levels]

    def changes(self, period: LabelledPeriod) -> list[Change]:
        """Take in one more period, and return the changes that now stand."""
        self.names.append(period.name)
        self.levels.append(self._levels_by_flag(period))
        looks = len(self.names) - self.n_baseline
        spent = FALSE_ALARMS * _PATIENCE / ((looks + _PATIENCE - 1) * (looks + _PATIENCE))
        tests = sum(2 if metric.better == "within" else 1 for metric in self.metrics)
        bound = -special.ndtri(spent * self.share / looks / tests)
        for metric in self.metrics:
            self.series[metric.name].append(self._figure(metric, period))
            if metric.name in self.standing:
                self._close_if_recovered(self.standing[metric.name])
            if change := self._latest_change(metric, bound):
                self.standing[metric.name] = change
        return [
            replace(change, may_be_treatment=self._only_flagged_did_better(change.since))
            for change in self.standing.values()
        ]

    def _least(self, metric: Metric) -> float:
        """The smallest change that matters."""
        if metric is OE_RATIO:
            return _MIN_LEVEL_CHANGE
        is_relative = metric.scale == "ratio"
        return _MIN_RELATIVE_CHANGE * self.usual[metric.name] if is_relative else _MIN_CHANGE

    def _close_if_recovered(self, change: Change) -> None:
        """The latest periods must be near the baseline, and surely under half as far off as before.

        The periods in between are then forgotten, so that they raise no new alert.
        """
        metric = change.metric
        series = self.series[metric.name]
        start = self.names.index(change.since)
        usual, _ = _mean(series[:start])
        for recovery in range(start + 1, len(series)):
            value, error = _mean(series[recovery:])
            still_off = math.copysign(1, change.size) * (value - usual)
            if still_off < self._least(metric) and still_off + _SURE * error < abs(change.size) / 2:
                series[start:recovery] = [(0.0, 0.0)] * (recovery - start)
                del self.standing[metric.name]
                return

    def _only_flagged_did_better(self, since: str) -> bool:
        """Whether outcomes surely fell among the flagged, while the rest did as before."""
        start = self.names.index(since)
        (flagged, error), (others, other_error) = (
            (float(each[0]) for each in _shifts(list(levels), start))
            for levels in zip(*self.levels, strict=True)
        )
        fell_more = others - flagged > _SURE * math.hypot(error, other_error)
        # A model that ranks worse moves outcomes from the flagged to the others.
        are_as_before = flagged / 3 < others < min(-flagged / 2 - _SURE * other_error, other_error)
        return flagged < -_SURE * error and fell_more and are_as_before

    def _latest_change(self, metric: Metric, bound: float) -> Change | None:
        """Find the clearest change, and then any later one (binary segmentation)."""
        series = self.series[metric.name]
        change = None
        first = 0  # the first period of the level that later ones are compared with
        earliest = self.n_baseline  # the first period in which a change may start
        while earliest < len(series):
            shifts, errors = _shifts(series[first:], earliest - first)
            worse_by = {"higher": -shifts, "lower": shifts, "within": np.abs(shifts)}[metric.better]
            evidence = np.where(worse_by >= self._least(metric), worse_by / errors, 0)
            place = int(evidence.argmax())
            if evidence[place] <= bound:
                break
            first = earliest + place
            earliest = first + 1
            change = Change(metric, self.names[first], float(shifts[place]))
        return change


def _level(risk: FloatArray, events: FloatArray, weights: FloatArray) -> tuple[float, float]:
    """How far the log odds of the outcomes lie above the risks', and the precision of that."""
    information = float(weights @ (risk * (1 - risk))) + 1
    variance = float(weights**2 @ (risk * (1 - risk))) + 1
    return float(weights @ (events - risk)) / information, information**2 / variance


def _mean(series: list[tuple[float, float]]) -> tuple[float, float]:
    """The mean of some periods' values, weighted by their precisions, and its standard error."""
    values, precisions = np.transpose(series)
    total = float(precisions.sum()) + 1e-12
    return float(values @ precisions) / total, total**-0.5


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

"""What a site's own labels show of a metric, now or in an earlier period."""

import math
from dataclasses import dataclass
from typing import Self

from fedgauge.disclosure.declarations import declares
from fedgauge.estimators.results import Estimate
from fedgauge.metrics.intervals import RANGES, effective_size, unit_variance
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.statistic import Statistic
from fedgauge.records import Number, Record

# Two measurements that differ by more standard errors than this are taken to show a real change.
_CHANGE = 2.5


def measured_size(metric: Metric, statistic: Statistic) -> float:
    """The effective sample size of a measured value.

    A statistic's own size may assume scores of a usual shape, as the AUC's does. If the cases'
    influences show a larger variance, that decides.
    """
    variance = statistic.case_mix_variance
    spread = unit_variance(statistic.value, metric.scale)
    if variance > 0 and spread > 0:
        return min(statistic.size, spread / variance)
    return statistic.size


def measured_estimate(metric: Metric, statistic: Statistic, unlabelled: float) -> Estimate:
    """The row `measured`, from the labelled cases' statistic.

    `unlabelled` is the share of cases without a label. Only these leave the value on these very
    cases in doubt.
    """
    size = measured_size(metric, statistic)
    size_here = size / unlabelled if unlabelled else math.inf
    row = Estimate.with_intervals("measured", metric, statistic.value, size_here, size)
    if statistic.bounds is None:
        return row
    return row.changed(future_low=statistic.bounds[0], future_high=statistic.bounds[1])


@declares("What that site's labels showed of each metric.")
class Measurement(Record):
    """The evidence of labels about a metric's long-run value at one site.

    Attributes
    ----------
    value, size : float
        The estimate from labels, and its effective sample size.
    latest : float
        The value that the most recent labels gave by themselves.
    expected : float
        The label-free estimate for the same patients, or NaN. Its change shows how far a change
        of patients would move `value`.
    """

    value: float
    size: float
    latest: float
    expected: Number = math.nan

    def variance(self, metric: Metric) -> float:
        """The variance of `value`, which is not 0 even at the end of its range."""
        if metric.scale == "real":
            return 1 / self.size
        inside = (self.value * self.size + 0.5) / (self.size + 1)
        return unit_variance(inside, metric.scale) / self.size

    def less_certain(self, metric: Metric, variance: float) -> Self:
        """The same evidence, with a variance added."""
        before = self.variance(metric)
        return self.model_copy(update={"size": self.size * before / (before + variance)})

    def for_other_patients(self, metric: Metric, expected: float) -> Self:
        """Carry the evidence to patients whose label-free estimate is `expected`.

        The correction is itself uncertain, by about its own size.
        """
        shift = 0.0 if math.isnan(expected - self.expected) else expected - self.expected
        lowest, highest = RANGES[metric.scale]
        moved = {"value": min(max(self.value + shift, lowest), highest), "expected": expected}
        return self.less_certain(metric, shift**2).model_copy(update=moved)

    def after(self, earlier: Self | None, metric: Metric) -> Self:
        """Pool this with earlier evidence on like patients, unless the value has since changed."""
        if earlier is None:
            return self
        deviation = math.sqrt(self.variance(metric) + earlier.variance(metric))
        if abs(self.value - earlier.value) > _CHANGE * deviation:
            return self
        size = self.size + earlier.size
        value = (self.value * self.size + earlier.value * earlier.size) / size
        return self.model_copy(update={"value": value, "size": size})


@dataclass(frozen=True)
class NoisyValue:
    """A metric that was measured with noise.

    Attributes
    ----------
    value : float
        It is unbiased, and so may lie outside the metric's range.
    size, variance : float
        The effective sample size without the noise, and the variance of the noise.
    design_effect : float
        The factor by which `size` is smaller than it would seem from the stand-in outcomes.
    """

    value: float
    size: float
    variance: float
    design_effect: float = 1.0

    def inside(self, metric: Metric) -> float:
        """The value, kept within the metric's range."""
        lowest, highest = RANGES[metric.scale]
        return min(max(self.value, lowest), highest)

    def size_with_noise(self, metric: Metric) -> float:
        """The effective sample size that allows for the noise."""
        if math.isnan(self.value):
            return 0.0
        value = self.inside(metric)
        sampling = Measurement(value=value, size=self.size, latest=value).variance(metric)
        return min(effective_size(value, sampling + self.variance, metric.scale), self.size)

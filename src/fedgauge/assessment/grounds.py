"""What a verdict rests on, and how a metric stands against a requirement."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from fedgauge.estimators.combined import ModelEstimates
from fedgauge.estimators.unknowns import Allowance
from fedgauge.messages import Message
from fedgauge.metrics.intervals import Z, critical_z, interval
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.minimums import Requirement
from fedgauge.outcomes.base import Observations

Verdict: TypeAlias = Literal[
    "check_data", "collect_cases", "unsuitable", "partly_suitable", "suitable", "collect_labels"
]

# How a metric stands against a requirement. In the last four its interval would decide,
# but that is not enough: see `position_of`.
Position: TypeAlias = Literal[
    "met",
    "failed",
    "undefined",
    "straddles",
    "rests_on_unknowns",
    "labels_fail",
    "too_close",
    "unsupported",
]

Z_REPEATED_LOOKS = 2.23
"""Pocock's (1977) one-sided 5% boundary for eight looks. A user may label more and look again, so
a sample of labels must clear a minimum by this many standard errors."""


@dataclass(frozen=True)
class Grounds:
    """What a verdict rests on.

    Attributes
    ----------
    seen : Observations
    estimates : ModelEstimates
    objections : list of Message
        Reasons why label-free estimates are no evidence here. Only labels can then pass a model.
    size_per_label : callable
        For a metric, the effective sample size that one more label would add.
    allowance : callable
        For a metric, how far the missing outcomes and scores could move it.
    missing : str
        Who those are, such as "140 patients whose outcome is unknown". It is empty if nobody is.
    """

    seen: Observations
    estimates: ModelEstimates
    objections: list[Message]
    size_per_label: Callable[[Metric], float]
    allowance: Callable[[Metric], Allowance]
    missing: str

    @property
    def is_audit(self) -> bool:
        """Whether a sample of the cases has labels."""
        return self.seen.n_labelled > 0 and not self.seen.is_measured

    def bounds(self, metric: Metric) -> tuple[float, float]:
        """A metric's interval for future patients, widened for what is plausible of the missing."""
        row = self.estimates.best[metric.name]
        return self.allowance(metric).plausible(row.future_low, row.future_high)


def position_of(grounds: Grounds, wanted: Requirement) -> Position:
    """How a metric stands against a requirement."""
    metric = wanted.metric
    row = grounds.estimates.best[metric.name]
    if math.isnan(row.estimate + row.future_low):
        return "undefined"
    bounds = (row.future_low, row.future_high)
    if wanted.excludes(*grounds.bounds(metric)):
        return "failed"
    if not all(map(wanted.holds, grounds.bounds(metric))):
        would_decide = wanted.excludes(*bounds) or all(map(wanted.holds, bounds))
        return "rests_on_unknowns" if would_decide else "straddles"
    if metric.name in grounds.estimates.measured or metric.about == "workload":
        return "met"

    evidence = grounds.estimates.evidence.get(metric.name)
    if evidence and not wanted.holds(evidence.latest):
        return "labels_fail"
    rests_on_sample = grounds.is_audit or evidence is not None
    widening = z_to_pass(rests_on_sample and not wanted.trivial_rule) / critical_z()
    low, high = (row.estimate + (end - row.estimate) * widening for end in bounds)
    if not all(map(wanted.holds, grounds.allowance(metric).plausible(low, high))):
        return "too_close"
    if not (grounds.objections or grounds.seen.labelled.is_interim):
        return "met"
    return "met" if labels_alone_show(grounds, wanted, is_pass=True) else "unsupported"


def labels_alone_show(grounds: Grounds, wanted: Requirement, is_pass: bool) -> bool:
    """Whether a sample's own interval shows a requirement to be met, or else to have failed."""
    metric = wanted.metric
    evidence = grounds.estimates.evidence.get(metric.name)
    if not evidence:
        return False
    z = z_to_pass(is_pass and not wanted.trivial_rule)
    bounds = interval(evidence.value, evidence.size, metric.scale, z)
    bounds = grounds.allowance(metric).plausible(*bounds)
    return all(map(wanted.holds, bounds)) if is_pass else wanted.excludes(*bounds)


def z_to_pass(may_look_again: bool) -> float:
    """The standard errors by which an estimate must clear a minimum."""
    return critical_z() + (Z_REPEATED_LOOKS - Z if may_look_again else 0)


def shortfall(grounds: Grounds, wanted: Requirement) -> float:
    """The number of standard errors by which an estimate misses a requirement."""
    row = grounds.estimates.best[wanted.metric.name]
    limit = wanted.nearest_limit(row.estimate)
    reach = (
        row.future_high - row.estimate if limit > row.estimate else row.estimate - row.future_low
    )
    low, high = grounds.allowance(wanted.metric).plausible(row.estimate, row.estimate)
    gap = max(limit - high, low - limit)
    return critical_z() * gap / reach if reach > 0 else math.inf

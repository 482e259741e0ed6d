"""Gaps between subgroups, with intervals that allow for how many gaps are looked at."""

import math
from collections.abc import Sequence

from scipy import special

from fedgauge.assessment.evaluation import Evaluation
from fedgauge.metrics.intervals import critical_z
from fedgauge.metrics.metric import Metric
from fedgauge.records import Record

_FALSE_ALARMS = 0.05  # the chance that a report on groups that are alike flags any gap
_MIN_GAP = 0.02


class Gap(Record):
    """A group's value of a metric less that of the largest group of the same column.

    It is `flagged` if its interval, from `low` to `high`, excludes 0.
    """

    group: str
    reference: str
    metric: str
    gap: float
    low: float
    high: float
    flagged: bool


def gaps_between(groups: Sequence[Evaluation], metrics: Sequence[Metric]) -> list[Gap]:
    """Compare each group with the largest of its column, on each of the `metrics`.

    The two groups' intervals are combined by Newcombe's (1998) method, and widened by Bonferroni's.
    """
    pairs = []
    for group in groups:
        column = group.name.partition("=")[0]
        same_column = [other for other in groups if other.name.partition("=")[0] == column]
        reference = max(same_column, key=lambda other: other.n_patients)
        for metric in metrics if reference is not group else ():
            if not math.isnan(
                group.best[metric.name].future_low + reference.best[metric.name].future_low
            ):
                pairs.append((group, reference, metric))

    widening = -special.ndtri(_FALSE_ALARMS / 2 / max(len(pairs), 1)) / critical_z()
    gaps = []
    for group, reference, metric in pairs:
        row = group.best[metric.name]
        other = reference.best[metric.name]
        gap = row.estimate - other.estimate
        down = math.hypot(row.estimate - row.future_low, other.future_high - other.estimate)
        up = math.hypot(row.future_high - row.estimate, other.estimate - other.future_low)
        widest = 1 if metric.scale == "proportion" else math.inf
        low = max(gap - widening * down, -widest)
        high = min(gap + widening * up, widest)
        gaps.append(
            Gap(
                group=group.name,
                reference=reference.name,
                metric=metric.name,
                gap=gap,
                low=low,
                high=high,
                flagged=bool((low > 0 or high < 0) and abs(gap) >= _MIN_GAP),
            )
        )
    return gaps

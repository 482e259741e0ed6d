"""Gaps between groups, with intervals that allow for how many are looked at."""

import math
from collections.abc import Mapping, Sequence

from scipy import special

from fedgauge.assessment.evaluation import Basis
from fedgauge.estimators.intervals import Z
from fedgauge.records import Json, Record

_FALSE_ALARMS = 0.05  # the chance that a report on groups that are alike flags any gap
_SMALLEST = 0.02


class Gap(Record):
    """A group's value less that of the largest group of the same column."""

    group: str
    reference: str
    metric: str
    gap: float
    low: float
    high: float
    flagged: bool


def gaps_between(groups: Mapping[str, Basis], metrics: Sequence[str]) -> list[Gap]:
    """Each pair's two intervals are joined as by Newcombe (1998), and widened as by Bonferroni."""
    pairs = []
    for name, basis in groups.items():
        alike = [other for other in groups if other.partition("=")[0] == name.partition("=")[0]]
        if (reference := max(alike, key=lambda other: groups[other].n)) != name:
            pairs += [(name, reference, basis.best[m], groups[reference].best[m]) for m in metrics]
    pairs = [pair for pair in pairs if not math.isnan(pair[2].future_low + pair[3].future_low)]
    wider, gaps = -special.ndtri(_FALSE_ALARMS / 2 / max(len(pairs), 1)) / Z, []
    for name, reference, own, other in pairs:
        gap = own.estimate - other.estimate
        down = math.hypot(own.estimate - own.future_low, other.future_high - other.estimate)
        up = math.hypot(own.future_high - own.estimate, other.estimate - other.future_low)
        low, high = max(gap - wider * down, -1), min(gap + wider * up, 1)
        flagged = bool((low > 0 or high < 0) and abs(gap) >= _SMALLEST)
        figures: Json = {"gap": gap, "low": low, "high": high, "flagged": flagged}
        gaps.append(Gap(group=name, reference=reference, metric=own.metric, **figures))
    return gaps

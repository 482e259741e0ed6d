"""Numbers for the pages, with the digits that a rare outcome or a fine threshold needs."""

import math
from collections.abc import Mapping
from decimal import ROUND_FLOOR, Context, Decimal

import numpy as np

from fedgauge.messages import stated_threshold
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.registry import BRIER, NET_BENEFIT, NPV, PPV, PREVALENCE
from fedgauge.records import FloatArray

_FOLLOW_PREVALENCE = {metric.name for metric in (PREVALENCE, PPV, NPV, BRIER, NET_BENEFIT)}
_MOST_DECIMALS = 6
_CROWDS = (1000, 10_000, 100_000, 1_000_000)
_FEWEST_EVENTS = 10  # in a crowd, so that the share that is missed can be read from the counts


def percentage(share: float, significant: int = 1) -> str:
    """A proportion, with the decimals to show `significant` digits of its way from 0% or 100%."""
    return f"{share:.{max(_decimals_for(min(share, 1 - share), significant) - 2, 1)}%}"


def figure(metric: Metric, value: float) -> str:
    """A metric's value. Those that a rare outcome makes tiny keep two significant digits."""
    follows_prevalence = metric.name in _FOLLOW_PREVALENCE
    if not math.isfinite(value):
        return metric.format(value)
    if metric.digits is None:
        return percentage(value, 2 if follows_prevalence else 1)
    if follows_prevalence:
        return f"{value:.{max(_decimals_for(value, 2), metric.digits)}f}"
    return metric.format(value)


def _decimals_for(value: float, significant: int) -> int:
    """The decimals that show so many significant digits, or 0 if the value is as good as zero."""
    size = abs(round(value, _MOST_DECIMALS))
    return min(significant - 1 - math.floor(math.log10(size)), _MOST_DECIMALS) if size else 0


def exact_threshold(threshold: float, scores: FloatArray, percent: bool) -> str:
    """A threshold as it is usually stated, with more digits if that would flag more `scores`."""
    shift = 2 if percent else 0
    next_lower = np.max(scores, where=scores < threshold, initial=-math.inf)
    in_full = Decimal(repr(float(threshold))).scaleb(shift)
    written = Decimal(stated_threshold(threshold, percent).removesuffix("%"))
    for digits in range(len(written.as_tuple().digits), len(in_full.as_tuple().digits)):
        if float(written.scaleb(-shift)) > next_lower:
            break
        written = Context(digits + 1, ROUND_FLOOR).normalize(in_full)
    return f"{written:f}{'%' if percent else ''}"


def shares_at_threshold(values: Mapping[str, float]) -> list[float]:
    """The shares of cases that are caught, false alarms, missed and cleared, if they are known."""
    flagged = values["flagged"]
    caught = flagged * values["ppv"] if flagged else 0
    cleared = (1 - flagged) * values["npv"] if flagged < 1 else 0
    if math.isnan(flagged + caught + cleared):
        return []
    return [caught, flagged - caught, 1 - flagged - cleared, cleared]


def crowd_for(shares: list[float]) -> int:
    """The round number of cases in which to count these `shares_at_threshold`."""
    caught, _, missed, _ = shares
    least = min(share for share in shares if share > 1e-12)
    for crowd in _CROWDS:
        if crowd * least >= 1 and not 0 < crowd * (caught + missed) < _FEWEST_EVENTS:
            return crowd
    return _CROWDS[-1]


def counts_in(crowd: int, shares: list[float]) -> list[int]:
    """The shares as whole numbers that add up to `crowd`."""
    totals = np.rint(crowd * np.cumsum([0, *shares])).astype(int)
    return list(np.diff(totals).tolist())

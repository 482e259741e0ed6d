"""What the report shows of an early-warning score: other thresholds, and the run-up to events."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fedgauge.metrics.alerts import AT_A_THRESHOLD, stays_of
from fedgauge.metrics.sample import Sample
from fedgauge.metrics.sample_sizes import MIN_EVENTS
from fedgauge.records import FloatArray, Number, Record
from fedgauge.stays import SAME_TIME, Stays

_SHARES_AT_OR_ABOVE = np.geomspace(0.3, 0.0005, 17)  # of the scores, for the thresholds to try
_MOST_SCORES = 200_000  # an even sample of this size gives their quantiles
_MOST_POINTS = 25  # a score with no more values than this is tried at each
_STEPS = 24  # the most points in the run-up, which is twice as long as the window
_QUARTILES = [0.25, 0.5, 0.75]


class AlertRow(Record):
    """The metrics if an alert were raised at `threshold`, in the score's own units, or above."""

    threshold: float
    sensitivity: Number
    ppv: Number
    lead_time: Number
    alerts_per_100_days: Number
    flagged: Number


@dataclass(frozen=True)
class RunUp:
    """The score's quartiles `before` the events, by hours to go, and `usual` without an event."""

    before: dict[float, list[float]]
    usual: list[float]


def alert_table(labelled: Sample) -> list[AlertRow]:
    """A row for round thresholds, from frequent alerts to rare ones, and for the model's own."""
    stays, decisions = stays_of(labelled), labelled.decisions
    highest = stays.combined(np.fmax, stays.scores)
    rows = []
    for threshold in sorted({*_round_thresholds(_some(stays.scores)), decisions.threshold}):
        moved = replace(decisions, threshold=threshold, predicted=highest >= threshold)
        sample = replace(labelled, decisions=moved)
        values = {metric.name: metric.value(sample) for metric in AT_A_THRESHOLD}
        rows.append(AlertRow(threshold=threshold, **values))
    return rows


def _some(scores: FloatArray) -> FloatArray:
    some = scores[:: len(scores) // _MOST_SCORES + 1]
    return some[~np.isnan(some)]


def _round_thresholds(scores: FloatArray) -> list[float]:
    """Each keeps the digits that set it apart from the one below."""
    distinct = np.unique(scores)
    if len(distinct) <= _MOST_POINTS:
        return distinct[1:].tolist()
    cuts = np.unique(np.quantile(scores, [0.5, *1 - _SHARES_AT_OR_ABOVE], method="higher"))
    digits = [-math.floor(math.log10(step)) for step in np.diff(cuts)]
    return list(map(round, cuts[1:].tolist(), digits))


def run_up(stays: Stays) -> RunUp | None:
    """The scores before the events, where enough patients have one, or None if nowhere."""
    has_event = np.isfinite(stays.event_hours)
    ill = stays.cases(has_event)
    step = stays.gap * math.ceil(2 * stays.window / _STEPS / stays.gap)
    to_go = np.ceil((np.repeat(ill.event_hours, ill.sizes) - ill.hours - SAME_TIME) / step)
    before = {}
    for number in range(1, math.ceil(2 * stays.window / step) + 1):
        is_then = (to_go == number) & ~np.isnan(ill.scores)
        if np.count_nonzero(ill.count(is_then)) >= MIN_EVENTS:
            before[number * step] = np.quantile(ill.scores[is_then], _QUARTILES).tolist()
    well = np.flatnonzero(~has_event)[:: len(stays.scores) // _MOST_SCORES + 1]
    usual = _some(stays.cases(well).scores)
    if len(before) < 2 or not len(usual):
        return None
    return RunUp(before, np.quantile(usual, _QUARTILES).tolist())

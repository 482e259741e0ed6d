"""The alerts of an early-warning score, and its metrics. Each rests on a sum for each stay."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fedgauge.metrics.intervals import Scale, confidence, critical_z, unit_variance
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.registry import AUC, FLAGGED, PPV, SENSITIVITY
from fedgauge.metrics.sample import Sample
from fedgauge.metrics.statistic import Statistic, corrected_for_few, recall_statistic
from fedgauge.records import FloatArray, IntArray
from fedgauge.stays import SAME_TIME, Stays


@dataclass(frozen=True)
class AlertTotals:
    """What happened in each stay at one threshold. Each array has the shape (n_stays,).

    Attributes
    ----------
    events, found : ndarray
        1 if the patient had the event, and 1 if an alert came within the window before it.
    alerts, true_alerts : ndarray
        The number of alerts, and of those within the window.
    days, days_warned : ndarray
        The length of the stay, and the part of it that follows an alert by at most the window.
    lead_times : ndarray
        The hours from the first true alert to the event, or NaN if there was none.
    """

    events: FloatArray
    found: FloatArray
    alerts: FloatArray
    true_alerts: FloatArray
    days: FloatArray
    days_warned: FloatArray
    lead_times: FloatArray

    @property
    def share_warned(self) -> float:
        """The share of events that these alerts would catch if they were unrelated to them."""
        return float(self.days_warned.sum() / self.days.sum())


def alert_rows(stays: Stays, threshold: float) -> IntArray:
    """The rows at or above the threshold that no earlier alert silences, in increasing order."""
    rows = np.flatnonzero(stays.scores >= threshold)
    if stays.silence <= SAME_TIME or not len(rows):
        return rows
    # On one clock that runs through all the stays, each stay's next alert is one search away.
    bounds = np.searchsorted(rows, stays.starts)
    clock = stays.hours[rows] + np.repeat(np.cumsum(stays.lengths) - stays.lengths, np.diff(bounds))
    is_alert = np.zeros(len(rows), dtype=bool)
    latest, ends = bounds[:-1], bounds[1:]
    while (goes_on := latest < ends).any():
        latest, ends = latest[goes_on], ends[goes_on]
        is_alert[latest] = True
        latest = np.searchsorted(clock, clock[latest] + (stays.silence - SAME_TIME))
    return rows[is_alert]


def alert_totals(stays: Stays, threshold: float) -> AlertTotals:
    """Raise the alerts at a `threshold`, in the score's own units, and count them in each stay."""
    n = len(stays.sizes)
    rows = alert_rows(stays, threshold)
    stay, hours, is_true = stays.stay_of(rows), stays.hours[rows], stays.in_window[rows]
    found, first = np.unique(stay[is_true], return_index=True)
    lead_times = np.full(n, np.nan)
    lead_times[found] = stays.event_hours[found] - hours[is_true][first]
    is_last = np.diff(stay, append=n) > 0
    until_next = np.where(is_last, stays.lengths[stay], np.roll(hours, -1)) - hours
    return AlertTotals(
        events=np.isfinite(stays.event_hours).astype(float),
        found=np.isfinite(lead_times).astype(float),
        alerts=np.bincount(stay, minlength=n).astype(float),
        true_alerts=np.bincount(stay[is_true], minlength=n).astype(float),
        days=stays.lengths / 24,
        days_warned=np.bincount(stay, np.minimum(until_next, stays.window), n) / 24,
        lead_times=lead_times,
    )


def auc_of_rows(stays: Stays, values: FloatArray) -> Statistic:
    """How well a value for each row tells the rows in a window from the rest.

    Rows without a score take no part. A stay's influence is the sum of its rows' placement values
    (Obuchowski, 1997).
    """
    is_scored = ~np.isnan(stays.scores)
    is_positive, is_negative = stays.in_window & is_scored, ~stays.in_window & is_scored
    positives, negatives = stays.count(is_positive), stays.count(is_negative)
    if not (positives.any() and negatives.any()):
        return Statistic.undefined(len(stays.sizes))

    # Positive rows are few, so each row is placed among them: in a gap (even) or on a tie (odd).
    levels = np.unique(values[is_positive])
    place = np.searchsorted(levels, values).astype(np.int32)
    place = 2 * place + (np.append(levels, np.nan)[place] == values)
    up, down = (
        np.bincount(place[rows], minlength=2 * len(levels) + 1) / rows.sum()
        for rows in (is_positive, is_negative)
    )
    negatives_below, positives_above = np.cumsum(down) - down / 2, 1 - np.cumsum(up) + up / 2
    value = float(np.clip(up @ negatives_below, 0, 1))
    by_row = ((positives_above - value) / negatives.sum())[place]
    by_row[is_positive] = ((negatives_below - value) / positives.sum())[place[is_positive]]
    by_row[~is_scored] = 0
    influence = np.nan_to_num(stays.combined(np.add, by_row))
    # The kind of row that fewer stays supply decides how far the influences can be trusted.
    shares = (positives / positives.sum(), negatives / negatives.sum())
    return _of_stays(
        value, influence, max(shares, key=lambda each: float(each @ each)), "proportion"
    )


def share_of_pairs_unscored(stays: Stays) -> float:
    """Of the pairs of rows that the AUC would compare, the share in which one has no score.

    An event that went unwatched stands for as many rows as the other events have.
    """
    is_scored = ~np.isnan(stays.scores)
    kinds = (stays.in_window, ~stays.in_window)
    scored = math.prod((rows & is_scored).sum() / rows.sum() for rows in kinds if rows.any())
    watched = int(np.count_nonzero(stays.count(stays.in_window)))
    return float(1 - scored * watched / max(watched + stays.n_unwatched, 1))


def ratio_of_sums(parts: FloatArray, wholes: FloatArray, scale: Scale) -> Statistic:
    """The sum of the stays' `parts` over that of their `wholes`, such as alerts over days."""
    total = float(wholes.sum())
    if not total:
        return Statistic.undefined(len(parts))
    value = float(parts.sum()) / total
    return _of_stays(value, (parts - value * wholes) / total, wholes / total, scale)


def _of_stays(value: float, influence: FloatArray, shares: FloatArray, scale: Scale) -> Statistic:
    """Where the stays show no variance, as with no true alert, each counts as one observation."""
    influence = corrected_for_few(influence, shares)
    variance, spread = float(influence @ influence), unit_variance(value, scale)
    size = spread / variance if variance > 1e-24 and spread > 0 else 1 / float(shares @ shares)
    return Statistic(value, influence, size, shares)


def median_lead_time(lead_times: FloatArray, gap: float, window: float) -> Statistic:
    """The median of those that are not NaN, with the interval of their order statistics.

    With only a few, the median could be anywhere in the `window`. Lead times are known only to the
    `gap` between scores, so that is the least spread that a comparison of two medians assumes.
    """
    is_found = np.isfinite(lead_times)
    n = int(is_found.sum())
    if not n:
        return Statistic.undefined(len(lead_times))
    found = lead_times[is_found]
    value = float(np.median(found))
    reach = min(critical_z() / (2 * math.sqrt(n)), 0.5)
    low, high = np.quantile(found, [0.5 - reach, 0.5 + reach], method="hazen").tolist()
    if 0.5 ** (n - 1) > 1 - confidence():  # the chance that all lie on one side of the true median
        low, high = 0, window
    error = max((high - low) / (2 * critical_z()), gap / math.sqrt(n))
    sides = np.where(is_found, np.sign(lead_times - value), 0)
    influence = error * sides / math.sqrt(np.count_nonzero(sides) or 1)
    return Statistic(value, influence, value / error**2, is_found / n, bounds=(low, high))


def stays_of(sample: Sample) -> Stays:
    """The stays of an early-warning score's sample."""
    assert sample.decisions.stays is not None
    return sample.decisions.stays


def totals_of(sample: Sample) -> AlertTotals:
    """The `alert_totals` at a sample's threshold, which several metrics share."""
    stays, threshold = stays_of(sample), sample.decisions.threshold
    if stays.kept.get("threshold") != threshold:
        stays.kept.update(threshold=threshold, totals=alert_totals(stays, threshold))
    totals: AlertTotals = stays.kept["totals"]
    return totals


AUC_OF_ROWS = replace(
    AUC,
    meaning=(
        "How often a score in the window before an event is higher than one at another time. 0.5 "
        "is a coin toss."
    ),
    compute=lambda s: auc_of_rows(stays_of(s), stays_of(s).scores),
    shortcut=None,
    label_free=False,
    undefined="it needs scores both inside and outside the window before an event",
)
EVENTS_CAUGHT = replace(
    SENSITIVITY,
    meaning="Of patients with the event, the share who had an alert in the window before it.",
    compute=lambda s: recall_statistic(totals_of(s).events, totals_of(s).found > 0),
    shortcut=None,
    label_free=False,
)
TRUE_ALERTS = replace(
    PPV,
    meaning="Of the alerts, the share that the event followed within the window.",
    compute=lambda s: ratio_of_sums(totals_of(s).true_alerts, totals_of(s).alerts, "proportion"),
    shortcut=None,
    label_free=False,
    undefined="there was no alert",
)
LEAD_TIME = Metric(
    name="lead_time",
    label="lead time in hours",
    meaning="For the events that were caught, the median hours from the first alert in the window.",
    needs="alerts",
    compute=lambda s: median_lead_time(
        totals_of(s).lead_times, stays_of(s).gap, stays_of(s).window
    ),
    scale="ratio",
    label_free=False,
    digits=1,
    undefined="no event was caught",
)
ALERT_RATE = Metric(
    name="alerts_per_100_days",
    label="number of alerts per 100 patient-days",
    meaning="How many alerts a ward of 100 patients would get in a day.",
    needs="alerts",
    compute=lambda s: ratio_of_sums(totals_of(s).alerts, totals_of(s).days / 100, "ratio"),
    scale="ratio",
    better="lower",
    label_free=False,
    is_countable=True,
    digits=1,
    undefined="no patient has a row before the event",
)
PATIENTS_FLAGGED = replace(FLAGGED, meaning="The share of all patients who had any alert.")

AT_A_THRESHOLD = [EVENTS_CAUGHT, TRUE_ALERTS, LEAD_TIME, ALERT_RATE, PATIENTS_FLAGGED]
"""The metrics of an early-warning score, besides its AUC."""

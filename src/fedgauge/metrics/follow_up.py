"""Follow-up times with censoring: the cumulative incidence, censoring weights and Uno's C.

Where an event and a censoring share a time, the event comes first. A patient who is censored
exactly at the horizon was free of the event up to it. A patient who has a competing event is not
censored: they are known never to have the event.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fedgauge.metrics.statistic import Statistic
from fedgauge.records import BoolArray, FloatArray, IntArray, Rows

# Uno's C is exact up to this many different scores and event times. Beyond that they are put in
# so many quantile bins, which changes it in about the fourth decimal.
_MOST_LEVELS = 1000


@dataclass(frozen=True)
class FollowUp:
    """How long some cases were followed.

    Attributes
    ----------
    times : ndarray of shape (n_cases,)
        The time of the event or of censoring, and at most `horizon`.
    events : ndarray of shape (n_cases,)
        Whether the event occurred by the horizon.
    competing : ndarray of shape (n_cases,)
        Whether a competing event occurred by the horizon.
    horizon : float
    drawn_weights : ndarray of shape (n_cases,)
        The inverse of the probability that each case was drawn for an audit, or all 1.
    is_interim : bool
        Whether `horizon` is earlier than the model's own.
    """

    times: FloatArray
    events: BoolArray
    competing: BoolArray
    horizon: float
    drawn_weights: FloatArray
    is_interim: bool = False

    def cases(self, rows: Rows) -> "FollowUp":
        """The follow-up of some of the cases."""
        return replace(
            self,
            times=self.times[rows],
            events=self.events[rows],
            competing=self.competing[rows],
            drawn_weights=self.drawn_weights[rows],
        )

    def until(self, time: float) -> "FollowUp":
        """What was known at an earlier `time`."""
        return replace(
            self,
            times=np.minimum(self.times, time),
            events=self.events & (self.times <= time),
            competing=self.competing & (self.times <= time),
            horizon=time,
            is_interim=True,
        )

    @property
    def has_ended(self) -> BoolArray:
        """Whether each case's follow-up ended in the event, or in a competing one."""
        return self.events | self.competing

    @property
    def censored(self) -> BoolArray:
        """Whether each case was lost before the horizon, so that its outcome is unknown."""
        return ~self.has_ended & (self.times < self.horizon)

    def incidence(self, times: FloatArray, competing: bool = False) -> FloatArray:
        """The share who have had the event, or a `competing` one, by each of these `times`.

        It is the Aalen-Johansen estimate. Without competing events, that is one minus the
        Kaplan-Meier estimate.
        """
        cases = np.flatnonzero(self.competing if competing else self.events)
        cases = cases[np.argsort(self.times[cases])]
        so_far = np.append(0, np.cumsum(self.weights()[cases])) / self.drawn_weights.sum()
        return np.minimum(so_far[np.searchsorted(self.times[cases], times, side="right")], 1)

    @cached_property
    def _censoring(self) -> tuple[IntArray, FloatArray, FloatArray]:
        """Each case's place among the distinct times, and at each the number at risk and hazard."""
        place = np.unique(self.times, return_inverse=True)[1]
        ended = np.bincount(place, self.drawn_weights * self.has_ended)
        exits = np.bincount(place, self.drawn_weights)
        at_risk = np.maximum(np.cumsum(exits[::-1])[::-1] - ended, 1e-300)
        return place, at_risk, np.bincount(place, self.drawn_weights * self.censored) / at_risk

    @cached_property
    def still_followed(self) -> FloatArray:
        """For each case, the probability of not having been censored before its own time."""
        place, _, hazard = self._censoring
        return np.append(1, np.cumprod(1 - hazard)[:-1])[place]

    def influence_through_weights(self, influence: FloatArray) -> FloatArray:
        """Each case's effect on a weighted statistic through the estimate of the censoring.

        A censored case hands its weight on to those still followed, whose `influence` it so shares.
        Without this term a standard error is too large (Robins and Rotnitzky, 1992).
        """
        place, at_risk, hazard = self._censoring
        totals = np.bincount(place, influence)
        later = totals.sum() - np.cumsum(totals)
        handed_on = np.where(hazard > 0, later, 0) / np.maximum(at_risk * (1 - hazard), 1e-9)
        expected = np.append(0, np.cumsum(handed_on * hazard))[place + self.censored]
        return np.asarray(self.drawn_weights * (self.censored * handed_on[place] - expected))

    def weights(self) -> FloatArray:
        """Each case's weight in a metric at the horizon: 0 if it was censored before then.

        The weighted share of events equals the Kaplan-Meier estimate (Satten and Datta, 2001), or
        with competing events the Aalen-Johansen estimate.
        """
        return np.where(self.censored, 0, self.drawn_weights / self.still_followed)


def unos_c(scores: FloatArray, follow_up: FollowUp) -> Statistic:
    """The concordance of Uno and others (2011), up to the horizon. Tied scores count as half.

    A case with the event is compared with those who were followed for longer, and with those who
    had a competing event before then (Wolbers and others, 2014).
    """
    n = len(scores)
    events = follow_up.events
    if not events.any():
        return Statistic.undefined(n)
    # A case is compared with the events whose level is below its own.
    event_times = _levels(follow_up.times[events])
    level = np.searchsorted(event_times, follow_up.times, side="right")
    level[events] = np.searchsorted(event_times, follow_up.times[events], side="left")
    rank = np.searchsorted(_levels(scores), scores, side="left")
    drawn = follow_up.drawn_weights
    weights = drawn / follow_up.still_followed
    counts = _pairs(level, rank, events * weights / follow_up.still_followed, drawn)
    if follow_up.competing.any():
        reversed_level = len(event_times) - level + follow_up.competing
        counts += _pairs(reversed_level, rank, events * weights, follow_up.competing * weights)
    concordant, in_all = counts
    pairs = float(in_all.sum()) / 2
    if not pairs > 1e-9:
        return Statistic.undefined(n)
    value = float(np.clip(concordant.sum() / 2 / pairs, 0, 1))
    influence = (concordant - value * in_all) / pairs
    variance = float(influence @ influence)
    size = value * (1 - value) / variance if variance > 1e-24 else float(events.sum())
    return Statistic(value, influence, size)


def _pairs(
    level: IntArray, rank: IntArray, as_event: FloatArray, as_later: FloatArray
) -> FloatArray:
    """Weigh the pairs of an event and a case of a higher `level`, by the product of their weights.

    Returns the concordant pairs, and then all the pairs, that each case is in: shape (2, n_cases).
    """
    shape = (level.max() + 1, rank.max() + 1)

    def grid(weights: FloatArray) -> FloatArray:
        cells = np.bincount(level * shape[1] + rank, weights, shape[0] * shape[1])
        return cells.astype(float).reshape(shape)

    later = grid(as_later)
    later = later.sum(axis=0) - later.cumsum(axis=0)
    earlier = grid(as_event)
    earlier = earlier.cumsum(axis=0) - earlier

    later_in_all = later.sum(axis=1)[level]
    later_and_lower = (later.cumsum(axis=1) - later / 2)[level, rank]
    earlier_in_all = earlier.sum(axis=1)[level]
    earlier_and_higher = earlier_in_all - (earlier.cumsum(axis=1) - earlier / 2)[level, rank]
    concordant = as_event * later_and_lower + as_later * earlier_and_higher
    return np.array([concordant, as_event * later_in_all + as_later * earlier_in_all])


def _levels(values: FloatArray) -> FloatArray:
    """The distinct values in order or, if they are many, the upper ends of their quantile bins."""
    distinct = np.unique(values)
    if len(distinct) <= _MOST_LEVELS:
        return distinct
    return distinct[np.arange(1, _MOST_LEVELS + 1) * len(distinct) // _MOST_LEVELS - 1]

"""Follow-up times with censoring: the Kaplan-Meier estimator, censoring weights and Uno's C.

Where an event and a censoring share a time, the event comes first. A patient who is censored
exactly at the horizon was free of the event up to it.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fedgauge.metrics.statistic import Statistic
from fedgauge.records import BoolArray, FloatArray, IntArray
from fedgauge.scores import Rows

# Uno's C is exact up to this many different scores and event times. Beyond that they are put in
# so many quantile bins, which changes it in about the fourth decimal.
_MOST_LEVELS = 1000


@dataclass(frozen=True)
class SurvivalCurve:
    """A Kaplan-Meier estimate: the share without the event, just after each of `times`."""

    times: FloatArray
    survival: FloatArray

    def at(self, times: FloatArray | float) -> FloatArray:
        """The share without the event at these times."""
        return np.append(1, self.survival)[np.searchsorted(self.times, times, side="right")]


@dataclass(frozen=True)
class FollowUp:
    """How long some cases were followed.

    Attributes
    ----------
    times : ndarray of shape (n_cases,)
        The time of the event or of censoring, and at most `horizon`.
    events : ndarray of shape (n_cases,)
        Whether the event occurred by the horizon.
    horizon : float
    drawn_weights : ndarray of shape (n_cases,)
        The inverse of the probability that each case was drawn for an audit, or all 1.
    is_interim : bool
        Whether `horizon` is earlier than the model's own.
    """

    times: FloatArray
    events: BoolArray
    horizon: float
    drawn_weights: FloatArray
    is_interim: bool = False

    def cases(self, rows: Rows) -> "FollowUp":
        """The follow-up of some of the cases."""
        return replace(
            self,
            times=self.times[rows],
            events=self.events[rows],
            drawn_weights=self.drawn_weights[rows],
        )

    def until(self, time: float) -> "FollowUp":
        """What was known at an earlier `time`."""
        return replace(
            self,
            times=np.minimum(self.times, time),
            events=self.events & (self.times <= time),
            horizon=time,
            is_interim=True,
        )

    @property
    def censored(self) -> BoolArray:
        """Whether each case was lost before the horizon, so that its outcome is unknown."""
        return ~self.events & (self.times < self.horizon)

    @cached_property
    def _life_table(self) -> tuple[FloatArray, IntArray, FloatArray, FloatArray]:
        """The distinct times, each case's place among them, and the events and exits at each."""
        times, place = np.unique(self.times, return_inverse=True)
        events = np.bincount(place, self.drawn_weights * self.events, len(times))
        exits = np.bincount(place, self.drawn_weights, len(times))
        return times, place, events.astype(float), exits.astype(float)

    def curve(self) -> SurvivalCurve:
        """The Kaplan-Meier estimate."""
        times, _, events, exits = self._life_table
        at_risk = np.cumsum(exits[::-1])[::-1]
        return SurvivalCurve(times, np.cumprod(np.maximum(1 - events / at_risk, 0), dtype=float))

    @cached_property
    def still_followed(self) -> FloatArray:
        """For each case, the probability of not having been censored before its own time."""
        _, place, events, exits = self._life_table
        remaining = np.cumsum(exits[::-1])[::-1] - events
        kept = 1 - (exits - events) / np.maximum(remaining, 1e-300)
        return np.append(1, np.cumprod(kept)[:-1])[place]

    def weights(self) -> FloatArray:
        """Each case's weight in a metric at the horizon: 0 if it was censored before then.

        The weighted share of events equals the Kaplan-Meier estimate (Satten and Datta, 2001).
        """
        return np.where(self.censored, 0, self.drawn_weights / self.still_followed)


def unos_c(scores: FloatArray, follow_up: FollowUp) -> Statistic:
    """The concordance of Uno and others (2011), up to the horizon. Tied scores count as half."""
    n = len(scores)
    events = follow_up.events
    if not events.any():
        return Statistic.undefined(n)
    # A case is compared with the events whose level is below its own.
    event_times = _levels(follow_up.times[events])
    level = np.searchsorted(event_times, follow_up.times, side="right")
    level[events] = np.searchsorted(event_times, follow_up.times[events], side="left")
    score_levels = _levels(scores)
    rank = np.searchsorted(score_levels, scores, side="left")
    shape = (len(event_times) + 1, len(score_levels))

    def grid(weights: FloatArray) -> FloatArray:
        cells = np.bincount(level * shape[1] + rank, weights, shape[0] * shape[1])
        return cells.astype(float).reshape(shape)

    as_later = follow_up.drawn_weights
    as_event = events * follow_up.drawn_weights / follow_up.still_followed**2
    later = grid(as_later)
    later = later.sum(axis=0) - later.cumsum(axis=0)
    earlier = grid(as_event)
    earlier = earlier.cumsum(axis=0) - earlier

    later_in_all = later.sum(axis=1)[level]
    later_and_lower = (later.cumsum(axis=1) - later / 2)[level, rank]
    earlier_in_all = earlier.sum(axis=1)[level]
    earlier_and_higher = earlier_in_all - (earlier.cumsum(axis=1) - earlier / 2)[level, rank]
    pairs = float(as_event @ later_in_all)
    if not pairs > 1e-9:
        return Statistic.undefined(n)
    value = float(np.clip(as_event @ later_and_lower / pairs, 0, 1))
    influence = as_event * (later_and_lower - value * later_in_all)
    influence += as_later * (earlier_and_higher - value * earlier_in_all)
    influence /= pairs
    variance = float(influence @ influence)
    size = value * (1 - value) / variance if variance > 1e-24 else float(events.sum())
    return Statistic(value, influence, size)


def _levels(values: FloatArray) -> FloatArray:
    """The distinct values in order or, if they are many, the upper ends of their quantile bins."""
    distinct = np.unique(values)
    if len(distinct) <= _MOST_LEVELS:
        return distinct
    return distinct[np.arange(1, _MOST_LEVELS + 1) * len(distinct) // _MOST_LEVELS - 1]

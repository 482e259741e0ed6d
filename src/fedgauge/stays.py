"""An early-warning model's scores for each patient over time."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fedgauge.records import BoolArray, FloatArray, IntArray, Rows

SAME_TIME = 1e-6
"""Times that differ by fewer hours than this differ only by rounding."""


@dataclass(frozen=True)
class Stays:
    """The scores that each patient was given over time, up to any event. A case is one stay.

    Attributes
    ----------
    sizes : ndarray of shape (n_cases,)
        The number of each stay's rows, which may be 0.
    hours, scores : ndarray of shape (n_rows,)
        Stay after stay, and in order of time: the hours since the stay's first row, and the score,
        which is NaN where it is missing.
    event_hours : ndarray of shape (n_cases,)
        The hours from the first row to the event, or NaN if there was none. Without any row that
        has a time, it is the window.
    gap : float
        The usual number of hours between a patient's rows.
    window, silence : float
        For how many hours before the event an alert is useful, and for how many it stops the next.
    """

    sizes: IntArray
    hours: FloatArray
    scores: FloatArray
    event_hours: FloatArray
    gap: float
    window: float
    silence: float

    @cached_property
    def starts(self) -> IntArray:
        """The position of each stay's first row, and then the number of rows."""
        return np.append(0, np.cumsum(self.sizes))

    @cached_property
    def lengths(self) -> FloatArray:
        """The hours from each stay's first row to its last, plus the usual gap."""
        return np.nan_to_num(self.combined(np.maximum, self.hours) + self.gap)

    @cached_property
    def in_window(self) -> BoolArray:
        """Whether the event follows each row within the window."""
        opens = self.event_hours - self.window - SAME_TIME
        return self.hours >= np.repeat(opens, self.sizes)

    @cached_property
    def n_scores(self) -> FloatArray:
        """The number of each stay's rows that have a score."""
        return self.sizes - self.count(np.isnan(self.scores))

    @cached_property
    def n_unwatched(self) -> int:
        """The number of events with no row in their window, unless they came before every row."""
        return int(((self.event_hours > SAME_TIME) & (self.count(self.in_window) == 0)).sum())

    @cached_property
    def kept(self) -> dict[object, Any]:
        """What took long to compute from these stays, for other metrics to use again."""
        return {}

    def stay_of(self, rows: IntArray) -> IntArray:
        """The stay of each of some rows, which are in increasing order."""
        return np.repeat(np.arange(len(self.sizes)), np.diff(np.searchsorted(rows, self.starts)))

    def count(self, chosen: BoolArray) -> FloatArray:
        """The number of each stay's rows that are `chosen`."""
        return np.diff(np.searchsorted(np.flatnonzero(chosen), self.starts)).astype(float)

    def combined(self, function: np.ufunc, values: FloatArray) -> FloatArray:
        """Reduce a value for each row to one for each stay, which is NaN if it has no row."""
        has_rows = self.sizes > 0
        result = np.full(len(self.sizes), np.nan)
        result[has_rows] = function.reduceat(values, self.starts[:-1][has_rows])
        return result

    def one_score(self, rule: str) -> FloatArray:
        """Each stay's score under a rule of ``--per-patient``. With none, theirs is the lowest."""
        if rule == "max":
            chosen = self.combined(np.fmax, self.scores)
        elif rule == "mean":
            totals = self.combined(np.add, np.nan_to_num(self.scores))
            chosen = np.round(totals / np.maximum(self.n_scores, 1), 12)
        else:
            hours = np.where(np.isnan(self.scores), np.nan, self.hours)
            when = self.combined(np.fmin if rule == "first" else np.fmax, hours)
            is_then = hours == np.repeat(when, self.sizes)
            chosen = self.combined(np.fmax, np.where(is_then, self.scores, np.nan))
        is_scored = self.n_scores > 0
        return np.where(is_scored, chosen, chosen[is_scored].min() if is_scored.any() else np.nan)

    def cases(self, chosen: Rows) -> "Stays":
        """Some of the stays."""
        numbers = np.arange(len(self.sizes))[chosen]
        if np.array_equal(numbers, np.arange(len(self.sizes))):
            return self
        sizes = self.sizes[numbers]
        rows = np.repeat(self.starts[numbers] - np.cumsum(sizes) + sizes, sizes)
        rows += np.arange(len(rows))
        return replace(
            self,
            sizes=sizes,
            hours=self.hours[rows],
            scores=self.scores[rows],
            event_hours=self.event_hours[numbers],
        )

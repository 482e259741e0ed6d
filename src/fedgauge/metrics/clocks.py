"""What the time since admission alone would achieve in place of an early-warning score.

Besides a rising and a falling clock, there is the score's own usual course: its mean at each time
since admission. A score that is only a function of that time, of any shape, cannot beat its course.
"""

import numpy as np

from fedgauge.records import FloatArray, IntArray
from fedgauge.stays import Stays

_MOST_STEPS = 5000


def _steps(stays: Stays) -> tuple[IntArray, float]:
    """Each row's step of time, which is 0 if it has no score, and the hours in a step."""
    width = max(stays.gap, float(stays.hours.max(initial=0)) / _MOST_STEPS)
    steps = (stays.hours / width + 1.5).astype(np.intp)
    steps[np.isnan(stays.scores)] = 0
    return steps, width


def _course(stays: Stays, steps: IntArray) -> tuple[FloatArray, FloatArray]:
    """The steps that have a score, and the mean score in each."""
    counts = np.bincount(steps)
    used = np.flatnonzero(counts[1:]) + 1
    return used.astype(float), (np.bincount(steps, stays.scores)[used] / counts[used]).round(12)


def usual_scores(stays: Stays) -> FloatArray:
    """For each row that has a score, the mean score at its time since admission."""
    steps, width = _steps(stays)
    if not steps.any():
        return stays.scores
    usual = np.interp(stays.hours / width + 1, *_course(stays, steps))
    return np.where(steps > 0, usual, np.nan)


def best_clock(stays: Stays) -> FloatArray:
    """For each row, the value of whichever of the three clocks has the highest AUC."""
    steps, width = _steps(stays)
    if not steps.any():
        return stays.hours
    times, course = _course(stays, steps)
    used = times.astype(int)
    counts = np.bincount(steps)
    positives = np.bincount(steps[stays.in_window], minlength=len(counts))[used]
    negatives = counts[used] - positives

    def pairs_in_order(values: FloatArray) -> float:
        order = np.argsort(values)
        return float(positives[order] @ (np.cumsum(negatives[order]) - negatives[order] / 2))

    rising, falling, usual = map(pairs_in_order, (times, -times, course))
    if usual > max(rising, falling):
        return np.asarray(np.interp(stays.hours / width + 1, times, course))
    return stays.hours if rising >= falling else -stays.hours

"""Summaries that are safe to send: rounded values, and bins of `min_cell` cases or more."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fedgauge.records import Counts, FloatArray, Floats, IntArray, Record

_POWERS = 10.0 ** np.arange(301)


def rounded(values: ArrayLike, digits: int = 3) -> FloatArray:
    """Keep a few significant digits, so that no patient's exact value is passed on."""
    array = np.asarray(values, dtype=np.float64)
    size = np.where(np.isfinite(array) & (array != 0), np.abs(array), 1)
    shift = digits - 1 - np.floor(np.log10(size))
    scale = _POWERS[np.minimum(np.abs(shift), 300).astype(np.intp)]
    return np.where(shift >= 0, np.rint(array * scale) / scale, np.rint(array / scale) * scale)


def rounded_apart(values: ArrayLike, spread: float | np.floating) -> FloatArray:
    """Three digits, or as many as tell apart values that are large beside their `spread`."""
    largest = float(np.abs(values).max())
    if not (spread > 0 and largest > 0):
        return rounded(values)
    return rounded(
        values, max(3, int(np.floor(np.log10(largest)) - np.floor(np.log10(spread / 10))) + 1)
    )


def cell_starts(n: int, min_cell: int, most: int) -> IntArray:
    """Where to cut `n` sorted cases into at most `most` even bins of `min_cell` or more."""
    bins = min(n // min_cell, most)
    return np.arange(bins) * n // max(bins, 1)


class ScoreBins(Record):
    """The mean score and the number of cases in each bin. With `min_cell` 1 nothing is lost."""

    means: Floats
    counts: Counts

    @classmethod
    def of(cls, scores: FloatArray, min_cell: int) -> Self:
        ordered = np.sort(scores)
        starts = cell_starts(len(ordered), min_cell, len(ordered) if min_cell == 1 else 500)
        counts = np.diff(starts, append=len(ordered))
        return cls(means=np.add.reduceat(ordered, starts) / counts, counts=counts)

    def spread(self) -> FloatArray:
        """One stand-in score for each case, interpolated between the bins' means."""
        middles = np.cumsum(self.counts) - (self.counts + 1) / 2
        return np.asarray(np.interp(np.arange(self.counts.sum()), middles, self.means))

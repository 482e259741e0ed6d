"""Summaries of scores that are safe to send: every bin holds at least `min_cell` cases."""

from typing import Self

import numpy as np

from fedgauge.records import Counts, FloatArray, Floats, IntArray, Record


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

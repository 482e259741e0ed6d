"""Rounding and binning, so that a summary that leaves a site shows no patient's exact value."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fedgauge.disclosure.declarations import declares, no_small_cell
from fedgauge.records import Counts, FloatArray, Floats, IntArray, Record

_LARGEST_EXPONENT = 300  # near the limit of a float
_POWERS_OF_TEN = 10.0 ** np.arange(_LARGEST_EXPONENT + 1)
_MOST_SCORE_BINS = 500  # bounds the size of a message


def rounded(values: ArrayLike, digits: int = 3) -> FloatArray:
    """Round each value to `digits` significant digits. Zero, NaN and infinity are unchanged."""
    array = np.asarray(values, dtype=np.float64)
    magnitude = np.where(np.isfinite(array) & (array != 0), np.abs(array), 1)
    decimals = digits - 1 - np.floor(np.log10(magnitude))
    # Negative powers of ten are inexact as floats, so only positive ones are used.
    scale = _POWERS_OF_TEN[np.minimum(np.abs(decimals), _LARGEST_EXPONENT).astype(np.intp)]
    return np.where(decimals >= 0, np.rint(array * scale) / scale, np.rint(array / scale) * scale)


def rounded_apart(values: ArrayLike, spread: float | np.floating) -> FloatArray:
    """Round to three significant digits, or to as many as resolve a tenth of `spread`.

    Values that are large compared with their spread, such as calendar years, then stay distinct.
    """
    largest = float(np.abs(values).max())
    if not (spread > 0 and largest > 0):
        return rounded(values)
    first_digit = np.floor(np.log10(largest))
    last_digit = np.floor(np.log10(spread / 10))
    return rounded(values, max(3, int(first_digit - last_digit) + 1))


def cell_starts(n: int, min_cell: int, most: int) -> IntArray:
    """Divide `n` sorted cases into at most `most` equal bins, each of at least `min_cell` cases.

    Return the index of each bin's first case. There are no bins if `n` is below `min_cell`.
    """
    n_bins = min(n // min_cell, most)
    return np.arange(n_bins) * n // max(n_bins, 1)


@declares(
    "Scores are given as the means of bins of min_cell patients or more.", no_small_cell("counts")
)
class ScoreBins(Record):
    """A distribution of scores, summarised in quantile bins.

    Attributes
    ----------
    means : ndarray of shape (n_bins,)
        The mean score in each bin, in increasing order.
    counts : ndarray of shape (n_bins,)
        The number of cases in each bin.
    """

    means: Floats
    counts: Counts

    @classmethod
    def of(cls, scores: FloatArray, min_cell: int) -> Self:
        """Make bins of at least `min_cell` cases. If `min_cell` is 1, every score is kept."""
        ordered = np.sort(scores)
        most_bins = len(ordered) if min_cell == 1 else _MOST_SCORE_BINS
        starts = cell_starts(len(ordered), min_cell, most_bins)
        counts = np.diff(starts, append=len(ordered))
        return cls(means=np.add.reduceat(ordered, starts) / counts, counts=counts)

    def spread(self) -> FloatArray:
        """Approximate the sorted scores, one for each case, by interpolating between the means."""
        middle_ranks = np.cumsum(self.counts) - (self.counts + 1) / 2
        return np.asarray(np.interp(np.arange(self.counts.sum()), middle_ranks, self.means))

"""Counting the rows of a table that are exact copies, and so may be one patient's.

Different patients can have identical rows too, if the columns have few values. Rows count as
copies only where chance cannot explain them.
"""

import math
from collections.abc import Collection

import numpy as np
import pandas as pd

from fedgauge.records import IntArray

_MIN_SHARE = 0.05  # fewer copies than this hardly change an interval
_MAX_BY_CHANCE = 0.01  # the share of rows that chance would make identical to another
_MIN_DISTINCT = 30  # the counts of so many different rows do not share a factor by chance


def count_copies(cells: pd.DataFrame, scores: Collection[str] = ()) -> int:
    """The number of rows that copy an earlier one, or 0 if they are few or could be chance.

    The columns of `scores` follow from the others, so a match in them is no further coincidence.
    Any other column that differs in every row, as a row's number does, is left out.
    So are rows that hold nothing, or only one cell such as an id.
    """
    if not _may_have_copies(cells, scores):
        return 0
    if cells.shape[1] > 2:
        cells = cells[(cells.notna() & (cells != "")).sum(axis=1) > 1]
    n = len(cells)
    row_kind = np.zeros(n, dtype=np.int64)
    left_out = list(scores)
    for name, values in cells.items():
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        if len(distinct) == n and name not in scores:
            left_out.append(str(name))
            continue
        row_kind, kinds = pd.factorize(row_kind * len(distinct) + codes)
        if len(kinds) > (1 - _MIN_SHARE) * n:
            return 0
    counts = np.bincount(row_kind)
    if len(counts) < _MIN_DISTINCT:
        return 0
    one_of_each = cells.drop(columns=left_out).iloc[np.unique(row_kind, return_index=True)[1]]
    chance = np.prod([_chance_of_a_match(values) for _, values in one_of_each.items()])
    if chance * len(counts) < _MAX_BY_CHANCE:
        return n - len(counts)
    # A whole table that was repeated k times holds every row a multiple of k times.
    return n - n // int(np.gcd.reduce(counts))


def _may_have_copies(cells: pd.DataFrame, scores: Collection[str]) -> bool:
    """Look at a sample of a large table. Enough copies would put about 30 pairs in it."""
    n = len(cells)
    size = math.isqrt(round(30 * n / _MIN_SHARE))
    if n < 10 * size:
        return True
    sample = cells.iloc[np.sort(np.random.default_rng(0).choice(n, size, replace=False))]
    kinds = np.zeros(size, dtype=np.int64)
    for name, values in sample.items():
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        if len(distinct) < size or name in scores:
            kinds = pd.factorize(kinds * len(distinct) + codes)[0]
        if kinds.max() == size - 1:
            return False
    return True


def _chance_of_a_match(values: pd.Series) -> float:
    """The probability that two patients have the same value. It is at least one in their number."""
    counts: IntArray = values.value_counts(dropna=False).to_numpy()
    return float(((counts / counts.sum()) ** 2).sum())

"""Finding the rows of a table without ids that are exact copies, and so are one patient.

Different patients can have identical rows too, if the columns have few values. Rows count as
copies only where chance cannot explain them.
"""

import numpy as np
import pandas as pd

from fedgauge.patients import Patients
from fedgauge.records import IntArray

_MIN_SHARE = 0.02  # fewer copies than this hardly change an interval
_MAX_BY_CHANCE = 0.01  # the share of rows that chance would make identical to another
_FIRST_COLUMNS = 5
_MIN_DISTINCT = 30  # the counts of so many different rows do not share a factor by chance


def patients_from_copies(cells: pd.DataFrame) -> Patients:
    """Take the rows that are copies of one another to be one patient."""
    n = len(cells)
    columns = []
    resolutions = []
    for _, values in cells.items():
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        if len(distinct) > (1 - _MIN_SHARE) * n:
            return Patients(n)
        if len(distinct) > 1:
            columns.append(codes.astype(np.min_scalar_type(len(distinct))))
            resolutions.append(_resolution(distinct))
            # A wide table's first few columns usually tell nearly all its rows apart.
            if len(columns) == _FIRST_COLUMNS and _are_nearly_distinct(columns, n):
                return Patients(n)
    row_kind, kinds = pd.factorize(_combined(columns, n))
    if not _MIN_DISTINCT <= len(kinds) <= (1 - _MIN_SHARE) * n:
        return Patients(n)

    one_of_each = np.empty(len(kinds), dtype=np.intp)
    one_of_each[row_kind] = np.arange(n)
    if _are_detailed([codes[one_of_each] for codes in columns], resolutions):
        return Patients(n, row_kind)
    # A whole table that was repeated k times holds every row a multiple of k times.
    times = int(np.gcd.reduce(np.bincount(row_kind)))
    if times == 1:
        return Patients(n)
    numbers = np.empty(n, dtype=np.intp)
    numbers[np.argsort(row_kind, kind="stable")] = np.arange(n) // times
    return Patients(n, numbers)


def _are_nearly_distinct(columns: list[IntArray], n: int) -> bool:
    return len(pd.unique(_combined(columns, n))) > (1 - _MIN_SHARE) * n


def _resolution(distinct: pd.Index) -> float:
    """The smallest step of a numeric column as a share of its range, and 0 for text."""
    if distinct.dtype.kind not in "iuf":
        return 0.0
    values = np.sort(distinct.to_numpy(dtype=float))
    values = values[np.isfinite(values)]
    return float(np.diff(values).min() / np.ptp(values)) if len(values) > 2 else 0.0


def _combined(columns: list[IntArray], n: int) -> IntArray:
    """A 64-bit hash of each row's codes."""
    mixed = np.zeros(n, dtype=np.uint64)
    for codes in columns:
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed += codes
    return mixed


def _are_detailed(columns: list[IntArray], resolutions: list[float]) -> bool:
    """Whether these distinct rows hold so much detail that two patients would seldom share one."""
    n = len(columns[0])
    order = sorted(range(len(columns)), key=lambda place: -int(columns[place].max()))
    # A score that is computed from the other columns adds no detail, however many values it has.
    if len(pd.unique(_combined([columns[place] for place in order[1:]], n))) == n:
        order = order[1:]
    if len(order) < 2:
        return False
    chance_of_a_match = 1.0
    for place in order:
        counts = np.bincount(columns[place]).astype(float)
        # Rounded numbers match by chance, even if no two of the distinct rows share one.
        chance_of_a_match *= max(counts @ (counts - 1) / (n * (n - 1)), resolutions[place])
    return chance_of_a_match * n < _MAX_BY_CHANCE

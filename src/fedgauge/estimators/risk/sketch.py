"""An anonymous fingerprint of the patients that a release was fitted on.

It lets `assess` detect that those patients are being reused, since their labels are no test of the
release. It shows that many of them are in a file, but not which.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from fedgauge.disclosure.declarations import declares
from fedgauge.records import Counts, FloatArray, IntArray, Record

_MAX_CELLS = 100
_FALSE_MATCH = 0.0005  # the chance that other patients are taken for the same ones
_MIN_OVERLAP = 0.2  # a smaller share of reused patients hardly flatters a release
_SHIFTS = (-3, -2, -1, 1, 2, 3)  # of the row numbers, to see how well other patients would match


def row_hashes(columns: FloatArray) -> NDArray[np.uint64]:
    """The SplitMix64 hash of each row of a 2-D array. It is stored, so it must never change."""
    mixed = np.zeros(len(columns), dtype=np.uint64)
    for column in columns.T:
        values = np.nan_to_num(column, nan=-1e30).astype(np.float64)
        mixed += (values + 0.0).view(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    return mixed


@declares(
    "A fingerprint of a group of patients: one hash of them all, and sums of random signs over "
    "groups of them."
)
class Sketch(Record):
    """A count sketch (Charikar, Chen and Farach-Colton, 2002) of some patients' predictors.

    Attributes
    ----------
    by_row : bool
        Whether a patient is known by their row number too, because many share the same values.
    total : str
        The sum of all the hashes, which recognises the very same patients in any order.
    sums : ndarray of shape (n_cells,)
        In each cell, the sum of the random signs of `min_cell` patients or more, on average.
    inputs : int or None
        How many of the first inputs it covers. None means all.
    """

    by_row: bool
    total: str
    sums: Counts
    inputs: int | None = None

    @classmethod
    def of(
        cls, values: FloatArray, rows: IntArray, min_cell: int, inputs: int | None = None
    ) -> Self:
        """Sketch the predictors `values` of the patients in the given `rows` of their file."""
        hashes = row_hashes(values[:, :inputs])
        by_row = len(np.unique(hashes)) < 0.99 * len(rows)
        width = int(np.clip(len(rows) // min_cell, 1, _MAX_CELLS))
        keys = row_hashes(np.column_stack([values[:, :inputs], rows])) if by_row else hashes
        cells, signs = _cells_and_signs(keys, width)
        sums = np.bincount(cells, signs, width)
        return cls(by_row=by_row, total=f"{hashes.sum():x}", sums=sums, inputs=inputs)

    def overlap(self, keys: NDArray[np.uint64]) -> tuple[float, float]:
        """An unbiased estimate of how many of these hashes were sketched, and its variance."""
        cells, signs = _cells_and_signs(keys, len(self.sums))
        terms = signs * self.sums[cells]
        return float(terms.sum()), float(np.square(terms).sum())


def _cells_and_signs(hashes: NDArray[np.uint64], width: int) -> tuple[IntArray, IntArray]:
    keys = (np.unique(hashes) >> np.uint64(2)).astype(np.int64)
    return keys // 2 % width, 2 * (keys % 2) - 1


def are_reused(sketches: Sequence[Sketch], values: FloatArray, rows: IntArray) -> bool:
    """Whether many of these patients are among those that were sketched.

    Parameters
    ----------
    values : ndarray of shape (n_cases, n_inputs)
        The patients' predictors.
    rows : ndarray of shape (n_cases,)
        Their row numbers in their file.
    """
    sure = -special.ndtri(_FALSE_MATCH / (len(sketches) + 1))
    for inputs in {sketch.inputs for sketch in sketches}:
        matching = [sketch for sketch in sketches if sketch.inputs == inputs]
        hashes = row_hashes(values[:, :inputs])
        if f"{hashes.sum():x}" in {sketch.total for sketch in matching}:
            return True
        overlaps = [sketch.overlap(hashes) for sketch in matching if not sketch.by_row]
        if any(sketch.by_row for sketch in matching):
            overlaps += _overlaps_by_row(
                [s for s in matching if s.by_row], values[:, :inputs], rows
            )
        # A file may hold the patients of one sketch, or of all.
        for count, variance in [*overlaps, np.sum(overlaps, axis=0)]:
            if count > max(sure * np.sqrt(variance), _MIN_OVERLAP * len(rows)):
                return True
    return False


def _overlaps_by_row(
    sketches: Sequence[Sketch], values: FloatArray, rows: IntArray
) -> list[tuple[float, float]]:
    """With few distinct values, other patients match by chance. Shifted rows show how often."""
    keys = [row_hashes(np.column_stack([values, rows + shift])) for shift in (0, *_SHIFTS)]
    overlaps = []
    for sketch in sketches:
        (count, variance), *shifted = (sketch.overlap(hashes) for hashes in keys)
        by_chance = np.mean([other for other, _ in shifted])
        overlaps.append((count - by_chance, variance * (1 + 1 / len(_SHIFTS))))
    return overlaps

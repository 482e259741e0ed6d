"""Which cases belong to the same patient. Sample sizes and intervals count patients, not rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fedgauge.records import BoolArray, FloatArray, IntArray


@dataclass(frozen=True)
class Patients:
    """The patient of each case, where a case is a row of a table or an image.

    Attributes
    ----------
    n_cases : int
    numbers : ndarray of shape (n_cases,) or None
        Each case's patient, numbered from 0 without gaps. None if every case is its own patient.
    """

    n_cases: int
    numbers: IntArray | None = None

    @classmethod
    def of(cls, keys: NDArray[Any]) -> Self:
        """Take cases with equal `keys`, an array of shape (n_cases,), to be one patient."""
        if (keys[1:] > keys[:-1]).all():  # as row numbers are; this saves a sort
            return cls(len(keys))
        distinct, numbers = np.unique(keys, return_inverse=True)
        return cls(len(keys), None if len(distinct) == len(keys) else numbers)

    @cached_property
    def count(self) -> int:
        """The number of patients."""
        return self.n_cases if self.numbers is None else int(self.numbers.max()) + 1

    @property
    def repeat(self) -> bool:
        """Whether any patient has several cases."""
        return self.numbers is not None

    def count_with(self, chosen: BoolArray) -> int:
        """Count the patients who have at least one of the `chosen` cases."""
        return int(np.count_nonzero(self.totals(chosen)))

    def totals(self, values: FloatArray | BoolArray) -> FloatArray:
        """Sum a value for each case into a value for each patient."""
        if self.numbers is None:
            return np.asarray(values, dtype=np.float64)
        return np.asarray(np.bincount(self.numbers, values, self.count), dtype=np.float64)

    def cases(self, rows: IntArray | BoolArray | slice) -> "Patients":
        """The patients of some of the cases."""
        if self.numbers is None:
            return Patients(len(np.empty(self.n_cases, dtype=bool)[rows]))
        return Patients.of(self.numbers[rows])

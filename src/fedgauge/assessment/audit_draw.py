"""Which patients to label, and whether some labels are those of a draw.

Each patient has a number between 0 and 1, from a hash of their id, and a weight. The draw is the
first patients in the order of number over weight (priority sampling: Duffield, Lund and Thorup,
2007). So it is random, yet the same on every machine and after any sorting of the file, and a
larger draw extends it. With equal weights it is a simple random sample.
"""

import hashlib
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np
import pandas as pd
from scipy import special

from fedgauge.records import BoolArray, FloatArray, IntArray

# Which of a cohort's cases have a label: none, a random sample, nearly all, or some other part.
LabelStatus: TypeAlias = Literal["none", "audit", "all", "not_random"]

MAX_SKIPPED = 0.1
"""The share of drawn patients that may prove impossible to label."""

# A weight is a whole number of these steps on the log scale, so that a sheet can hold it exactly.
_STEPS_PER_DOUBLING = 8
_STEP_OF_ONE = 128
_CODE = re.compile(r"d([0-9a-f]{12})([0-9a-f]{2})")
_CODED_BITS = 48
_SURE = 4.0  # standard errors


def numbers_of(ids: Iterable[str]) -> FloatArray:
    """Each id's number between 0 and 1.

    The salt decides which patients users have already labelled, so it must never change.
    """
    digests = [
        hashlib.blake2b(name.encode(), digest_size=8, person=b"fedgauge draw 1").digest()
        for name in ids
    ]
    return (np.frombuffer(b"".join(digests), dtype=">u8") >> 64 - _CODED_BITS) / 2.0**_CODED_BITS


@dataclass(frozen=True)
class Draw:
    """The order in which some cases are drawn. Each array has the shape (n_cases,).

    Attributes
    ----------
    patients : ndarray of int
        A number that is equal for the cases that have the same id, and are drawn together.
    numbers, weights : ndarray
        Those of each case's patient. Both are NaN where they are not known.
    """

    patients: IntArray
    numbers: FloatArray
    weights: FloatArray

    @classmethod
    def of(cls, ids: pd.Series, weights: FloatArray | None = None) -> Self:
        """Order the cases that have these `ids`. A patient's weight is the mean of their cases'."""
        patients, distinct = ids.astype("str").factorize()
        steps = np.zeros(len(distinct))
        if weights is not None:
            means = np.bincount(patients, weights) / np.bincount(patients)
            steps = np.rint(_STEPS_PER_DOUBLING * np.log2(means)).clip(-_STEP_OF_ONE, 127)
        return cls(
            patients, numbers_of(distinct)[patients], 2 ** (steps / _STEPS_PER_DOUBLING)[patients]
        )

    @classmethod
    def from_codes(cls, ids: pd.Series, codes: pd.Series) -> Self:
        """Read what `codes` wrote. A case without a valid code has no known place."""
        numbers, weights = np.full((2, len(ids)), np.nan)
        for row in np.flatnonzero(codes != ""):
            if match := _CODE.fullmatch(codes.iloc[row].lower()):
                bits = int(match[1], 16)
                numbers[row] = bits / 2**_CODED_BITS
                step = (int(match[2], 16) ^ bits % 256) - _STEP_OF_ONE
                weights[row] = 2 ** (step / _STEPS_PER_DOUBLING)
        return cls(ids.astype("str").factorize()[0], numbers, weights)

    def codes(self, rows: IntArray) -> list[str]:
        """For a sheet, these cases' numbers and weights, in a form that tells a reader nothing."""
        bits = (self.numbers[rows] * 2**_CODED_BITS).astype(np.int64)
        steps = np.rint(_STEPS_PER_DOUBLING * np.log2(self.weights[rows])).astype(np.int64)
        masked = (steps + _STEP_OF_ONE) ^ bits % 256
        return [f"d{own:012x}{step:02x}" for own, step in zip(bits, masked, strict=True)]

    @property
    def is_uniform(self) -> bool:
        """Whether every patient has the same chance."""
        return bool(np.nanmin(self.weights) == np.nanmax(self.weights))

    @property
    def keys(self) -> FloatArray:
        """The cases are drawn in increasing order of these."""
        return self.numbers / self.weights

    def first(self, n: int) -> IntArray:
        """The cases of the first `n` patients, in the order of the draw."""
        order = np.lexsort((self.patients, self.keys))
        is_new_patient = np.diff(self.patients[order], prepend=-1) != 0
        return order[np.cumsum(is_new_patient) <= n]

    def filled_from(self, other: "Draw") -> "Draw":
        """Take the unknown places from `other`, if it has much the same weights where both do."""
        known = ~np.isnan(self.keys)
        if not self.agrees_with(other, 0.1) or (self.numbers != other.numbers)[known].any():
            return self
        return Draw(self.patients, other.numbers, np.where(known, self.weights, other.weights))

    def agrees_with(self, other: "Draw", tolerance: float) -> bool:
        """Whether the known weights differ from `other`'s by less than this share, on average."""
        ratios = np.log(self.weights / other.weights)
        return bool(np.isnan(ratios).all() or np.nanmean(ratios**2) < tolerance**2)

    def inclusion(self, labelled: BoolArray) -> FloatArray:
        """The probability of being drawn, for each case, in a draw that reached the labelled."""
        reached = self._reached(labelled)
        limit = np.nanmax(self.keys[labelled]) * (reached + 1) / reached
        return np.minimum(self.weights * limit, 1)

    def skipped(self, labelled: BoolArray) -> int | None:
        """The number of drawn patients without a label, or None if others were labelled."""
        if np.isnan(self.keys[labelled]).any():
            return None
        reached = self._reached(labelled)
        skipped = reached - len(np.unique(self.patients[labelled]))
        if skipped > MAX_SKIPPED * reached:
            return None
        if not np.isnan(self.keys).any():
            return skipped
        # The other patients' places are unknown, but the labelled must stand for about them all.
        one_of_each = np.unique(self.patients[labelled], return_index=True)[1]
        counts = 1 / self.inclusion(labelled)[labelled][one_of_each]
        n_patients = int(self.patients.max()) + 1
        tolerance = _SURE * math.sqrt(counts @ (counts - 1)) + MAX_SKIPPED * n_patients
        return skipped if abs(counts.sum() - n_patients) <= tolerance else None

    def _reached(self, labelled: BoolArray) -> int:
        return len(np.unique(self.patients[self.keys <= np.nanmax(self.keys[labelled])]))


def was_drawn_as_spelt(ids_in_sheet: pd.Series, n_ids: int) -> bool:
    """Whether a simple random sample was drawn from an export that spelt these ids in this way.

    The other ids' earlier spelling is unknown. But the numbers of the first m of n ids must be
    about as small as the m-th smallest of n uniform numbers, which those of chosen ids are not.
    """
    numbers = numbers_of(ids_in_sheet.unique())
    drawn = min(len(numbers) / (1 - MAX_SKIPPED), n_ids)
    largest_expected = special.betaincinv(drawn, n_ids - drawn + 1, 0.999)
    by_chance = largest_expected ** len(numbers)
    return bool(numbers.max() <= largest_expected and by_chance < 0.01)

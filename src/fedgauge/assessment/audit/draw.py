"""The order in which an audit draws patients.

Each patient has a number between 0 and 1, from a hash of their id, and a weight. The draw is the
first patients in the order of number over weight (priority sampling: Duffield, Lund and Thorup,
2007). So it is random, yet the same on every machine and after any sorting of the file, and a
larger draw extends it. With equal weights it is a simple random sample.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from fedgauge.records import FloatArray, IntArray
from fedgauge.store.draw_codes import NUMBER_BITS, part_number, rounded_weights


def numbers_of(ids: Iterable[str]) -> FloatArray:
    """Each id's number between 0 and 1.

    The salt decides which patients users have already labelled, so it must never change.
    """
    digests = [
        hashlib.blake2b(name.encode(), digest_size=8, person=b"fedgauge draw 1").digest()
        for name in ids
    ]
    return (np.frombuffer(b"".join(digests), dtype=">u8") >> 64 - NUMBER_BITS) / 2.0**NUMBER_BITS


@dataclass(frozen=True)
class Draw:
    """The order in which some cases are drawn. Each array has the shape (n_cases,).

    Attributes
    ----------
    patients : ndarray of int
        A number that is equal for the cases that have the same id, and are drawn together.
    numbers, weights : ndarray
        Those of each case's patient.
    """

    patients: IntArray
    numbers: FloatArray
    weights: FloatArray

    @classmethod
    def of(cls, ids: pd.Series, weights: FloatArray | None = None) -> Self:
        """Order the cases that have these `ids`. A patient's weight is the mean of their cases'."""
        patients, distinct = ids.astype("str").factorize()
        means: FloatArray = np.ones(len(distinct))
        if weights is not None:
            means = rounded_weights(np.bincount(patients, weights) / np.bincount(patients))
        return cls(patients, numbers_of(distinct)[patients], means[patients])

    @cached_property
    def places(self) -> IntArray:
        """The place of each case's patient in the draw, from 1."""
        order = np.lexsort((self.patients, self.numbers / self.weights))
        places = np.empty(len(order), dtype=np.int64)
        places[order] = np.cumsum(np.diff(self.patients[order], prepend=-1) != 0)
        return places

    def lines(self, rows: IntArray, part: str) -> pd.DataFrame:
        """What a sheet records of each case, by its place among the export's `rows`.

        `part` is the name of the period that is drawn from, or empty for a whole export.
        """
        return pd.DataFrame(
            {
                "number": self.numbers,
                "weight": self.weights,
                "part": part_number(part),
                "place": self.places,
                "population": self.places.max(initial=0),
            },
            index=rows,
        )

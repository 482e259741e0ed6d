"""How much noise hides one patient's outcome, and where that noise comes from."""

import hmac
import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fedgauge.patients import Patients
from fedgauge.records import FloatArray, fingerprint_arrays

DISTANCE = 0.95
"""The most that one patient's outcome may move all the sums of a file, in standard deviations of
their noise. The best guess between two outcomes is then right Φ(0.475) = 68% of the time."""


@dataclass(frozen=True)
class Budget:
    """A share of what one file may reveal of a patient.

    Attributes
    ----------
    key : bytes
        A secret that stays at the site.
    share : float
        The shares of all the sums that a patient is in must add up to 1 at most.
    """

    key: bytes = field(repr=False)
    share: float = 1.0

    def part(self, fraction: float) -> Self:
        """A fraction of this budget."""
        return replace(self, share=self.share * fraction)

    @property
    def deviation(self) -> float:
        """The standard deviation of the noise for sums that one patient can move by 1 in all."""
        return 1 / (DISTANCE * math.sqrt(self.share))

    def generator(self, *rows: NDArray[np.generic] | list[float]) -> np.random.Generator:
        """A generator that is seeded by the key and by these arrays, in any order of their values.

        The same rows always get the same noise, so making a file again reveals nothing more.
        """
        arrays = [np.sort(np.ravel(each).astype(float)).round(6) + 0.0 for each in rows]
        digest = fingerprint_arrays({f"{place:03}": array for place, array in enumerate(arrays)})
        seed = hmac.digest(self.key, f"{digest} {self.share:.9g}".encode(), "sha256")
        return np.random.default_rng(int.from_bytes(seed))


def capped_weights(weights: FloatArray, patients: Patients, min_cell: int) -> FloatArray:
    """Scale down the cases of any patient who weighs more than `min_cell` others do.

    The noise must hide the patient who weighs most. One with very many rows would drown the rest.
    """
    if patients.numbers is None:
        return weights
    totals = patients.totals(weights)
    cap = np.sort(totals)[-min(min_cell, len(totals))]
    return np.asarray(weights * np.minimum(cap / totals, 1)[patients.numbers])

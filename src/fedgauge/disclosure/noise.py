"""Noise for sums of outcomes. It has a mean of zero, so it biases no figure as withholding does."""

import numpy as np
from numpy.typing import NDArray

from fedgauge.disclosure.cells import cases_per_cell, is_small, patients_in
from fedgauge.patients import Patients
from fedgauge.records import FloatArray, IntArray, fingerprint_arrays

_DEVIATIONS_IN_SPAN = 6  # three standard deviations on each side
_COUNT_DEVIATION = 0.5  # in patients


def private_generator(*rows: NDArray[np.generic]) -> np.random.Generator:
    """A generator that is seeded by a hash of these arrays, which must never leave the site.

    The same rows always get the same noise, so a repeated request reveals nothing more. This is the
    idea of the cell key method of national statistics offices.
    """
    digest = fingerprint_arrays({f"noise {place}": array for place, array in enumerate(rows)})
    return np.random.default_rng(int(digest, 16))


def sum_deviation(values: FloatArray, patients: Patients, min_cell: int) -> float:
    """The standard deviation of the noise for a sum of `values` over the cases with the outcome.

    The noise spans what the sum would change by if one event moved to any of `min_cell` patients
    with neighbouring values. A `min_cell` of 1 turns it off, as it does the other rules.
    """
    ordered = np.sort(values)
    steps = min(cases_per_cell(patients, min_cell), len(ordered)) - 1
    widest = (ordered[steps:] - ordered[: len(ordered) - steps]).max()
    return float(widest / _DEVIATIONS_IN_SPAN * patients.n_cases / patients.count)


def count_deviation(groups: IntArray, patients: Patients, min_cell: int) -> float:
    """The standard deviation of the noise for the number of events in some of the `groups`.

    It is half a patient, or a whole one if any group has fewer than `min_cell` patients.
    """
    if min_cell == 1:
        return 0.0
    has_small_group = any(is_small(size, min_cell) for size in patients_in(groups, patients))
    return _COUNT_DEVIATION * (2 if has_small_group else 1) * patients.n_cases / patients.count

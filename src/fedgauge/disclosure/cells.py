"""Rules for groups of patients, which disclosure control calls cells. They count patients."""

import numpy as np

from fedgauge.patients import Patients
from fedgauge.records import BoolArray, IntArray

MIN_OF_EACH_OUTCOME = 2
"""A group's outcomes are given only if so many patients had the outcome, and so many did not.

It is above 1 so that withholding a count does not itself say that the count is zero.
"""


def is_small(count: float, min_cell: int) -> bool:
    """Whether a cell of `count` patients is neither empty nor large enough to be described."""
    return 0 < count < min_cell


def is_mixed(events: float, non_events: float, min_cell: int) -> bool:
    """Whether a group has enough patients of each outcome that its counts reveal no one's.

    A `min_cell` of 1 turns this rule off, as it does the others.
    """
    return min_cell == 1 or min(events, non_events) >= MIN_OF_EACH_OUTCOME


def may_give_outcomes(labels: IntArray, patients: Patients, min_cell: int) -> bool:
    """Whether the number of events among these cases may be given out.

    Parameters
    ----------
    labels : ndarray of shape (n_cases,)
        1, 0, or negative where the outcome is unknown.
    patients : Patients
        The patient of each case.
    min_cell : int
        The fewest patients in a group.
    """
    if patients.count_with(labels >= 0) < min_cell:
        return False
    return is_mixed(patients.count_with(labels == 1), patients.count_with(labels == 0), min_cell)


def coded_event_share(labels: IntArray, patients: Patients, min_cell: int) -> float:
    """The share of events among 0/1 `labels`, top- and bottom-coded.

    Where no patient or one patient had an outcome, half a patient is counted instead. A model can
    then still learn that the outcome was rare or common there.
    """
    events = patients.count_with(labels == 1)
    non_events = patients.count_with(labels == 0)
    if is_mixed(events, non_events, min_cell):
        return float(labels.mean())
    half_a_patient = 0.5 / patients.count
    return half_a_patient if events <= non_events else 1 - half_a_patient


def patients_in(cells: IntArray, patients: Patients, n_cells: int = 0) -> IntArray:
    """Count the patients in each cell.

    Parameters
    ----------
    cells : ndarray of shape (n_cases,)
        Each case's cell, such as its category or class. A negative number is in no cell.
    patients : Patients
        The patient of each case. A patient counts once in each cell that holds a case of theirs.
    n_cells : int
        The least length of the result.
    """
    included = cells >= 0
    cell_of_each = cells[included].astype(np.int64)
    if patients.numbers is not None:
        pairs = np.unique(cell_of_each * patients.count + patients.numbers[included])
        cell_of_each = pairs // patients.count
    return np.bincount(cell_of_each, minlength=n_cells)


def cases_per_cell(patients: Patients, min_cell: int) -> int:
    """The fewest cases that are sure to come from `min_cell` patients, whichever cases they are.

    Code that forms groups by counting cases, such as equal bins, takes this as its least size.
    It is `min_cell` if no patient has several cases.
    """
    if patients.numbers is None:
        return min_cell
    largest_first = np.sort(np.bincount(patients.numbers))[::-1]
    return int(largest_first[: min_cell - 1].sum()) + 1


def balanced_cases(cells: IntArray, patients: Patients, min_cell: int) -> BoolArray:
    """Choose the cases to sum in each cell, so that no patient dominates a sum.

    A cell of fewer than `min_cell` patients is left out. In any other, no patient keeps more cases
    than the patient with the `min_cell`-th most, and so none has over 1 / `min_cell` of the cell.
    The parameters are those of `patients_in`.
    """
    sizes = patients_in(cells, patients)
    chosen = np.isin(cells, np.flatnonzero(sizes >= min_cell))
    if patients.numbers is None:
        return chosen
    for cell in np.flatnonzero(sizes >= min_cell):
        cases = np.flatnonzero(cells == cell)
        cases = cases[np.argsort(patients.numbers[cases], kind="stable")]
        _, first, counts = np.unique(patients.numbers[cases], return_index=True, return_counts=True)
        place_within_patient = np.arange(len(cases)) - np.repeat(first, counts)
        chosen[cases] = place_within_patient < np.sort(counts)[-min_cell]
    return chosen


def pooled_cells(sizes: IntArray, min_cell: int) -> IntArray:
    """The numbers of the cells that must be pooled, given each one's number of patients.

    These are the cells under `min_cell` and, if their total is under it too, the next smallest.
    """
    order = np.argsort(sizes, kind="stable")
    n_pooled = int((sizes < min_cell).sum())
    if is_small(sizes[order[:n_pooled]].sum(), min_cell):
        n_pooled += 1
    return order[:n_pooled]

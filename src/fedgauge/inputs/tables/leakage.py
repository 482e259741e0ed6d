"""Evidence that a column gives the outcome away: measured at each site, and judged on all of them.

A column leaks if it ranks the outcome almost perfectly by itself, or if one of its values settles
the outcome, or if it is filled in only for patients with one outcome. The tests allow for the
prevalence and for chance.
"""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from fedgauge.disclosure.cells import MIN_OF_EACH_OUTCOME, may_give_outcomes
from fedgauge.disclosure.declarations import declares
from fedgauge.disclosure.noise import private_generator
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.inputs.tables.cells import MOST_GRADES, name_key
from fedgauge.metrics.auc import auc
from fedgauge.patients import Patients
from fedgauge.records import BoolArray, FloatArray, IntArray, Record

# These limits are judgements, made with the stroke trial's leaking columns in view.
# `python -m benchmarks.leakage` measures what they drop.
_LEAKING_AUC = 0.95  # It must lie two standard errors below the measured AUC.
# A lower AUC is given as 0.5. It is no sign of a leak, and with a column's counts it would show the
# outcomes of the few patients who have a rare value.
_TELLING_AUC = 0.8
_FEWEST_OF_EACH_OUTCOME = 5  # With fewer patients, that standard error cannot be trusted.
# A value settles the outcome if it has one exception where this many would be expected. The best
# honest tests have likelihood ratios near 20.
_LEAKING_RATIO = 100
_MOST_EXCEPTIONS = 0.05  # as a share of the value's other patients, however rare their outcome
_LEAST_SHARE = 0.05  # of the patients with an outcome, that a value must hold to matter
# A site picks its purest value. If fewer exceptions are expected, one is often pure by chance.
_FEWEST_EXPECTED = 10
# A site whose values all have a ratio under this gives none, and so cannot hide another's leak.
_TELLING_RATIO = 4
# A column that few patients have is judged on counts with noise, at the end of their range that is
# kindest to it. So its limits are wider than those for exact counts.
_FILLED_NOISE = 1.0  # the standard deviation at each site, in patients
_FILLED_RATIO = 50
_FILLED_MOST_EXCEPTIONS = 1 / 3  # as a share of the patients who have a value

_DURATION_WORDS = {"time", "duration", "hours", "days", "weeks", "months", "years", "futime", "tte"}
_FOLLOW_UP_WORDS = {"event", "survival", "surv", "follow", "up", "followup", "fu", "censoring"}
_LINKING_WORDS = {"to", "until", "of", "in", "or", "last"}


@declares(
    "For a column that is mostly empty: the numbers of patients, of events, and of patients with a "
    "value, and how many of the last had the outcome, with noise added."
)
class FilledCells(Record):
    """Who has a value in a mostly empty column. A small site has too few for an exact count."""

    patients: int
    events: int
    filled: int
    filled_events: int

    @classmethod
    def of(cls, is_filled: BoolArray, labels: IntArray) -> Self | None:
        """Count one row for each patient, or return None unless some, but under half, are filled.

        Columns that the same patients have get the same noise, so it cannot be averaged out.
        """
        if not 0 < is_filled.mean() < 0.5:
            return None
        noise = private_generator(is_filled, labels).normal(0, _FILLED_NOISE)
        return cls(
            patients=len(labels),
            events=int(labels.sum()),
            filled=int(is_filled.sum()),
            filled_events=int(labels[is_filled].sum()) + round(noise),
        )


@declares(
    "How well a column alone predicts the outcome: its AUC if that is 0.8 or more, the number of "
    "patients with the rarer outcome, and the observed and expected exceptions to its most telling "
    "value. That value is not named, and no exception cannot be told from one."
)
class Leakage(Record):
    """One site's evidence about one column.

    Attributes
    ----------
    auc : float
        The AUC of the column alone, or 0.5 if it is too low to be telling.
    rarer : int
        The number of patients with the rarer outcome.
    exceptions, expected : int
        Nearly all the patients with the column's most telling value have one outcome. These count
        those with the other outcome, and how many there would be if the value were ordinary.
        A lone exception is given as none, so that none does not show a group to have one outcome.
    filled_cells : FilledCells or None
    """

    auc: float
    rarer: int
    exceptions: int
    expected: int
    filled_cells: FilledCells | None = None


def measure_leakage(
    values: FloatArray, codes: IntArray, labels: IntArray, patients: Patients, min_cell: int
) -> Leakage | None:
    """Measure how much a column says about the outcome, or return None if that may not be given.

    Being missing counts as a value, since a date of death gives itself away by being there.

    Parameters
    ----------
    values : ndarray of shape (n_rows,)
        The column's numbers, and NaN elsewhere.
    codes : ndarray of shape (n_rows,)
        Each row's category, or -1 if it is missing. A column of many numbers is cut into tenths
        instead.
    labels : ndarray of shape (n_rows,)
    patients : Patients
    min_cell : int
    """
    rows = _independent_rows(labels, patients)
    values, codes, labels = values[rows], codes[rows], labels[rows]
    if len(set(labels)) < 2 or not may_give_outcomes(labels, patients.cases(rows), min_cell):
        return None
    is_number = ~np.isnan(values)
    if codes.max() <= 0 and len(np.unique(values[is_number])) > MOST_GRADES:
        tenths = np.quantile(values[is_number], np.arange(1, 10) / 10)
        codes = np.where(is_number, np.searchsorted(tenths, values), -1)
    ranking = _auc_of_categories(codes + 1, labels)
    # A number that only some patients have, such as a test's result, says nothing of the others.
    if all(is_number[labels == outcome].mean() > 0.5 for outcome in (0, 1)):
        ranking = max(ranking, 0.5 + abs(auc(values[is_number], labels[is_number]) - 0.5))
    candidates = [
        candidate
        for groups in (codes + 1, (codes >= 0).astype(np.int64))
        for outcome in (0, 1)
        for candidate in _exceptions(groups, labels == outcome, min_cell)
    ]
    exceptions, expected = min(candidates, key=lambda pair: (pair[0] + 1) / pair[1], default=(0, 0))
    rarer = int(np.bincount(labels).min())
    is_protected = min_cell > 1
    return Leakage(
        auc=0.5 if is_protected and ranking < _TELLING_AUC else round(ranking, 3),
        rarer=rarer,
        exceptions=0 if is_protected and exceptions < MIN_OF_EACH_OUTCOME else exceptions,
        expected=expected,
        filled_cells=FilledCells.of(codes >= 0, labels),
    )


def _independent_rows(labels: IntArray, patients: Patients) -> IntArray:
    """One row at random for each patient and outcome, since further rows are no more evidence."""
    rows = np.flatnonzero(labels != UNLABELLED)
    if patients.numbers is None:
        return rows
    rows = np.random.default_rng(0).permutation(rows)
    return rows[np.unique(2 * patients.numbers[rows] + labels[rows], return_index=True)[1]]


def _auc_of_categories(groups: IntArray, labels: IntArray) -> float:
    """Rank each patient by the outcomes of the others in their group, so that noise scores 0.5."""
    sizes, events = np.bincount(groups), np.bincount(groups, labels)
    rate_among_others = (events[groups] - labels + labels.mean()) / sizes[groups]
    # Leaving a patient out ranks a group's events below its non-events, but they are tied.
    tied_share = events @ (sizes - events) / (events.sum() * (sizes - events).sum())
    return float(auc(rate_among_others, labels) + tied_share / 2)


def _exceptions(groups: IntArray, has_outcome: BoolArray, min_cell: int) -> list[tuple[int, int]]:
    """For each large and telling group: its patients without the outcome, and the expected number.

    That number follows from the prevalence. But the risk of an honest predictor changes by
    degrees, so no more are expected than among as many patients in the next purest groups.
    """
    agree, differ = np.bincount(groups, has_outcome), np.bincount(groups, ~has_outcome)
    order = np.lexsort((agree, differ / np.maximum(agree + differ, 1)))
    agree, differ = agree[order], differ[order]
    in_next = np.interp(agree.cumsum() + agree, agree.cumsum(), differ.cumsum()) - differ.cumsum()
    odds = min(differ.sum() / agree.sum(), _MOST_EXCEPTIONS * _LEAKING_RATIO)
    expected = np.minimum(agree * odds, in_next)
    counts = (agree >= max(_LEAST_SHARE * agree.sum(), min_cell)) & (expected >= _FEWEST_EXPECTED)
    counts &= differ * _TELLING_RATIO <= expected
    return [(int(a), int(b)) for a, b in zip(differ[counts], expected[counts], strict=True)]


def evidence_of_leakage(sites: Sequence[Leakage]) -> str | None:
    """Say how the sites' measurements show that a column leaks, or return None if they do not."""
    rarer = sum(site.rarer for site in sites)
    if rarer >= _FEWEST_OF_EACH_OUTCOME:
        mean = sum(site.auc * site.rarer for site in sites) / rarer
        # Hanley and McNeil 1982, for one outcome that is much rarer than the other.
        standard_error = math.sqrt(max(2 * mean**2 / (1 + mean) - mean**2, 0) / rarer)
        if mean - 2 * standard_error >= _LEAKING_AUC:
            return f"alone it has an AUC of {mean:.2f}"
    exceptions = sum(site.exceptions for site in sites)
    expected = sum(site.expected for site in sites)
    # One more exception is counted than was given, so that a small group is not pure by chance.
    if (exceptions + 1) * _LEAKING_RATIO <= expected:
        return (
            f"some of its values settle the outcome, with about {exceptions:,} exceptions where "
            f"at least {expected:,} would be expected"
        )
    return _filled_for_one_outcome([site.filled_cells for site in sites if site.filled_cells])


def _filled_for_one_outcome(sites: Sequence[FilledCells]) -> str | None:
    """Say so if, over all the sites, merely having a value nearly settles the outcome."""
    if not sites:
        return None
    patients, events, filled, filled_events = np.sum(
        [[site.patients, site.events, site.filled, site.filled_events] for site in sites], axis=0
    )
    margin = 1 + 2 * _FILLED_NOISE * math.sqrt(len(sites))
    for who, n_outcome, agree in (
        ("had", events, filled_events),
        ("did not have", patients - events, filled - filled_events),
    ):
        exceptions = max(filled - agree, 0) + margin
        share = (filled - exceptions) / n_outcome
        if (
            exceptions <= _FILLED_MOST_EXCEPTIONS * filled
            and share >= max(_LEAST_SHARE, _FILLED_RATIO * exceptions / (patients - n_outcome))
            and filled - agree - margin <= _MOST_EXCEPTIONS * filled
        ):
            return f"nearly all the {filled:,} patients who have a value in it {who} the outcome"
    return None


def may_be_follow_up(name: str, outcome: str) -> bool:
    """Whether a column is named as a length of time, and of nothing but the follow-up or outcome.

    Examples are "time", "follow_up_days", and "os_months" beside the outcome "os_status". The
    values cannot tell: those of a follow-up time can look like any predictor's.
    """
    words = set(name_key(name).split("_"))
    others = words - _DURATION_WORDS - _FOLLOW_UP_WORDS - _LINKING_WORDS
    return bool(words & _DURATION_WORDS) and others <= set(name_key(outcome).split("_"))

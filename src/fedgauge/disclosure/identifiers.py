"""Recognising a column that identifies people, whether or not anyone named it as the id."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fedgauge.disclosure.cells import patients_in
from fedgauge.patients import Patients
from fedgauge.records import FloatArray, IntArray

_PERSON = "(patient|person|subject|participant)"
_NUMBER = "(id|identifier|no|nr|num|number|key|code)"
_RECORD = "(nhs|chi|passport|insurance|social_?security|medical_?record)"
_IDENTIFYING_NAME = re.compile(
    rf"""(.*_)?(mrn|ssn|pseudonym|usubjid|subjid|surname|forename)
    | (.*_)?({_PERSON}|pat|pt|member|client)_?({_NUMBER}|name|initials)
    | (.*_)?{_RECORD}_?{_NUMBER}
    | (.*_)?(first|last|full|given|family|maiden)_?name
    | ({_PERSON}_?)?(name|e_?mail(_?address)?|(tele)?phone_?{_NUMBER}|(home_|street_)?address)
    | {_PERSON}
    """,
    re.VERBOSE,
)
_LONG_NUMBER = re.compile(r"\d{5}")  # longer than the digits of a diagnosis or a drug's code

# These are judgements, and were not fitted. They err towards taking a column for an identifier,
# since the user is told, and can overrule it.
_MIN_PEOPLE = 20
_MIN_RARE_VALUES = 50
_MIN_MEASURED_VALUES = 10  # More different numbers than this are a measurement, such as age.
_MIN_SHARING = 3  # With so many rows to a value, it shows whether those rows belong together.
_NEARLY_ALL = 0.9
_MOST_ROWS_COMPARED = 20_000  # for speed


def name_identifies(key: str) -> bool:
    """Whether a column's name, in lower case and with underscores, says that it identifies."""
    return _IDENTIFYING_NAME.fullmatch(key) is not None


def are_long_integers(values: FloatArray) -> bool:
    """Whether a column of numbers, with NaN where it is empty, could hold record numbers."""
    filled = values[~np.isnan(values)]
    return len(filled) > 0 and bool(((filled >= 10_000) & (filled % 1 == 0)).all())


def values_identify(
    codes: IntArray,
    values: Sequence[str],
    patients: Patients,
    min_cell: int,
    others: pd.DataFrame | None,
    is_text: bool = True,
) -> bool:
    """Whether a column's values seem to stand for people, and not for categories.

    A value that many patients share is a category, however it is spelt. But rows are taken for
    different patients unless an id says otherwise. So a value is also one person's if its rows
    belong together: they are adjacent, or they all have the same age or another such measurement.

    Parameters
    ----------
    codes : ndarray of shape (n_rows,)
        Each row's position in `values`, or -1 if it is missing.
    values : sequence of str
        The column's different values.
    patients : Patients
    min_cell : int
    others : DataFrame or None
        The table's other columns. Without them, text with the shape of record numbers is taken
        for record numbers.
    is_text : bool
        False for numbers, which may well be rare without being anyone's id.
    """
    if len(values) < _MIN_PEOPLE:
        return False
    sharing = patients_in(codes, patients, len(values))
    are_numbered = _look_like_record_numbers(values)
    sharing_of_row = sharing[codes[codes >= 0]]
    n_shared = np.count_nonzero(sharing > 1)
    # At a small site even a common code has fewer than min_cell patients, so rarity is not enough.
    can_compare_rows = (
        others is not None and n_shared >= _MIN_PEOPLE and np.median(sharing_of_row) >= _MIN_SHARING
    )
    are_rare = (sharing_of_row < min_cell).mean() >= _NEARLY_ALL and not (
        is_text and can_compare_rows
    )
    if is_text and are_rare and (are_numbered or len(values) >= _MIN_RARE_VALUES):
        return True
    rows = np.flatnonzero((codes >= 0) & (sharing[codes] > 1))
    if n_shared < _MIN_PEOPLE or (are_rare and not is_text):
        return False
    n_runs = 1 + np.count_nonzero(np.diff(codes[rows]))
    if n_shared >= _NEARLY_ALL * n_runs:
        return True
    if others is None:
        return is_text and are_numbered
    rows = np.random.default_rng(0).permutation(rows)[:_MOST_ROWS_COMPARED]
    for _, other in others.iloc[rows].items():
        settled = _settled_values(codes[rows], other)
        # A diagnosis settles its chapter, so mere categories count only against numbered values.
        if are_numbered and len(settled):
            return True
        if pd.to_numeric(settled, errors="coerce").nunique() > _MIN_MEASURED_VALUES:
            return True
    return False


def _look_like_record_numbers(values: Sequence[str]) -> bool:
    """Whether the values are like "MRN7730100", or are one series like P001, P002 and so on."""
    n_long = sum(_LONG_NUMBER.search(value) is not None for value in values)
    is_a_series = len({value.rstrip("0123456789") for value in values}) == 1
    return n_long >= _NEARLY_ALL * len(values) or is_a_series


def _settled_values(codes: IntArray, other: pd.Series) -> pd.Series:
    """The one value that `other` has for each code, or nothing if the codes do not settle it."""
    by_code = other.groupby(codes).agg(["count", "nunique", "first"])
    repeated = by_code[by_code["count"] > 1]
    settled = repeated["first"][repeated["nunique"] == 1]
    enough = len(settled) >= max(_NEARLY_ALL * len(repeated), _MIN_PEOPLE)
    # A column that is nearly the same for everyone is settled by anything.
    varies = enough and settled.value_counts(normalize=True).max() < _NEARLY_ALL
    return settled if varies else settled.iloc[:0]

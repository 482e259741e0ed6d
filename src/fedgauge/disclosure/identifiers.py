"""Recognising a column that identifies people, whether or not anyone named it as the id."""

import re
from collections.abc import Collection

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
_MIN_RECORD_NUMBERS = 20
_MIN_LABELS = 50
_NEARLY_ALL = 0.9


def name_identifies(key: str) -> bool:
    """Whether a column's name, in lower case and with underscores, says that it identifies."""
    return _IDENTIFYING_NAME.fullmatch(key) is not None


def is_record_number(value: str) -> bool:
    """Whether a value has the shape of a record number, such as "MRN7730100"."""
    return _LONG_NUMBER.search(value) is not None


def values_identify(values: Collection[str], share_in_small_cells: float) -> bool:
    """Whether a column of text seems to hold record numbers, pseudonyms or names.

    Parameters
    ----------
    values : collection of str
        The column's different values.
    share_in_small_cells : float
        The share of its filled rows whose value is too rare to be a category.
    """
    if len(values) < _MIN_RECORD_NUMBERS:
        return False
    if sum(map(is_record_number, values)) >= _NEARLY_ALL * len(values):
        return True
    if len(values) < _MIN_LABELS:
        return False
    is_a_series = len({value.rstrip("0123456789") for value in values}) == 1  # P001, P002, ...
    return is_a_series or share_in_small_cells >= _NEARLY_ALL

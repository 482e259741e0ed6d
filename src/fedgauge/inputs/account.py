"""A reader's account of everything that it left out or reinterpreted."""

import logging
from collections.abc import Iterable, Sized
from typing import Literal, TypeAlias

from fedgauge.messages import Message, Severity

logger = logging.getLogger(__name__)

Unit: TypeAlias = Literal[
    "rows", "columns", "values", "sheets", "files", "folders", "pages", "images", "arrays"
]

# Rows and files are counted only when they are left out. So the number given always equals the
# number used plus the number in the account.
Account: TypeAlias = tuple[Message, ...]


def counted(count: int, unit: str) -> str:
    """Write a count with its plural `unit`, as in "1,200 rows" or "1 row"."""
    return f"{count:,} {unit.removesuffix('s') if count == 1 else unit}"


def left_out(code: str, lost: Sized, unit: Unit, why: str, severity: Severity = "note") -> Account:
    """Account for things that were left out.

    Parameters
    ----------
    code : str
        The message's code.
    lost : sized
        The things. Only their number is used.
    unit : str
        What they are, in the plural.
    why : str
        The words that follow "Left out 3 rows:", without a full stop.
    severity : {"problem", "caution", "note"}

    Returns
    -------
    Account
        One message, or none if nothing was lost.
    """
    if not len(lost):
        return ()
    text = f"Left out {counted(len(lost), unit)}: {why}."
    return (Message(code, text, severity, count=len(lost), unit=unit),)


def reinterpreted(
    code: str, text: str, count: int, columns: Iterable[str] = (), severity: Severity = "note"
) -> Account:
    """Account for `count` values in `columns` with one message, or with none if `count` is 0."""
    if not count:
        return ()
    return (Message(code, text, severity, tuple(columns), count=count, unit="values"),)


def log_account(source: object, account: Iterable[Message]) -> None:
    """Log each message of an account as a warning about `source`."""
    for entry in account:
        logger.warning("%s: %s", source, entry.text)

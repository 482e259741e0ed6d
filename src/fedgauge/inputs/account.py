"""A reader's account of what it was given and did not take as it stood."""

import logging
from collections.abc import Iterable, Sized
from typing import Literal, TypeAlias

from fedgauge.messages import Message, Severity

logger = logging.getLogger(__name__)

Unit: TypeAlias = Literal[
    "rows", "columns", "values", "sheets", "files", "folders", "pages", "images", "arrays"
]


# Rows and files are counted only when they are left out, so given equals used plus counted.
Account: TypeAlias = tuple[Message, ...]


def counted(count: int, unit: str) -> str:
    return f"{count:,} {unit.removesuffix('s') if count == 1 else unit}"


def left_out(code: str, lost: Sized, unit: Unit, why: str, severity: Severity = "note") -> Account:
    """An entry for these things, or none if there are none."""
    text = f"Left out {counted(len(lost), unit)}: {why}."
    return (Message(code, text, severity, count=len(lost), unit=unit),) if len(lost) else ()


def log_account(source: object, account: Iterable[Message]) -> None:
    for entry in account:
        logger.warning("%s: %s", source, entry.text)

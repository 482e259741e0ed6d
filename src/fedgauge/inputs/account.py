"""A reader's account of what it was given and did not take as it stood."""

import logging
from collections.abc import Iterable, Sized
from dataclasses import dataclass
from typing import Literal, TypeAlias

logger = logging.getLogger(__name__)

Severity: TypeAlias = Literal["problem", "caution", "note"]
Unit: TypeAlias = Literal[
    "rows", "columns", "values", "sheets", "files", "folders", "pages", "images", "arrays"
]


@dataclass(frozen=True)
class Entry:
    """`count` things of one `unit` were left out or reinterpreted, for the reason `code`.

    Rows and files are counted only when left out, so given equals used plus counted.
    A problem is a loss that could change the answer. `text` may quote the data.
    """

    code: str
    count: int
    unit: Unit
    text: str
    severity: Severity = "note"
    columns: tuple[str, ...] = ()


Account: TypeAlias = tuple[Entry, ...]


def counted(count: int, unit: str) -> str:
    return f"{count:,} {unit.removesuffix('s') if count == 1 else unit}"


def left_out(code: str, lost: Sized, unit: Unit, why: str, severity: Severity = "note") -> Account:
    """An entry for these things, or none if there are none."""
    text = f"Left out {counted(len(lost), unit)}: {why}."
    return (Entry(code, len(lost), unit, text, severity),) if len(lost) else ()


def log_account(source: object, account: Iterable[Entry]) -> None:
    for entry in account:
        logger.warning("%s: %s", source, entry.text)

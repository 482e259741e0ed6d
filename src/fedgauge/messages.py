"""The one type for everything that fedgauge tells a user about their data or their model."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context, Decimal
from typing import Literal, TypeAlias, get_args

Severity: TypeAlias = Literal["problem", "caution", "note"]

_THRESHOLD_DIGITS = 6


@dataclass(frozen=True)
class Message:
    """A reader's warning, a data check's result, a reason for a verdict, or a monitoring alert.

    Attributes
    ----------
    code : str
        A stable name for the kind of message. Logic reads only this; docs/api.md lists the codes.
    text : str
        One or more sentences for people. The wording may change between versions.
    severity : {"problem", "caution", "note"}
        A problem could change the answer, and gives the verdict ``check_data``.
    columns, files : tuple of str
        The columns or image files that the message is about.
    count, unit : int and str, optional
        How many rows, values or files were left out or reinterpreted, and which of those.
    weight : float, optional
        How much the model relies on `columns`, from 0 to 1.
    group : str
        The subgroup, as COLUMN=VALUE, if the message applies only there.
    accepted : bool
        Whether this was a problem that the user overruled with ``--accept``.
    metric : str, optional
        The metric that the message is about.
    """

    code: str
    text: str
    severity: Severity = "note"
    columns: tuple[str, ...] = ()
    count: int | None = None
    unit: str = ""
    files: tuple[str, ...] = ()
    weight: float | None = None
    group: str = ""
    accepted: bool = False
    metric: str | None = None

    @property
    def is_problem(self) -> bool:
        return self.severity == "problem"


def worst_first(messages: Iterable[Message]) -> list[Message]:
    """Sort messages by severity, and then by how much the model relies on their columns."""
    order = get_args(Severity)
    return sorted(messages, key=lambda m: (order.index(m.severity), -(m.weight or 0)))


def stated_threshold(threshold: float, percent: bool = False) -> str:
    """Write a threshold so that a reader who applies it flags the same patients.

    It keeps six significant digits, and all those before the point. It is rounded down, because a
    patient whose score equals the threshold is flagged.

    Examples
    --------
    >>> stated_threshold(0.02176549), stated_threshold(2 / 3), stated_threshold(0.07, percent=True)
    ('0.0217654', '0.666666', '7%')
    """
    # Twelve digits drop the error of binary fractions, by which 0.07 is not 7 in 100.
    exact = Decimal(f"{100 * threshold if percent else threshold:.12g}")
    digits = max(_THRESHOLD_DIGITS, exact.adjusted() + 1)
    return f"{Context(digits, ROUND_FLOOR).normalize(exact):f}{'%' if percent else ''}"

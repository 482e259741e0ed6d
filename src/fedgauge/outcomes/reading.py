"""What an outcome type is given in order to recognise its models, and to read their outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from fedgauge.messages import Message
from fedgauge.plans.defaults import LABEL
from fedgauge.records import BoolArray, FloatArray, IntArray, Json


@dataclass(frozen=True)
class ModelOutputs:
    """What a model gives for each case, as its release or its columns say.

    Attributes
    ----------
    class_names : list of str
        A classifier's. It is empty for a model that gives one score.
    positive_class : str or None
        Of two classes, the disease, if that is known.
    has_logits : bool
        Whether more is known of a classifier than its predicted classes.
    gives_risk : bool
        False for a score in points that no release turns into a risk.
    threshold : float or None
        The user's, or else the release's.
    threshold_is_stated : bool
        Whether it is the user's.
    has_threshold : bool
        False for a score that has no release, if the user has not said where it flags.
    finding, findings : str or None, and list of str
        Of a multi-label model: the finding that these outputs are for, and all its findings.
    label_column : str
        The outcome's column, or the findings' prefix, unless the user names another.
    outcome_type, outcome_settings : str or None, and dict
        What a release states of its outcome.
    """

    class_names: list[str] = field(default_factory=list)
    positive_class: str | None = None
    has_logits: bool = True
    gives_risk: bool = True
    threshold: float | None = None
    threshold_is_stated: bool = False
    has_threshold: bool = True
    finding: str | None = None
    findings: list[str] = field(default_factory=list)
    label_column: str = LABEL
    outcome_type: str | None = None
    outcome_settings: Json = field(default_factory=dict)


@dataclass(frozen=True)
class StayLayout:
    """How a table of repeated scores is to be read as `Stays`, which has the last two as well."""

    score_time_column: str
    event_time_column: str
    window: float
    silence: float


class OutcomeColumns(Protocol):
    """The columns of an export or an audit sheet. Each method gives a value for each row."""

    @property
    def source(self) -> str:
        """The name of the file, for messages."""

    def events(self, name: str, role: str) -> IntArray:
        """Read 1, 0 or -1 for unknown, by the user's labels. `role` says what the column is for."""

    def classes(self, name: str, class_names: list[str], positive: str | None) -> IntArray:
        """Read each class's position in `class_names`, or -1 for unknown."""

    def numbers(self, name: str, role: str, remedy: str) -> FloatArray:
        """Read numbers, with NaN where a cell is empty. Text is refused, with this `remedy`."""

    def events_beside(self, name: str, role: str, others: Sequence[str]) -> IntArray:
        """Read as `events` does, with 2 for the cells that hold one of the `others`."""

    def unexplained_values(self, name: str, others: Sequence[str]) -> list[str]:
        """A column's values apart from `others`, if they are more than the event and censoring."""

    def note(self, message: Message) -> None:
        """Add to the account of what was reinterpreted."""

    def refuse(self, name: str, wrong: BoolArray, what: str, remedy: str) -> None:
        """Raise `InputError` if any row is `wrong`, quoting the first."""

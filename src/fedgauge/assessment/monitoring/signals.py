"""The monitor's alerts and notices: a message, when it began, and what to do about it."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from fedgauge.messages import Message

Subject: TypeAlias = tuple[str, str | None, str | None]

_ACTIONS_BY_CODE = {
    "volume": "Check that the feed is complete. If it is, add --accept volume.",
    "flagged": "Check for an update of the model or of its inputs, and label a sample of cases.",
    "outcomes_lost": "Check the outcome column. If outcomes arrive late, give --outcome-delay.",
    "not_judged": "Find the missing outcomes, or label a sample that fedgauge sample draws.",
    "auc": "Review the model's use with its maker. Recalibrating will not mend its ranking.",
    "oe_ratio": (
        "Check that outcomes are complete and defined as before, and that treating the flagged "
        "patients does not explain the change. If so, recalibrate."
    ),
}
_IF_TREATED = (
    "Find out whether flagged patients are being treated. If so, do not recalibrate or retrain: "
    "that would take the flag from patients who are being helped. If not, tell the model's maker."
)
_ACTIONS_BY_KIND = {
    "feed": "Have the export corrected. Do not rely on this period's predictions until then.",
    "performance": "Review the model's use with its maker.",
}


@dataclass(frozen=True)
class Signal:
    """A message that the monitor has raised since the period named `since`.

    The kinds ``feed`` and ``performance`` are alerts, and the others are notices. `last_seen` is
    the latest period whose data showed it. `may_be_treatment` says that only the flagged patients
    did better than before.
    """

    kind: Literal["feed", "performance", "patients", "labels", "empty"]
    message: Message
    since: str
    last_seen: str = ""
    may_be_treatment: bool = False

    @property
    def column(self) -> str | None:
        """The column that it is about, if any."""
        return next(iter(self.message.columns), None)

    @property
    def name(self) -> str:
        """One word for it in a table: its column, its metric or its code."""
        return self.column or self.message.metric or self.message.code

    @property
    def subject(self) -> Subject:
        """What makes it the same signal in another period."""
        return self.message.code, self.column or self.message.metric, self.message.group

    @property
    def is_change(self) -> bool:
        """Whether the test for a change raised it. Its code is then the metric's name."""
        return self.kind == "performance" and self.message.code == self.message.metric

    @property
    def action(self) -> str:
        """What to do about an alert. A notice has none."""
        if self.kind not in _ACTIONS_BY_KIND:
            return ""
        if self.may_be_treatment:
            return _IF_TREATED
        return _ACTIONS_BY_CODE.get(self.message.code, _ACTIONS_BY_KIND[self.kind])

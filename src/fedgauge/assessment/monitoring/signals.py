"""The monitor's alerts and notices: a message, when it began, and what to do about it."""

from dataclasses import dataclass
from typing import Literal

from fedgauge.messages import Message

_ACTIONS_BY_CODE = {
    "volume": "Check that the feed is complete. If it is, add --accept volume.",
    "flagged": "Check for an update of the model or of its inputs, and label a sample of cases.",
    "outcomes_lost": "Check the outcome column. If outcomes arrive late, give --outcome-delay.",
    "auc": "Review the model's use with its maker. Recalibrating will not mend its ranking.",
    "oe_ratio": "Check that outcomes are complete and defined as before. If so, recalibrate.",
}
_ACTIONS_BY_KIND = {
    "feed": "Have the export corrected. Do not rely on this period's predictions until then.",
    "performance": "Review the model's use with its maker.",
}


@dataclass(frozen=True)
class Signal:
    """A message that the monitor has raised since the period named `since`.

    The kinds ``feed`` and ``performance`` are alerts, and the others are notices.
    """

    kind: Literal["feed", "performance", "patients", "labels", "empty"]
    message: Message
    since: str

    @property
    def column(self) -> str | None:
        """The column that it is about, if any."""
        return next(iter(self.message.columns), None)

    @property
    def name(self) -> str:
        """One word for it in a table: its column, its metric or its code."""
        return self.column or self.message.metric or self.message.code

    @property
    def subject(self) -> tuple[str, str | None]:
        """What makes it the same signal in another period."""
        return self.message.code, self.column or self.message.metric

    @property
    def action(self) -> str:
        """What to do about an alert. A notice has none."""
        if self.kind not in _ACTIONS_BY_KIND:
            return ""
        return _ACTIONS_BY_CODE.get(self.message.code, _ACTIONS_BY_KIND[self.kind])

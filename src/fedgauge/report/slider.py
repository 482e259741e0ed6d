"""What the model's figures mean in numbers of patients, at each threshold of the slider."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedgauge.assessment.alert_details import AlertRow
from fedgauge.assessment.details import Details
from fedgauge.assessment.result import Result
from fedgauge.assessment.thresholds import ThresholdRow
from fedgauge.metrics.alerts import ALERT_RATE, LEAD_TIME, TRUE_ALERTS
from fedgauge.records import Json
from fedgauge.report import digits

_AT_THRESHOLD = (
    ("good", "are flagged and have the outcome"),
    ("warn", "are flagged but do not have it: false alarms"),
    ("bad", "have the outcome but are not flagged: missed"),
    ("calm", "are not flagged and do not have it"),
)
_BY_CLASS = (("good", "are given the right class"), ("bad", "are given a wrong class"))


@dataclass(frozen=True)
class Slider:
    """The counts of one model or finding. Without a threshold it has `counted`, but no `steps`."""

    part: Result
    details: Details

    @cached_property
    def crowd(self) -> int:
        """The number of cases that the counts add up to."""
        has_four = len(self._shares) == len(_AT_THRESHOLD)
        return digits.crowd_for(self._shares) if has_four else 1000

    @property
    def counted(self) -> list[Json]:
        """What becomes of the `crowd`, or nothing if the estimates are undefined."""
        kinds = _AT_THRESHOLD if "flagged" in self.part.whole.best else _BY_CLASS
        counts = digits.counts_in(self.crowd, self._shares)
        return [
            {"tone": tone, "count": count, "text": text}
            for (tone, text), count in zip(kinds, counts, strict=False)
        ]

    @cached_property
    def steps(self) -> list[Json]:
        """Each threshold's name, counts and row, and whether the other figures are for it."""
        return [
            {
                "name": self._name(row.threshold),
                "counts": counts,
                "row": row,
                "is_chosen": row.threshold == self._own,
            }
            for row in self.details.thresholds
            if (counts := self._counts(row))
        ]

    @property
    def threshold(self) -> str:
        """The threshold of the report's other figures, in words, or "" if there is none."""
        return "" if self._own is None else self._name(self._own)

    @property
    def _is_a_score(self) -> bool:
        return self.details.score_threshold not in (None, self.details.threshold)

    @property
    def _own(self) -> float | None:
        return self.details.score_threshold if self._is_a_score else self.details.threshold

    def _name(self, threshold: float) -> str:
        task, estimator = self.part.task, self.part.whole.estimator
        assert estimator is not None
        if task.cases.stays:
            in_percent = task.plan.score_scale == "percent"
            return digits.exact_threshold(threshold, task.cases.stays.scores, in_percent)
        scores = estimator.decisions.ranking if self._is_a_score else estimator.decisions.risk
        known = np.empty(0) if scores is None else scores
        return digits.exact_threshold(threshold, known, percent=not self._is_a_score)

    @cached_property
    def _shares(self) -> list[float]:
        """The shares of cases in the order of `_AT_THRESHOLD` or `_BY_CLASS`, if they are known."""
        values = {name: row.estimate for name, row in self.part.whole.best.items()}
        if "flagged" in values:
            return digits.shares_at_threshold(values)
        right = values["accuracy"]
        return [] if math.isnan(right) else [right, 1 - right]

    def _counts(self, row: ThresholdRow | AlertRow) -> list[int | str]:
        """A step's figures, in the order of `_AT_THRESHOLD` or of alerts.html."""
        if isinstance(row, ThresholdRow):
            return [*digits.counts_in(self.crowd, digits.shares_at_threshold(dict(row)))]
        events = int(self.part.task.labels.classes.sum())
        caught = round(events * row.sensitivity) if events else 0
        figures = [LEAD_TIME.format(row.lead_time), ALERT_RATE.format(row.alerts_per_100_days)]
        return [caught, events - caught, *figures, TRUE_ALERTS.format(1 - row.ppv)]

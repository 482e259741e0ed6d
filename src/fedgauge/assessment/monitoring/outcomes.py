"""Whether a site's outcomes keep coming, and whether they are enough to judge the model."""

import math
from dataclasses import dataclass, field

import numpy as np

from fedgauge.assessment.evaluation import Evaluation
from fedgauge.assessment.monitoring.periods import Period
from fedgauge.assessment.part import Part
from fedgauge.messages import Message
from fedgauge.metrics.sample_sizes import MIN_PATIENTS

_MIN_LOST = 0.05  # the rise in the share of missing outcomes that matters
_SURE = 4.0  # standard errors
# The model may go unjudged for fewer ripe periods than this, or for fewer days.
_PATIENCE = 3
_PATIENCE_IN_DAYS = 84


@dataclass
class OutcomesWatch:
    """Follows the ripe periods.

    Attributes
    ----------
    are_expected : bool
        Whether the user has said that outcomes come, or a period so far has had some.
    """

    are_expected: bool
    _shares_missing: list[float] = field(default_factory=list)
    _unjudged: list[Period] = field(default_factory=list)

    def lost(self, part: Part) -> Message | None:
        """Find out whether a period lacks far more outcomes than is usual here."""
        n_patients = part.patients.count
        if n_patients < MIN_PATIENTS or part.label_status == "audit":
            return None
        share = 1 - float(part.labels.known.mean())
        if self._shares_missing:
            usual = float(np.median(self._shares_missing))
            middle = (share + usual) / 2
            error = math.sqrt(2 * middle * (1 - middle) / n_patients)
            if share - usual > max(_MIN_LOST, _SURE * error):
                text = f"The outcome is missing in {share:.0%} of rows, against {usual:.0%} before."
                return Message("outcomes_lost", text, "problem")
        if part.label_status in ("all", "partial"):
            self._shares_missing.append(share)
        return None

    def not_judged(self, period: Period, part: Part, whole: Evaluation) -> Message | None:
        """Find out whether outcomes have failed to judge the model for too long."""
        self.are_expected |= part.label_status in ("all", "partial", "not_random")
        is_blocked = whole.verdict in ("collect_labels", "check_data") and any(
            reason.code == "unknown_outcomes" for reason in whole.reasons
        )
        if whole.n_labelled and whole.can_be_judged and not is_blocked:
            self._unjudged.clear()
        elif self.are_expected:
            self._unjudged.append(period)
        if len(self._unjudged) < _PATIENCE:
            return None
        first = self._unjudged[0]
        if first.start.toordinal() + _PATIENCE_IN_DAYS > period.end.toordinal() + 1:
            return None
        text = (
            f"No period from {first.name} on has had the outcomes to judge the model, although "
            "they should have come in. It may have failed unseen."
        )
        return Message("not_judged", text, "problem")

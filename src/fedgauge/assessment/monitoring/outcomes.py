"""Whether a site's scores and outcomes keep coming, and are enough to judge the model."""

import math
from dataclasses import dataclass, field

import numpy as np

from fedgauge.assessment.evaluation import Evaluation
from fedgauge.assessment.monitoring.periods import Period
from fedgauge.assessment.part import Part
from fedgauge.messages import Message
from fedgauge.metrics.sample_sizes import MIN_PATIENTS
from fedgauge.records import BoolArray

_MIN_LOST = 0.05  # the rise in a missing share that matters
_SURE = 4.0  # standard errors
# The model may go unjudged for fewer ripe periods than this, or for fewer days.
_PATIENCE = 3
_PATIENCE_IN_DAYS = 84
_SURELY_EXPECTED = 15  # events, of which chance leaves none once in three million periods
_MOSTLY_KNOWN = 0.8  # with this share of its outcomes, even an undecided period would show a fall


@dataclass
class UsualLoss:
    """The share of something that has been missing in the sound periods so far."""

    shares: list[float] = field(default_factory=list)

    def rise(self, is_lost: BoolArray, n_patients: int, may_be_usual: bool = True) -> str:
        """Such as "30% of rows, against 2% before", or nothing unless it has surely risen."""
        if not n_patients:
            return ""
        share = float(is_lost.mean())
        usual = float(np.median(self.shares or share))
        middle = (share + usual) / 2
        error = math.sqrt(2 * middle * (1 - middle) / n_patients)
        if share - usual > max(_MIN_LOST, _SURE * error):
            return f"{share:.0%} of rows, against {usual:.0%} before"
        if may_be_usual:
            self.shares.append(share)
        return ""


@dataclass
class OutcomesWatch:
    """Follows what is missing, period by period.

    Attributes
    ----------
    are_expected : bool
        Whether the user has said that outcomes come, or a period so far has had some.
    """

    are_expected: bool
    _outcomes: UsualLoss = field(default_factory=UsualLoss)
    _scores: UsualLoss = field(default_factory=UsualLoss)
    _scores_of_events: UsualLoss = field(default_factory=UsualLoss)
    _rates: dict[str, list[float]] = field(default_factory=dict)
    _unjudged: list[Period] = field(default_factory=list)

    def outcomes_lost(self, part: Part) -> Message | None:
        """Find out whether a ripe period lacks far more outcomes than is usual here."""
        if part.patients.count < MIN_PATIENTS or part.label_status == "audit":
            return None
        were_sought = part.label_status in ("all", "partial")
        rise = self._outcomes.rise(~part.labels.known, part.patients.count, were_sought)
        return (
            Message("outcomes_lost", f"The outcome is missing in {rise}.", "problem")
            if rise
            else None
        )

    def events_stopped(self, part: Part) -> Message | None:
        """Find out whether a ripe period has none of a kind of event that used to be common."""
        labels = part.labels.cases(part.labels.known)
        n_patients = part.patients.count_with(part.labels.known)
        if not part.labels.are_for_all or n_patients < MIN_PATIENTS:
            return None
        exposure = n_patients * (1.0 if labels.times is None else float(labels.times.mean()))
        kinds = {"the outcome": labels.classes > 0, "a competing event": labels.competing}
        for kind, had_it in kinds.items():
            if had_it is None or not exposure:
                continue
            rates = self._rates.setdefault(kind, [])
            expected = float(np.median(rates or 0)) * exposure
            if not had_it.any() and expected >= _SURELY_EXPECTED:
                text = f"No patient had {kind}, where earlier periods imply {expected:,.0f}."
                return Message("outcomes_lost", text, "problem")
            rates.append(n_patients * float(had_it.mean()) / exposure)
        return None

    def scores_lost(self, part: Part) -> Message | None:
        """Find out whether far more patients lack a score, of all or of those with the outcome."""
        patients = part.all_patients
        if patients.count < MIN_PATIENTS or any(each.is_problem for each in part.left_out):
            return None
        if rise := self._scores.rise(~part.is_scored, patients.count):
            return Message("no_score", f"The score is missing in {rise}.", "problem")
        events = part.all_labels.classes == 1
        if rise := self._scores_of_events.rise(
            ~part.is_scored[events], patients.count_with(events)
        ):
            text = f"Where the outcome occurred, the score is missing in {rise}."
            return Message("no_score", text, "problem")
        return None

    def not_judged(self, period: Period, part: Part, whole: Evaluation) -> Message | None:
        """Find out whether outcomes have failed to judge the model for too long."""
        self.are_expected |= part.label_status in ("all", "partial", "not_random")
        is_blocked = whole.is_measured and whole.verdict in ("collect_labels", "check_data")
        is_blocked = is_blocked and whole.n_labelled < _MOSTLY_KNOWN * whole.n_patients
        if whole.n_labelled and whole.can_be_judged and not is_blocked:
            self._unjudged.clear()
        elif self.are_expected:
            self._unjudged.append(period)
        if len(self._unjudged) < _PATIENCE:
            return None
        first = self._unjudged[0]
        if (period.end - first.start).days + 1 < _PATIENCE_IN_DAYS:
            return None
        text = (
            f"No period from {first.name} on has had the outcomes to judge the model, although "
            "they should have come in. It may have failed unseen."
        )
        return Message("not_judged", text, "problem")

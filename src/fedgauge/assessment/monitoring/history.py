"""A site's history. What is said of a period rests only on that period and the earlier ones."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from fedgauge.assessment.checks.check import DataChecks
from fedgauge.assessment.checks.overruling import overruled
from fedgauge.assessment.cohort import Cohort
from fedgauge.assessment.cohorts import checked_places, cohort_of, release_evidence
from fedgauge.assessment.evaluation import Evaluation
from fedgauge.assessment.monitoring import feed
from fedgauge.assessment.monitoring.open_alerts import OpenSignals, is_met_again
from fedgauge.assessment.monitoring.outcomes import OutcomesWatch
from fedgauge.assessment.monitoring.performance import PerformanceWatch
from fedgauge.assessment.monitoring.periods import Period
from fedgauge.assessment.monitoring.pooling import WINDOWS, pooled
from fedgauge.assessment.monitoring.signals import Signal, Subject
from fedgauge.assessment.part import LabelStatus, Part, part_of
from fedgauge.assessment.result import Result, assess_part
from fedgauge.assessment.scorecard import Entry, Topic
from fedgauge.assessment.task import Task
from fedgauge.estimators.measured import measured_size
from fedgauge.estimators.risk.source import RiskSource
from fedgauge.messages import Message
from fedgauge.metrics.registry import FLAGGED
from fedgauge.metrics.sample import Sample
from fedgauge.metrics.sample_sizes import MIN_PATIENTS
from fedgauge.records import FloatArray, IntArray
from fedgauge.scores import RiskScores

# "unripe" means that the period's outcomes are still coming in.
PeriodLabels: TypeAlias = LabelStatus | Literal["unripe"]

_UNUSED_LABELS = {
    "unripe": "Its outcomes are still coming in, so the known ones were not used.",
    "not_random": "Its known outcomes are too few, or not those drawn, so they were not used.",
}
_MIN_DAYS_FOR_VOLUME = 7  # fewer days of an unfinished period may be a weekend or a holiday


@dataclass(frozen=True)
class PeriodResult:
    """What was found in one period.

    Attributes
    ----------
    n_labelled : int
        The number of patients whose outcome is known so far, whether or not it was used.
    labels : str
        Which of the outcomes are known.
    """

    period: Period
    n_labelled: int
    labels: PeriodLabels
    result: Result
    alerts: list[Signal]
    notices: list[Signal]


@dataclass(frozen=True)
class Watched:
    """Every period of one model, or of one finding."""

    task: Task
    periods: list[PeriodResult]


class Watch:
    """Assesses the periods of an export, in order.

    Parameters
    ----------
    n_baseline : int
        The number of periods that a later one is compared with.
    last_day : datetime.date
        The day of the export.
    complete_until : datetime.date or None
        The last day whose outcomes are all known. None means that outcomes are known at once.
    """

    def __init__(
        self, task: Task, n_baseline: int, last_day: date, complete_until: date | None
    ) -> None:
        self.task = task
        self.n_baseline = n_baseline
        self.last_day = last_day
        self.complete_until = complete_until
        evidence = {"": dict(release_evidence(task))}
        self.performance = PerformanceWatch(task, n_baseline, evidence)
        self._first_rows: list[IntArray] = []
        self._first_inputs: list[FloatArray] = []
        self._first_checks: DataChecks | None = None
        self._daily_rates: deque[float] = deque(maxlen=n_baseline)
        self._scores_a_day: deque[float] = deque(maxlen=n_baseline)
        self._shares_flagged: deque[tuple[float, float]] = deque(maxlen=n_baseline)
        self._outcomes = OutcomesWatch(are_expected=complete_until is not None)
        self._measured: deque[Period] = deque(maxlen=max(WINDOWS))
        self._alerts = OpenSignals()
        self._notices = OpenSignals()
        self._raised_by_labels: set[Subject] = set()

    def add(self, period: Period, faults_of_export: Sequence[Message] = ()) -> PeriodResult:
        """Assess the next period. `faults_of_export` are problems that belong to no one period."""
        task = self.task
        part = part_of(task, period.rows)
        is_ripe = self.complete_until is None or period.end <= self.complete_until
        labels: PeriodLabels = part.label_status
        if not is_ripe and labels != "none":
            labels = "unripe"
        compared = self._since_first_periods(part)
        cohort = cohort_of(task, period.name, compared, task.prior, use_labels=is_ripe)

        # These alerts leave the period's labels usable, but without labels it cannot be suitable.
        found = [
            self._volume(period) or self._scored_less_often(period),
            self._share_flagged(cohort),
        ]
        found.append(self._outcomes.scores_lost(part))
        if is_ripe:
            found.append(self._outcomes.outcomes_lost(part) or self._outcomes.events_stopped(part))
        doubts = self._problems([*found, *faults_of_export])
        raised = {doubt.code for doubt in doubts}
        objections = [*cohort.objections, *doubts, *self._open_failures()]
        result = assess_part(
            task, part, replace(cohort, objections=objections), self.performance.evidence
        )

        faults = [check for check in result.whole.checks if check.is_problem]
        is_tested = bool(result.whole.n_labelled) and not faults
        alerts = [Signal("feed", fault, period.name) for fault in (*faults, *doubts)]
        notices = self._label_notices(period, labels)
        if is_tested:
            self.performance.remember(result)
        # Who is missing has changed, and that would pass for a change in the model.
        is_tested = is_tested and not raised & {"outcomes_lost", "no_score"}
        if is_tested:
            alerts += self.performance.changes(period.name, result)
            result = self._with_recent_periods(period, result, alerts)
        whole = result.whole
        if not faults:
            alerts += [
                Signal("performance", m, period.name) for m in self.performance.failures(whole)
            ]
            notices += self._patient_notices(period, part, cohort)
            self._remember(period, cohort, result, raised)
        if is_ripe:
            unjudged = self._problems([self._outcomes.not_judged(period, part, whole)])
            alerts += [Signal("feed", message, period.name) for message in unjudged]
        self.performance.age(period.days_until(period.end))

        if whole.n_labelled:
            self._raised_by_labels |= {alert.subject for alert in alerts}
        stays_open = partial(self._stays_open, period, result, is_ripe, is_tested)
        alerts = self._alerts.update(period.name, alerts, stays_open)
        notices = self._notices.update(period.name, notices, lambda notice: False)
        result = replace(result, whole=_with_alerts(whole, alerts, period.name))
        n_labelled = part.patients.count_with(part.labels.known)
        return PeriodResult(period, n_labelled, labels, result, alerts, notices)

    def _problems(self, found: Sequence[Message | None]) -> list[Message]:
        """Those that the user has not overruled."""
        messages = overruled([each for each in found if each], self.task.plan.accept)
        return [message for message in messages if message.is_problem]

    def _open_failures(self) -> list[Message]:
        """While an alert about the whole site's performance is open, only labels can pass it."""
        return [
            Message("open_alert", f"An alert has been open since {alert.since}.")
            for alert in self._alerts.standing.values()
            if alert.kind == "performance"
            and alert.subject in self._raised_by_labels
            and not alert.message.group
        ][:1]

    def _stays_open(
        self, period: Period, result: Result, is_ripe: bool, is_tested: bool, alert: Signal
    ) -> bool:
        """Whether this period, which did not raise an open alert, is no evidence against it."""
        whole = result.whole
        if alert.is_change:
            cohort = result.cohorts.get(alert.message.group or "")
            return not (is_tested and cohort and cohort.labels.known.any())
        if alert.kind == "performance" and alert.subject in self._raised_by_labels:
            return not (is_tested and is_met_again(alert, whole))
        if alert.message.code == "not_judged":
            return not is_ripe
        if alert.message.code == "outcomes_lost" and not is_ripe:
            return True
        if alert.message.code == "volume":
            return period.days_until(self.last_day) < _MIN_DAYS_FOR_VOLUME
        is_under_way = period.end > self.last_day
        return not whole.n_cases or (is_under_way and whole.n_patients < MIN_PATIENTS)

    def _with_recent_periods(self, period: Period, result: Result, alerts: list[Signal]) -> Result:
        """Periods from before a change are not pooled with those after it."""
        if not result.whole.is_measured:
            return result
        self._measured.append(period)
        start = max((alert.since for alert in alerts if alert.is_change), default="")
        recent = [each for each in self._measured if each.name >= start]
        return replace(result, whole=pooled(self.task, result.whole, recent))

    def _label_notices(self, period: Period, labels: PeriodLabels) -> list[Signal]:
        if not len(period.rows):
            return [Signal("empty", Message("no_cases", "It has no cases."), period.name)]
        if labels in _UNUSED_LABELS:
            return [Signal("labels", Message(labels, _UNUSED_LABELS[labels]), period.name)]
        return []

    def _inputs(self, cohort: Cohort) -> FloatArray:
        """A sample of a table's inputs on [0, 1], or of the images' probabilities."""
        scores = cohort.target.scores
        rows = np.s_[:: scores.n // feed.MAX_ROWS + 1]
        if isinstance(scores, RiskScores):
            return scores.covariates.scaled(rows)
        return scores.probabilities(cohort.target.main_index)[rows]

    @property
    def _input_names(self) -> list[str]:
        source = self.task.source
        if isinstance(source, RiskSource):
            return source.input_names
        return self.task.outcome.class_names

    def _since_first_periods(self, part: Part) -> Part:
        """The same part, whose data checks compare it with the first sound periods too."""
        if not (self._first_checks and len(part.rows)):
            return part
        rows_per_patient = len(self._checked_rows(part)) / part.patients.count
        return replace(part, data=part.data.since(self._first_checks, rows_per_patient))

    def _checked_rows(self, part: Part) -> IntArray:
        places = checked_places(self.task, part)
        return part.rows if places is None else part.rows[places]

    def _volume(self, period: Period) -> Message | None:
        days = period.days_until(self.last_day)
        if days < _MIN_DAYS_FOR_VOLUME:
            return None
        return feed.shrunken_volume(self._daily_rates, len(period.rows), days)

    def _scored_less_often(self, period: Period) -> Message | None:
        """An early-warning score's cases are stays, so their number does not show lost rows."""
        if self.task.cases.stays is None or len(period.rows) < MIN_PATIENTS:
            return None
        stays = self.task.cases.stays
        days = stays.lengths[period.rows].sum() / 24
        rate = float(stays.sizes[period.rows].sum() / days) if days else 0.0
        found = feed.fewer_scores(self._scores_a_day, rate)
        if found is None:
            self._scores_a_day.append(rate)
        return found

    def _flagged(self, cohort: Cohort) -> tuple[float, float] | None:
        """The share flagged and its effective sample size, if the outcome has a threshold."""
        target = cohort.target
        has_flags = any(metric.name == FLAGGED.name for metric in target.outcome.metrics)
        if not has_flags or target.patients.count < MIN_PATIENTS:
            return None
        decisions = target.outcome.decisions(target.scores, target.main_index)
        statistic = FLAGGED.statistic(Sample(decisions, cohort.labels.classes, target.patients))
        return statistic.value, measured_size(FLAGGED, statistic)

    def _share_flagged(self, cohort: Cohort) -> Message | None:
        flagged = self._flagged(cohort)
        if flagged is None or any(check.is_problem for check in cohort.checks):
            return None
        return feed.changed_share_flagged(self._shares_flagged, *flagged)

    def _patient_notices(self, period: Period, part: Part, cohort: Cohort) -> list[Signal]:
        """Add a sound period to the first ones, or say how its patients differ from theirs."""
        if cohort.target.patients.count < MIN_PATIENTS:
            return []
        inputs = self._inputs(cohort)
        if not inputs.size:  # nothing is known of the patients but their scores
            return []
        if len(self._first_inputs) < self.n_baseline:
            self._first_inputs.append(inputs)
            self._first_rows.append(self._checked_rows(part))
            self._first_checks = self.task.checks.subset(np.concatenate(self._first_rows))
            return []
        first = np.concatenate(self._first_inputs)
        shifted = feed.shifted_columns(self._input_names, first, inputs)
        return [Signal("patients", shifted, period.name)] if shifted else []

    def _remember(self, period: Period, cohort: Cohort, result: Result, raised: set[str]) -> None:
        """Keep what later periods are compared with.

        A changed share flagged becomes the usual one once labels show that the model still suits.
        """
        if "volume" not in raised:
            self._daily_rates.append(len(period.rows) / period.days_until(self.last_day))
        flagged = self._flagged(cohort)
        is_confirmed = result.whole.n_labelled and result.whole.verdict == "suitable"
        if "flagged" in raised and is_confirmed:
            self._shares_flagged.clear()
        if flagged and ("flagged" not in raised or is_confirmed):
            self._shares_flagged.append(flagged)


def _with_alerts(whole: Evaluation, alerts: list[Signal], period: str) -> Evaluation:
    """Add to a period's scorecard the open alerts that are not on it yet."""
    said = [entry.message for entry in whole.scorecard if entry.standing == "failed"]
    entries = []
    for alert in alerts:
        if alert.message not in said:
            when = f"Since {alert.since}"
            if alert.last_seen != period:
                when += f", last seen in {alert.last_seen} and not yet cleared"
            message = replace(alert.message, text=f"{when}: {alert.message.text}")
            topic: Topic = "data" if alert.kind == "feed" else "change"
            entries.append(Entry(topic, "failed", message, message.group or ""))
    return replace(whole, scorecard=[*whole.scorecard, *entries])

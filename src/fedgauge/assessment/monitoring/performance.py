"""What a site's labels show of the model, carried from period to period."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from fedgauge.assessment.cohort import Cohort
from fedgauge.assessment.evaluation import Evaluation
from fedgauge.assessment.monitoring.degradation import Change, Degradation, LabelledPeriod
from fedgauge.assessment.monitoring.signals import Signal
from fedgauge.assessment.result import Result
from fedgauge.assessment.task import Task
from fedgauge.estimators.measured import Measurement
from fedgauge.messages import Message
from fedgauge.metrics.calibration import log_odds_of
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.registry import OE_RATIO
from fedgauge.scores import RiskScores

# How far a metric is taken to drift in 30 days, as the standard deviation of a random walk. It is
# a judgement: after a year, labels count for about as much as one other site's do.
_MONTHLY_DRIFT = 0.015


@dataclass
class PerformanceWatch:
    """Keeps the evidence of the labelled periods, and raises the alerts that rest on labels.

    Attributes
    ----------
    n_baseline : int
        The number of first labelled periods that later ones are compared with.
    evidence : dict
        What labels have shown so far, by subgroup and metric. The whole site's key is "".
    """

    task: Task
    n_baseline: int
    evidence: dict[str, dict[str, Measurement]]
    _baseline: list[LabelledPeriod] = field(default_factory=list)
    _degradation: Degradation | None = None

    def age(self, days: int) -> None:
        """Let time pass, so that the evidence counts for less."""
        metrics = {metric.name: metric for metric in self.task.outcome.metrics}
        variance = _MONTHLY_DRIFT**2 * days / 30
        for by_metric in self.evidence.values():
            for name, measurement in by_metric.items():
                by_metric[name] = measurement.less_certain(metrics[name], variance)

    def add(self, period: str, cohort: Cohort, result: Result) -> list[Signal]:
        """Take in a period whose data are sound, and return its alerts."""
        whole = result.whole
        for key, found in [("", whole), *((group.name, group) for group in result.groups)]:
            if found.n_labelled:
                self.evidence[key] = dict(found.evidence)
        alerts = [Signal("performance", failure, period) for failure in self._failures(result)]
        if whole.n_labelled:
            changes = self._changes(_labelled(period, cohort))
            alerts += [Signal("performance", _in_words(own), own.since) for own in changes]
        return alerts

    def _failures(self, result: Result) -> Iterator[Message]:
        whole = result.whole
        failures = list(self._missed_minimums(whole))
        yield from failures
        if whole.verdict == "unsuitable" and not failures:
            yield next(r for r in whole.reasons if r.code not in ("above_minimum", "undecided"))
        yield from (reason for reason in whole.reasons if reason.code == "group_unsuitable")

    def _missed_minimums(self, whole: Evaluation) -> Iterator[Message]:
        """One period may miss a minimum by chance. It counts if the labels so far miss it too."""
        for name, wanted in self.task.minimums.items():
            evidence = whole.evidence.get(name)
            if evidence is None or (whole.n_labelled and not whole.can_be_judged):
                continue
            if not (wanted.holds(evidence.value) or wanted.holds(whole.best[name].estimate)):
                text = (
                    f"This site's labels put the {wanted.metric.label} at "
                    f"{wanted.metric.format(evidence.value)}, which misses {wanted.describe()}."
                )
                yield Message("below_minimum", text, metric=name)

    def _changes(self, period: LabelledPeriod) -> list[Change]:
        if self._degradation is not None:
            return list(self._degradation.changes(period))
        self._baseline.append(period)
        if len(self._baseline) == self.n_baseline:
            self._degradation = Degradation(
                self._baseline, self._watched_metrics(), self.task.outcome.n_findings
            )
        return []

    def _watched_metrics(self) -> list[Metric]:
        metrics = self.task.outcome.metrics
        names = {metrics[0].name, "sensitivity", OE_RATIO.name, *self.task.minimums}
        return [metric for metric in metrics if metric.name in names and metric.about == "model"]


def _labelled(name: str, cohort: Cohort) -> LabelledPeriod:
    target = cohort.target
    scores = target.scores
    decisions = target.outcome.decisions(scores, target.main_index)
    sample = target.outcome.sample(decisions, cohort.labels, target.patients)
    if isinstance(scores, RiskScores) and not sample.is_interim:
        return LabelledPeriod(name, sample, scores.log_odds[cohort.labels.known])
    risk = sample.decisions.risk
    return LabelledPeriod(name, sample, None if risk is None else log_odds_of(risk))


def _in_words(change: Change) -> Message:
    metric = change.metric
    if metric is OE_RATIO:
        way = "more" if change.size > 0 else "fewer"
        text = f"For the same risks, {way} patients have had the outcome than before."
    else:
        way = "risen" if change.size > 0 else "fallen"
        size = abs(change.size)
        by = f"{100 * size:.0f} points" if metric.scale == "proportion" else metric.format(size)
        text = f"The {metric.label} has {way} by about {by}."
    return Message(metric.name, text, metric=metric.name)

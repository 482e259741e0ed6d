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
from fedgauge.estimators.unknowns import Allowance
from fedgauge.messages import Message
from fedgauge.metrics.calibration import log_odds_of
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.registry import OE_RATIO
from fedgauge.scores import RiskScores

# How far a metric is taken to drift in 30 days, as the standard deviation of a random walk. It is
# a judgement: after a year, labels count for about as much as one other site's do.
_MONTHLY_DRIFT = 0.015
_SHARE_OF_GROUPS = 1 / 3  # their chance of a false alarm, together, relative to the whole site's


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
    _baselines: dict[str, list[LabelledPeriod]] = field(default_factory=dict)
    _tests: dict[str, Degradation] = field(default_factory=dict)

    def age(self, days: int) -> None:
        """Let time pass, so that the evidence counts for less."""
        metrics = {metric.name: metric for metric in self.task.outcome.metrics}
        variance = _MONTHLY_DRIFT**2 * days / 30
        for by_metric in self.evidence.values():
            for name, measurement in by_metric.items():
                by_metric[name] = measurement.less_certain(metrics[name], variance)

    def changes(self, period: str, result: Result) -> list[Signal]:
        """Take in a sound, labelled period. Return the changes in the site and in its groups.

        A change of the whole site is not repeated for each group.
        """
        signals: list[Signal] = []
        for key, cohort in result.cohorts.items():
            if not cohort.labels.known.any():
                continue
            of_site = {signal.message.code for signal in signals if not signal.message.group}
            signals += [
                Signal("performance", _in_words(c, key), c.since, period, c.may_be_treatment)
                for c in self._changes(key, _labelled(period, cohort))
                if c.metric.name not in of_site
            ]
        return signals

    def remember(self, result: Result) -> None:
        """Keep what a sound period's labels showed.

        A period without labels cannot measure a rival such as the length of stay. So it inherits
        no figure that may be no better than a trivial rule's.
        """
        for key, found in [("", result.whole), *((group.name, group) for group in result.groups)]:
            if found.n_labelled:
                doubted = {r.metric for r in found.reasons if r.code == "no_better_than_constant"}
                if not (self.task.outcome.needs_outcomes or self.task.plan.per_patient):
                    doubted.clear()  # its trivial rules are the same in every period
                self.evidence[key] = {m: e for m, e in found.evidence.items() if m not in doubted}

    def failures(self, whole: Evaluation) -> Iterator[Message]:
        """What a period falls short of, as a whole or in a group."""
        missed = list(self._missed_minimums(whole))
        yield from missed
        failed = [entry for entry in whole.scorecard if entry.standing == "failed"]
        if whole.verdict == "unsuitable" and not missed:
            yield failed[0].message
        else:
            yield from (entry.message for entry in failed if entry.topic == "group" and not missed)

    def _missed_minimums(self, whole: Evaluation) -> Iterator[Message]:
        """One period may miss a minimum by chance. It counts if the labels so far miss it too."""
        for name, wanted in self.task.minimums.items():
            evidence = whole.evidence.get(name)
            if evidence is None or (whole.n_labelled and not whole.can_be_judged):
                continue
            allowance = whole.allowances.get(name, Allowance())
            values = (evidence.value, whole.best[name].estimate)
            if all(wanted.excludes(*allowance.plausible(value, value)) for value in values):
                text = (
                    f"This site's labels put the {wanted.metric.label} at "
                    f"{wanted.metric.format(evidence.value)}, which misses {wanted.describe()}."
                )
                yield Message("below_minimum", text, metric=name)

    def _changes(self, key: str, period: LabelledPeriod) -> list[Change]:
        if key in self._tests:
            return self._tests[key].changes(period)
        baseline = self._baselines.setdefault(key, [])
        baseline.append(period)
        if len(baseline) == self.n_baseline:
            share = _SHARE_OF_GROUPS / len(self.task.groups) if key else 1
            share /= self.task.outcome.n_findings
            self._tests[key] = Degradation(baseline, self._watched_metrics(), share)
        return []

    def _watched_metrics(self) -> list[Metric]:
        metrics = self.task.outcome.metrics
        names = {metrics[0].name, "sensitivity", OE_RATIO.name, *self.task.minimums}
        if self.task.outcome.needs_outcomes:  # it has no risks, so only this shows fewer outcomes
            names.add("ppv")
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


def _in_words(change: Change, group: str) -> Message:
    metric = change.metric
    if metric is OE_RATIO:
        way = "more" if change.size > 0 else "fewer"
        text = f"For the same risks, {way} patients have had the outcome than before."
    else:
        way = "risen" if change.size > 0 else "fallen"
        size = abs(change.size)
        by = f"{100 * size:.0f} points" if metric.scale == "proportion" else metric.format(size)
        text = f"The {metric.label} has {way} by about {by}."
    if change.may_be_treatment:
        text += " Only the flagged patients did better, so treatment is a likely cause."
    if group:
        text = f"Where {group.replace('=', ' is ', 1)}: {text}"
    return Message(metric.name, text, metric=metric.name, group=group)

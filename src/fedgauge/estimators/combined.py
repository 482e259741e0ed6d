"""The best estimate of each metric, from `auto` and from whatever labels a site has."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from fedgauge.estimators.audit import audited, corrected_for_case_mix
from fedgauge.estimators.auto import Auto
from fedgauge.estimators.measured import Measurement, measured_estimate, measured_size
from fedgauge.estimators.results import INTERVALS, Estimate
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.registry import NET_BENEFIT, PPV
from fedgauge.metrics.sample import Sample
from fedgauge.patients import Patients
from fedgauge.records import IntArray
from fedgauge.scores import Decisions

NEARLY_ALL = 0.95
"""The share of cases that must have a label for the labels to count as complete."""

_ANSWERED_BY_LABELS = ("chance", "needs_prevalence")


def are_complete(labels: IntArray) -> bool:
    """Whether nearly all of these labels are known. -1 marks an unknown one."""
    return len(labels) > 0 and bool((labels >= 0).mean() >= NEARLY_ALL)


@dataclass(frozen=True)
class ModelEstimates:
    """One model's estimates. Each mapping is by the name of the metric.

    Attributes
    ----------
    auto : dict
        The label-free estimates, updated by a sample of labels and by earlier periods' labels.
    measured : dict
        The values measured on complete labels. It is empty if the labels are not complete.
    evidence : dict
        What this site's labels show by themselves, the earlier ones included.
    """

    auto: dict[str, Estimate]
    measured: dict[str, Estimate]
    evidence: dict[str, Measurement]

    @property
    def best(self) -> dict[str, Estimate]:
        """The measured value of each metric where there is one, and otherwise `auto`'s."""
        return self.auto | self.measured


@dataclass(frozen=True)
class ModelEstimator:
    """Estimates the metrics of one model on one set of cases.

    Attributes
    ----------
    auto : Auto
    model : str
        One of `auto.models`.
    decisions : Decisions
    patients : Patients
    labels : ndarray of shape (n_cases,)
        Class numbers, and -1 where unknown. The known ones are all, or a random sample.
    earlier : mapping
        What earlier labels from the same site showed, by metric.
    """

    auto: Auto
    model: str
    decisions: Decisions
    patients: Patients
    labels: IntArray
    earlier: Mapping[str, Measurement] = field(default_factory=dict)

    @cached_property
    def expected(self) -> Sample:
        """All the cases, with the outcomes that `auto` expects."""
        outcomes = self.auto.expected_outcomes(self.model, self.decisions)
        return Sample(self.decisions, outcomes, self.patients)

    @cached_property
    def labelled(self) -> Sample:
        """The cases that have a label."""
        everyone = Sample(self.decisions, self.labels, self.patients)
        known = self.labels >= 0
        return everyone if known.all() else everyone.cases(known)

    def estimate(self, metrics: Sequence[Metric]) -> ModelEstimates:
        """Estimate these metrics. Complete labels leave `auto` as it is, and add `measured`."""
        free = self._label_free(metrics)
        found = ModelEstimates(auto=dict(free), measured={}, evidence={})
        complete = are_complete(self.labels)
        for metric in metrics:
            if metric.about != "workload":
                self._add_labels(metric, free[metric.name], complete, found)
        if NET_BENEFIT in metrics and PPV in metrics and not math.isnan(free["ppv"].estimate):
            found.auto["net_benefit"] = self._net_benefit(found.auto["ppv"])
        elif NET_BENEFIT in metrics and not self.decisions.flagged.any():
            nothing = dict.fromkeys(["estimate", *INTERVALS], 0.0)
            found.auto["net_benefit"] = found.auto["net_benefit"].changed(**nothing, notes={})
        return found

    def size_per_label(self, metric: Metric) -> float:
        """The effective sample size that labelling one more patient would add for a metric."""
        if self.labelled.n and not metric.label_free:
            return metric.statistic(self.labelled).size / self.patients.count_with(self.labels >= 0)
        if not metric.label_free:
            return math.nan
        return metric.statistic(self.expected).size / self.patients.count

    def _label_free(self, metrics: Sequence[Metric]) -> dict[str, Estimate]:
        estimated = [m for m in metrics if m.label_free and m.about != "workload"]
        by_auto = self.auto.estimates(self.model, self.decisions, estimated)
        rows = {row.metric: row for row in by_auto}
        for metric in metrics:
            if metric.about == "workload":
                rows[metric.name] = self._counted(metric)
            elif not metric.label_free:
                rows[metric.name] = self._needs_labels(metric)
        return {m.name: rows[m.name].changed(model=self.model) for m in metrics}

    def _counted(self, metric: Metric) -> Estimate:
        """A metric that needs no outcomes is known exactly on these cases."""
        statistic = metric.statistic(Sample(self.decisions, self.labels, self.patients))
        size = measured_size(metric, statistic)
        return Estimate.with_intervals("auto", metric, statistic.value, math.inf, size)

    def _needs_labels(self, metric: Metric) -> Estimate:
        note = "it cannot be measured without labels"
        elsewhere = self.auto.known_range(metric.name)
        if elsewhere:
            note += " (most of {} known sites lay between {:.2g} and {:.3g})".format(*elsewhere)
        return Estimate(estimator="auto", metric=metric.name).noting(needs_labels=note)

    def _add_labels(
        self, metric: Metric, free: Estimate, complete: bool, found: ModelEstimates
    ) -> None:
        """Enter in `found` what the labels of these cases, and earlier ones, say of one metric."""
        name = metric.name
        earlier = self.earlier.get(name)
        if earlier is not None:
            earlier = earlier.for_other_patients(metric, free.estimate)
            found.evidence[name] = earlier
            found.auto[name] = self._given_earlier(metric, free, earlier)
        if not self.labelled.n:
            return

        statistic = metric.statistic(self.labelled)
        n_labelled = self.patients.count_with(self.labels >= 0)
        unlabelled = 1 - self.labelled.n / len(self.labels)
        if complete:
            row = measured_estimate(metric, statistic, unlabelled)
            found.measured[name] = row.changed(model=self.model, n_labelled=n_labelled)
        if math.isnan(statistic.value):
            if not complete:
                note = f"the {n_labelled} labels say nothing of this metric"
                found.auto[name] = found.auto[name].noting(uninformative_labels=note)
            return

        value = statistic.value
        size = measured_size(metric, statistic)
        gain = 1.0
        if not complete and metric.label_free and metric.scale == "proportion":
            on_sample = metric.statistic(self.expected.cases(self.labels >= 0))
            on_all = metric.statistic(self.expected)
            value, gain = corrected_for_case_mix(statistic, on_sample, on_all)
        # The error has two parts: from the sample to these cases, and from them to the long run.
        future_size = size / (unlabelled / gain + 1 - unlabelled)
        own = Measurement(
            value=value, size=future_size, latest=statistic.value, expected=free.estimate
        )
        pooled = found.evidence[name] = own.after(earlier, metric)
        if not complete:
            size_here = size * gain / unlabelled + (pooled.size - own.size) * unlabelled
            row = audited(metric, free, pooled.value, size_here, pooled.size)
            found.auto[name] = row.without(*_ANSWERED_BY_LABELS).changed(n_labelled=n_labelled)

    def _given_earlier(self, metric: Metric, free: Estimate, earlier: Measurement) -> Estimate:
        """The value on these very cases also varies by the chance in their own outcomes."""
        cases = metric.statistic(self.expected).size if metric.label_free else 0
        size_here = 1 / (1 / earlier.size + 1 / (cases or self.patients.count))
        row = audited(metric, free, earlier.value, size_here, earlier.size)
        return row.without(*_ANSWERED_BY_LABELS).noting(
            earlier_labels="given this site's earlier labels"
        )

    def _net_benefit(self, ppv: Estimate) -> Estimate:
        """The share flagged is known, so the net benefit is as certain as the PPV is."""
        flagged = float(self.decisions.flagged.mean())
        threshold = min(self.decisions.threshold, 1 - 1e-9)
        figures = {
            name: flagged * (getattr(ppv, name) - threshold) / (1 - threshold)
            for name in ("estimate", *INTERVALS)
        }
        return ppv.changed(metric="net_benefit", **figures)

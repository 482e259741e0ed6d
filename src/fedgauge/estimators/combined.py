"""The best estimate of each metric, from `auto` and from whatever labels a site has."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fedgauge.estimators.audit import audited, corrected_for_case_mix
from fedgauge.estimators.auto import Auto
from fedgauge.estimators.measured import Measurement, NoisyValue, measured_estimate, measured_size
from fedgauge.estimators.results import INTERVALS, Estimate
from fedgauge.estimators.unknowns import Allowance, Unknowns
from fedgauge.metrics.alerts import share_of_pairs_unscored
from fedgauge.metrics.intervals import RANGES
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.registry import NET_BENEFIT, PPV
from fedgauge.metrics.sample import Sample
from fedgauge.metrics.statistic import Statistic
from fedgauge.outcomes.base import Labels, OutcomeType
from fedgauge.patients import Patients
from fedgauge.scores import Decisions

_ANSWERED_BY_LABELS = ("chance", "needs_prevalence", "needs_labels")


@dataclass(frozen=True)
class ModelEstimates:
    """One model's estimates. Each mapping is by the name of the metric.

    Attributes
    ----------
    auto : dict
        The label-free estimates, updated by a sample of labels and by earlier periods' labels.
    measured : dict
        The values measured on the known outcomes. It is empty unless they were sought for all.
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
class Unscored:
    """The cases that the model gave no score.

    Attributes
    ----------
    labels : Labels
    everyone : Patients
        The patients of the scored cases, and then of these.
    """

    labels: Labels
    everyone: Patients


@dataclass(frozen=True)
class ModelEstimator:
    """Estimates the metrics of one model on one set of cases.

    Attributes
    ----------
    auto : Auto
    model : str
        One of `auto.models`.
    outcome : OutcomeType
    decisions : Decisions
    patients : Patients
    labels : Labels
        They were sought for all the cases, or for a random sample.
    earlier : mapping
        What earlier labels from the same site showed, by metric.
    unscored : Unscored or None
        Further cases, which count as not flagged.
    noise : mapping
        If the labels are stand-ins, what was really measured of each metric.
    """

    auto: Auto
    model: str
    outcome: OutcomeType
    decisions: Decisions
    patients: Patients
    labels: Labels
    earlier: Mapping[str, Measurement] = field(default_factory=dict)
    unscored: Unscored | None = None
    noise: Mapping[str, NoisyValue] = field(default_factory=dict)

    @cached_property
    def expected(self) -> Sample:
        """All the cases, with the outcomes that `auto` expects."""
        outcomes = self.auto.expected_outcomes(self.model, self.decisions)
        return Sample(self.decisions, outcomes, self.patients)

    @cached_property
    def labelled(self) -> Sample:
        """The cases that have a label."""
        return self.outcome.sample(self.decisions, self.labels, self.patients)

    @cached_property
    def n_labelled(self) -> int:
        """The number of patients who have a label."""
        return self.patients.count_with(self.labels.known)

    @cached_property
    def everyone(self) -> Sample:
        """All the cases, and then the unscored. A case without a label has the outcome -1."""
        if self.unscored is None:
            return Sample(self.decisions, self.labels.classes, self.patients)
        unscored = self.unscored.labels.classes
        classes = np.concatenate([self.labels.classes, unscored])
        return Sample(self.decisions.with_unscored(len(unscored)), classes, self.unscored.everyone)

    @cached_property
    def labelled_with_unscored(self) -> Sample:
        """`labelled`, and then any unscored cases that have a label, if it was sought for all."""
        if self.unscored is None or not self.labels.are_for_all:
            return self.labelled
        labels = self.labels.followed_by(self.unscored.labels)
        decisions = self.everyone.decisions
        if decisions.predicted.dtype != bool:  # a case that was given no class has a wrong one
            wrong = (self.unscored.labels.classes + 1) % decisions.classes
            decisions = replace(decisions, predicted=np.r_[self.decisions.predicted, wrong])
        return self.outcome.sample(decisions, labels, self.unscored.everyone)

    @cached_property
    def unknowns(self) -> Unknowns:
        """What is missing of these cases' outcomes and scores."""
        labels = self.labels
        unscored = np.empty(0, dtype=int) if self.unscored is None else self.unscored.labels.classes
        missing = np.flatnonzero([] if labels.missing is None else labels.missing)
        if not self.labelled.n:
            nothing = self.decisions.cases(missing), np.empty(0)
            return Unknowns(self.expected, self.expected.n, *nothing, unscored)
        weights = np.ones(len(labels.classes)) if labels.inclusion is None else 1 / labels.inclusion
        # The labelled and the missing cases stand for all that were scored.
        weights *= len(weights) / (weights[labels.known].sum() + weights[missing].sum())
        n_known = float(weights[labels.known].sum())
        return Unknowns(
            self.labelled, n_known, self.decisions.cases(missing), weights[missing], unscored
        )

    def allowance(self, metric: Metric) -> Allowance:
        """How far the missing outcomes and scores could move a metric."""
        stays = self.decisions.stays
        if stays is not None and metric.needs == "ranking":  # a missing score raises no alert
            return Allowance.of_ranking(
                share_of_pairs_unscored(stays), self.statistic(metric).value
            )
        is_complete = self.unscored is None and not self.labels.n_missing
        return Allowance() if is_complete else self.unknowns.allowance(metric)

    def statistic(self, metric: Metric) -> Statistic:
        """A metric on the labelled cases."""
        counts_unscored = metric.counts_unscored
        found = metric.statistic(self.labelled_with_unscored if counts_unscored else self.labelled)
        if noisy := self.noise.get(metric.name):
            return replace(found, value=noisy.inside(metric), size=noisy.size_with_noise(metric))
        return found

    def _shifted(self, metric: Metric, value: float) -> float:
        """Turn a value for the scored cases into one for all."""
        if self.unscored is None:
            return value
        return float(
            np.clip(value + self.unknowns.shift_for_unscored(metric), *RANGES[metric.scale])
        )

    def estimate(self, metrics: Sequence[Metric]) -> ModelEstimates:
        """Estimate these metrics. Labels for all leave `auto` as it is, and add `measured`."""
        free = self._label_free(metrics)
        found = ModelEstimates(auto=dict(free), measured={}, evidence={})
        for metric in metrics:
            if metric.about != "workload":
                self._add_labels(metric, free[metric.name], found)
        if NET_BENEFIT in metrics and PPV in metrics and not math.isnan(free["ppv"].estimate):
            found.auto["net_benefit"] = self._net_benefit(found.auto["ppv"])
        elif NET_BENEFIT in metrics and not self.decisions.flagged.any():
            nothing = dict.fromkeys(["estimate", *INTERVALS], 0.0)
            found.auto["net_benefit"] = found.auto["net_benefit"].changed(**nothing, notes={})
        return found

    def measured(self, metrics: Sequence[Metric]) -> dict[str, Estimate]:
        """Measure these metrics on the labelled cases alone."""
        return {m.name: measured_estimate(m, self.statistic(m), unlabelled=0) for m in metrics}

    def size_per_label(self, metric: Metric) -> float:
        """The effective sample size that labelling one more patient would add for a metric."""
        if self.labelled.n and (self.labelled.weights is not None or not metric.label_free):
            size = measured_size(metric, self.statistic(metric))
            return size / self.n_labelled if size else math.nan
        if not metric.label_free:
            return math.nan
        return metric.statistic(self.expected).size / self.patients.count

    def _label_free(self, metrics: Sequence[Metric]) -> dict[str, Estimate]:
        estimated = [m for m in metrics if m.label_free and m.about != "workload"]
        by_auto = self.auto.estimates(self.model, self.decisions, estimated)
        rows = {row.metric: row for row in by_auto}
        for metric in metrics:
            if metric.is_known_without_labels:
                rows[metric.name] = self._counted(metric)
            elif not metric.label_free:
                rows[metric.name] = self._needs_labels(metric)
            elif self.unscored is not None:
                row = rows[metric.name]
                figures = {name: getattr(row, name) for name in ("estimate", *INTERVALS)}
                rows[metric.name] = row.changed(
                    **{name: self._shifted(metric, value) for name, value in figures.items()}
                )
        return {m.name: rows[m.name].changed(model=self.model) for m in metrics}

    def _counted(self, metric: Metric) -> Estimate:
        """A metric that needs no outcomes is known exactly on these cases."""
        statistic = metric.statistic(self.everyone)
        size = measured_size(metric, statistic)
        return Estimate.with_intervals("auto", metric, statistic.value, math.inf, size)

    def _needs_labels(self, metric: Metric) -> Estimate:
        note = "it cannot be measured without labels"
        elsewhere = self.auto.known_range(metric.name)
        if elsewhere:
            note += " (most of {} known sites lay between {:.2g} and {:.3g})".format(*elsewhere)
        return Estimate(estimator="auto", metric=metric.name).noting(needs_labels=note)

    def _add_labels(self, metric: Metric, free: Estimate, found: ModelEstimates) -> None:
        """Enter in `found` what the labels of these cases, and earlier ones, say of one metric."""
        name = metric.name
        earlier = self.earlier.get(name)
        if earlier is not None:
            earlier = earlier.for_other_patients(metric, free.estimate)
            found.evidence[name] = earlier
            if not metric.is_countable:
                found.auto[name] = self._given_earlier(metric, free, earlier)
        if not metric.can_be_measured_on(self.labelled):
            return

        statistic = self.statistic(metric)
        for_all = self.labels.are_for_all
        n_labelled = self.n_labelled
        unlabelled = self._share_unlabelled(statistic)
        if for_all:
            row = measured_estimate(metric, statistic, unlabelled)
            found.measured[name] = row.changed(model=self.model, n_labelled=n_labelled)
        size = measured_size(metric, statistic)
        if math.isnan(statistic.value) or not size > 0:
            if not for_all:
                note = f"the {n_labelled} labels say nothing of this metric"
                found.auto[name] = (
                    found.auto[name].without("needs_labels").noting(uninformative_labels=note)
                )
            return

        value = statistic.value
        gain = 1.0
        if not for_all and metric.label_free and metric.scale == "proportion":
            expected = self.expected.cases(self.labels.known)
            on_sample = metric.statistic(replace(expected, weights=self.labelled.weights))
            on_all = metric.statistic(self.expected)
            if self.labelled.follow_up is None:  # censoring weights depend on the outcomes
                value, gain = corrected_for_case_mix(statistic, on_sample, on_all)
        latest = statistic.value
        if not for_all:
            value, latest = self._shifted(metric, value), self._shifted(metric, latest)
        # The error has two parts: from the sample to these cases, and from them to the long run.
        future_size = size / (unlabelled / gain + 1 - unlabelled)
        now = Measurement(value=value, size=future_size, latest=latest, expected=free.estimate)
        pooled = found.evidence[name] = now.after(earlier, metric)
        if not for_all:
            size_here = size * gain / unlabelled + (pooled.size - now.size) * unlabelled
            row = audited(metric, free, pooled.value, size_here, pooled.size)
            found.auto[name] = row.without(*_ANSWERED_BY_LABELS).changed(n_labelled=n_labelled)

    def _share_unlabelled(self, statistic: Statistic) -> float:
        """The share of the cases that decide a metric whose outcome is not known."""
        labels = self.labels
        labelled = self.labelled
        censored = 0.0 if labelled.follow_up is None else float(labelled.follow_up.censored.mean())
        drawn = labelled.n / len(labels.classes)
        shares = labelled.weights if statistic.weights is None else statistic.weights
        if labels.inclusion is not None and shares is not None and shares.any():
            drawn = float(labels.inclusion[labels.known] @ shares**2 / (shares @ shares))
            drawn = min(drawn, 0.999)
        return 1 - drawn * (1 - censored)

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
        flagged = float(self.everyone.decisions.flagged.mean())
        threshold = min(self.decisions.threshold, 1 - 1e-9)
        figures = {
            name: flagged * (getattr(ppv, name) - threshold) / (1 - threshold)
            for name in ("estimate", *INTERVALS)
        }
        return ppv.changed(metric="net_benefit", **figures)

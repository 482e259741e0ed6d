"""What a metric is, and how a list of metrics is measured."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from fedgauge.metrics.follow_up import FollowUp
from fedgauge.metrics.intervals import Scale, unit_variance
from fedgauge.metrics.sample import Sample
from fedgauge.metrics.statistic import Statistic
from fedgauge.records import IntArray
from fedgauge.scores import Decisions

# What may be known of each case: a predicted class, a ranking, a flag at a threshold, a risk, a
# number of alerts or their times, or a follow-up time.
Output: TypeAlias = Literal["class", "ranking", "flag", "risk", "alerts", "follow_up"]

_LARGE_SAMPLE = 5000  # so many weighted cases show their own variance well


@dataclass(frozen=True)
class Metric:
    """A measure of a model's performance.

    Attributes
    ----------
    name : str
        Its name in results tables and in ``--minimum``.
    label, meaning : str
        Its name in a sentence, and a line that explains it in the report.
    compute : callable
        From a `Sample` to the metric's `Statistic`, with every case taken as independent.
    needs : Output
        The output of a model that it is computed from. It applies to every model that gives that.
    shortcut : callable, optional
        A quicker way to the value alone, without weights, which also respects `Sample.min_cell`.
    scale : {"proportion", "ratio", "real"}
        Its range, which also decides the shape of its interval.
    better : {"higher", "lower", "within"}
        Whether a requirement is a least value, a greatest value or a range.
    about : {"model", "workload", "population"}
        A workload metric needs no outcomes. A population metric does not depend on the model.
    label_free : bool
        Whether `compute` gives its expected value when the outcomes are probabilities, so that it
        can be estimated without labels.
    is_countable : bool
        Whether it can be counted before the outcomes are complete, although they do affect it.
    holds_early : bool
        Whether its value on the follow-up so far stands for its value at the model's horizon.
    family : str
        For classifiers, the kind of metric whose label-free error this one resembles.
    digits : int, optional
        The decimals that it is printed with. By default it is printed as a percentage.
    undefined : str
        Why it may have no value, for the notes of the results table.
    """

    name: str
    label: str
    meaning: str
    compute: Callable[[Sample], Statistic]
    needs: Output = "flag"
    shortcut: Callable[[Sample], float] | None = None
    scale: Scale = "proportion"
    better: Literal["higher", "lower", "within"] = "higher"
    about: Literal["model", "workload", "population"] = "model"
    label_free: bool = True
    is_countable: bool = False
    holds_early: bool = False
    family: str = "accuracy"
    digits: int | None = None
    undefined: str = "it would be a share of no patients"

    @property
    def uses_threshold(self) -> bool:
        """Whether it depends on which cases are flagged."""
        uses_flags = self.needs in ("flag", "alerts") and self.about != "population"
        return uses_flags or self.name == "net_benefit"

    @property
    def is_known_without_labels(self) -> bool:
        """Whether it is counted on the cases themselves, and so needs no estimate."""
        return self.about == "workload" or self.is_countable

    @property
    def counts_unscored(self) -> bool:
        """Whether a case that has no score takes part, as not flagged or as wrongly classed."""
        return self.uses_threshold or self.needs == "class" or self.about == "population"

    def statistic(self, sample: Sample) -> Statistic:
        """The metric on a sample, with its sampling error clustered by patient."""
        statistic = self.unclustered(sample)
        return statistic if sample.patients is None else statistic.by_patient(sample.patients)

    def unclustered(self, sample: Sample) -> Statistic:
        """The metric on a sample, with an influence for each case."""
        if not self.can_be_measured_on(sample):
            return Statistic.undefined(sample.n)
        if self.name in sample.kept:
            return sample.kept[self.name]
        statistic = self.compute(sample)
        is_labelled = sample.outcomes.dtype.kind != "f"
        if sample.weights is not None and is_labelled and self.label_free:
            statistic = replace(statistic, size=self._weighted_size(sample, statistic))
        if sample.weights is not None and is_labelled and sample.follow_up is not None:
            statistic = self._with_estimated_weights(sample.follow_up, statistic)
        if is_labelled and self.needs in ("ranking", "risk", "follow_up"):
            sample.kept[self.name] = replace(statistic, gradient=None, through_weights=None)
        return statistic

    def _with_estimated_weights(self, follow_up: FollowUp, statistic: Statistic) -> Statistic:
        """Allow for the censoring weights having been estimated from the same cases."""
        if self.about == "workload" or self.needs == "follow_up" or not statistic.case_mix_variance:
            return statistic
        weighted = statistic.through_weights
        added = follow_up.influence_through_weights(
            statistic.influence if weighted is None else weighted
        )
        allowing = replace(statistic, influence=statistic.influence + added)
        gain = statistic.case_mix_variance / allowing.case_mix_variance
        return replace(allowing, size=statistic.size * gain)

    def _weighted_size(self, sample: Sample, measured: Statistic) -> float:
        """The effective sample size that weights like these usually give.

        Censoring weights alone depend on the outcomes, so only the real outcomes show their effect.
        """
        is_audit = sample.follow_up is None or np.ptp(sample.follow_up.drawn_weights) > 0
        if not is_audit and measured.case_mix_variance > 1e-24:
            spread = unit_variance(measured.value, self.scale)
            return min(measured.size, spread / measured.case_mix_variance)
        usual = self.compute(sample.smoothed) if sample.n < _LARGE_SAMPLE else measured
        variance = usual.case_mix_variance + usual.outcome_variance
        if variance > 0:
            return unit_variance(usual.value, self.scale) / variance
        return 0.0 if usual.weights is None else 1 / float(usual.weights @ usual.weights)

    def can_be_measured_on(self, sample: Sample) -> bool:
        """Whether the sample has any case, and has been followed for long enough."""
        if sample.weights is not None and not sample.weights.any():
            return False
        return sample.n > 0 and (self.holds_early or not sample.is_interim)

    def value(self, sample: Sample) -> float:
        """The metric's value on a sample, or NaN where it is undefined."""
        if not self.can_be_measured_on(sample):
            return math.nan
        if self.shortcut and sample.weights is None:
            return float(self.shortcut(sample))
        return self.compute(sample).value

    def format(self, value: float) -> str:
        """Write a value for people to read."""
        if math.isnan(value):
            return "–"
        if self.digits is not None:
            return f"{value:.{self.digits}f}"
        gap = abs(round(min(value, 1 - value), 6))  # so that 99.95% is not written as 100.0%
        decimals = min(-1 - math.floor(math.log10(gap)), 4) if 0 < gap < 0.001 else 1
        return f"{value:.{decimals}%}"


def measure(
    metrics: Sequence[Metric], decisions: Decisions, labels: IntArray, min_cell: int = 1
) -> dict[str, float]:
    """Measure each metric on the cases that have a label.

    Parameters
    ----------
    labels : ndarray of shape (n_cases,)
        Class numbers, and -1 where unknown.

    Returns
    -------
    dict
        The values by name. A proportion of fewer than `min_cell` cases is NaN, and the dict is
        empty if fewer than `min_cell` cases have a label.
    """
    known = labels >= 0
    if known.sum() < min_cell:
        return {}
    everyone = Sample(decisions, labels, min_cell=min_cell)
    labelled = everyone.cases(known)
    return {m.name: m.value(everyone if m.about == "workload" else labelled) for m in metrics}


def statistics(metrics: Sequence[Metric], sample: Sample) -> dict[str, Statistic]:
    """Each metric's statistic on a sample, by name."""
    return {metric.name: metric.statistic(sample) for metric in metrics}

"""A site's outcomes in the form from which figures may leave it: exact, or as stand-ins."""

import math
from dataclasses import fields, replace
from typing import Self

import numpy as np

from fedgauge.disclosure.budget import Budget
from fedgauge.disclosure.stand_ins import StandIns
from fedgauge.estimators.combined import ModelEstimator, Unscored
from fedgauge.estimators.labels_only import LabelsOnly, NoSource
from fedgauge.estimators.measured import Measurement, NoisyValue, measured_size
from fedgauge.estimators.results import GLOBAL
from fedgauge.estimators.target import Target
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.registry import CALIBRATION_SLOPE
from fedgauge.metrics.small_sites import SLOPE_IN_ONE_STEP
from fedgauge.outcomes.base import Labels
from fedgauge.outcomes.binary import Binary
from fedgauge.records import IntArray


class SharedOutcomes(ModelEstimator):
    """One model's cases, with the only labels that a summary or a release may be made from.

    Its `noise` is empty if those are the real labels.
    """

    @classmethod
    def of(
        cls,
        target: Target,
        labels: Labels,
        budget: Budget | None,
        unscored: Unscored | None = None,
    ) -> Self:
        """Replace the `labels` by stand-ins. Without a `budget`, they stay as they are."""
        outcome = target.outcome
        decisions = outcome.decisions(target.scores, target.main_index)
        auto = LabelsOnly(target, NoSource())
        real = cls(auto, GLOBAL, outcome, decisions, target.patients, labels, unscored=unscored)
        if budget is None:
            return real
        if labels.times is not None:  # a stand-in is an outcome at the horizon, with no time
            outcome = Binary(**{each.name: getattr(outcome, each.name) for each in fields(Binary)})
        if not labels.known.any():
            return replace(
                real, outcome=outcome, labels=Labels(labels.classes), unscored=_unlabelled(unscored)
            )

        sample = real.labelled_with_unscored
        n_scored = real.labelled.n
        stand_ins = StandIns.of(sample, np.arange(sample.n) < n_scored, budget, target.min_cell)
        of_scored, of_unscored = np.split(stand_ins.classes, [n_scored])
        if unscored is not None and len(of_unscored):
            unscored = replace(unscored, labels=_with_classes(unscored.labels, of_unscored))
        else:
            unscored = _unlabelled(unscored)
        shared = replace(
            real, outcome=outcome, labels=_with_classes(labels, of_scored), unscored=unscored
        )
        metrics = [metric for metric in outcome.metrics if metric.about != "workload"]
        if np.isnan(decisions.threshold):  # a release has yet to fit its risks and threshold
            metrics = [metric for metric in metrics if metric.needs != "risk"]
        if CALIBRATION_SLOPE in metrics:
            metrics.append(SLOPE_IN_ONE_STEP)
        return replace(shared, noise={m.name: shared._noisy(m, stand_ins) for m in metrics})

    def _noisy(self, metric: Metric, stand_ins: StandIns) -> NoisyValue:
        statistic = self.statistic(metric)
        correction, variance, design_effect = stand_ins.noise_in(metric)
        size = measured_size(metric, statistic) / design_effect
        if math.isnan(variance) or not size > 0:
            return NoisyValue(math.nan, 0, math.nan)
        return NoisyValue(statistic.value + correction, size, variance, design_effect)

    @property
    def classes(self) -> IntArray:
        """Each case's class, or -1, to fit a calibration to."""
        return self.outcome.completed(self.decisions, self.labels, self.patients)

    def values(self) -> dict[str, float]:
        """The metrics that a release stores, to three decimals."""
        return {
            metric.name: round(self.statistic(metric).value, 3)
            for metric in self.outcome.label_free_metrics
            if metric.about != "population" and metric.needs != "alerts"
        }

    def inflation(self, metric: Metric) -> float:
        """The factor by which the noise multiplies the variance of a metric."""
        noisy = self.noise.get(metric.name)
        if noisy is None or math.isnan(noisy.value):
            return 1.0
        plain = Measurement(value=noisy.inside(metric), size=noisy.size, latest=0)
        return 1 + noisy.variance / plain.variance(metric)


def _with_classes(labels: Labels, of_known: IntArray) -> Labels:
    classes = np.full(len(labels.classes), -1)
    classes[labels.known] = of_known
    return Labels(classes, inclusion=labels.inclusion, missing=labels.missing)


def _unlabelled(unscored: Unscored | None) -> Unscored | None:
    return unscored and replace(unscored, labels=Labels.unknown(len(unscored.labels.classes)))

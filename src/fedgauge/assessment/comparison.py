"""Paired differences between models that scored the same patients."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from fedgauge.assessment.evaluation import Evaluation
from fedgauge.assessment.task import Task
from fedgauge.messages import Message
from fedgauge.metrics.intervals import critical_z
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.registry import AUC
from fedgauge.metrics.sample import Sample
from fedgauge.metrics.statistic import Statistic
from fedgauge.records import Number, Record

_FALSE_BETTER = 0.05  # the chance of calling either of two equal models better


class ModelDifference(Record):
    """A model's value of a metric less the reference model's, with its interval."""

    model: str
    reference: str
    metric: str
    difference: Number
    low: Number
    high: Number


@dataclass(frozen=True)
class Comparison:
    """Each later model's `differences` from the first, and which is better, in words."""

    differences: list[ModelDifference]
    conclusions: list[Message]


def compare(models: Sequence[tuple[Task, Evaluation]]) -> Comparison:
    """Compare each model with the first. All must have been evaluated on the same cases."""
    (first, reference), *others = models
    differences = []
    conclusions = []
    for task, found in others:
        of_model = []
        if found.labelled is not None and reference.labelled is not None:
            for metric in _shared_metrics(first, task):
                figures = _difference(metric, found, reference)
                names = {"model": task.name, "reference": first.name, "metric": metric.name}
                of_model.append(ModelDifference.model_validate(names | figures))
        differences += of_model
        can_be_used = all(
            each.can_be_judged and each.verdict != "check_data" for each in (found, reference)
        )
        headline = of_model[0] if of_model and can_be_used else None
        conclusions.append(_conclusion(headline, first, task, len(others)))
    return Comparison(differences, conclusions)


def _shared_metrics(first: Task, second: Task) -> Iterator[Metric]:
    """Metrics at a threshold are compared only if the user chose both thresholds."""
    have_thresholds = None not in (first.stated_threshold, second.stated_threshold)
    for metric in first.outcome.metrics:
        is_shared = metric.name in {other.name for other in second.outcome.metrics}
        if is_shared and metric.about == "model" and (have_thresholds or not metric.uses_threshold):
            yield metric


def _difference(metric: Metric, found: Evaluation, reference: Evaluation) -> dict[str, float]:
    """The influence of a case on a difference is the difference of its influences."""
    sample = found.labelled
    assert sample is not None and reference.labelled is not None and sample.patients is not None
    first, other = metric.unclustered(sample), metric.unclustered(reference.labelled)
    value = first.value - other.value
    if math.isnan(value):
        return dict.fromkeys(("difference", "low", "high"), math.nan)
    influence = (first.influence - other.influence) * _small_sample_factor(metric, sample)
    paired = Statistic(value, influence, first.size, first.weights).by_patient(sample.patients)
    margin = critical_z() * math.sqrt(paired.case_mix_variance)
    if not found.complete:  # a few labels give a noisy variance, which Student's t allows for
        squares = paired.influence**2
        degrees = squares.sum() ** 2 / max(squares @ squares, 1e-300)
        margin *= special.stdtrit(max(2 * degrees, 2), special.ndtr(critical_z())) / critical_z()
    return {"difference": value, "low": value - margin, "high": value + margin}


def _small_sample_factor(metric: Metric, sample: Sample) -> np.ndarray | float:
    """DeLong's test takes the variance within each class with n − 1 degrees of freedom."""
    if metric is not AUC:
        return 1.0
    sizes = np.bincount(sample.outcomes.astype(int), minlength=2).clip(2)
    return np.sqrt(sizes / (sizes - 1))[sample.outcomes.astype(int)]


def _conclusion(
    found: ModelDifference | None, first: Task, second: Task, comparisons: int
) -> Message:
    pair = f'"{second.name}" and "{first.name}"'
    if found is None or math.isnan(found.difference):
        return Message("cannot_compare", f"These data cannot compare {pair}.")
    metric = first.outcome.metrics[0]
    gap, low, high = (f"{100 * end:+.1f}" for end in (found.difference, found.low, found.high))
    figures = (
        f'The {metric.label} of "{second.name}" minus that of "{first.name}" is {gap} points '
        f"({low} to {high})."
    )
    needed = (
        -special.ndtri(_FALSE_BETTER / 2 / comparisons)
        * (found.high - found.difference)
        / critical_z()
    )
    if abs(found.difference) <= needed:
        text = f"The data cannot tell which of {pair} is better. {figures}"
        return Message("no_clear_difference", text, metric=metric.name)
    better, worse = (second, first) if found.difference > 0 else (first, second)
    text = f'"{better.name}" is better than "{worse.name}". {figures}'
    return Message("better", text, metric=metric.name)

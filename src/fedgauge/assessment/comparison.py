"""Paired differences between models that scored the same patients."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from fedgauge.assessment.result import Result
from fedgauge.assessment.task import Task
from fedgauge.errors import listing
from fedgauge.messages import Message
from fedgauge.metrics.intervals import critical_z
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.registry import AUC, NET_BENEFIT
from fedgauge.metrics.sample import Sample
from fedgauge.metrics.statistic import Statistic
from fedgauge.records import IntArray, Number, Record

_USABLE = ("suitable", "partly_suitable")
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


def compare(results: Sequence[Result]) -> Comparison:
    """Compare each model with the first, on the same cases, and say which to try."""
    first, *others = results
    differences: list[ModelDifference] = []
    conclusions = []
    beaten = {}
    excused = {}
    for result in others:
        of_model = {}
        if all(each.whole.n_labelled for each in (result, first)):
            for metric in _shared_metrics(first.task, result.task):
                names = {
                    "model": result.task.name,
                    "reference": first.task.name,
                    "metric": metric.name,
                }
                figures = _difference(metric, result, first)
                of_model[metric.name] = ModelDifference.model_validate(names | figures)
        differences += of_model.values()
        can_be_used = all(
            each.whole.can_be_judged and each.whole.verdict != "check_data"
            for each in (result, first)
        )
        conclusion, second_wins = _conclusion(
            of_model if can_be_used else {}, first.task, result.task, len(others)
        )
        conclusions.append(conclusion)
        if second_wins is not None:
            winner, loser = (result, first) if second_wins else (first, result)
            if winner.whole.verdict in _USABLE[: _rank(loser) + 1]:
                beaten[loser.task.name] = winner.task.name
            elif _rank(loser) < _rank(winner) and _faced_more(winner, loser):
                excused[loser.task.name] = winner.task.name
    advice = _advice(results, beaten, excused)
    return Comparison(differences, [*conclusions, advice] if others else [])


def _faced_more(result: Result, other: Result) -> bool:
    """Whether a model had to beat a rule that the other did not, as points have no net benefit."""
    rules, others = ({r.trivial_rule for r in each.whole.required} for each in (result, other))
    return bool(rules - others)


def _rank(result: Result) -> int:
    verdict = result.whole.verdict
    return _USABLE.index(verdict) if verdict in _USABLE else len(_USABLE)


def _advice(
    results: Sequence[Result], beaten: Mapping[str, str], excused: Mapping[str, str]
) -> Message:
    """Say which model to try, and which to drop.

    A model is dropped if it is unsuitable, or is `beaten` by one that is at least as suitable.
    One that was `excused` a rule, which held a better model back, is not recommended.
    """
    failed = [result.task.name for result in results if result.whole.verdict == "unsuitable"]
    dropped = list(dict.fromkeys([*failed, *beaten]))
    left = [result for result in results if result.task.name not in (*dropped, *excused)]
    best = min(map(_rank, left), default=len(_USABLE))
    chosen = [result.task.name for result in left if _rank(result) == best]
    if best == len(_USABLE):
        text = "No model can be recommended on these data."
    else:
        which = listing(chosen) if len(chosen) == 1 else f"any of {listing(chosen)}"
        text = f"Try {which}" + (", but not in the groups where it fails." if best else ".")
    for name, better in excused.items():
        text += f' "{name}" passed, but "{better}" is the better model, and faced more tests.'
    if open_ones := [result.task.name for result in left if _rank(result) > best]:
        text += f" The evidence does not show {listing(open_ones)} to be as suitable."
    if dropped:
        text += f" Drop {listing(dropped)}."
    return Message("recommendation", text)


def _shared_metrics(first: Task, second: Task) -> Iterator[Metric]:
    """Metrics at a threshold are compared only if the user chose both thresholds.

    A threshold sets the cost of a false alarm, so net benefits are compared only at the same one.
    """
    have_thresholds = None not in (first.stated_threshold, second.stated_threshold)
    for metric in first.outcome.metrics:
        is_shared = metric.name in {other.name for other in second.outcome.metrics}
        if metric is NET_BENEFIT and first.stated_threshold != second.stated_threshold:
            continue
        if is_shared and metric.about == "model" and (have_thresholds or not metric.uses_threshold):
            yield metric


def _labelled(metric: Metric, result: Result) -> tuple[Sample, IntArray]:
    """The labelled cases that a model's metric is measured on, with their keys."""
    estimator = result.whole.estimator
    cohort = result.cohorts[""]
    assert estimator is not None and cohort.keys is not None
    sample = estimator.labelled_with_unscored if metric.counts_unscored else estimator.labelled
    return sample, cohort.keys[estimator.everyone.outcomes >= 0][: sample.n]


def _difference(metric: Metric, found: Result, reference: Result) -> dict[str, float]:
    """The influence of a case on a difference is the difference of its influences."""
    (sample, keys), (paired_sample, other_keys) = (_labelled(metric, r) for r in (found, reference))
    if not np.array_equal(keys, other_keys):  # one of the models gave some cases no score
        _, places, other_places = np.intersect1d(keys, other_keys, return_indices=True)
        sample, paired_sample = sample.cases(places), paired_sample.cases(other_places)
    assert sample.patients is not None
    first, other = metric.unclustered(sample), metric.unclustered(paired_sample)
    value = first.value - other.value
    if math.isnan(value):
        return dict.fromkeys(("difference", "low", "high"), math.nan)
    influence = (first.influence - other.influence) * _small_sample_factor(metric, sample)
    paired = Statistic(value, influence, first.size, first.weights).by_patient(sample.patients)
    margin = critical_z() * math.sqrt(paired.case_mix_variance)
    if (
        not found.whole.is_measured
    ):  # a few labels give a noisy variance, which Student's t allows for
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
    differences: Mapping[str, ModelDifference], first: Task, second: Task, comparisons: int
) -> tuple[Message, bool | None]:
    """Say which model is better. Also return whether the second is to be preferred, if one is."""
    pair = f'"{second.name}" and "{first.name}"'
    metric = first.outcome.metrics[0]
    found = differences.get(metric.name)
    if found is None or math.isnan(found.difference):
        return Message("cannot_compare", f"These data cannot compare {pair}."), None
    gap, low, high = (f"{100 * end:+.1f}" for end in (found.difference, found.low, found.high))
    figures = (
        f'The {metric.label} of "{second.name}" minus that of "{first.name}" is {gap} points '
        f"({low} to {high})."
    )
    z = -special.ndtri(_FALSE_BETTER / 2 / comparisons)
    is_clear = abs(found.difference) > z * (found.high - found.difference) / critical_z()
    second_wins = found.difference > 0
    benefit = differences.get(NET_BENEFIT.name)
    if benefit and (benefit.high < 0 or benefit.low > 0):
        ends = (f"{1000 * end:+.0f}" for end in (benefit.difference, benefit.low, benefit.high))
        figures += " In net benefit, the difference is {} for 1,000 {} ({} to {}).".format(
            next(ends), first.unit, *ends
        )
        if is_clear and second_wins != (benefit.difference > 0):
            ranks, helps = (second, first) if second_wins else (first, second)
            text = (
                f'"{ranks.name}" ranks patients better, but "{helps.name}" gives more net benefit '
                f"at this threshold. {figures}"
            )
            return Message("trade_off", text, metric=NET_BENEFIT.name), not second_wins
    if not is_clear:
        text = f"The data cannot tell which of {pair} ranks patients better. {figures}"
        if metric is not AUC or not benefit or benefit.low <= 0 <= benefit.high:
            text = f"The data cannot tell which of {pair} is better. {figures}"
        return Message("no_clear_difference", text, metric=metric.name), None
    better, worse = (second, first) if second_wins else (first, second)
    text = f'"{better.name}" is better than "{worse.name}". {figures}'
    return Message("better", text, metric=metric.name), second_wins

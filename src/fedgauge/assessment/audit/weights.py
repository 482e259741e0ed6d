"""Whose label is worth most: the weights with which an audit draws patients.

A metric's variance is smallest if each patient's chance is proportional to the standard deviation
of their influence on it (Neyman, 1934). That needs a guess at the outcomes, which the model's own
risks supply. The model may be wrong, so a part of the draw stays uniform.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from fedgauge.metrics.metric import Metric
from fedgauge.metrics.registry import AUC, C_INDEX, NET_BENEFIT, PPV, PREVALENCE
from fedgauge.metrics.sample import Sample
from fedgauge.records import FloatArray
from fedgauge.scores import Decisions

# These are judgements, and were not fitted. docs/accuracy.md has the measured gain.
_UNIFORM_SHARE = 0.25
_RARE = 0.1  # under this prevalence, up to `_EVENTS_SHARE` of the draw looks for events
_EVENTS_SHARE = 0.4

_MOST_CASES = 100_000  # so many show the gain, which only advises on a round number of labels

# For a metric that has no expected value, one that the same patients decide.
_DECIDED_LIKE = {C_INDEX.name: AUC, NET_BENEFIT.name: PPV}


def helps(metrics: Iterable[Metric]) -> bool:
    """Whether unequal weights help with these metrics. For a classifier's accuracy they do not."""
    needs = {metric.needs for metric in metrics if metric.about != "workload"}
    return bool(needs) and "class" not in needs


def design_weights(
    decisions: Decisions, chance: FloatArray, metrics: Sequence[Metric]
) -> FloatArray:
    """Weigh each case, with a mean weight of 1.

    Parameters
    ----------
    chance : ndarray of shape (n_cases,)
        A guess at each case's probability of being of class 1, made without any label.
    metrics : sequence of Metric
        Those that have a minimum.
    """
    expected = Sample(decisions, chance)
    spreads = [_spread(metric, expected) for metric in metrics if metric.about != "workload"]
    weights = combined([spread / spread.mean() for spread in spreads if spread.any()], expected.n)
    events = expected.events
    for_events = _EVENTS_SHARE * max(1 - events.mean() / _RARE, 0)
    if for_events and events.any():
        weights += for_events * (events / events.mean() - weights)
    return _UNIFORM_SHARE + (1 - _UNIFORM_SHARE) * weights


def gain(metric: Metric, expected: Sample, metrics: Sequence[Metric]) -> float:
    """How many uniformly drawn labels one label is worth for `metric`, in a draw for `metrics`.

    `expected` holds the cases, with a guess at their outcomes.
    """
    if not helps(metrics):
        return 1.0
    if expected.n > _MOST_CASES:
        expected = expected.cases(np.random.default_rng(0).choice(expected.n, _MOST_CASES))
    weights = design_weights(expected.decisions, expected.probability(1), metrics)
    variances = _spread(metric, expected) ** 2
    return float(variances.sum() / (variances / weights).sum()) if variances.any() else 1.0


def combined(designs: Sequence[FloatArray], n: int) -> FloatArray:
    """The weights that minimise the sum of several designs' relative variances, for `n` cases."""
    if not designs:
        return np.ones(n)
    weights = np.sqrt(np.mean(np.square(designs), axis=0))
    return np.asarray(weights / weights.mean())


def _spread(metric: Metric, expected: Sample) -> FloatArray:
    if not metric.label_free:
        metric = _DECIDED_LIKE.get(metric.name, PREVALENCE)
    statistic = metric.compute(expected)
    deviation = 0 if statistic.outcome_deviation is None else statistic.outcome_deviation
    return np.asarray(np.hypot(statistic.influence, deviation))

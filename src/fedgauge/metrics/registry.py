"""Every metric. One that is in `METRICS` is measured, estimated, reported and can be a minimum."""

from collections.abc import Collection

import numpy as np

from fedgauge.metrics import calibration
from fedgauge.metrics.auc import auc, auc_statistic
from fedgauge.metrics.follow_up import unos_c
from fedgauge.metrics.metric import Metric, Output
from fedgauge.metrics.sample import Sample
from fedgauge.metrics.statistic import (
    Statistic,
    count_statistic,
    macro_average,
    mean_statistic,
    recall_statistic,
)
from fedgauge.records import FloatArray


def _ranking(sample: Sample) -> FloatArray:
    assert sample.decisions.ranking is not None
    return sample.decisions.ranking


def _risk(sample: Sample) -> FloatArray:
    assert sample.decisions.risk is not None
    return sample.decisions.risk


def _alerts(sample: Sample) -> Statistic:
    assert sample.decisions.alerts is not None
    return count_statistic(sample.decisions.alerts)


def _unos_c(sample: Sample) -> Statistic:
    assert sample.follow_up is not None
    return unos_c(_ranking(sample), sample.follow_up)


def _recall(sample: Sample, c: int) -> Statistic:
    return recall_statistic(sample.probability(c), sample.predicted_as(c), sample.weights)


def _mean_recall(sample: Sample) -> float:
    recalls = sample.correct_counts / np.maximum(sample.class_counts, 1e-300)
    return float(np.average(recalls, weights=sample.presence))


ACCURACY = Metric(
    name="accuracy",
    label="accuracy",
    meaning="The share of cases given the right class.",
    needs="class",
    compute=lambda s: mean_statistic(s.probability_correct(), s.weights),
)
BALANCED_ACCURACY = Metric(
    name="balanced_accuracy",
    label="balanced accuracy",
    meaning="Accuracy with every class counted equally, however rare.",
    needs="class",
    compute=lambda s: macro_average(lambda c: _recall(s, c), s.presence),
    shortcut=_mean_recall,
    family="balanced_accuracy",
)
AUC = Metric(
    name="auc",
    label="AUC",
    meaning=(
        "How often a patient with the outcome gets a higher risk than one without. 0.5 is a coin "
        "toss."
    ),
    needs="ranking",
    compute=lambda s: auc_statistic(_ranking(s), s.probability(1), s.weights, s.decisions.order),
    shortcut=lambda s: auc(_ranking(s), s.probability(1)),
    holds_early=True,
    family="auc",
    digits=3,
    undefined="it needs cases with both outcomes",
)
C_INDEX = Metric(
    name="c_index",
    label="C-index",
    meaning="How often, of two patients, the one with the earlier event has the higher risk.",
    needs="follow_up",
    compute=_unos_c,
    label_free=False,
    holds_early=True,
    digits=3,
    undefined="no patient was followed beyond another's event",
)
SENSITIVITY = Metric(
    name="sensitivity",
    label="sensitivity",
    meaning="Of patients with the outcome, the share flagged.",
    compute=lambda s: recall_statistic(s.events, s.decisions.flagged, s.weights),
    shortcut=lambda s: s.proportion(s.flag_table[1, 1], s.flag_table[1].sum()),
    family="recall",
)
SPECIFICITY = Metric(
    name="specificity",
    label="specificity",
    meaning="Of patients without the outcome, the share not flagged.",
    compute=lambda s: recall_statistic(1 - s.events, ~s.decisions.flagged, s.weights),
    shortcut=lambda s: s.proportion(s.flag_table[0, 0], s.flag_table[0].sum()),
    family="recall",
)
PPV = Metric(
    name="ppv",
    label="PPV",
    meaning="Of flagged patients, the share with the outcome.",
    compute=lambda s: mean_statistic(s.events, s.among(s.decisions.flagged)),
    shortcut=lambda s: s.proportion(s.flag_table[1, 1], s.decisions.flagged.sum()),
    family="precision",
)
NPV = Metric(
    name="npv",
    label="NPV",
    meaning="Of patients not flagged, the share without the outcome.",
    compute=lambda s: mean_statistic(1 - s.events, s.among(~s.decisions.flagged)),
    shortcut=lambda s: s.proportion(s.flag_table[0, 0], (~s.decisions.flagged).sum()),
    family="precision",
)
FLAGGED = Metric(
    name="flagged",
    label="share flagged",
    meaning="The share of all patients flagged.",
    compute=lambda s: mean_statistic(s.decisions.flagged.astype(float)),
    better="lower",
    about="workload",
)
ALERTS_PER_PATIENT = Metric(
    name="alerts_per_patient",
    label="alerts per patient",
    meaning="The mean number of a patient's scores that reach the threshold.",
    needs="alerts",
    compute=_alerts,
    scale="ratio",
    better="lower",
    about="workload",
    digits=2,
)
PREVALENCE = Metric(
    name="prevalence",
    label="prevalence",
    meaning="The share of all patients with the outcome.",
    compute=lambda s: mean_statistic(s.events, s.weights),
    shortcut=lambda s: s.events.sum() / s.n,
    better="within",
    about="population",
)
OE_RATIO = Metric(
    name="oe_ratio",
    label="observed over expected",
    meaning="1 is ideal. Under 1, the risks are too high.",
    needs="risk",
    compute=lambda s: calibration.observed_over_expected(
        _risk(s), s.events, s.each_weight, s.drawn_weight
    ),
    holds_early=True,
    scale="ratio",
    better="within",
    label_free=False,
    digits=2,
    undefined="every risk is 0",
)
CALIBRATION_SLOPE = Metric(
    name="calibration_slope",
    label="calibration slope",
    meaning="1 is ideal. Under 1, the risks are too extreme.",
    needs="risk",
    compute=lambda s: calibration.calibration_slope(_risk(s), s.events, s.each_weight),
    holds_early=True,
    scale="real",
    better="within",
    label_free=False,
    digits=2,
    undefined="the two outcomes' risks do not overlap",
)
BRIER = Metric(
    name="brier",
    label="Brier score",
    meaning="The mean squared error of the risks. Lower is better.",
    needs="risk",
    compute=lambda s: calibration.brier_score(_risk(s), s.events, s.each_weight),
    better="lower",
    label_free=False,
    digits=3,
)
NET_BENEFIT = Metric(
    name="net_benefit",
    label="net benefit",
    meaning="Outcomes found for each patient, less false alarms at their cost.",
    needs="risk",
    compute=lambda s: calibration.net_benefit(
        s.decisions.flagged, s.events, s.decisions.threshold, s.each_weight
    ),
    scale="real",
    label_free=False,  # it is derived from the estimate of PPV instead
    digits=3,
    undefined="the threshold is a risk of 100%",
)

METRICS = [
    ACCURACY,
    BALANCED_ACCURACY,
    AUC,
    C_INDEX,
    SENSITIVITY,
    SPECIFICITY,
    PPV,
    NPV,
    FLAGGED,
    ALERTS_PER_PATIENT,
    PREVALENCE,
    OE_RATIO,
    CALIBRATION_SLOPE,
    BRIER,
    NET_BENEFIT,
]

# The names of the metrics that give sums of outcomes on each side of the threshold.
AT_THRESHOLD = ("sensitivity", "specificity", "ppv", "npv")


def metrics_of(outputs: Collection[Output]) -> list[Metric]:
    """The metrics of a model that gives these outputs, in the order of the results table."""
    return [metric for metric in METRICS if metric.needs in outputs]


def recall_name(class_name: str) -> str:
    """The name of the metric that is the recall of one class."""
    return f"recall_{class_name}"


def recall_metric(c: int, class_name: str) -> Metric:
    """The recall of the class that has the number `c`."""
    return Metric(
        name=recall_name(class_name),
        label=f"recall of class {class_name}",
        meaning="",
        needs="class",
        compute=lambda s: _recall(s, c),
        shortcut=lambda s: s.proportion(s.correct_counts[c], s.class_counts[c]),
        family="recall",
        undefined="no case is of this class",
    )

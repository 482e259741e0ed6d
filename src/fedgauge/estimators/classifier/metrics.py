"""A classifier's performance: measured from labels, or expected from class probabilities."""

import math
from collections.abc import Sequence

import numpy as np

from fedgauge.estimators.classifier.outputs import ClassScores
from fedgauge.estimators.influence import (
    Reading,
    auc_reading,
    mean_reading,
    recall_reading,
    undefined,
)
from fedgauge.estimators.ranking import auc
from fedgauge.records import FloatArray, IntArray


def recall_name(class_name: str) -> str:
    return f"recall_{class_name}"


def family_of(metric: str) -> str:
    return "recall" if metric.startswith("recall_") else metric


def metric_names(class_names: Sequence[str]) -> list[str]:
    binary = ["auc"] if len(class_names) == 2 else []
    return ["accuracy", "balanced_accuracy", *binary, *map(recall_name, class_names)]


def readings(
    preds: IntArray, scores: FloatArray | None, probs: FloatArray, class_names: Sequence[str]
) -> dict[str, Reading]:
    """Each metric, if `probs` are the cases' class probabilities. `scores` rank two classes."""
    recalls = [recall_reading(probs[:, c], preds == c) for c in range(len(class_names))]
    present = [recall for recall in recalls if recall.size >= 0.5]
    balanced = undefined(len(preds))
    if present:
        count = len(present)
        balanced = Reading(
            value=sum(recall.value for recall in present) / count,
            pull=np.sum([recall.pull for recall in present], axis=0) / count,
            noise=sum(recall.noise for recall in present) / count**2,
            size=count**2 / sum(1 / recall.size for recall in present),
        )
    return {
        "accuracy": mean_reading(probs[np.arange(len(preds)), preds]),
        "balanced_accuracy": balanced,
        **({} if scores is None else {"auc": auc_reading(scores, probs[:, 1])}),
        **{recall_name(name): recall for name, recall in zip(class_names, recalls, strict=True)},
    }


def measure(
    outputs: ClassScores,
    index: int,
    labels: IntArray,
    class_names: Sequence[str],
    min_cell: int = 1,
) -> dict[str, float]:
    """Accuracy, balanced accuracy, each recall and, for two classes, AUC, on the labelled cases.

    A share of fewer than `min_cell` cases is withheld.
    """
    known = labels >= 0
    if known.sum() < min_cell:
        return {}
    labels, right = labels[known], (outputs.preds[index] == labels)[known]
    sizes = np.bincount(labels, minlength=len(class_names))[: len(class_names)]
    recalls = np.bincount(labels, right, len(class_names))[: len(sizes)] / np.maximum(sizes, 1)
    values = {"accuracy": right.mean(), "balanced_accuracy": recalls[sizes > 0].mean()}
    for name, size, recall in zip(class_names, sizes, recalls, strict=True):
        values[recall_name(name)] = recall if size >= min_cell else math.nan
    if outputs.classes == 2 and outputs.has_logits:
        values["auc"] = auc(np.diff(outputs.logits(index)[known]).ravel(), labels)
    return {metric: float(value) for metric, value in values.items()}

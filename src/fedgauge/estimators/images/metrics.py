"""A classifier's measured performance: the one place where a site's labels score it."""

import math
from collections.abc import Sequence

import numpy as np

from fedgauge.estimators.images.outputs import Outputs
from fedgauge.estimators.ranking import auc
from fedgauge.records import IntArray


def recall_name(class_name: str) -> str:
    return f"recall_{class_name}"


def measure(
    outputs: Outputs, index: int, labels: IntArray, class_names: Sequence[str], min_cell: int = 1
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

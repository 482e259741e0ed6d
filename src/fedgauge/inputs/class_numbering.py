"""Recognising a predictions file whose classes are numbered from 1, as in R or MATLAB."""

import numpy as np

from fedgauge.errors import InputError
from fedgauge.inputs import limits
from fedgauge.inputs.prediction_outputs import Outputs, is_output
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.records import Arrays, IntArray

_CHECKPOINTS_COMPARED = 20  # The last ones, which are the most accurate.


def renumbered_from_zero(arrays: Arrays) -> Arrays:
    """Subtract 1 from the labels and predicted classes if all start at 1, and return those arrays.

    The result is empty in any other case, as when the file has logits or probabilities.
    """
    numbered = {key: arrays[key] for key in arrays if is_output(key) or key.endswith("labels")}
    if not numbered or not all(map(_holds_classes_but_no_zero, numbered.values())):
        return {}
    highest = max(array.max() for array in numbered.values())
    if highest < 2 or np.size(arrays.get("class_names", [])) not in (0, highest):
        return {}
    return {key: array - (array > 0) for key, array in numbered.items()}


def _holds_classes_but_no_zero(array: np.ndarray) -> bool:
    if array.dtype.kind not in "iuf" or not array.size or array.ndim > 2:
        return False
    return not (array == 0).any() and not (array % 1).any()


def require_same_start(key: str, labels: IntArray, outputs: Outputs, source: str) -> None:
    """Refuse the labels in `key` and their `outputs` if one counts from 0 and the other from 1."""
    known = labels != UNLABELLED
    if not known.any():
        return
    limits.CLASSES.check(int(labels.max()) + 1, f'{source}: "{key}"')
    scores = outputs.scores
    if key == "ood_labels" and scores.has_logits and labels.max() < scores.classes:
        return  # At a new site, the first class may be absent and the last never predicted.
    labels = labels[known]
    preds = scores.preds[-_CHECKPOINTS_COMPARED:, known].astype(np.int64)
    is_multiclass = len(np.unique(labels)) > 2
    if _is_one_higher(labels, preds, is_multiclass):
        raise _mixed_start_error(key, outputs.key, int(labels.max()), source)
    if not scores.has_logits and _is_one_higher(preds, labels, is_multiclass):
        raise _mixed_start_error(outputs.key, key, int(preds.max()), source)


def _is_one_higher(higher: IntArray, lower: IntArray, is_multiclass: bool) -> bool:
    """Whether `higher` starts at 1, and agrees with `lower` far better once 1 is subtracted."""
    if higher.min() < 1 or higher.max() <= max(lower.max(), 1):
        return False
    if not is_multiclass and higher.max() != 2:
        return False
    return bool((higher - 1 == lower).mean() > 2 * (higher == lower).mean())


def require_target_from_zero(
    id_outputs: Outputs, id_labels: IntArray, ood_outputs: Outputs, source: str
) -> None:
    """Refuse a target's predicted classes that run from 1 to one past the validation set's last."""
    target = ood_outputs.scores
    if target.has_logits or target.preds.min() != 1 or id_outputs.scores.preds.min() != 0:
        return
    n_classes = max(id_outputs.scores.classes, int(id_labels.max()) + 1)
    if target.preds.max() == n_classes:
        raise _mixed_start_error(ood_outputs.key, id_outputs.key, n_classes, source)


def _mixed_start_error(from_one: str, from_zero: str, n_classes: int, source: str) -> InputError:
    return InputError(
        f'{source}: the classes in "{from_one}" seem to start at 1, and those in "{from_zero}" at '
        f"0. Number them 0 to {n_classes - 1} in both."
    )

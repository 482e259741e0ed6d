"""Whether some of the cases are untypical of the others."""

import math

import numpy as np

from fedgauge.assessment.task import Task
from fedgauge.records import BoolArray, FloatArray, IntArray
from fedgauge.scores import RiskScores

_SURELY_SELECTED = 4.0  # standard errors
_NOTICEABLY_SELECTED = 0.2  # standard deviations


def outputs_of(task: Task, rows: IntArray) -> FloatArray:
    """The main model's outputs on some rows, of shape (n_rows, n_outputs)."""
    scores = task.scores
    if isinstance(scores, RiskScores):
        return scores.log_odds[rows, None]
    if not scores.has_logits:
        return np.eye(scores.classes)[scores.preds[-1, rows]]
    return scores.probabilities(len(scores.preds) - 1)[rows]


def outputs_differ(outputs: FloatArray, chosen: BoolArray, sure: float = _SURELY_SELECTED) -> bool:
    """Whether the `chosen` cases' mean outputs, of shape (n_cases, n_outputs), are not the rest's.

    The gap must be noticeable, and at least `sure` standard errors.
    """
    if chosen.all() or not chosen.any():
        return False
    gap = np.abs(outputs[chosen].mean(axis=0) - outputs[~chosen].mean(axis=0))
    error = math.sqrt(1 / chosen.sum() + 1 / (~chosen).sum())
    least = max(_NOTICEABLY_SELECTED, sure * error)
    return bool((gap > least * (outputs.std(axis=0) + 1e-12)).any())

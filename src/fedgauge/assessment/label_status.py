"""Which of some cases have a label, and whether those can stand for the rest."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from fedgauge.assessment.audit.design import Design
from fedgauge.outcomes.base import Labels
from fedgauge.records import BoolArray, FloatArray, IntArray

# Which of a cohort's cases have a label: none, a random sample, nearly all, or some other part.
LabelStatus: TypeAlias = Literal["none", "audit", "all", "not_random"]

_SURELY_SELECTED = 4.0  # standard errors
_NOTICEABLY_SELECTED = 0.2  # standard deviations


@dataclass(frozen=True)
class LabelledShare:
    """How some cases came to be labelled.

    Attributes
    ----------
    status : str
    lacking : int
        The number of cases, or of drawn patients, that should have a label and have none.
    inclusion : ndarray of shape (n_cases,) or None
        Each case's probability of being drawn, if these were unequal.
    """

    status: LabelStatus
    lacking: int = 0
    inclusion: FloatArray | None = None


def labelled_share(
    labels: Labels, rows: IntArray, design: Design | None, are_random: bool
) -> LabelledShare:
    """Find out whether the `labels` of some `rows` are all, or those of a sheet's `design`.

    `are_random` is the user's statement that they are a random sample.
    """
    known = labels.known
    if not known.any():
        return LabelledShare("none")
    if labels.are_complete:
        return LabelledShare("all", int((~known).sum()))
    skipped, inclusion = (None, None) if design is None else design.check(rows, known)
    status: LabelStatus = "audit" if skipped is not None or are_random else "not_random"
    return LabelledShare(status, skipped or 0, inclusion)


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

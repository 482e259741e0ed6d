"""Which of some cases have a label, and whether those can stand for the rest."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fedgauge.assessment.audit_draw import MAX_SKIPPED, Draw, LabelStatus, was_drawn_as_spelt
from fedgauge.outcomes.base import Labels
from fedgauge.records import BoolArray, FloatArray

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
    labels: Labels,
    ids: pd.Series,
    in_sheet: tuple[pd.Series, pd.Series] | None,
    designed: Iterable[Draw],
) -> LabelledShare:
    """Find out whether the labelled cases are all, or those of one of fedgauge's draws.

    Parameters
    ----------
    ids : pandas.Series of shape (n_cases,)
    in_sheet : (pandas.Series, pandas.Series) or None
        If the labels are from a sheet: each case's id and code there, as in `SheetLabels`.
    designed : iterable of Draw
        The draws with unequal weights that `fedgauge sample` may have made. It can be lazy.
    """
    known = labels.known
    if not known.any():
        return LabelledShare("none")
    if labels.are_complete:
        return LabelledShare("all", int((~known).sum()))
    if in_sheet is not None and (in_sheet[1] != "").to_numpy()[known].any():
        draw = Draw.from_codes(ids, in_sheet[1])
        if np.isnan(draw.keys[known]).all():
            return LabelledShare("not_random")
        for today in designed:
            draw = draw.filled_from(today)
        return _of_draw(draw, known)

    uniform = _of_draw(Draw.of(ids), known)
    # A column that is mostly filled in would pass for a draw with gaps, whoever is missing.
    if in_sheet is None and known.mean() > 1 - 2 * MAX_SKIPPED:
        return uniform if not uniform.lacking else LabelledShare("not_random")
    if uniform.status == "audit":
        return uniform
    for today in designed:
        if today.skipped(known) is not None:
            return _of_draw(today, known)
    if in_sheet is not None:
        spelt = in_sheet[0][known]
        is_respelt = (spelt.to_numpy() != ids.astype("str").to_numpy()[known]).any()
        if is_respelt and was_drawn_as_spelt(spelt, ids.nunique()):
            return LabelledShare("audit")
    return LabelledShare("not_random")


def _of_draw(draw: Draw, known: BoolArray) -> LabelledShare:
    skipped = draw.skipped(known)
    inclusion = None
    if not draw.is_uniform:
        # A case that was added to the sheet by hand stands for itself alone.
        inclusion = np.nan_to_num(draw.inclusion(known), nan=1)
    return LabelledShare("not_random" if skipped is None else "audit", skipped or 0, inclusion)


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

"""A risk model's performance: measured from labels, or expected from risks."""

import math

import numpy as np

from fedgauge.estimators.ranking import auc
from fedgauge.records import BoolArray, FloatArray, IntArray

AT_THRESHOLD = ("sensitivity", "specificity", "ppv", "npv", "flagged")
METRICS = ("auc", *AT_THRESHOLD)


def shares_at_threshold(
    flagged: BoolArray, outcomes: FloatArray | IntArray, least: float = 1e-9
) -> dict[str, float]:
    """Outcomes may be labels or risks. A share of fewer than `least` patients is NaN."""
    n, alerts = len(flagged), int(flagged.sum())
    events, caught = float(outcomes.sum()), float(outcomes[flagged].sum())
    cleared = n - alerts - (events - caught)
    fractions = [(caught, events), (cleared, n - events), (caught, alerts), (cleared, n - alerts)]
    return {
        metric: part / whole if whole >= least else math.nan
        for metric, (part, whole) in zip(AT_THRESHOLD, [*fractions, (alerts, n)], strict=True)
    }


def measure(
    margins: FloatArray, flagged: BoolArray, labels: IntArray, min_cell: int = 1
) -> dict[str, float]:
    """Every metric, on the rows that have a label. Nothing if those are under `min_cell`."""
    known = labels >= 0
    if known.sum() < min_cell:
        return {}
    values = shares_at_threshold(flagged[known], labels[known], min_cell)
    values |= {"flagged": float(flagged.mean()), "prevalence": float(labels[known].mean())}
    return {"auc": auc(margins[known], labels[known]), **values}


def is_scorable(labelled: int, events: int, patients: int, per_class: int) -> bool:
    """Whether a site's measured AUC is steady enough to fit or judge an estimator on."""
    return labelled >= patients and min(events, labelled - events) >= per_class


def paper_shares(margins: FloatArray, labels: IntArray, min_cell: int) -> dict[str, float]:
    """Sensitivity and specificity as the OFA paper reports them: at 0.5 on the raw output."""
    known = labels >= 0
    values = shares_at_threshold(np.asarray(margins[known] >= 0), labels[known], min_cell)
    return {f"raw_{metric}": values[metric] for metric in ("sensitivity", "specificity")}

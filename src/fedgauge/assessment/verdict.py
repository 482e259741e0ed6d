"""The verdict, and its reasons in plain words."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from fedgauge.assessment.checks.check import Check
from fedgauge.estimators.audit import CLOSEST_GAP, labels_to_decide
from fedgauge.estimators.results import Estimate

Verdict = Literal["check_data", "collect_cases", "unsuitable", "suitable", "collect_labels"]

_NAMES = {"auc": "AUC", "ppv": "PPV", "npv": "NPV", "flagged": "share flagged"}


def metric_name(metric: str) -> str:
    if metric.startswith("recall_"):
        return f"recall of class {metric.removeprefix('recall_')}"
    return _NAMES.get(metric, metric.replace("_", " "))


def shown(metric: str, value: float) -> str:
    if math.isnan(value):
        return "–"
    return f"{value:.3f}" if metric == "auc" else f"{value:.1%}"


def side_of(row: Estimate, minimum: float) -> Verdict:
    """Where the whole interval for future patients lies."""
    if row.future_high < minimum:
        return "unsuitable"
    return "suitable" if row.future_low >= minimum else "collect_labels"


def decide(
    rows: Mapping[str, Estimate],
    minimum: Mapping[str, float],
    checks: Sequence[Check],
    shortage: str | None,
    label_worth: Callable[[str], float],
    unlabelled: int,
) -> tuple[Verdict, list[str]]:
    """The first verdict that applies. With several minimums, every one must be met."""
    if problems := [check.message for check in checks if check.severity == "problem"]:
        return "check_data", [*problems, "Until that is mended, the estimates cannot be trusted."]
    if shortage:
        return "collect_cases", [shortage]
    sides = {metric: side_of(rows[metric], least) for metric, least in minimum.items()}
    reasons = [_reason(rows[metric], minimum[metric], side) for metric, side in sides.items()]
    if "unsuitable" in sides.values():
        return "unsuitable", reasons
    open_metrics = [metric for metric, side in sides.items() if side == "collect_labels"]
    if not open_metrics:
        return "suitable", reasons
    needs = {m: labels_to_decide(rows[m], minimum[m], label_worth(m)) for m in open_metrics}
    hardest = max(needs, key=lambda metric: needs[metric])
    more = " more" if rows[hardest].n_labelled else ""
    advice = f"About {needs[hardest]:,}{more} labels would probably decide"
    if abs(rows[hardest].estimate - minimum[hardest]) < CLOSEST_GAP:
        advice += ", unless the truth lies as close to the minimum as the estimate does"
    if needs[hardest] > unlabelled:
        advice += f". Only {unlabelled:,} cases here are unlabelled, so that takes more cases too"
    return "collect_labels", [*reasons, f"{advice}."]


def _reason(row: Estimate, minimum: float, side: Verdict) -> str:
    name = metric_name(row.metric)
    if math.isnan(row.estimate):
        return f"The {name} cannot be estimated: {row.note}."
    values = (row.estimate, row.future_low, row.future_high, minimum)
    estimate, low, high, least = (shown(row.metric, value) for value in values)
    where = {"suitable": "is all at or above", "unsuitable": "is all below"}.get(
        side, "lies on both sides of"
    )
    how = f", with {row.n_labelled:,} labels" if row.n_labelled else ""
    return (
        f"The {name} is estimated at {estimate}{how}. For future patients it is likely between "
        f"{low} and {high}, which {where} the minimum of {least}."
    )

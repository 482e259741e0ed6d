"""The verdict, and its reasons in plain words."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from fedgauge.assessment.checks.check import Check
from fedgauge.errors import Notice
from fedgauge.estimators.audit import CLOSEST_GAP, labels_to_decide
from fedgauge.estimators.results import Estimate
from fedgauge.metrics.definitions import Metric

Verdict = Literal["check_data", "collect_cases", "unsuitable", "suitable", "collect_labels"]

_SIDES = {
    "above_minimum": "is all at or above",
    "below_minimum": "is all below",
    "undecided": "lies on both sides of",
}


def decide(
    rows: Mapping[str, Estimate],
    minimums: Sequence[tuple[Metric, float]],
    checks: Sequence[Check],
    too_few: str | None,
    label_worth: Callable[[str], float],
    unlabelled: int,
) -> tuple[Verdict, list[Notice]]:
    """The first verdict that applies. With several minimums, every one must be met."""
    if problems := [Notice(c.kind, c.message) for c in checks if c.severity == "problem"]:
        warning = Notice("untrustworthy", "Until that is mended, the estimates cannot be trusted.")
        return "check_data", [*problems, warning]
    if too_few:
        return "collect_cases", [Notice("too_few_cases", too_few)]
    reasons = [_compare(rows[metric.name], metric, least) for metric, least in minimums]
    if any(reason.code == "below_minimum" for reason in reasons):
        return "unsuitable", reasons
    needs = [
        (labels_to_decide(rows[metric.name], least, label_worth(metric.name)), metric.name, least)
        for (metric, least), reason in zip(minimums, reasons, strict=True)
        if reason.code != "above_minimum"
    ]
    if not needs:
        return "suitable", reasons
    labels, hardest, least = max(needs, key=lambda need: need[0])
    more = " more" if rows[hardest].n_labelled else ""
    advice = f"About {labels:,}{more} labels would probably decide"
    if abs(rows[hardest].estimate - least) < CLOSEST_GAP:
        advice += ", unless the truth lies as close to the minimum as the estimate does"
    if labels > unlabelled:
        advice += f". Only {unlabelled:,} cases here are unlabelled, so that takes more cases too"
    return "collect_labels", [*reasons, Notice("labels_needed", f"{advice}.")]


def _compare(row: Estimate, metric: Metric, minimum: float) -> Notice:
    """Where the whole interval for future patients lies."""
    if math.isnan(row.estimate):
        return Notice("undefined", f"The {metric.label} cannot be estimated: {row.note}.")
    side = "above_minimum" if row.future_low >= minimum else "undecided"
    side = "below_minimum" if row.future_high < minimum else side
    values = (row.estimate, row.future_low, row.future_high, minimum)
    estimate, low, high, least = map(metric.format, values)
    how = f", with {row.n_labelled:,} labels" if row.n_labelled else ""
    return Notice(
        side,
        f"The {metric.label} is estimated at {estimate}{how}. For future patients it is likely "
        f"between {low} and {high}, which {_SIDES[side]} the minimum of {least}.",
    )

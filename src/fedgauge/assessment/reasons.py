"""A verdict's reasons, in plain words."""

import numpy as np

from fedgauge.assessment.grounds import Grounds, Position, labels_alone_show
from fedgauge.messages import Message
from fedgauge.metrics.intervals import RANGES
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.minimums import Requirement

UNCONFIRMED = "unconfirmed"

_CODES = {"met": "above_minimum", "failed": "below_minimum", "undefined": "undefined"}


def minimum_reason(grounds: Grounds, wanted: Requirement, position: Position) -> Message:
    """Say how a metric stands against a minimum of the user's."""
    metric = wanted.metric
    row = grounds.estimates.best[metric.name]
    code = _CODES.get(position, "undecided")
    if position == "undefined":
        return Message(
            code, f"The {metric.label} cannot be estimated: {row.note}.", metric=row.metric
        )

    how = "measured" if row.estimator == "measured" else "estimated"
    labels = f", with the outcomes of {row.n_labelled:,} patients" if row.n_labelled else ""
    text = f"The {metric.label} is {how} at {metric.format(row.estimate)}{labels}. "
    likely = (
        f"For future patients it is likely between {metric.format(row.future_low)} and "
        f"{metric.format(row.future_high)}"
    )
    limit = wanted.describe()
    if position == "labels_fail":
        latest = metric.format(grounds.estimates.evidence[metric.name].latest)
        text += f"But the latest labels alone give {latest}, which does not meet {limit}."
    elif position == "rests_on_unknowns":
        text += f"{likely}. {_allowing(grounds, metric)}, so it may or may not meet {limit}."
    elif position == "too_close":
        text += f"{likely}, which is too close to {limit} for a sample of labels to settle."
    elif position == "unsupported":
        text += f"{likely}. That would meet {limit}, but labels from this site must confirm it."
    elif position == "straddles":
        text += f"{likely}, so it may or may not meet {limit}."
    else:
        text += f"{likely}, {'all' if position == 'met' else 'none'} of which meets {limit}."
    return Message(code, text, metric=metric.name)


def trivial_rule_reason(grounds: Grounds, wanted: Requirement, position: Position) -> Message:
    """Say how the model stands against a rule that needs no model."""
    metric = wanted.metric
    row = grounds.estimates.best[metric.name]
    if position == "undefined":
        return minimum_reason(grounds, wanted, position)
    values = (row.estimate, row.future_low, row.future_high, wanted.low)
    estimate, low, high, least = map(metric.format, values)
    if position in ("met", "unsupported"):
        verb = "beats" if position == "met" else "is expected to beat"
        text = (
            f"The model {verb} {wanted.trivial_rule}: its {metric.label} is {estimate} ({low} to "
            f"{high}), which is over {least}."
        )
        return Message("above_minimum", text, metric=metric.name)
    verb = "is" if position == "failed" else "may be"
    text = (
        f"The model {verb} no better than {wanted.trivial_rule}. Its {metric.label} is {estimate} "
        f"({low} to {high}), and would have to exceed {least}."
    )
    if position == "rests_on_unknowns":
        text += f" {_allowing(grounds, metric)}."
    return Message(wanted.code, text, metric=metric.name)


def _allowing(grounds: Grounds, metric: Metric) -> str:
    low, high = np.clip(grounds.bounds(metric), *RANGES[metric.scale])
    return (
        f"Allowing for the {grounds.missing}, it may be between {metric.format(low)} and "
        f"{metric.format(high)}"
    )


def if_overturned(grounds: Grounds, decided: list[Requirement], is_pass: bool) -> list[Message]:
    """Say so if the extreme case would undo any part of a pass, or every part of a failure."""
    undone = []
    for wanted in decided:
        row = grounds.estimates.best[wanted.metric.name]
        allowance = grounds.allowance(wanted.metric)
        bounds = allowance.extreme(row.future_low, row.future_high)
        if not (all(map(wanted.holds, bounds)) if is_pass else wanted.excludes(*bounds)):
            low, high = allowance.extreme(row.estimate, row.estimate)
            is_lower = row.estimate > wanted.nearest_limit(row.estimate)
            undone.append((wanted.metric, low if is_lower else high))
    if not undone or not (is_pass or len(undone) == len(decided)):
        return []
    metric, value = undone[0]
    shown = metric.format(float(np.clip(value, *RANGES[metric.scale])))
    text = (
        f"This verdict allows for what is plausible of the {grounds.missing}. But at "
        f"{'worst' if is_pass else 'best'}, they would move the {metric.label} to {shown}, and "
        "the evidence would no longer support the verdict. Find out why they are missing."
    )
    return [Message("unknown_outcomes", text, metric=metric.name)]


def if_unconfirmed(grounds: Grounds, decided: list[Requirement], is_pass: bool) -> list[Message]:
    """Say so if an audit's labels would not give its pass, or any of its failures, by themselves.

    People label a sample to check the estimate, so they must not take the estimate for that check.
    """
    if not grounds.is_audit:
        return []
    shown = [
        wanted.metric.is_known_without_labels or labels_alone_show(grounds, wanted, is_pass)
        for wanted in decided
    ]
    if all(shown) if is_pass else any(shown):
        return []
    text = (
        f"The labels of these {grounds.seen.n_labelled:,} patients do not decide by themselves, so "
        "the verdict also relies on the estimate without labels. To check it, label more patients."
    )
    return [Message(UNCONFIRMED, text)]


def find_the_missing(grounds: Grounds) -> Message:
    """Say that the verdict depends on what is missing, and how to recover it."""
    remedy = "Find those outcomes, or label a sample that fedgauge sample draws."
    if not grounds.seen.labels.n_missing:
        remedy = "Find out why the model gave them no score, and have that mended."
    elif not grounds.seen.is_measured:
        remedy = "Find those outcomes, or label more of the sheet."
    return Message("unknown_outcomes", f"The verdict depends on the {grounds.missing}. {remedy}")

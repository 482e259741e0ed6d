"""The scorecard: one list of what was met, what failed and what is unknown."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from fedgauge.estimators.results import Estimate
from fedgauge.estimators.unknowns import Allowance
from fedgauge.messages import Message
from fedgauge.metrics.intervals import critical_z
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.registry import CALIBRATION_SLOPE, OE_RATIO

Topic: TypeAlias = Literal["discrimination", "calibration", "usefulness", "group", "data", "change"]
Standing: TypeAlias = Literal["met", "failed", "unknown"]

# Without a minimum of the user's, observed over expected and the slope are to lie in this range.
_WELL_CALIBRATED = (0.8, 1.25)
_MISCALIBRATED = {
    OE_RATIO.name: ("too high", "too low"),
    CALIBRATION_SLOPE.name: ("too extreme", "too close to the average"),
}


@dataclass(frozen=True)
class Entry:
    """One line of the scorecard.

    Attributes
    ----------
    group, model : str
        The subgroup, as COLUMN=VALUE, and the model or finding, if it is about just one.
    clarity : float
        For a failure, the number of standard errors by which it fails.
    """

    topic: Topic
    standing: Standing
    message: Message
    group: str = ""
    model: str = ""
    clarity: float = math.inf


def topic_of(metric: Metric) -> Topic:
    """The topic under which a metric is judged."""
    if metric.about == "population":
        return "data"
    if metric.uses_threshold:
        return "usefulness"
    return "calibration" if metric.needs == "risk" else "discrimination"


def calibration_entries(
    best: Mapping[str, Estimate], allowances: Mapping[str, Allowance]
) -> Iterator[Entry]:
    """Judge the level and the slope of the risks, for those of them that are in `allowances`.

    They fail if the estimate is outside the usual range, and the risks are clearly not right.
    """
    least, most = _WELL_CALIBRATED
    for metric in (OE_RATIO, CALIBRATION_SLOPE):
        if metric.name not in allowances:
            continue
        row = best[metric.name]
        low, high = allowances[metric.name].plausible(row.future_low, row.future_high)
        shown = [metric.format(value) for value in (row.estimate, row.future_low, row.future_high)]
        name = "ratio of observed to expected outcomes" if metric is OE_RATIO else metric.label
        figures = "{} is {} ({} to {}), where 1 is ideal".format(name, *shown)
        if math.isnan(low):
            text = f"The {metric.label} is not known: {row.note}."
            yield Entry("calibration", "unknown", Message("undefined", text, metric=metric.name))
        elif not (least <= row.estimate <= most or low <= 1 <= high):
            how = _MISCALIBRATED[metric.name][row.estimate > 1]
            text = f"The risks are {how} here: the {figures}. Do not quote them to patients."
            reach = (
                row.estimate - row.future_low
                if row.estimate > 1
                else row.future_high - row.estimate
            )
            clarity = critical_z() * (1 + max(low - 1, 1 - high) / max(reach, 1e-9))
            message = Message("miscalibrated", text, metric=metric.name)
            yield Entry("calibration", "failed", message, clarity=clarity)
        else:
            is_met = least <= low and high <= most
            code, verb = ("calibrated", "is") if is_met else ("undecided", "may or may not be")
            is_widened = not is_met and (low, high) != (row.future_low, row.future_high)
            text = f"The {figures}. That {verb} within {least:g} to {most:g}."
            if is_widened:
                ends = f"{metric.format(low)} to {metric.format(high)}"
                text = f"The {figures}. Allowing for what is missing, it may be from {ends}."
            message = Message(code, text, metric=metric.name)
            yield Entry("calibration", "met" if is_met else "unknown", message)

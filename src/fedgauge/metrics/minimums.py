"""What a model must reach: a least value of a metric, a greatest value, or a range."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from fedgauge.errors import InputError, listing, suggestion
from fedgauge.metrics.intervals import RANGES
from fedgauge.metrics.metric import Metric

Minimum: TypeAlias = str | Sequence[str] | Mapping[str, float | str | Sequence[float]]

_ITEM = re.compile(r"(.*?)\s*(>=|<=|=)\s*([^=]*)")
_RANGE_SEPARATOR = re.compile(r"\s*(?:\.\.|:|–|\bto\b|(?<=[\d%])-)\s*")


@dataclass(frozen=True)
class Requirement:
    """The acceptable values of one metric.

    Attributes
    ----------
    metric : Metric
    low, high : float
        The ends of the acceptable range. An end that is not restricted is infinite.
    trivial_rule : str
        Empty for a user's minimum. Otherwise, the rule that reaches `low` without any model.
    code : str
        The reason code to give if the model does not beat that rule.
    leeway : float
        Where the rule's own value is uncertain, how far under `low` a model must be to fail.
    """

    metric: Metric
    low: float = -math.inf
    high: float = math.inf
    trivial_rule: str = ""
    code: str = "no_better_than_constant"
    leeway: float = 0.0

    def holds(self, value: float) -> bool:
        """Whether a value is acceptable. A trivial rule must be beaten, not just matched."""
        margin = 1e-9 if self.trivial_rule else 0
        return self.low + margin <= value <= self.high

    def excludes(self, low: float, high: float) -> bool:
        """Whether no value from `low` to `high` is acceptable."""
        return low > self.high or (high <= self.high and not self.holds(high + self.leeway))

    @property
    def limits(self) -> list[float]:
        """The one or two finite ends."""
        return [end for end in (self.low, self.high) if math.isfinite(end)]

    def nearest_limit(self, value: float) -> float:
        """The end that is closest to a value."""
        return min(self.limits, key=lambda end: abs(end - value))

    def describe(self) -> str:
        """Such as "the minimum of 0.700" or "the range of 0.80 to 1.25"."""
        kind = "minimum" if math.isinf(self.high) else "maximum"
        if len(self.limits) == 2:
            kind = "range"
        return f"the {kind} of {' to '.join(map(self.metric.format, self.limits))}"

    def briefly(self) -> str:
        """Such as "0.700", "at most 0.200" or "0.80 to 1.25", for a column of minimums."""
        prefix = "at most " if math.isinf(self.low) else ""
        return prefix + " to ".join(map(self.metric.format, self.limits))

    def stored(self) -> float | str:
        """The value that a model card holds, which `parse_minimum` reads back."""
        if self.metric.better == "higher" and math.isinf(self.high):
            return self.low
        if self.metric.better == "lower" and math.isinf(self.low):
            return self.high
        return "..".join(repr(end) if math.isfinite(end) else "" for end in (self.low, self.high))


def parse_minimum(given: Minimum, metrics: Sequence[Metric]) -> dict[str, Requirement]:
    """Read a user's minimums.

    Parameters
    ----------
    given : str, sequence of str or mapping
        Such as "auc=0.7,brier=0.2,oe_ratio=0.8..1.25". A single number is a least value or, where
        lower is better, a greatest value. ">=" or "<=" may stand for "=", to say which.
    metrics : sequence of Metric
        The model's metrics.

    Returns
    -------
    dict
        The requirements, by the name of their metric.
    """
    by_name = {metric.name.lower(): metric for metric in metrics}
    names = [metric.name for metric in metrics]
    requirements = {}
    for name, text in as_pairs(given):
        if name.lower() not in by_name:
            raise InputError(
                f'A minimum is written like "{names[0]}=0.7", but "{name}" is no metric of this '
                f"model.{suggestion(name, names)} Choose from {listing(names, 14)}."
            )
        metric = by_name[name.lower()]
        requirements[metric.name] = _requirement(metric, text)
    if not requirements:
        raise InputError(f'Give at least one minimum, like "{names[0]}=0.7".')
    return requirements


def stored_minimum(given: Minimum, metrics: Sequence[Metric]) -> dict[str, float | str]:
    """Check a user's minimums as `parse_minimum` does, and return them for a model card."""
    return {name: wanted.stored() for name, wanted in parse_minimum(given, metrics).items()}


def as_pairs(given: Minimum) -> list[tuple[str, str]]:
    """Each metric's name with its value as text, in which a range is written LOW..HIGH."""
    if isinstance(given, Mapping):
        return [
            (str(name), "..".join(map(str, v)) if isinstance(v, list | tuple) else str(v))
            for name, v in given.items()
        ]
    items = given if isinstance(given, list | tuple) else [given]
    pairs = [pair for item in items if isinstance(item, Mapping) for pair in as_pairs(item)]
    texts = [str(item) for item in items if not isinstance(item, Mapping)]
    for item in (part for text in texts for part in text.split(",")):
        match = _ITEM.fullmatch(item.strip())
        name, sign, value = match.groups() if match else (item.strip(), "=", "")
        pairs.append((name, {">=": f"{value}..", "<=": f"..{value}", "=": value}[sign]))
    return pairs


def _requirement(metric: Metric, text: str) -> Requirement:
    ends = _RANGE_SEPARATOR.split(text.strip())
    if len(ends) == 1 and metric.better != "within":
        ends = [*ends, ""] if metric.better == "higher" else ["", *ends]
    if len(ends) == 2 and any(ends):
        low = _number(ends[0]) if ends[0] else -math.inf
        high = _number(ends[1]) if ends[1] else math.inf
        wanted = Requirement(metric, low, high)
        lowest, highest = RANGES[metric.scale]
        if low < high and wanted.limits and all(lowest < end < highest for end in wanted.limits):
            return wanted
    if metric.better == "within":
        example = "0.05..0.3" if metric.scale == "proportion" else "0.8..1.25"
        remedy = f"Give the range that is acceptable, like {metric.name}={example}."
    elif metric.scale == "proportion":
        remedy = "Give a fraction between 0 and 1, like 0.7."
    else:
        remedy = "Give a number, like 0.05."
    raise InputError(f'The minimum {metric.name} is "{text}". {remedy}')


def _number(text: str) -> float:
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return math.nan

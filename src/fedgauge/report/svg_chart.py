"""What a chart is made of. html/chart.html draws it.

Everything is placed in percent, so a chart stretches to the page's width and its text does not.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

import numpy as np

BLUE = "#1f6fb2"
ORANGE = "#d9700b"
GREEN = "#2a8a5b"
GREY = "#55606e"
RED = "#b3261e"
PALE_RED = "#d9928e"

Point: TypeAlias = tuple[float, float]

_FAR_OUTSIDE = 1000  # percent, which stands in for infinity


def round_ticks(values: Sequence[float]) -> list[float]:
    """Two to seven round numbers that span these. The small install has no plotting library."""
    span = round(max(values) - min(values), 9) or 0.01
    power = 10 ** math.floor(math.log10(span / 5))
    step = next(power * k for k in (1, 2, 5, 10) if span / (power * k) <= 5)
    first = math.floor(min(values) / step + 1e-9)
    last = max(math.ceil(max(values) / step - 1e-9), first + 1)
    return [round(k * step, 12) for k in range(first, last + 1)]


def as_number(tick: float) -> str:
    """A tick's label, with no exponent."""
    return np.format_float_positional(round(float(tick), 10), trim="-")


def as_percent(tick: float) -> str:
    """A proportion's label."""
    return f"{as_number(100 * tick)}%"


@dataclass(frozen=True)
class Axis:
    """An axis from `start` to `end`, which may run backwards, with a label for each tick."""

    start: float
    end: float
    ticks: dict[float, str]
    title: str = ""

    @classmethod
    def spanning(
        cls, values: Sequence[float], label: Callable[[float], str], title: str = ""
    ) -> Self:
        """An axis that holds these values, and starts and ends at round numbers."""
        ticks = round_ticks(values)
        return cls(ticks[0], ticks[-1], {tick: label(tick) for tick in ticks}, title)

    @classmethod
    def between(cls, start: float, end: float, label: Callable[[float], str], title: str) -> Self:
        """An axis with exactly these ends."""
        low, high = sorted((start, end))
        ticks = [tick for tick in round_ticks([low, high]) if low <= tick <= high + 1e-12]
        return cls(start, end, {tick: label(tick) for tick in ticks}, title)

    def place(self, value: float) -> float:
        """How far along the axis a value lies, in percent."""
        percent = 100 * (value - self.start) / (self.end - self.start)
        return round(float(min(max(percent, -_FAR_OUTSIDE), _FAR_OUTSIDE)), 1)


class Line(NamedTuple):
    """A line through some points. The legend lists each `label` once."""

    points: Sequence[Point]
    colour: str = BLUE
    label: str = ""
    is_dashed: bool = False


class Area(NamedTuple):
    """A pale polygon."""

    points: Sequence[Point]
    colour: str = BLUE
    label: str = ""


class Dot(NamedTuple):
    """A marker, with a `hint` that shows under the pointer."""

    x: float
    y: float
    hint: str = ""
    colour: str = BLUE
    radius: float = 4
    is_hollow: bool = False


@dataclass(frozen=True)
class Chart:
    """Lines, areas and dots on two axes. `height` is in pixels, and a square one is no wider."""

    description: str
    x: Axis
    y: Axis
    lines: Sequence[Line] = ()
    areas: Sequence[Area] = ()
    dots: Sequence[Dot] = ()
    height: int = 190
    is_square: bool = False

    def placed(self, points: Iterable[Point]) -> str:
        """The points for SVG, in percent from the top left corner. Unknown ones are left out."""
        return " ".join(
            f"{self.x.place(x):g},{100 - self.y.place(y):.4g}"
            for x, y in points
            if not (math.isnan(x) or math.isnan(y))
        )


def horizontal(y: float) -> list[Point]:
    """A line across the whole chart."""
    return [(-math.inf, y), (math.inf, y)]


def vertical(x: float) -> list[Point]:
    """A line from the bottom of the chart to its top."""
    return [(x, -math.inf), (x, math.inf)]


def rectangle(
    left: float, right: float, bottom: float = -math.inf, top: float = math.inf
) -> list[Point]:
    """A rectangle's corners. By default it is as high as the chart."""
    return [(left, bottom), (right, bottom), (right, top), (left, top)]


def band(x: Sequence[float], low: Sequence[float], high: Sequence[float]) -> list[Point]:
    """The outline of the area between two curves."""
    return [*zip(x, low, strict=True), *reversed([*zip(x, high, strict=True)])]

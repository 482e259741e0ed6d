"""Whether events happen as often as the model says, where there are labels to tell."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from fedgauge.estimators.bins import cell_starts
from fedgauge.estimators.results import LEVEL
from fedgauge.messages import Message
from fedgauge.records import FloatArray, IntArray


@dataclass(frozen=True)
class Bin:
    n: int
    expected: float
    observed: float
    low: float
    high: float


@dataclass(frozen=True)
class CalibrationCurve:
    n: int
    observed: int
    expected: float
    bins: list[Bin]

    @classmethod
    def of(cls, forecasts: FloatArray, events: IntArray) -> "CalibrationCurve":
        order = np.argsort(forecasts, kind="stable")
        bins = []
        for rows in np.split(order, cell_starts(len(order), min_cell=20, most=10)[1:]):
            n, k = len(rows), int(events[rows].sum())
            low, high = special.betaincinv(k + 0.5, n - k + 0.5, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
            bins.append(
                Bin(n, float(forecasts[rows].mean()), k / n, min(low, k / n), max(high, k / n))
            )
        return cls(len(order), int(events.sum()), float(forecasts.sum()), bins)

    def warnings(self) -> list[Message]:
        """A model can rank patients well and still misstate their risks."""
        chance = 2 * math.sqrt(self.expected * (1 - self.expected / self.n))
        if abs(self.observed - self.expected) <= chance or abs(self.ratio - 1) < 0.2:
            return []
        way = "high" if self.ratio < 1 else "low"
        text = (
            f"The model's probabilities are too {way} here: observed over expected is "
            f"{self.ratio:.2f}. Do not quote them to patients as they are."
        )
        return [Message("miscalibrated", text)]

    @property
    def ratio(self) -> float:
        """Observed over expected."""
        return self.observed / self.expected

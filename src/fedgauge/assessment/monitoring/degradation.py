"""Whether the model has got worse since the site's first labelled periods.

Each figure is risk-adjusted: it is what the labels show, less what the model expects of those very
patients. So a change of patients alone does not move it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from fedgauge.metrics.auc import auc, auc_variance
from fedgauge.metrics.forecasts import fit_logistic
from fedgauge.records import IntArray

FALSE_ALARMS = 0.05
"""The chance of any alert of this kind at a stable site, however long it is watched."""

_PATIENCE = 6  # half of that chance is spent in so many periods
_FEWEST_EVENTS = 3
_SMALLEST = {"auc": 0.03, "accuracy": 0.03, "oe_ratio": 0.15}  # the last in log odds
_TESTS = 3  # AUC down, and the level up or down


@dataclass(frozen=True)
class Labelled:
    """A period's labelled cases: log odds for a risk model, and otherwise predicted classes."""

    period: str
    outputs: np.ndarray
    labels: IntArray


@dataclass(frozen=True)
class Change:
    metric: str
    since: str
    size: float  # for the level of risk, in log odds


class Degradation:
    """A change-point test after each period. The union bound holds it to `FALSE_ALARMS`.

    References
    ----------
    Maillard (2019), sequential change-point detection; Steiner and others (2000), risk adjustment.
    """

    def __init__(self, baseline: Sequence[Labelled]) -> None:
        outputs, labels = (
            np.concatenate([getattr(p, n) for p in baseline]) for n in ("outputs", "labels")
        )
        self.is_risk, self.first, self.looks = outputs.dtype.kind == "f", len(baseline), 0
        if self.is_risk:
            ones = np.ones((len(labels), 1))
            self.level = fit_logistic(ones, labels, outputs, np.array([[0.04]]))[0][0]
            self.auc = float(np.clip(np.nan_to_num(auc(outputs, labels), nan=0.5), 0.5, 0.9))
        else:
            self.recalls = (np.bincount(labels, outputs == labels) + 1) / (np.bincount(labels) + 2)
        self.periods = [period.period for period in baseline]
        self.figures = [self._figures(period) for period in baseline]

    def _figures(self, period: Labelled) -> dict[str, tuple[float, float]]:
        """By metric: the residual, and its precision if nothing has changed."""
        outputs, labels = period.outputs, period.labels
        if not self.is_risk:
            usual = np.append(self.recalls, 0.5)[np.minimum(labels, len(self.recalls))]
            variance = np.maximum(usual * (1 - usual), 0.04).sum() / len(labels) ** 2
            return {"accuracy": (float(np.mean((outputs == labels) - usual)), 1 / variance)}
        risk, events = special.expit(outputs + self.level), int(labels.sum())
        weight = float(risk @ (1 - risk)) + 1
        figures = {"oe_ratio": ((events - risk.sum()) / weight, weight), "auc": (0.0, 0.0)}
        if min(events, len(labels) - events) >= _FEWEST_EVENTS:
            expected = auc(outputs, risk)
            variance = auc_variance(min(self.auc, expected), events, len(labels) - events)
            figures["auc"] = auc(outputs, labels) - expected, 1 / variance
        return figures

    def changes(self, period: Labelled) -> Iterator[Change]:
        """Take in one more period, and test each of those since the baseline as a start."""
        self.periods.append(period.period)
        self.figures.append(self._figures(period))
        self.looks += 1
        spent = FALSE_ALARMS * _PATIENCE / ((self.looks + _PATIENCE - 1) * (self.looks + _PATIENCE))
        bound = -special.ndtri(spent / self.looks / _TESTS)
        for metric in self.figures[-1]:
            values, weights = np.transpose([figures[metric] for figures in self.figures])
            mass, sums = np.cumsum(weights), np.cumsum(weights * values)
            before, after = mass[self.first - 1 : -1], mass[-1] - mass[self.first - 1 : -1]
            before, after, early = before + 1e-12, after + 1e-12, sums[self.first - 1 : -1]
            moved = (sums[-1] - early) / after - early / before
            size = np.abs(moved) if metric == "oe_ratio" else -moved
            evidence = (size >= _SMALLEST[metric]) * size / np.sqrt(1 / before + 1 / after)
            if evidence[start := int(evidence.argmax())] > bound and math.isfinite(moved[start]):
                yield Change(metric, self.periods[self.first + start], float(moved[start]))

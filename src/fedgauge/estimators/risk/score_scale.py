"""Putting anyone's score on a scale on which the log odds of the outcome are nearly a line."""

from typing import Literal, Self, get_args

import numpy as np
from scipy import special

from fedgauge.estimators.bins import rounded_apart
from fedgauge.estimators.risk.calibration import Calibration, OutcomeBins, fit_calibration
from fedgauge.records import FloatArray, IntArray, Record

Kind = Literal["risk", "percent", "linear", "root", "log"]
_DOMAINS = {"risk": (0, 1), "percent": (0, 100), "linear": (-np.inf, np.inf)}
_BETTER = 3.0  # the gain in log likelihood for which a later kind is preferred


class ScoreScale(Record):
    kind: Kind
    floor: float = 0.0  # added, so that a score of 0 has a logarithm
    centre: float = 0.0
    spread: float = 1.0

    @property
    def domain(self) -> tuple[float, float]:
        return _DOMAINS.get(self.kind, (0, np.inf))

    def margins(self, scores: FloatArray) -> FloatArray:
        values = np.clip(np.asarray(scores, dtype=np.float64), *self.domain)
        if self.kind in ("risk", "percent"):
            values = np.log(values + self.floor) - np.log(self.domain[1] - values + self.floor)
        elif self.kind != "linear":
            values = np.sqrt(values) if self.kind == "root" else np.log(values + self.floor)
        return np.asarray((values - self.centre) / self.spread)

    @classmethod
    def of(cls, kind: Kind, scores: FloatArray) -> Self:
        bounded = kind in ("risk", "percent")
        room = np.minimum(scores, _DOMAINS[kind][1] - scores) if bounded else scores
        nearest = np.quantile(room[room > 0], 0.01) if (room > 0).any() else 0.01
        floor = float(f"{nearest / 2:.1g}") if (room == 0).any() else 1e-9
        values = cls(kind=kind, floor=floor).margins(scores)
        centre, spread = rounded_apart([values.mean()], values.std())[0], f"{values.std():.3g}"
        return cls(kind=kind, floor=floor, centre=centre, spread=float(spread) or 1)


def fit_scale(
    scores: FloatArray, labels: IntArray, min_cell: int
) -> tuple[ScoreScale, Calibration, OutcomeBins]:
    """The first kind of scale that holds these scores, unless a later one fits clearly better."""
    best, best_fit = None, -np.inf
    for kind in get_args(Kind):
        low, high = ScoreScale(kind=kind).domain
        if scores.min() < low or scores.max() > high or (kind == "percent" and scores.max() <= 1):
            continue
        scale = ScoreScale.of(kind, scores)
        bins = OutcomeBins.of(margins := scale.margins(scores), labels, min_cell)
        calibration = fit_calibration(bins)
        fit = special.log_expit((2 * labels - 1) * calibration.log_odds(margins)).sum()
        if kind == "percent" and (scores % 1 == 0).all():
            fit -= 3 * _BETTER  # whole numbers are more often points, which may pass 100
        if fit > best_fit + _BETTER:
            best, best_fit = (scale, calibration, bins), fit
    assert best is not None
    return best

"""Transforming anyone's score so that the log odds of the outcome are nearly linear in it."""

from typing import Literal, Self, get_args

import numpy as np
from scipy import special

from fedgauge.disclosure.declarations import declares
from fedgauge.estimators.bins import rounded, rounded_apart
from fedgauge.estimators.risk.calibration import Calibration, fit_calibration
from fedgauge.records import FloatArray, IntArray, Record

# The logit of a risk or of a percentage, the score itself, its square root, and its logarithm.
Kind = Literal["risk", "percent", "linear", "root", "log"]
_DOMAINS = {"risk": (0, 1), "percent": (0, 100), "linear": (-np.inf, np.inf)}
_CLEARLY_BETTER = 3.0  # the gain in log likelihood for which a later kind is preferred


@declares("The score's rounded mean and spread.")
class ScoreScale(Record):
    """A transformation of a score, followed by standardisation.

    Attributes
    ----------
    kind : str
    floor : float
        Added before a logarithm is taken, so that a score of 0 has one.
    centre, spread : float
        The mean and standard deviation of the transformed validation scores.
    """

    kind: Kind
    floor: float = 0.0
    centre: float = 0.0
    spread: float = 1.0

    @property
    def domain(self) -> tuple[float, float]:
        """The lowest and highest score that this kind of transformation takes."""
        return _DOMAINS.get(self.kind, (0, np.inf))

    def margins(self, scores: FloatArray) -> FloatArray:
        """Transform and standardise scores. One outside the domain is taken at its edge."""
        values = np.clip(np.asarray(scores, dtype=np.float64), *self.domain)
        if self.kind in ("risk", "percent"):
            values = np.log(values + self.floor) - np.log(self.domain[1] - values + self.floor)
        elif self.kind == "root":
            values = np.sqrt(values)
        elif self.kind == "log":
            values = np.log(values + self.floor)
        return np.asarray((values - self.centre) / self.spread)

    def formula(self) -> str:
        """The transformation of the score, before it is standardised, as a reader can apply it."""
        floor = f" + {self.floor:g}" if self.floor > 1e-9 else ""
        if self.kind in ("risk", "percent"):
            return f"ln((score{floor}) / ({self.domain[1]:g} − score{floor}))"
        return {"linear": "score", "root": "√score", "log": f"ln(score{floor})"}[self.kind]

    @classmethod
    def of(cls, kind: Kind, scores: FloatArray) -> Self:
        """Set a kind of transformation up for these validation scores."""
        from_edge = scores
        if kind in ("risk", "percent"):
            from_edge = np.minimum(scores, _DOMAINS[kind][1] - scores)
        nearest = np.quantile(from_edge[from_edge > 0], 0.01) if (from_edge > 0).any() else 0.01
        floor = float(f"{nearest / 2:.1g}") if (from_edge == 0).any() else 1e-9
        values = cls(kind=kind, floor=floor).margins(scores)
        centre = rounded_apart([values.mean()], values.std())[0]
        return cls(kind=kind, floor=floor, centre=centre, spread=float(f"{values.std():.3g}") or 1)


def fit_scale(scores: FloatArray, labels: IntArray) -> tuple[ScoreScale, Calibration]:
    """Choose a transformation of the scores, and calibrate it on their 0/1 labels.

    The first kind that can take these scores is chosen, unless a later one fits clearly better.
    """
    best = None
    best_fit = -np.inf
    for kind in get_args(Kind):
        low, high = ScoreScale(kind=kind).domain
        if scores.min() < low or scores.max() > high or (kind == "percent" and scores.max() <= 1):
            continue
        scale = ScoreScale.of(kind, scores)
        margins = scale.margins(scores)
        calibration = fit_calibration(margins, labels)
        fit = special.log_expit((2 * labels - 1) * calibration.log_odds(margins)).sum()
        if kind == "percent" and (scores % 1 == 0).all():
            fit -= 3 * _CLEARLY_BETTER  # whole numbers are more often points, which may pass 100
        if fit > best_fit + _CLEARLY_BETTER:
            best = scale, calibration
            best_fit = fit
    assert best is not None
    scale, calibration = best
    return scale, Calibration(
        intercept=round(calibration.intercept, 3),
        slope=round(calibration.slope, 3),
        covariance=rounded(calibration.covariance),
    )

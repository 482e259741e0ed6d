"""The probit scale, and the straight line that both papers fit."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from fedgauge.records import FloatArray, Number, Record


def probit(share: ArrayLike, n: float) -> FloatArray:
    """The probit of a share of `n` cases, kept half a case away from 0 and 1."""
    return np.asarray(special.ndtri(np.clip(share, 0.5 / n, 1 - 0.5 / n)))


class Line(Record):
    """A least-squares line. Where there is none, its figures are NaN and `problem` says why."""

    points: int
    slope: Number = math.nan
    bias: Number = math.nan
    r2: Number = math.nan
    p: Number = math.nan
    problem: str = ""


def fit_line(x: FloatArray, y: FloatArray, *, flat_x: str, flat_y: str) -> Line:
    """Regress y on x. `flat_x` and `flat_y` are the reasons to give if one does not vary."""
    for values, reason in ((x, flat_x), (y, flat_y)):
        if np.ptp(values) <= 1e-12 * np.abs(values).max():
            return Line(points=len(x), problem=reason)
    dx, dy = x - x.mean(), y - y.mean()
    slope = (dx @ dy) / (dx @ dx)
    r2 = min(slope * (dx @ dy) / (dy @ dy), 1.0)
    p = special.betainc((len(x) - 2) / 2, 0.5, 1 - r2) if len(x) > 2 else math.nan
    return Line(points=len(x), slope=slope, bias=y.mean() - slope * x.mean(), r2=r2, p=p)

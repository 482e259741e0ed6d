"""The probit transformation, and the simple linear regression that FedAgree and OFA both fit."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from fedgauge.records import FloatArray, Number, Record


def probit(share: ArrayLike, n: float) -> FloatArray:
    """Return the probit of a proportion of `n` cases, first clipped to [0.5/n, 1 − 0.5/n]."""
    return np.asarray(special.ndtri(np.clip(share, 0.5 / n, 1 - 0.5 / n)))


class Line(Record):
    """A least-squares line, y = slope · x + bias.

    Attributes
    ----------
    points : int
        The number of observations.
    slope, bias : float
        The slope and the intercept.
    r2 : float
        The coefficient of determination.
    p : float
        The two-sided p-value of the t-test for a slope of zero.
    problem : str
        Empty if the line was fitted. Otherwise it gives the reason, and the figures are NaN.
    """

    points: int
    slope: Number = math.nan
    bias: Number = math.nan
    r2: Number = math.nan
    p: Number = math.nan
    problem: str = ""


def fit_line(x: FloatArray, y: FloatArray, *, flat_x: str, flat_y: str) -> Line:
    """Regress `y` on `x` by ordinary least squares.

    Parameters
    ----------
    x, y : ndarray of shape (n_points,)
    flat_x, flat_y : str
        The `problem` to report if `x`, or `y`, is constant.

    Returns
    -------
    Line
    """
    for values, problem in ((x, flat_x), (y, flat_y)):
        if np.ptp(values) <= 1e-12 * np.abs(values).max():
            return Line(points=len(x), problem=problem)

    # scipy.stats.linregress gives the same, but importing scipy.stats slows every command.
    centre = x.mean()
    slope, y_at_centre = np.polyfit(x - centre, y, deg=1)
    r2 = np.corrcoef(x, y)[0, 1] ** 2
    degrees_of_freedom = len(x) - 2
    p = special.betainc(degrees_of_freedom / 2, 0.5, 1 - r2) if degrees_of_freedom else math.nan
    return Line(points=len(x), slope=slope, bias=y_at_centre - slope * centre, r2=r2, p=p)

"""Intervals for a share, from its estimate and variance."""

import math

from scipy import special

from fedgauge.estimators.results import LEVEL, Estimate

Z = float(special.ndtri((1 + LEVEL) / 2))


def share_interval(value: float, variance: float) -> tuple[float, float]:
    """Symmetric on the arcsine scale, so it leans away from 0 and 1 and never passes them."""
    if math.isnan(value) or math.isnan(variance):
        return math.nan, math.nan
    sd = math.sqrt(variance)
    inside = min(max(value, min(sd, 0.5)), max(1 - sd, 0.5))  # at 0 or 1 the scale has no slope
    angle, half = math.asin(math.sqrt(value)), Z * sd / (2 * math.sqrt(inside * (1 - inside)) or 1)
    low, high = max(angle - half, 0), min(angle + half, math.pi / 2)
    return min(math.sin(low) ** 2, value), max(math.sin(high) ** 2, value)


def estimate_with_intervals(metric: str, value: float, here: float, future: float) -> Estimate:
    """A row of `auto`, from its variances on these cases and on future ones."""
    (low, high), (future_low, future_high) = (share_interval(value, v) for v in (here, future))
    bounds = {"low": low, "high": high, "future_low": future_low, "future_high": future_high}
    return Estimate(estimator="auto", metric=metric, estimate=value).model_copy(update=bounds)

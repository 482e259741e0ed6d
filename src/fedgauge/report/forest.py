"""A forest plot: a metric at each site, the pooled value, and the range for a new site."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from fedgauge.metrics.intervals import RANGES
from fedgauge.metrics.meta_analysis import Pooled
from fedgauge.metrics.metric import Metric
from fedgauge.report.charts import tick_label
from fedgauge.report.svg_chart import Axis
from fedgauge.report.templates import environment

_MOST_NAMED = 30  # more sites than this are drawn as thin lines without their names
_USUAL_SHARE = 0.9  # the axis spans this share of the sites' intervals, and the others are cut off


class Line(NamedTuple):
    """One site's value with its interval. An `is_estimated` one was not measured, nor pooled."""

    name: str
    value: float
    low: float
    high: float
    is_estimated: bool = False
    has_failed: bool = False


def forest_plot(
    metric: Metric, sites: Sequence[Line], pooled: Pooled, marks: Sequence[float] = ()
) -> Markup:
    """Draw the plot as a fragment of HTML, whose text keeps its size on any screen.

    `marks` are the values at which to draw a dashed line, such as a minimum.
    """
    sites = sorted((line for line in sites if not math.isnan(line.value)), key=lambda s: -s.value)
    lows, highs = np.nan_to_num(
        [[s.low for s in sites], [s.high for s in sites]], nan=pooled.estimate
    )
    span = [
        pooled.estimate,
        *marks,
        *np.quantile(lows, [1 - _USUAL_SHARE], method="lower"),
        *np.quantile(highs, [_USUAL_SHARE], method="higher"),
    ]
    # With few hospitals the range for a new one can be so wide that it would squash the rest.
    least, most, width = min(span), max(span), max(span) - min(span)
    ends = (pooled.low, pooled.high, pooled.new_site_low, pooled.new_site_high)
    span += [end for end in ends if least - width / 2 < end < most + width / 2]
    axis = Axis.spanning(np.clip(span, *RANGES[metric.scale]).tolist(), tick_label(metric))
    return Markup(
        environment()
        .get_template("forest.html")
        .render(
            metric=metric,
            sites=sites,
            are_named=len(sites) <= _MOST_NAMED,
            pooled=pooled,
            marks=marks,
            axis=axis,
            x=lambda value: min(max(axis.place(value), 0), 100),
        )
    )

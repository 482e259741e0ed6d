"""What the HTML pages share. Every value is escaped, so users' text stays text."""

import math
from collections.abc import Mapping
from datetime import date

import jinja2

from fedgauge.assessment.request import Request
from fedgauge.metrics.definitions import Metric
from fedgauge.metrics.forecasts import FORECAST_METRICS, ForecastMetric
from fedgauge.release.folder import Release
from fedgauge.version import __version__


def fill(name: str, request: Request, release: Release, **values: object) -> str:
    metrics: Mapping[str, Metric | ForecastMetric] = {**request.metrics, **FORECAST_METRICS}
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fedgauge.report", "html"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        shown=lambda metric, value: metrics[metric].format(value),
        name_of=lambda metric: metrics[metric].label[0].upper() + metrics[metric].label[1:],
        meaning=lambda metric: metrics[metric].meaning,
        known=lambda value: not math.isnan(value),
    )
    unit = "patients" if request.card.track == "ehr" else "images"
    shared = {"unit": unit, "version": __version__, "today": date.today().isoformat()}
    return environment.get_template(name).render(
        request=request, release=release, **shared, **values
    )


def round_ticks(values: list[float]) -> list[float]:
    """Three to seven round numbers that span these. The small install has no plotting library."""
    span = max(max(values) - min(values), 0.01)
    power = 10 ** math.floor(math.log10(span / 5))
    step = next(power * k for k in (1, 2, 5, 10) if span / (power * k) <= 5)
    first = math.floor(min(values) / step + 1e-9)
    return [
        round(k * step, 6) for k in range(first, max(math.ceil(max(values) / step), first + 1) + 1)
    ]

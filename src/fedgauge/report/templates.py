"""What the HTML pages share. Every value is escaped, so users' text stays text."""

import math
from datetime import date

import jinja2

from fedgauge.assessment.request import Request
from fedgauge.release.folder import Release
from fedgauge.version import __version__


def fill(name: str, request: Request, release: Release, **values: object) -> str:
    """Render the template of this `name` with `values`, and with what every page shows."""
    metrics = {metric.name: metric for metric in request.outcome.metrics}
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
    return environment.get_template(name).render(
        request=request,
        release=release,
        unit="patients" if request.card.track == "ehr" else "images",
        version=__version__,
        today=date.today().isoformat(),
        **values,
    )

"""What the HTML pages share. Every value is escaped, so users' text stays text."""

import base64
import hashlib
import html
import math
from collections.abc import Sequence
from datetime import date
from importlib import resources

import jinja2
from markupsafe import Markup

from fedgauge.assessment.request import Request
from fedgauge.release.folder import Release
from fedgauge.report import wording
from fedgauge.version import __version__


def fill(name: str, requests: Sequence[Request], release: Release | None, **values: object) -> str:
    """Render the template of this `name` with `values`, and with what every page shows.

    `requests` are those of each model or finding. They share the data, and the first describes it.
    """
    metrics = {metric.name: metric for own in requests for metric in own.outcome.metrics}
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fedgauge.report", "html"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["plain"] = wording.without_flags
    environment.filters["thousands"] = "{:,}".format
    environment.globals.update(
        shown=lambda metric, value: metrics[metric].format(value),
        name_of=lambda metric: metrics[metric].label[0].upper() + metrics[metric].label[1:],
        meaning=lambda metric: metrics[metric].meaning,
        known=lambda value: not math.isnan(value),
        wording=wording,
    )
    script = resources.files("fedgauge.report").joinpath("html/slider.js").read_text("utf-8")
    request = requests[0]
    return environment.get_template(name).render(
        request=request,
        release=release,
        card=release.card if release else request.card,
        place=f"at {request.options.site}" if request.options.site else "here",
        unit="patients" if request.options.per_patient else request.cases.unit,
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
        today=date.today().isoformat(),
        **values,
    )


def framed(page: str) -> str:
    """Put a page in a frame, so that a notebook's styles and the page's do not mix."""
    style = "width: 100%; height: 760px; border: 1px solid #d9dee5; background: white"
    return (
        f'<iframe title="fedgauge report" sandbox="allow-scripts" style="{style}" '
        f'srcdoc="{html.escape(page)}"></iframe>'
    )

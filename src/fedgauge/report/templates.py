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

from fedgauge.assessment.followed_plan import followed_plan
from fedgauge.assessment.task import Task
from fedgauge.messages import stated_threshold
from fedgauge.plans.writing import as_yaml
from fedgauge.records import fingerprint_arrays
from fedgauge.report import digits, wording
from fedgauge.version import __version__


def environment() -> jinja2.Environment:
    """The templates, with the filters and values that all of them may use."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("fedgauge.report", "html"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["plain"] = wording.without_flags
    pages.filters["said"] = wording.for_a_clinician
    pages.filters["threshold"] = stated_threshold
    pages.filters["thousands"] = "{:,}".format
    pages.filters["percentage"] = digits.percentage
    pages.filters["capitalised"] = wording.capitalised
    pages.globals.update(
        figure=digits.figure,
        known=lambda value: not math.isnan(value),
        wording=wording,
        version=__version__,
        today=date.today().isoformat(),
    )
    return pages


def script(name: str) -> Markup:
    """The code in one of the pages' own script files."""
    return Markup(resources.files("fedgauge.report").joinpath("html", name).read_text("utf-8"))


def script_hash(name: str) -> str:
    """The hash by which a page's content security policy allows this script, and no other."""
    return base64.b64encode(hashlib.sha256(script(name).encode()).digest()).decode()


def fill(name: str, tasks: Sequence[Task], **values: object) -> str:
    """Render the template of this `name` with `values`, and with what every page shows.

    `tasks` are those of each model or finding. They share the data, and the first describes it.
    """
    metrics = {metric.name: metric for task in tasks for metric in task.outcome.metrics}
    pages = environment()
    pages.globals.update(
        shown=lambda metric, value: digits.figure(metrics[metric], value),
        name_of=lambda metric: wording.capitalised(metrics[metric].label),
        meaning=lambda metric: metrics[metric].meaning,
    )
    task = tasks[0]
    release = task.release
    return pages.get_template(name).render(
        task=task,
        release=release,
        card=release.card if release else task.card,
        place=f"at {task.plan.site}" if task.plan.site else "here",
        unit=task.unit,
        fingerprint=_fingerprint(tasks),
        script=script("slider.js"),
        script_hash=script_hash("slider.js"),
        plan=as_yaml(followed_plan(tasks)),
        how_often=wording.how_often(task.plan.confidence),
        **values,
    )


def _fingerprint(tasks: Sequence[Task]) -> str:
    """It changes with any model's inputs or scores, and with the outcomes."""
    arrays = {}
    for number, task in enumerate(tasks):
        arrays[f"{number} values"] = task.cases.values.T
        arrays |= {f"{number} {name}": values for name, values in task.labels.arrays.items()}
    return fingerprint_arrays(arrays)[:12]


def framed(page: str) -> str:
    """Put a page in a frame, so that a notebook's styles and the page's do not mix."""
    style = "width: 100%; height: 760px; border: 1px solid #d9dee5; background: white"
    return (
        f'<iframe title="fedgauge report" sandbox="allow-scripts" style="{style}" '
        f'srcdoc="{html.escape(page)}"></iframe>'
    )

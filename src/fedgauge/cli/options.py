"""Arguments and flags that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def together(*decorators: Decorator) -> Decorator:
    """Several flags as one."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def text(flag: str, metavar: str, explanation: str, **more: Any) -> Decorator:
    """A flag that takes a value. `more` are keywords of `click.option`."""
    return click.option(flag, metavar=metavar, help=explanation, show_default=True, **more)


# DATA stays text, since it may be a database's URL.
release_and_data = together(click.argument("release", type=PATH), click.argument("data"))
style = click.option(
    "--format",
    "style",
    type=click.Choice(["table", "csv", "json"]),
    default="table",
    help="How to print the results.",
)
class_prior = text("--class-prior", "PRIOR", "The site's class mix: P0,P1,... or NAME=P,...")
prevalence = text("--prevalence", "P", "The share of patients with the outcome.", type=float)
minimum = text(
    "--minimum",
    "METRIC=VALUE",
    "What the model must reach, such as auc=0.7 or oe_ratio=0.8..1.25. May be repeated.",
    multiple=True,
)
threshold = text(
    "--threshold",
    "T",
    "Flag at this risk, or at this score in its own units. For one of several models or findings, "
    "write NAME=T.",
    multiple=True,
)
score_column = text("--score-column", "NAME", "The export's name for the score, or its prefix.")
score_columns = text(
    "--score-column",
    "NAME",
    "A model's score, or the prefix of its scores. Repeat it for several models.  [default: score]",
    multiple=True,
)
per_patient = click.option(
    "--per-patient",
    type=click.Choice(["first", "last", "max", "mean"], case_sensitive=False),
    help="Judge one score for each patient. First and last go by the order of the rows.",
)
horizon = text("--horizon", "T", "For time to event, the time that the score predicts.", type=float)
follow_up = together(
    horizon,
    text("--time-column", "NAME", "With a horizon, the follow-up time.  [default: time]"),
    text(
        "--event-column",
        "NAME",
        "With a horizon, 1 for the event and 0 if censored.  [default: event]",
    ),
)
group_by = text(
    "--group-by",
    "COLUMN",
    "Assess each group too; bands as age:50,65. May be repeated.",
    multiple=True,
)
report = text("--report", "FILE.html", "Write the report.", type=PATH)
site_name = text("--site", "NAME", "The site's name, for the report.")
accept = text("--accept", "CHECK", "Overrule a data check: KIND or KIND:COLUMN.", multiple=True)
force = click.option("--force", is_flag=True, help="Replace what this command did not write.")
output = click.option(
    "-o", "--output", type=PATH, help="Write to this file, not to standard output."
)
site = text(
    "--site", "NAME", "The site's name. What the release learnt from its labels is left out."
)
reading = together(
    text("--id-column", "NAME", "The column that names the patient. It may repeat."),
    text("--encoding", "NAME", "The table's encoding, such as cp1250."),
    text("--sheet", "NAME", "The sheet to read of a workbook."),
    text("--query", "SQL", "Select the rows from a database. DATA is then an SQLAlchemy URL."),
)
positive_class = text("--positive-class", "NAME", "Of two classes, the disease.")
images = together(
    text("--network", "MODULE:FUNCTION", "Allow the release's own network."),
    positive_class,
)
outcome_labels = together(
    text("--positive-label", "VALUE", "Means that the outcome occurred.", multiple=True),
    text(
        "--negative-label", "VALUE", "Means that it did not. Each may be repeated.", multiple=True
    ),
)
audit = together(
    click.option("--labels", type=PATH, help="The sheet from fedgauge sample, filled in."),
    click.option(
        "--labels-are-random", is_flag=True, help="Accept labels that fedgauge did not draw."
    ),
)
labels = together(
    text("--label-column", "NAME", "The column of outcomes, or its prefix."), outcome_labels, audit
)
periods = together(
    click.option(
        "--period",
        type=click.Choice(["week", "month", "quarter"], case_sensitive=False),
        default="month",
        show_default=True,
    ),
    text("--date-format", "FORMAT", "Such as %d/%m/%Y, where day and month are ambiguous."),
)
assessing = together(
    release_and_data,
    class_prior,
    prevalence,
    minimum,
    threshold,
    per_patient,
    labels,
    follow_up,
    group_by,
    reading,
    score_column,
    site,
    images,
    accept,
    report,
    force,
    style,
)

"""estimate, assess, sample and predict: the commands that need no project."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    import pandas as pd

    from fedgauge.api.site import SiteData

_PATH = click.Path(path_type=Path)
_release = click.argument("release", type=_PATH)
_data = click.argument("data", type=_PATH)
_format = click.option(
    "--format",
    "style",
    type=click.Choice(["table", "csv", "json"]),
    default="table",
    help="How to print the results.",
)
_prior = click.option(
    "--class-prior", metavar="PRIOR", help="The site's class mix: P0,P1,... or NAME=P,..."
)
_id = click.option("--id-column", metavar="NAME", help="The column that identifies a case.")
_threshold = click.option(
    "--threshold", type=float, metavar="RISK", help="Flag at this risk, not the release's."
)
_network = click.option(
    "--network", metavar="MODULE:FUNCTION", help="Allow the release's own network."
)
_site = click.option(
    "--site",
    metavar="NAME",
    help="The site's name. What the release learnt from its labels is left out.",
)
_encoding = click.option("--encoding", metavar="NAME", help="The table's encoding, such as cp1250.")
_sheet = click.option("--sheet", metavar="NAME", help="The sheet to read of a workbook.")
_positive = click.option("--positive-class", metavar="NAME", help="Of two classes, the disease.")
_accept = click.option(
    "--accept", multiple=True, metavar="CHECK", help="Overrule a data check: KIND or KIND:COLUMN."
)
_force = click.option(
    "--force", is_flag=True, help="Replace a file that this command did not write."
)
_output = click.option(
    "-o", "--output", type=_PATH, help="Write to this file, not to standard output."
)


@click.command()
@click.argument("predictions", type=_PATH)
@_prior
@_format
def estimate(predictions: Path, class_prior: str | None, style: str) -> None:
    """Run every estimator on a predictions file (.npz)."""
    from fedgauge.api import estimation
    from fedgauge.records import to_json
    from fedgauge.report import text

    results = estimation.estimate(predictions, class_prior=class_prior)
    if style == "csv":
        _emit(results, None)
    else:
        click.echo(to_json(text.records(results)) if style == "json" else text.as_table(results))


@click.command()
@_release
@_data
@_prior
@click.option(
    "--prevalence", type=float, metavar="P", help="The share of patients with the outcome."
)
@click.option(
    "--minimum",
    multiple=True,
    metavar="METRIC=VALUE",
    help="What the model must reach, such as auc=0.7. May be repeated.",
)
@_threshold
@click.option("--label-column", metavar="NAME", help="The column of outcomes, where there are any.")
@click.option("--labels", type=_PATH, help="The sheet from fedgauge sample, filled in.")
@click.option("--labels-are-random", is_flag=True, help="Accept labels that fedgauge did not draw.")
@_id
@click.option(
    "--group-by",
    multiple=True,
    metavar="COLUMN",
    help="Assess each group too; dates by month. May be repeated.",
)
@_site
@_network
@_encoding
@_sheet
@click.option("--report", type=_PATH, metavar="FILE.html", help="Write the report for a board.")
@_positive
@_accept
@_force
@_format
def assess(style: str, minimum: tuple[str, ...], **options: Any) -> None:
    """Judge whether a release's model suits a site's cases."""
    from fedgauge.api import assessment
    from fedgauge.records import to_json
    from fedgauge.report import text

    found = assessment.assess(minimum=minimum or None, **options)
    if style == "json":
        parts = {"verdict": found.verdict, "reasons": found.reasons, "checks": found.checks}
        more = {name: getattr(found, name) for name in ("reason_codes", "groups", "positive_class")}
        click.echo(to_json(parts | {"estimates": text.records(found.estimates)} | more))
        return
    lines = [f"Verdict: {found.verdict}", *map(text.bullet, found.reasons)]
    if kinds := dict.fromkeys(c["kind"] for c in found.checks if c["severity"] == "problem"):
        flags = " ".join(f"--accept {kind}" for kind in kinds)
        lines.append(text.bullet(f"If the data are right as they are, add {flags}."))
    if found.groups:
        lines += ["", "Groups:", *(text.bullet(f"{g}: {v}") for g, v in found.groups.items())]
    if others := [
        f"{c['severity']}: {c['message']}" for c in found.checks if c["severity"] != "problem"
    ]:
        lines += ["", "Data checks:", *map(text.bullet, others)]
    click.echo("\n".join(lines), err=style == "csv")
    if style == "csv":
        _emit(found.estimates, None)
    else:
        click.echo(
            "\n" + text.as_table(text.main_rows(found.estimates[found.estimates.model == "global"]))
        )


@click.command()
@_release
@_data
@click.option(
    "-n", "count", type=int, default=100, show_default=True, help="How many cases to draw."
)
@_id
@_site
@_network
@_encoding
@_sheet
@_positive
@_output
@_force
def sample(
    release: Path, data: Path, count: int, output: Path | None, force: bool, **options: Any
) -> None:
    """Draw the cases to label, as a sheet to fill in."""
    from fedgauge.assessment.audit_sample import sheet
    from fedgauge.store.overwriting import require_replaceable

    if output is not None:
        require_replaceable(output, lambda path: False, force, [release, data])
    cases = _open(release, data, options).cases
    if count > len(cases):
        click.echo(f"There are only {len(cases)} cases, so all are listed.", err=True)
    _emit(sheet(cases, count), output)


@click.command()
@_release
@_data
@_threshold
@_id
@_site
@_network
@_encoding
@_sheet
@_positive
@_accept
@_output
@_force
def predict(
    release: Path,
    data: Path,
    accept: tuple[str, ...],
    output: Path | None,
    force: bool,
    **options: Any,
) -> None:
    """Give each case's risk and decision, or its class."""
    from fedgauge.assessment.checks.site import checks_by_group
    from fedgauge.store.overwriting import is_predicted, require_replaceable

    if output is not None:
        require_replaceable(output, is_predicted, force, [release, data])
    opened = _open(release, data, options)
    for check in checks_by_group(opened.checks(), {}, accept):
        if check.severity == "problem":
            click.echo(f"Warning: do not rely on these predictions. {check.message}", err=True)
    cases, predictions = opened.cases, opened.predictor.predictions(opened.cases)
    predictions.insert(0, cases.id_name, cases.ids.to_numpy(), allow_duplicates=True)
    _emit(predictions, output)


def _open(release: Path, data: Path, options: dict[str, Any]) -> SiteData:
    from fedgauge.api.site import SiteData
    from fedgauge.assessment.options import Options
    from fedgauge.report.text import printable

    opened = SiteData.open(release, data, Options(**options, read_labels=False))
    for entry in opened.cases.account:
        click.echo(printable(entry.text), err=True)
    if opened.release.card.track == "images" and (positive := opened.cases.positive):
        click.echo(
            printable(f'The positive class, for which a label of 1 stands, is "{positive}".'),
            err=True,
        )
    return opened


def _emit(table: pd.DataFrame, output: Path | None) -> None:
    from fedgauge.store.spreadsheets import to_csv, write_csv

    if output is None:
        click.echo(to_csv(table).encode(), nl=False)
    else:
        write_csv(output, table)


COMMANDS = (estimate, assess, sample, predict)

"""estimate, assess, sample and predict: the commands that need no project."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fedgauge.cli import options

if TYPE_CHECKING:
    import pandas as pd

    from fedgauge.api.site import SiteData


@click.command()
@click.argument("predictions", type=options.PATH)
@options.class_prior
@options.text("--threshold", "RISK", "Of two classes, flag at this probability.", type=float)
@options.positive_class
@options.style
def estimate(predictions: Path, style: str, **given: Any) -> None:
    """Run every estimator on a predictions file (.npz)."""
    from fedgauge.api import estimation
    from fedgauge.records import to_json
    from fedgauge.report import text

    results = estimation.estimate(predictions, **given)
    if style == "csv":
        _emit(results, None)
    else:
        click.echo(to_json(text.records(results)) if style == "json" else text.as_table(results))


@click.command()
@options.assessing
def assess(style: str, minimum: tuple[str, ...], **given: Any) -> None:
    """Judge whether a release's model suits a site's cases."""
    from fedgauge.api import assessment
    from fedgauge.records import to_json
    from fedgauge.report import text

    found = assessment.assess(minimum=minimum or None, **given)
    if style == "json":
        parts = {"verdict": found.verdict, "reasons": found.reasons, "checks": found.checks}
        more = {
            name: getattr(found, name)
            for name in ("reason_codes", "groups", "gaps", "positive_class")
        }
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
@options.release_and_data
@click.option("-n", "count", default=100, show_default=True, help="How many patients to draw.")
@options.text("--date-column", "NAME", "Draw that many from each period of this date.")
@options.periods
@options.text(
    "--keep", "SHEET", "An earlier sheet, whose cases and labels stay.", type=options.PATH
)
@options.reading
@options.score_column
@options.site
@options.images
@options.output
@options.force
def sample(
    release: Path,
    data: str,
    count: int,
    date_column: str | None,
    date_format: str | None,
    period: str,
    keep: Path | None,
    output: Path | None,
    force: bool,
    **given: Any,
) -> None:
    """Draw the cases to label, as a sheet to fill in."""
    from fedgauge.api.sampling import sheet_for
    from fedgauge.store.overwriting import require_replaceable

    if output is not None:
        require_replaceable(output, lambda path: False, force, [release, data, keep])
    opened = _open(release, data, given)
    patients = opened.cases.ids.nunique()
    if count > patients and not date_column:
        click.echo(f"There are only {patients} cases, so all are listed.", err=True)
    _emit(sheet_for(opened, count, date_column, date_format, period, keep), output)


@click.command()
@options.release_and_data
@options.threshold
@options.reading
@options.score_column
@options.site
@options.images
@options.accept
@options.output
@options.force
def predict(
    release: Path,
    data: str,
    output: Path | None,
    force: bool,
    **given: Any,
) -> None:
    """Give each case's risk and decision, or its class."""
    from fedgauge.api.prediction import predictions_of
    from fedgauge.report.text import printable
    from fedgauge.store.overwriting import is_predicted, require_replaceable

    if output is not None:
        require_replaceable(output, is_predicted, force, [release, data])
    predictions, warnings = predictions_of(_open(release, data, given))
    for warning in warnings:
        click.echo(printable(f"Warning: {warning[0].lower()}{warning[1:]}"), err=True)
    _emit(predictions, output)


def _open(release: Path, data: str, given: dict[str, Any]) -> SiteData:
    from fedgauge.api.site import SiteData
    from fedgauge.assessment.options import Options
    from fedgauge.report.text import printable

    opened = SiteData.open(release, data, Options(**given, read_labels=False))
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

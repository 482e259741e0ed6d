"""assess, validate and estimate: the commands that give a verdict."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fedgauge.cli import options

if TYPE_CHECKING:
    import pandas as pd

    from fedgauge.api.assessment import Assessment


@click.command()
@options.assessing
def assess(style: str, minimum: tuple[str, ...], **given: Any) -> None:
    """Judge whether a release's model suits a site's cases.

    RELEASE is the release's folder. DATA is a table of patients, a folder of images, or a table
    that lists images.
    """
    from fedgauge.api import assessment

    _show(assessment.assess(minimum=minimum or None, **given), style)


@click.command()
@click.argument("data")
@options.score_columns
@options.minimum
@options.threshold
@options.per_patient
@options.labels
@options.positive_class
@options.follow_up
@options.group_by
@options.reading
@options.site_name
@options.accept
@options.report
@options.force
@options.style
def validate(style: str, minimum: tuple[str, ...], **given: Any) -> None:
    """Judge and compare models by their scores and outcomes.

    DATA is a table with each model's scores. It needs no release.
    """
    from fedgauge.api import validation

    _show(validation.validate(minimum=minimum or None, **given), style)


@click.command()
@click.argument("predictions", type=options.PATH)
@options.class_prior
@options.text("--threshold", "RISK", "Of two classes, flag at this probability.", type=float)
@options.positive_class
@options.minimum
@options.audit
@options.site_name
@options.report
@options.force
@options.style
def estimate(predictions: Path, style: str, minimum: tuple[str, ...], **given: Any) -> None:
    """Run every estimator on a predictions file (.npz).

    With --minimum, --labels or --report it also gives a verdict.
    """
    from fedgauge.api import estimation
    from fedgauge.records import to_json
    from fedgauge.report import text

    results = estimation.estimate(predictions, minimum=minimum or None, **given)
    found = results.attrs
    wants_verdict = bool(minimum or given["labels"] or given["report"])
    if style == "json":
        rows = text.records(results)
        click.echo(to_json(found | {"estimates": rows} if wants_verdict else rows))
        return
    if wants_verdict:
        verdict = text.verdict(found["verdict"], found["reasons"], found["checks"])
        click.echo(verdict + "\n", err=style == "csv")
    if style == "csv":
        emit(results, None)
    else:
        click.echo(text.as_table(text.main_models_rows(results) if wants_verdict else results))


def _show(found: Assessment, style: str) -> None:
    from fedgauge.records import to_json
    from fedgauge.report import text

    if style == "json":
        parts = {"verdict": found.verdict, "reasons": found.reasons, "checks": found.checks}
        parts["estimates"] = text.records(found.estimates)
        more = ("reason_codes", "groups", "gaps", "positive_class", "verdicts", "thresholds")
        click.echo(to_json(parts | {name: getattr(found, name) for name in (*more, "differences")}))
        return
    verdicts = found.verdicts if len(found.verdicts) > 1 else {}
    summary = text.verdict(found.verdict, found.reasons, found.checks, verdicts, found.groups)
    click.echo(summary, err=style == "csv")
    if style == "csv":
        emit(found.estimates, None)
        return
    click.echo("\n" + text.as_table(text.main_models_rows(found.estimates, list(found.verdicts))))
    if found.differences:
        click.echo("\n" + text.differences(found.differences))


def emit(table: pd.DataFrame, output: Path | None) -> None:
    """Write a table as CSV, to the file `output` or else to standard output."""
    from fedgauge.store.spreadsheets import to_csv, write_csv

    if output is None:
        click.echo(to_csv(table).encode(), nl=False)
    else:
        write_csv(output, table)


COMMANDS = (assess, validate, estimate)

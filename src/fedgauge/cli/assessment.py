"""assess, validate and estimate: the commands that give a verdict."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fedgauge.cli import options

if TYPE_CHECKING:
    import pandas as pd

    from fedgauge.api.assessment import Assessment
    from fedgauge.api.pooling import Network

_JSON_KEYS = (
    *("verdict", "scorecard", "reasons", "reason_codes", "account", "checks", "groups", "gaps"),
    *("positive_class", "verdicts", "thresholds", "differences", "plan"),
)
_NETWORK_KEYS = (
    *("verdict", "scorecard", "reasons", "reason_codes", "sites", "pooled", "pooled_groups"),
    *("verdicts", "checks", "plan"),
)


@click.command()
@options.release_and_data
@options.of_plan("assess")
@options.style
def assess(style: str, **given: Any) -> None:
    """Judge whether a release's model suits a site's cases.

    RELEASE is the release's folder. DATA is a table of patients, a folder of images, or a table
    that lists images.
    """
    from fedgauge.api import assessment

    show(assessment.assess(**given), style)


@click.command()
@click.argument("data")
@options.of_plan("validate")
@options.style
def validate(style: str, **given: Any) -> None:
    """Judge and compare models by their scores and outcomes.

    DATA is a table with each model's scores. It needs no release.
    """
    from fedgauge.api import validation

    show(validation.validate(**given), style)


@click.command()
@click.argument("predictions", type=options.PATH)
@options.of_plan("estimate")
@options.style
def estimate(predictions: Path, style: str, **given: Any) -> None:
    """Run every estimator on a predictions file (.npz).

    With --minimum, --labels, --report or --plan it also gives a verdict.
    """
    from fedgauge.api import estimation
    from fedgauge.records import to_json
    from fedgauge.report import text

    results = estimation.estimate(predictions, **given)
    found = results.attrs
    wants_verdict = any(given[name] for name in ("minimum", "labels", "report", "plan"))
    if style == "json":
        rows = text.records(results)
        click.echo(to_json(found | {"estimates": rows} if wants_verdict else rows))
        return
    if wants_verdict:
        verdict = text.verdict(
            found["verdict"], found["scorecard"], found["reasons"], found["checks"]
        )
        click.echo(verdict + "\n", err=style == "csv")
    if style == "csv":
        emit(results)
    elif style == "table" or not wants_verdict:
        shown = text.main_models_rows(results) if wants_verdict else results
        click.echo(text.as_table(shown, found["plan"]["confidence"]))


def show(found: Assessment | Network, style: str) -> None:
    """Print a result in the `style` of --format."""
    from fedgauge.api.pooling import Network
    from fedgauge.records import to_json
    from fedgauge.report import network_text, text

    if style == "json":
        keys = _NETWORK_KEYS if isinstance(found, Network) else _JSON_KEYS
        parts = {name: getattr(found, name) for name in keys}
        click.echo(to_json(parts | {"estimates": text.records(found.estimates)}))
        return
    verdicts = found.verdicts if len(found.verdicts) > 1 else {}
    checks = [
        c | {"message": f"{c['site']}: {c['message']}"} if c.get("site") else c
        for c in found.checks
    ]
    summary = text.verdict(found.verdict, found.scorecard, found.reasons, checks, verdicts)
    if isinstance(found, Network):
        summary += network_text.tables(
            found.sites, found.pooled, found.plan["outcome_type"], in_full=style == "table"
        )
    click.echo(summary, err=style == "csv")
    if style == "csv":
        emit(found.with_pooled_rows() if isinstance(found, Network) else found.estimates)
    elif style == "summary":
        click.echo("\nFor every figure, add --format table or --report FILE.html.")
    if style != "table":
        return
    shown = text.main_models_rows(found.estimates, list(found.verdicts))
    click.echo("\n" + text.as_table(shown, found.plan["confidence"]))
    if not isinstance(found, Network) and found.differences:
        click.echo("\n" + text.differences(found.differences))


def emit(table: pd.DataFrame) -> None:
    """Print a table as CSV."""
    from fedgauge.store.spreadsheets import to_csv

    click.echo(to_csv(table).encode(), nl=False)


COMMANDS = (assess, validate, estimate)

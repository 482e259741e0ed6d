"""release and recalibrate: the commands that write a release."""

from typing import Any

import click

from fedgauge.cli import options

_folder = click.option("-o", "--output", type=options.PATH, required=True, help="The new release.")


@click.command()
@click.argument("validation")
@_folder
@options.text(
    "--score-column", "NAME", "A risk, or any number that rises with it.", default="score"
)
@options.text("--label-column", "NAME", "The outcome: 1 or 0.", default="label")
@options.outcome_labels
@options.text("--site-column", "NAME", "Each patient's site, to learn how results vary.")
@options.text("--threshold", "T", "Flag at this score.", type=float)
@options.minimum
@options.text("--intended-use", "TEXT", "The decision that the model is meant to support.")
@options.text("--outcome", "TEXT", "What it predicts.")
@options.text("--time-horizon", "TEXT", "By when.")
@options.text("--population", "TEXT", "For whom.")
@options.text("--contact", "TEXT", "Whom to ask about it.")
@options.text("--min-cell", "N", "The fewest patients behind any stored figure.", default=10)
@click.option("--simulated", is_flag=True, help="Mark the release as made from simulated data.")
@options.reading
@options.accept
@options.force
def release(minimum: tuple[str, ...], **given: Any) -> None:
    """Make a release of any model, from a table of its scores and the outcomes."""
    from fedgauge.api.releases import make_release
    from fedgauge.release.folder import Release
    from fedgauge.report.text import printable

    path = make_release(minimum=minimum or None, **given)
    card = Release.open(path).card
    found = f"AUC {card.sites[0].measured['auc']:.3f} on {card.sites[0].n:,} patients"
    click.echo(printable(f"Wrote {path}: {found}, flagged at a score of {card.score_threshold:g}."))


@click.command()
@options.release_and_data
@_folder
@options.labels
@options.prevalence
@click.option("--level-only", is_flag=True, help="Keep the slope as it is.")
@options.reading
@options.score_column
@options.site
@options.accept
@options.force
def recalibrate(**given: Any) -> None:
    """Write a new release, with its risks fitted to a site's labels or prevalence."""
    from fedgauge.api import recalibration
    from fedgauge.release.folder import Release
    from fedgauge.report.text import printable

    path = recalibration.recalibrate(**given)
    click.echo(printable(f"Wrote {path}. {Release.open(path).card.recalibration}"))


COMMANDS = (release, recalibrate)

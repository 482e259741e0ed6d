"""release and recalibrate: the commands that write a release."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from fedgauge.cli import options

if TYPE_CHECKING:
    from fedgauge.release.model_card import ModelCard

_folder = click.option("-o", "--output", type=options.PATH, required=True, help="The new release.")


@click.command()
@click.argument("validation")
@_folder
@options.text(
    "--score-column", "NAME", "A risk, any number that rises with it, or a prefix.", default="score"
)
@options.text("--label-column", "NAME", "The outcome, or a prefix.", default="label")
@options.outcome_labels
@options.text("--site-column", "NAME", "Each patient's site, to learn how results vary.")
@options.threshold
@options.minimum
@options.positive_class
@options.per_patient
@options.follow_up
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
    written = Release.open(path)
    lines = [f"Wrote {path}: {_in_brief(written.card)}."]
    if written.card.findings:
        lines = [f"Wrote {path}."]
        lines += [f"- {name}: {_in_brief(own.card)}." for name, own in written.findings().items()]
    click.echo(printable("\n".join(lines)))


def _in_brief(card: ModelCard) -> str:
    if not card.sites:
        return card.model
    validation = card.sites[0]
    name = "auc" if "auc" in card.minimum or "accuracy" not in validation.measured else "accuracy"
    text = (
        f"{name.replace('auc', 'AUC')} {validation.measured[name]:.3f} on {validation.n:,} patients"
    )
    threshold = card.threshold if card.score_threshold is None else card.score_threshold
    return text if threshold is None else f"{text}, flagged at a score of {threshold:g}"


@click.command()
@options.release_and_data
@_folder
@options.labels
@options.follow_up
@options.per_patient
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

"""release and recalibrate: the commands that write a release."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from fedgauge.cli import options
from fedgauge.messages import stated_threshold

if TYPE_CHECKING:
    from fedgauge.release.model_card import ModelCard

_folder = click.option("-o", "--output", type=options.PATH, required=True, help="The new release.")


@click.command()
@click.argument("validation")
@_folder
@options.of_plan("release")
def release(**given: Any) -> None:
    """Make a release of any model, from a table of its scores and the outcomes."""
    from fedgauge.api.releases import make_release
    from fedgauge.release.folder import Release
    from fedgauge.release.known_sites import WITH_NOISE
    from fedgauge.report.text import printable

    path = make_release(**given)
    written = Release.open(path)
    lines = [f"Wrote {path}: {_in_brief(written.card)}."]
    if written.card.findings:
        lines = [f"Wrote {path}."]
        lines += [f"- {name}: {_in_brief(part.card)}." for name, part in written.findings().items()]
    if WITH_NOISE in written.card.cautions:
        lines.append("Its figures carry noise that hides each patient, so they are not exact.")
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
    if threshold is None:
        return text
    return f"{text}, flagged at a score of {stated_threshold(threshold)}"


@click.command()
@options.release_and_data
@_folder
@options.of_plan("recalibrate")
def recalibrate(**given: Any) -> None:
    """Write a new release, with its risks fitted to a site's labels or prevalence."""
    from fedgauge.api import recalibration
    from fedgauge.release.folder import Release
    from fedgauge.report.text import printable

    path = recalibration.recalibrate(**given)
    click.echo(printable(f"Wrote {path}. {Release.open(path).card.recalibration}"))


COMMANDS = (release, recalibrate)

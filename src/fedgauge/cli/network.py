"""summarise and pool: the commands for a network of hospitals."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from fedgauge.cli import options
from fedgauge.cli.assessment import show
from fedgauge.cli.cases import release_and_data, sources


@click.command()
@sources
@click.option("-o", "--output", type=options.PATH, required=True, help="The summary, FILE.json.")
@options.of_plan("summarise")
def summarise(sources: tuple[str, ...], **given: Any) -> None:
    """Write a small file of this hospital's results, for its network.

    The file holds no rows. The command says what it does hold, for whoever must approve it.
    """
    from fedgauge.api import summaries
    from fedgauge.report.network_text import contents_in_words

    path = summaries.summarise(*release_and_data(sources), **given)
    click.echo(contents_in_words(str(path), summaries.read_summary(path)))


@click.command()
@click.argument("summaries", nargs=-1, required=True, type=options.PATH, metavar="FILE.json...")
@click.option("--release", type=options.PATH, help="The release that the hospitals used.")
@click.option("-o", "--output", type=options.PATH, help="A new release, which knows them as sites.")
@options.of_plan("pool")
@options.style
def pool(summaries: tuple[Path, ...], style: str, **given: Any) -> None:
    """Combine the hospitals' summaries into one result."""
    from fedgauge.api import pooling
    from fedgauge.release.folder import Release
    from fedgauge.report.text import printable

    show(pooling.pool(summaries, **given), style)
    if path := given["output"]:
        written = Release.open(path)
        cards = [each.card for each in written.findings().values()] or [written.card]
        n_known = min(sum(not site.federated for site in card.sites) for card in cards)
        click.echo(printable(f"Wrote {path}. Its known sites: {n_known}."), err=True)


COMMANDS = (summarise, pool)

"""plan, sample, label and predict: the commands that work on cases, and give no verdict."""

from typing import Any

import click

from fedgauge.cli import options
from fedgauge.cli.assessment import emit

sources = click.argument("sources", nargs=-1, required=True, metavar="[RELEASE] DATA")


def release_and_data(sources: tuple[str, ...]) -> tuple[str | None, str]:
    if len(sources) > 2:
        raise click.UsageError("Give the data, after the release if there is one.")
    return (None, sources[0]) if len(sources) == 1 else (sources[0], sources[1])


@click.command()
@sources
@options.of_plan("sample")
@options.output
def sample(sources: tuple[str, ...], **given: Any) -> None:
    """Draw the patients to label, as a sheet to fill in.

    Give the minimums and the threshold that the model will be judged by, so that the draw can
    favour the patients who decide them.
    """
    from fedgauge.api import sampling
    from fedgauge.assessment.audit.sheet_file import SheetFile

    lines = sampling.sample(*release_and_data(sources), **given)
    if given["output"] is None:
        click.echo(SheetFile(lines, lines.attrs["titles"]).to_csv().encode(), nl=False)


@click.command()
@sources
@click.option("-o", "--output", type=options.PATH, required=True, help="The sheet, new or begun.")
@click.option("--port", type=int, default=0, help="The page's port.  [default: any free one]")
@click.option("--browser/--no-browser", default=True, help="Whether to open the page.")
@options.of_plan("label")
def label(sources: tuple[str, ...], **given: Any) -> None:
    """Label the drawn cases in a browser, on this machine.

    The page shows each case's id and images, and only the columns that --show or --hide chooses.
    Every answer is saved in the sheet at once. Run the same command again to go on.
    """
    from fedgauge.api import labelling

    def announce(address: str) -> None:
        click.echo(f"Open this address, and press Ctrl+C here when you have finished:\n{address}")

    labelling.label(*release_and_data(sources), announce=announce, **given)


@click.command()
@options.release_and_data
@options.of_plan("predict")
@options.output
def predict(**given: Any) -> None:
    """Give each case's risk and decision, or its class."""
    from fedgauge.api import prediction

    predictions = prediction.predict(**given)
    if given["output"] is None:
        emit(predictions)


@click.command()
@click.argument("data")
@options.of_plan("plan")
@options.output
def plan(**given: Any) -> None:
    """Look at a table, and draft a plan for a person to check.

    A plan says what the columns mean and what the model must reach. Give it to the other commands
    with --plan.
    """
    from fedgauge.api import planning

    text = planning.plan(**given)
    if given["output"] is None:
        click.echo(text.encode(), nl=False)
    else:
        click.echo(f"Wrote {given['output']}. Check every line of it before you use it.", err=True)


COMMANDS = (sample, label, predict, plan)

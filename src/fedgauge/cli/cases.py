"""sample, label and predict: the commands that work case by case."""

from pathlib import Path
from typing import Any

import click

from fedgauge.cli import options
from fedgauge.cli.assessment import emit

_sources = click.argument("sources", nargs=-1, required=True, metavar="[RELEASE] DATA")
_design = options.together(
    options.minimum,
    options.threshold,
    click.option("--uniform", is_flag=True, help="Give every patient the same chance."),
    options.per_patient,
    options.score_columns,
)


def _release_and_data(sources: tuple[str, ...]) -> tuple[str | None, str]:
    if len(sources) > 2:
        raise click.UsageError("Give the data, after the release if there is one.")
    return (None, sources[0]) if len(sources) == 1 else (sources[0], sources[1])


@click.command()
@_sources
@click.option("-n", default=100, show_default=True, help="How many patients to draw.")
@_design
@options.text("--date-column", "NAME", "Draw that many from each period of this date.")
@options.periods
@options.text("--keep", "SHEET", "An earlier sheet, whose cells all stay.", type=options.PATH)
@options.horizon
@options.reading
@options.site
@options.images
@options.output
@options.force
def sample(sources: tuple[str, ...], minimum: tuple[str, ...], **given: Any) -> None:
    """Draw the patients to label, as a sheet to fill in.

    Give the minimums and the threshold that the model will be judged by, so that the draw can
    favour the patients who decide them.
    """
    from fedgauge.api import sampling
    from fedgauge.assessment.sheet_file import SheetFile

    lines = sampling.sample(*_release_and_data(sources), minimum=minimum or None, **given)
    if given["output"] is None:
        click.echo(SheetFile(lines, lines.attrs["titles"]).to_csv().encode(), nl=False)


@click.command()
@_sources
@click.option("-o", "--output", type=options.PATH, required=True, help="The sheet, new or begun.")
@click.option("-n", type=int, help="How many patients to draw.  [default: 100, or the sheet's]")
@click.option("--port", type=int, default=0, help="The page's port.  [default: any free one]")
@click.option("--browser/--no-browser", default=True, help="Whether to open the page.")
@_design
@options.reading
@options.site
@options.images
@options.accept
def label(sources: tuple[str, ...], minimum: tuple[str, ...], **given: Any) -> None:
    """Label the drawn cases in a browser, on this machine.

    Every answer is saved in the sheet at once. Run the same command again to go on.
    """
    from fedgauge.api import labelling

    def announce(address: str) -> None:
        click.echo(f"Open this address, and press Ctrl+C here when you have finished:\n{address}")

    labelling.label(
        *_release_and_data(sources), minimum=minimum or None, announce=announce, **given
    )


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
def predict(release: Path, data: str, output: Path | None, force: bool, **given: Any) -> None:
    """Give each case's risk and decision, or its class."""
    from fedgauge.api.opening import open_release
    from fedgauge.api.prediction import predictions_of
    from fedgauge.assessment.options import Options
    from fedgauge.report.text import printable
    from fedgauge.store.overwriting import is_predicted, require_replaceable

    if output is not None:
        require_replaceable(output, is_predicted, force, [release, data])
    opened = open_release(release, data, Options.of(**given, read_labels=False))
    cases = opened[0].cases
    notes = [entry.text for entry in cases.account]
    if cases.positive not in (None, "1"):
        notes.append(f'The positive class is "{cases.positive}".')
    predictions, warnings = predictions_of(opened)
    notes += [f"Warning: {warning[0].lower()}{warning[1:]}" for warning in warnings]
    for note in notes:
        click.echo(printable(note), err=True)
    emit(predictions, output)


COMMANDS = (sample, label, predict)

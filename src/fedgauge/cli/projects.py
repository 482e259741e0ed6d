"""example, init and sweep: the commands that make a folder to work in, or run a study in one."""

from importlib import import_module
from pathlib import Path

import click


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
def example(folder: Path) -> None:
    """Write the simulated tables that the tutorials use into a folder."""
    from fedgauge.errors import InputError
    from fedgauge.inputs.tables.examples import example_tables
    from fedgauge.store.spreadsheets import to_csv, write_csv

    tables = example_tables()
    for name, table in tables.items():
        path = folder / name
        if path.exists() and not (path.is_file() and path.read_bytes() == to_csv(table).encode()):
            raise InputError(f"{path}: exists already, and is not the example. Name a new folder.")
    for name, table in tables.items():
        write_csv(folder / name, table)
        click.echo(f"{folder / name}: {len(table):,} simulated patients")


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
def init(folder: Path) -> None:
    """Make a project folder in which `kedro run` works."""
    from fedgauge.project.template import write_project

    import_module("kedro")  # the small install lacks Kedro: say so before writing anything
    write_project(folder)
    click.echo(f"Next: cd {folder} && kedro run")


@click.command()
@click.argument("study")
@click.option("--seeds", metavar="0,1,2", help="Override the seeds in the study's sweep.yml.")
@click.option(
    "--params", default="", metavar="KEY=VALUE,...", help="For every run, as for kedro run."
)
def sweep(study: str, seeds: str | None, params: str) -> None:
    """Run a study over seeds and settings, and tabulate mean ± SD."""
    from fedgauge.project.sweep import run_sweep

    click.echo(run_sweep(Path.cwd(), study, seeds, params))


COMMANDS = (example, init, sweep)

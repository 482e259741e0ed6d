"""init and sweep: the commands that work on a Kedro project."""

import shutil
from pathlib import Path

import click

from fedgauge.errors import InputError
from fedgauge.version import __version__

_PACKAGE = Path(__file__).parents[1]
_PYPROJECT = f"""\
# A study folder for fedgauge {__version__}. The pipelines come from the installed package.
[tool.kedro]
package_name = "fedgauge"
project_name = "fedgauge"
kedro_init_version = "1.7.0"
source_dir = "."
"""


def _template() -> Path:
    """A wheel carries the project's conf/ inside the package; a checkout has it at its root."""
    return _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
def init(folder: Path) -> None:
    """Make a project folder in which `kedro run` works."""
    from fedgauge.store.files import write_bytes

    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: exists and is not an empty folder. Choose another name.")
    write_bytes(folder / "pyproject.toml", _PYPROJECT.encode())
    shutil.copytree(_template(), folder / "conf", ignore=shutil.ignore_patterns("local"))
    write_bytes(folder / "conf/local/.gitkeep", b"")
    write_bytes(folder / ".telemetry", b"consent: false\n")
    write_bytes(
        folder / ".gitignore", b"/data/\n/conf/local/*.yml\n/mlflow.db*\n/mlruns/\n/.viz/\n"
    )
    click.echo(f"Next: cd {folder} && kedro run")


@click.command()
@click.argument("study")
@click.option("--seeds", metavar="0,1,2", help="In place of those in the study's sweep.yml.")
@click.option(
    "--params", default="", metavar="KEY=VALUE,...", help="For every run, as for kedro run."
)
def sweep(study: str, seeds: str | None, params: str) -> None:
    """Run a study over seeds and settings, and tabulate mean ± SD."""
    from fedgauge.project.sweep import run_sweep

    click.echo(run_sweep(Path.cwd(), study, seeds, params))


COMMANDS = (init, sweep)

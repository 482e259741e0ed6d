"""The study folder that `fedgauge init` writes."""

import shutil
from pathlib import Path

from fedgauge.errors import InputError
from fedgauge.store.files import write_bytes
from fedgauge.version import __version__

_PYPROJECT = f"""\
# A study folder for fedgauge {__version__}. The pipelines come from the installed package.
[tool.kedro]
package_name = "fedgauge"
project_name = "fedgauge"
kedro_init_version = "1.7.0"
source_dir = "."
"""
_IGNORED = b"/data/\n/conf/local/*.yml\n/mlflow.db*\n/mlruns/\n/.viz/\n"


def packaged_conf() -> Path:
    """A wheel carries the project's conf/ inside the package; a checkout has it at its root."""
    package = Path(__file__).parents[1]
    return package / "conf" if (package / "conf").is_dir() else package.parents[1] / "conf"


def write_project(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: exists and is not an empty folder. Choose another name.")
    write_bytes(folder / "pyproject.toml", _PYPROJECT.encode())
    shutil.copytree(packaged_conf(), folder / "conf", ignore=shutil.ignore_patterns("local"))
    write_bytes(folder / "conf/local/.gitkeep", b"")
    write_bytes(folder / ".telemetry", b"consent: false\n")
    write_bytes(folder / ".gitignore", _IGNORED)

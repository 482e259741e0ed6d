"""The study folder that `fedgauge init` writes."""

import shutil
from contextlib import suppress
from pathlib import Path

from fedgauge.errors import InputError, WriteError
from fedgauge.store.files import write_bytes, writing
from fedgauge.version import __version__

_PYPROJECT = f"""\
# A study folder for fedgauge {__version__}. The pipelines come from the installed package.
[tool.kedro]
package_name = "fedgauge"
project_name = "fedgauge"
kedro_init_version = "1.7.0"
source_dir = "."
"""
_IGNORED = b"/data/\n/conf/local/*.yml\n/conf/**/credentials*\n/mlflow.db*\n/mlruns/\n/.viz/\n"


def packaged_conf() -> Path:
    """Return the package's conf/: inside the package in a wheel, and at the root of a checkout."""
    package = Path(__file__).parents[1]
    return package / "conf" if (package / "conf").is_dir() else package.parents[1] / "conf"


def write_project(folder: Path) -> None:
    """Make `folder`, which must be new or empty, a Kedro project with the packaged conf/."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: exists and is not an empty folder. Choose another name.")
    files = {
        "pyproject.toml": _PYPROJECT.encode(),
        ".telemetry": b"consent: false\n",
        ".gitignore": _IGNORED,
        "conf/local/.gitkeep": b"",
    }
    conf = packaged_conf()
    for file in conf.rglob("*"):
        relative = file.relative_to(conf)
        is_private = relative.parts[0] == "local" or "credentials" in relative.as_posix()
        if file.is_file() and not is_private:
            files[f"conf/{relative.as_posix()}"] = file.read_bytes()
    try:
        with writing(folder):
            for name, content in files.items():
                write_bytes(folder / name, content)
    except WriteError:
        # Leave the folder empty, so that the command can be repeated.
        shutil.rmtree(folder / "conf", ignore_errors=True)
        for name in files:
            with suppress(OSError):
                (folder / name).unlink()
        raise

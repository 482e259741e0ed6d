"""A command may replace its own earlier output. Anything else is the user's, and needs `force`."""

import csv
import re
import zipfile
from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path

from fedgauge.errors import InputError

_REPORT = re.compile(
    rb"<!doctype html>.*<title>Model (?:assessment|history): .*with fedgauge \S+</p>", re.DOTALL
)


def require_replaceable(
    output: Path, is_own: Callable[[Path], bool], force: bool, inputs: Iterable[object] = ()
) -> None:
    """None of `inputs`, nor a file inside one, is ever replaced, even with `force`."""
    if not output.exists():
        return
    own = output.is_file() and (not output.stat().st_size or is_own(output))
    for given in (Path(given) for given in inputs if isinstance(given, str | PathLike)):
        inside = given.is_dir() and output.resolve().is_relative_to(given.resolve())
        if (given.exists() and output.samefile(given)) or (inside and not own):
            raise InputError(
                f"{output}: this is one of the inputs, and would be lost. Choose another name."
            )
    if not (own or force):
        raise InputError(
            f"{output}: exists already, and may hold labels or other work. Choose another name, or "
            "add --force (in Python, force=True) to replace it."
        )


def require_free_folder(
    output: Path, is_own: Callable[[Path], bool], force: bool, inputs: Iterable[object]
) -> None:
    """For a release, which sets aside whatever is in its place."""
    given = [Path(path).resolve() for path in inputs if isinstance(path, str | PathLike)]
    if any(path.is_relative_to(output.resolve()) for path in (*given, Path.cwd())):
        raise InputError(f"{output}: holds one of the inputs, or is in use. Name a new folder.")
    if output.is_dir() and not any(output.iterdir()):
        output.rmdir()
    if output.exists() and not (force or is_own(output)):
        raise InputError(
            f"{output}: exists already. Choose another name, or add --force (in Python, "
            "force=True) to move it to earlier_releases."
        )


def is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return _REPORT.match(file.read(1 << 26)) is not None


def is_predicted(path: Path) -> bool:
    """What `predict` wrote, with no column added since."""
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        _, *names = next(csv.reader([file.readline(1 << 17)]), None) or [""]
    by_class = names[:1] == ["predicted"] and all(n.startswith("probability_") for n in names[1:])
    return names == ["risk", "flagged"] or (by_class and len(names) > 2)


def is_predictions_file(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return {"id_logits.npy", "ood_logits.npy", "client.npy"} <= set(archive.namelist())

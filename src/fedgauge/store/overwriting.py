"""A command may replace its own earlier output. Anything else is the user's, and needs `force`."""

import csv
import os
import re
import zipfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from os import PathLike
from pathlib import Path

from fedgauge.errors import InputError
from fedgauge.inputs.connection_strings import refuse_connection_string, sqlite_file
from fedgauge.store.files import atomic_file, writing

_REPORT = re.compile(
    rb"<!doctype html>.*<title>Model (?:assessment|history): .*with fedgauge \S+</p>", re.DOTALL
)
# How much of an existing file is read to recognise it, so that a huge one does not fill the memory
_REPORT_BYTES = 1 << 26
_HEADER_CHARACTERS = 1 << 17
_BINARY_SUFFIXES = (".xlsx", ".xls", ".ods", ".parquet", ".gz", ".zip", ".sav", ".dta", ".pdf")
_UTF_16_MARKS = (b"\xff\xfe", b"\xfe\xff")


def write_output(
    output: Path, text: str, is_earlier_output: Callable[[Path], bool], force: bool
) -> None:
    """Write a command's file, and check in the same step that it may be written.

    A file may have appeared since the command began. The arguments are as for
    `require_replaceable`, which a command calls first so that it does not work in vain.
    """

    def publish(complete: Path, path: Path) -> None:
        try:
            os.link(complete, path)  # Unlike a rename, this fails if the name is taken.
        except OSError:  # Some file systems have no links.
            require_replaceable(path, is_earlier_output, force)
            os.replace(complete, path)

    require_replaceable(output, is_earlier_output, force)
    with atomic_file(output, publish) as partial:
        partial.write_bytes(text.encode())


def require_no_input(output: Path, inputs: Iterable[object]) -> None:
    """Raise `InputError` if a command's `output` is a file that it reads, or that it could read.

    An input can name others, as a table lists images and a database has a journal. Those files
    are binary and every output is text, so no binary file is replaced.
    """
    if output.suffix.lower() in _BINARY_SUFFIXES:
        raise InputError(f"{output}: fedgauge writes only text. Give a name such as one with .csv.")
    output = _as_written(output)
    if not output.is_file():
        return
    if any(os.path.exists(given) and output.samefile(given) for given in _paths_among(inputs)):
        raise _input_error(output)
    with output.open("rb") as file:
        start = file.read(_HEADER_CHARACTERS)
    if b"\0" in start and not start.startswith(_UTF_16_MARKS):
        raise InputError(
            f"{output}: is not text, and may be an image or a database, so it is never replaced. "
            "Choose another name."
        )


def _as_written(output: Path) -> Path:
    """The path "new/../a.csv" names no file until "new" is made, and then it names "a.csv"."""
    with writing(output):
        output.exists()  # which fails for a name that is too long
    return Path(os.path.realpath(output)) if ".." in output.parts else output


def _input_error(output: Path) -> InputError:
    return InputError(
        f"{output}: this is one of the inputs, and would be lost. Choose another name."
    )


def require_replaceable(
    output: Path,
    is_earlier_output: Callable[[Path], bool],
    force: bool,
    inputs: Iterable[object] = (),
) -> None:
    """Raise `InputError` unless a command may write the file `output`.

    Parameters
    ----------
    output : Path
    is_earlier_output : callable
        Says whether an existing file is this command's own earlier output.
    force : bool
        Whether the user allows any other file to be replaced.
    inputs : iterable
        The command's inputs. No input, and no user's file in an input folder, is replaced even
        with `force`. Items that are not paths are ignored.
    """
    refuse_connection_string(output, "The name of the output")
    output = _as_written(output)
    if output.is_dir():
        raise InputError(f"{output}: is a folder, but a file is written. Give the file's name.")
    if not output.exists():
        return
    is_ours = output.is_file() and (output.stat().st_size == 0 or is_earlier_output(output))
    for given in _paths_among(inputs):
        is_same = os.path.exists(given) and output.samefile(given)
        is_inside = os.path.isdir(given) and output.resolve().is_relative_to(given.resolve())
        if is_same or (is_inside and not is_ours):
            raise _input_error(output)
    if not (is_ours or force):
        raise InputError(
            f"{output}: exists already, and may hold labels or other work. Choose another name, or "
            "add --force (in Python, force=True) to replace it."
        )


def require_free_folder(
    output: Path, is_earlier_output: Callable[[Path], bool], force: bool, inputs: Iterable[object]
) -> None:
    """Raise `InputError` unless a command may write a release to the folder `output`.

    The arguments are those of `require_replaceable`. An empty folder is removed.
    """
    output = _as_written(output)
    needed = [*_paths_among(inputs), Path.cwd()]
    if any(path.resolve().is_relative_to(output.resolve()) for path in needed):
        raise InputError(f"{output}: holds one of the inputs, or is in use. Name a new folder.")
    with writing(output), suppress(FileNotFoundError):  # another command may have just moved it
        if output.is_dir() and not any(output.iterdir()):
            output.rmdir()
    if output.exists() and not (force or is_earlier_output(output)):
        raise InputError(
            f"{output}: exists already. Choose another name, or add --force (in Python, "
            "force=True) to move it to earlier_releases."
        )


def _paths_among(inputs: Iterable[object]) -> list[Path]:
    return [
        sqlite_file(given) or Path(given) for given in inputs if isinstance(given, str | PathLike)
    ]


def is_never_earlier_output(path: Path) -> bool:
    """Return False: a sheet or a plan may hold a person's work, whoever first wrote it."""
    return False


def is_report(path: Path) -> bool:
    """Say whether a file is an HTML report that fedgauge wrote."""
    with path.open("rb") as file:
        return _REPORT.match(file.read(_REPORT_BYTES)) is not None


def is_predicted(path: Path) -> bool:
    """Say whether a file is a CSV that `predict` wrote, with no column added since."""
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        first_line = file.readline(_HEADER_CHARACTERS)
    header = next(csv.reader([first_line]), [])
    names = header[1:]  # the first column is the id, under any name
    if names[-1:] == ["reason"]:  # present if some input could not be read
        names.pop()
    if names in (["risk", "flagged"], ["risk", "flagged", "disagreement", "novelty"]):
        return True
    if names and all(name.startswith(("risk_", "flagged_")) for name in names):
        return True
    names = [name for name in names if name not in ("flagged", "disagreement", "novelty")]
    has_probabilities = len(names) > 2 and all(n.startswith("probability_") for n in names[1:])
    return has_probabilities and names[0] == "predicted"


def is_predictions_file(path: Path) -> bool:
    """Say whether a file is an .npz of the kind that `write_predictions` writes."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return {"id_logits.npy", "ood_logits.npy", "client.npy"} <= set(archive.namelist())

"""Reading Stata, SAS and SPSS files, with their value labels and missing codes."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedgauge.errors import InputError, listing
from fedgauge.inputs import limits
from fedgauge.inputs.account import Account, counted
from fedgauge.inputs.tables.cells import tidy
from fedgauge.inputs.tables.frames import grid_from_frame
from fedgauge.inputs.tables.grid import Grid
from fedgauge.messages import Message

SUFFIXES = {
    ".dta": ("Stata", "read_dta"),
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".por": ("SPSS", "read_por"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS", "read_xport"),
}
_WITH_MISSING_CODES = ("read_dta", "read_sav", "read_sas7bdat")


def read_statistical(path: Path, encoding: str | None) -> Grid:
    """The cells keep their codes. A column has value labels if most of its values do."""
    import pyreadstat

    program, function = SUFFIXES[path.suffix.lower()]
    read = getattr(pyreadstat, function)
    options = {"encoding": encoding} if encoding and function != "read_por" else {}
    limits.BYTES.check(path.stat().st_size, path)
    try:
        about = read(path, metadataonly=True, **options)[1]
        limits.check_table_size(about.number_rows or 0, about.number_columns, path)
        frame, about = read(path, **options)
        coded = (
            read(path, user_missing=True, **options)[0]
            if function in _WITH_MISSING_CODES
            else frame
        )
        labels = about.variable_value_labels
        if function == "read_sas7bdat" and (catalog := _catalog(path)):
            formats = pyreadstat.read_sas7bcat(catalog, encoding)[1].value_labels
            labels = {name: formats.get(form, {}) for name, form in about.variable_to_label.items()}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(
            f"{path}: cannot be read as a file of {program} ({error}). State its --encoding, or "
            "export it as CSV."
        ) from None
    account = _missing_codes(coded.count() - frame.count())
    singles = [name for name, kind in about.readstat_variable_types.items() if kind == "float"]
    frame = frame.astype({name: np.float32 for name in singles if frame[name].dtype == float})
    grid = grid_from_frame(frame.replace("", None), path)
    named = {tidy(name): _labels(frame[name], own) for name, own in labels.items()}
    return replace(grid, account=account, value_labels={k: v for k, v in named.items() if v})


def _catalog(path: Path) -> Path | None:
    """SAS keeps value labels in a file of their own."""
    beside = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    return next((file for file in beside if file.is_file()), None)


def _labels(column: pd.Series, labels: dict[Any, str]) -> dict[str, str]:
    """Labels on a few values, as on the ends of a scale, leave it a column of numbers."""
    values = column.dropna().unique().tolist()
    own = {str(value).removesuffix(".0"): labels[value] for value in values if value in labels}
    return own if 2 * len(own) > len(values) else {}


def _missing_codes(counts: pd.Series) -> Account:
    names, total = tuple(counts.index[counts > 0]), int(counts.sum())
    text = f"Read as missing, as the file declares: {counted(total, 'values')} in {listing(names)}."
    return (
        (Message("missing_codes", text, columns=names, count=total, unit="values"),)
        if total
        else ()
    )

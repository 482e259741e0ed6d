"""Reading Stata, SAS and SPSS files, with their value labels and missing codes."""

import mmap
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedgauge.errors import InputError, listing
from fedgauge.inputs import limits
from fedgauge.inputs.account import Account, counted, reinterpreted
from fedgauge.inputs.tables.cells import tidy
from fedgauge.inputs.tables.frames import grid_from_frame
from fedgauge.inputs.tables.grid import Grid
from fedgauge.inputs.tables.statistical_dates import with_dates

# For each suffix: the program, and pyreadstat's function.
SUFFIXES = {
    ".dta": ("Stata", "read_dta"),
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".por": ("SPSS", "read_por"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS", "read_xport"),
}
_WITH_MISSING_CODES = ("read_dta", "read_sav", "read_sas7bdat")
# Each data set in a SAS transport file has this record of 80 bytes. The next holds its name.
_XPORT_DATA_SET = re.compile(
    rb"HEADER RECORD\*{7}DSC(?:RPTR|PTV8) HEADER RECORD.{39}SAS {5}(.{8,32}?)SASDATA", re.DOTALL
)


def read_statistical(path: Path, encoding: str | None) -> Grid:
    """Read a statistical package's file. The cells keep their codes, beside the value labels."""
    import pyreadstat

    program, function = SUFFIXES[path.suffix.lower()]
    read = partial(getattr(pyreadstat, function), path, disable_datetime_conversion=True)
    if encoding and function != "read_por":
        read = partial(read, encoding=encoding)
    limits.BYTES.check(path.stat().st_size, path)
    if function == "read_xport":
        _require_one_data_set(path)
    try:
        metadata = read(metadataonly=True)[1]
        limits.check_table_size(metadata.number_rows or 0, metadata.number_columns, path)
        frame, metadata = read()
        account: Account = ()
        if function in _WITH_MISSING_CODES:
            with_codes = read(user_missing=True)[0]
            account = _missing_codes_account(with_codes.count() - frame.count())
        labels = metadata.variable_value_labels
        if function == "read_sas7bdat" and (catalog := _find_catalog(path)):
            label_sets = pyreadstat.read_sas7bcat(catalog, encoding)[1].value_labels
            set_names = metadata.variable_to_label
            labels = {name: label_sets.get(set_names[name], {}) for name in set_names}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(
            f"{path}: cannot be read as a file of {program} ({error}). State its --encoding, or "
            "export it as CSV."
        ) from None

    frame = with_dates(frame, program, metadata.original_variable_types)
    for name, stored_type in metadata.readstat_variable_types.items():
        if stored_type == "float" and frame[name].dtype == float:
            frame[name] = frame[name].astype(np.float32)
    value_labels = {}
    for name, column_labels in labels.items():
        if used := _labels_in_use(frame[name], column_labels):
            value_labels[tidy(name)] = used
    grid = grid_from_frame(frame.replace("", None), path)
    return replace(grid, account=account, value_labels=value_labels)


def _require_one_data_set(path: Path) -> None:
    """pyreadstat would read a second data set's headers and rows as rows of the first."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        names = [name.decode("latin-1").strip() for name in _XPORT_DATA_SET.findall(content)]
    if len(names) > 1:
        raise InputError(
            f"{path}: holds the data sets {listing(names)}. Export the one with the patients to "
            "a file of its own."
        )


def _find_catalog(path: Path) -> Path | None:
    """SAS keeps value labels in a file of their own."""
    candidates = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    return next((file for file in candidates if file.is_file()), None)


def _labels_in_use(column: pd.Series, labels: dict[Any, str]) -> dict[str, str]:
    """The labels by code, if most values have one. Labels on the ends of a scale do not count."""
    values = column.dropna().unique().tolist()
    used = {str(value).removesuffix(".0"): labels[value] for value in values if value in labels}
    return used if 2 * len(used) > len(values) else {}


def _missing_codes_account(counts: pd.Series) -> Account:
    names = counts.index[counts > 0]
    total = int(counts.sum())
    text = f"Read as missing, as the file declares: {counted(total, 'values')} in {listing(names)}."
    return reinterpreted("missing_codes", text, total, names)

"""The one entry point for a table, whether it is in a file, a DataFrame or a database."""

from collections.abc import Collection
from os import PathLike
from pathlib import Path

import pandas as pd

from fedgauge.errors import InputError
from fedgauge.inputs.connection_strings import is_database_url
from fedgauge.inputs.tables.table import Table, read_table, table_from_frame, table_from_grid


def load_table(
    data: str | PathLike[str] | pd.DataFrame,
    expected: Collection[str] = (),
    text: Collection[str] = (),
    *,
    numeric: Collection[str] = (),
    query: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    frame_name: str = "the DataFrame",
) -> Table:
    """Read a table from a file, a DataFrame or a database.

    Parameters
    ----------
    data : str, path or DataFrame
        A file, a DataFrame, or an SQLAlchemy URL as a string.
    expected : collection of str
        Names of columns that the caller needs. They help to find the header and the sheet.
    text : collection of str
        Names of columns, such as ids, whose cells must stay as they are written.
    numeric : collection of str
        Names of columns that are wanted only as numbers. A large file is read faster for it.
    query : str, optional
        The SQL to run. A URL needs one, and nothing else takes one.
    encoding, sheet : str, optional
        A file's encoding, and a workbook's sheet.
    frame_name : str
        What messages call a DataFrame.

    Returns
    -------
    Table
        Its `source` is safe to show: it holds no user name and no password.
    """
    if is_database_url(data):
        if not query or not query.strip():
            raise InputError(
                'The data are a URL, so they need a query, as in --query "SELECT * FROM patients". '
                "The URL must be a database's: files are not downloaded."
            )
        if sheet is not None:
            raise InputError(f'A database has no sheet "{sheet}". Name its table in --query.')
        # Importing SQLAlchemy takes time that a command on a file should not pay.
        from fedgauge.inputs.tables.databases import read_query

        grid, source = read_query(str(data).strip(), query)
        return table_from_grid(grid, source, text)
    if query is not None:
        # The data are not quoted, since they may be a mistyped URL with a password.
        raise InputError(
            "--query is for a database, but the data are not a URL. Give one such as "
            "postgresql://USER@HOST/DATABASE or sqlite:///FILE, or leave --query out."
        )
    if isinstance(data, pd.DataFrame):
        return table_from_frame(data, frame_name, text)
    return read_table(Path(data), expected, text, encoding, sheet, numeric)

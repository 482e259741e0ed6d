"""Reading a table as cases: its rows, their patients, and any images that they name."""

from collections.abc import Collection
from dataclasses import replace
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from fedgauge.errors import InputError, listing
from fedgauge.inputs.cases.cases import Cases
from fedgauge.inputs.cases.ids import patient_column
from fedgauge.inputs.connection_strings import is_database_url
from fedgauge.inputs.tables.cells import name_key
from fedgauge.inputs.tables.sources import load_table
from fedgauge.inputs.tables.table import Table
from fedgauge.messages import Message
from fedgauge.plans.defaults import PATH, PATIENT_IDS
from fedgauge.plans.options import Plan

# A path, a database's URL or a DataFrame.
Data: TypeAlias = str | PathLike[str] | pd.DataFrame

_IMAGE_SUFFIXES = (".npz", ".png", ".jpg", ".jpeg", ".dcm")
_ROWS_TO_RECOGNISE = 20


def require_data(data: object) -> None:
    """Raise `InputError` unless `data` is of a type that can be read."""
    if isinstance(data, str | PathLike | pd.DataFrame):
        return
    kind = type(data).__name__
    if hasattr(data, "predict_proba"):
        line = "table = X.assign(score=model.predict_proba(X)[:, 1], label=y)"
    elif hasattr(data, "predict"):
        line = "table = X.assign(score=model.predict(X), label=y)"
    elif hasattr(data, "forward"):
        line = 'table = pd.DataFrame(model(x).softmax(1).detach(), columns=["score_a", "score_b"])'
    elif hasattr(data, "to_pandas"):
        line = "table = data.to_pandas()"
    else:
        line = 'table = pd.DataFrame({"score": scores, "label": outcomes})'
    raise InputError(
        f"The data must be a path or a DataFrame, not {kind}. fedgauge judges a model by its "
        f"scores, so put those in a table first:\n    {line}"
    )


def read_cases(
    data: Data,
    plan: Plan,
    expected: Collection[str],
    usual_id: str | None = None,
    with_images: bool = False,
    numeric: Collection[str] = (),
) -> Cases:
    """Read a table that has a row for each case.

    Parameters
    ----------
    expected : collection of str
        The columns that the model reads, or that hold its scores.
    usual_id : str, optional
        The release's id column.
    with_images : bool
        Whether to read the images that a column "path" names.
    numeric : collection of str
        Those of the `expected` columns that are read as numbers.
    """
    require_data(data)
    is_file = not (isinstance(data, pd.DataFrame) or is_database_url(data) or plan.query)
    path = Path(str(data)) if is_file else None
    if path and (path.is_dir() or path.suffix.lower() in _IMAGE_SUFFIXES):
        raise InputError(f"{path}: a table is needed here, not images. Give a CSV file.")
    named = [plan.id_column, usual_id, plan.site_column, *plan.group_by, *PATIENT_IDS, PATH]
    text = [name for name in named if name and name_key(name) not in map(name_key, expected)]
    with_roles = {name_key(name) for name in named if name}
    numeric = [name for name in numeric if name_key(name) not in with_roles]
    table = load_table(
        data,
        expected,
        text,
        numeric=numeric,
        query=plan.query,
        encoding=plan.encoding,
        sheet=plan.sheet,
    )
    if with_images and table.find(PATH):
        return _with_images(table, path.parent if path else Path(), plan, usual_id)
    return Cases.of_table(table, patient_column(table, plan, usual_id))


def require_any_column(table: Table, names: list[str]) -> None:
    """Refuse a table that has none of a release's columns."""
    if not any(map(table.find, names)):
        raise InputError(
            f"{table.source}: has none of the model's columns ({listing(names, 4)}). Its own are "
            f"{listing(table.cells.columns, 4)}. Check that it has a header, and is meant for "
            f"this release.{table.encoding_hint}"
        )


def _with_images(table: Table, folder: Path, plan: Plan, usual_id: str | None) -> Cases:
    """A column "path" may hold anything, so it counts only if it names files that are there."""
    names = table.text(PATH).iloc[:: len(table) // _ROWS_TO_RECOGNISE + 1]
    id_column = patient_column(table, plan, usual_id)
    if not any(Path(name).suffix or "/" in name for name in names):
        return Cases.of_table(table, id_column)
    why = "this install has no image libraries"
    if find_spec("pydicom"):
        from fedgauge.inputs.cases.images import SiteImages
        from fedgauge.inputs.images.patients import merged

        if SiteImages.are_listed(names, folder):
            images = SiteImages.of_rows(table, folder)
            cells = images.table.cells.set_axis(table.cells.columns, axis="columns")
            readable = replace(images.table, cells=cells, account=images.account)
            cases = Cases.of_table(readable, id_column)
            named = np.unique(cases.patients, return_inverse=True)[1]
            patients = merged(named, images.patients(ids=None))
            return replace(cases, images=images, unit="images", patients=patients)
        why = f'no image was found at the paths that it gives, which are relative to "{folder}"'
    text = f'The column "{PATH}" was not used: {why}.'
    unread = Message("images_not_read", text, "caution", (PATH,), count=1, unit="columns")
    return Cases.of_table(replace(table, account=(*table.account, unread)), id_column)

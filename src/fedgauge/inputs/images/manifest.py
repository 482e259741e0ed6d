"""A study's images, from a table that lists each with its site, label and perhaps patient."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fedgauge.errors import InputError, listing
from fedgauge.inputs import limits
from fedgauge.inputs.account import log_account
from fedgauge.inputs.images.image_sets import ImageSet, class_of, shared_classes
from fedgauge.inputs.images.patients import merged, numbered
from fedgauge.inputs.images.survey import survey
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.inputs.tables.table import Table, by_site, read_table

_TEXT = ("path", "file", "site", "label", "patient")


def is_manifest(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() not in (".npz", ".zip")


def listed_files(path: Path) -> list[Path]:
    return [path.parent / name for name in _files(read_table(path, ["site"], _TEXT))]


def _files(table: Table) -> pd.Series:
    column = table.find("path") or table.find("file") or "path"
    return table.text(column, "each image's file, from the manifest's folder")


def rows_of_site(table: Table, site: str | None) -> Table:
    """All rows, unless `site` is one of those in the column "site"."""
    if table.find("site") and (own := (table.text("site") == site).to_numpy()).any():
        return table.rows(np.flatnonzero(own))
    return table


def read_manifest(path: Path, site: str | None = None) -> dict[str, ImageSet]:
    """An empty label is unknown, and an empty patient is nobody else.

    With `site`, only that site's rows are read, and it need name neither sites nor labels.
    """
    table = rows_of_site(read_table(path, ["label" if site else "site"], _TEXT), site)
    log_account(path, table.account)
    if site is not None:
        if table.find("site") and len(others := set(table.text("site"))) > 1:
            raise InputError(
                f"{path}: holds the sites {listing(sorted(others))}. Name one of them."
            )
        filled = {table.find("site") or "site": site} | (
            {} if table.find("label") else {"label": ""}
        )
        table = replace(table, cells=table.cells.assign(**filled))
    files = _files(table)
    for wrong, why in (
        (np.array([not (path.parent / name).is_file() for name in files]), "is no file"),
        (files.duplicated().to_numpy(), "is listed twice"),
    ):
        if wrong.any():
            raise InputError(
                f"{path}: {table.where(int(wrong.argmax()))}: {listing(files[wrong], 3)} {why}. "
                "Correct it. Paths start at the manifest's folder."
            )
    table.column("site", "each image's site")
    written = set(table.text("label", "each image's class")) - {""}
    classes = shared_classes([[name] for name in sorted(written)])
    limits.CLASSES.check(len(classes), path)
    for name in classes:
        if (bare := name.rstrip(".,;:")) != name and class_of(bare, classes) != UNLABELLED:
            raise InputError(f'{path}: the labels "{bare}" and "{name}" look alike. Write one.')
    numbers = {name: class_of(name, classes) for name in written} | {"": UNLABELLED}
    sites = {}
    for name, rows in by_site(table, "site").items():
        found = survey(path.parent.resolve(), _files(rows).tolist())
        rows = rows.rows(found.files)
        labels = rows.text("label").map(numbers).to_numpy(dtype=np.int64)
        groups = found.groups
        if rows.find("patient"):
            groups = merged(groups, numbered(rows.text("patient")))
        ids = (_files(rows) + found.suffixes).tolist()
        sites[name] = ImageSet(found.source, labels, groups, classes, ids, found.account)
    return sites

"""Reading a manifest: a table that lists each image with its site, label and perhaps patient."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fedgauge.errors import InputError, PrivateInputError, listing
from fedgauge.inputs import limits
from fedgauge.inputs.account import log_account
from fedgauge.inputs.images.class_names import class_of, multi_labels, shared_classes
from fedgauge.inputs.images.image_sets import ImageSet
from fedgauge.inputs.images.patients import merged, numbered
from fedgauge.inputs.images.survey import file_and_page, survey
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.inputs.tables.cells import categories, cell_key, written_key
from fedgauge.inputs.tables.table import Table, by_site, read_table, require_one_spelling

_TEXT_COLUMNS = ("path", "file", "site", "label", "patient")


def is_manifest(path: Path) -> bool:
    """Whether a study's image data are a table, and not a folder, an .npz or a zip file."""
    return path.is_file() and path.suffix.lower() not in (".npz", ".zip")


def listed_files(path: Path) -> list[Path]:
    """The image files that the manifest at `path` lists."""
    table = read_table(path, ["site"], _TEXT_COLUMNS)
    return [file_and_page(path.parent, name)[0] for name in _files(table)]


def filled_text(table: Table, column: str, role: str = "") -> pd.Series:
    """A column of names, in which marks for a missing value, such as NA or NULL, are empty."""
    text = table.text(column, role)
    return text.where(categories(text)[0] >= 0, "")


def rows_of_site(table: Table, site: str | None) -> Table:
    """Take the rows of `site` from a table that lists several sites in its column "site".

    Without `site` or that column, or if the table has only one site, all rows are returned.
    """
    if site is None or not table.find("site"):
        return table
    sites = _sites(table)
    site_rows = np.flatnonzero(sites == site)
    if len(site_rows):
        return table.rows(site_rows)
    if sites.nunique() > 1:
        raise InputError(
            f"{table.source}: holds the sites {listing(sorted(sites.unique()))}, and not "
            f'"{site}". Name one of them.'
        )
    return table


def read_manifest(path: Path, site: str | None = None) -> dict[str, ImageSet]:
    """Read the images that a manifest lists.

    Parameters
    ----------
    path : Path
        A table with the columns ``path`` (or ``file``), ``site``, ``label`` and optionally
        ``patient``. An empty label is unknown. An image with no patient is a patient of its own.
    site : str, optional
        Read only this site's rows. The columns ``site`` and ``label`` may then be absent.

    Returns
    -------
    dict of str to ImageSet
        Each site's images, with one list of classes for all sites.
    """
    table = read_table(path, ["label" if site else "site"], _TEXT_COLUMNS)
    log_account(path, table.account)
    if site is not None:
        table = _as_one_site(rows_of_site(table, site), site)
    _require_files(table, path.parent)
    _sites(table)  # refuses an empty or misspelt site
    classes, class_numbers = _classes(table)
    sites = {}
    for name, rows in by_site(table, "site").items():
        found = survey(path.parent.resolve(), _files(rows).tolist())
        rows = rows.rows(found.files)
        labels = rows.text("label").map(class_numbers).to_numpy(dtype=np.int64)
        groups = found.groups
        if rows.find("patient"):
            groups = merged(groups, numbered(filled_text(rows, "patient")))
        ids = (_files(rows) + found.suffixes).tolist()
        sites[name] = ImageSet(found.source, labels, groups, classes, ids, found.account)
    return sites


def _files(table: Table) -> pd.Series:
    column = table.find("path") or table.find("file") or "path"
    return table.exact_text(column, "each image's file, from the manifest's folder")


def _sites(table: Table) -> pd.Series:
    sites = table.text("site", "each image's site")
    empty = np.flatnonzero(sites == "")
    if len(empty):
        raise PrivateInputError(
            f'{table.source}: column "{table.require("site")}" is empty in {len(empty):,} of '
            f"{len(table):,} rows ({table.where(int(empty[0]))}). Give every image a site."
        )
    require_one_spelling(table, "site", sites.unique().tolist(), written_key)
    return sites


def _as_one_site(table: Table, site: str) -> Table:
    """Fill in the columns that a single site's list may leave out."""
    columns = {table.find("site") or "site": site}
    if not table.find("label"):
        columns["label"] = ""
    return replace(table, cells=table.cells.assign(**columns))


def _require_files(table: Table, folder: Path) -> None:
    files = _files(table)
    missing = np.array([not file_and_page(folder, name)[0].is_file() for name in files])
    repeated = files.duplicated().to_numpy()
    for wrong, why in ((missing, "is no file"), (repeated, "is listed twice")):
        if wrong.any():
            raise InputError(
                f"{table.source}: {table.where(int(wrong.argmax()))}: {listing(files[wrong], 3)} "
                f"{why}. Correct it. Paths start at the manifest's folder."
            )


def _classes(table: Table) -> tuple[list[str], dict[str, int]]:
    """The classes, and the class number of each value in the column "label"."""
    labels = filled_text(table, "label", "each image's class")
    counts = labels[labels != ""].value_counts()
    # A class is named by the first of its spellings, so the most common one comes first.
    written = sorted(counts.index, key=lambda name: (-counts[name], name))
    combined = labels.isin(multi_labels(written)).to_numpy()
    if combined.any():
        row = int(combined.argmax())
        raise InputError(
            f'{table.source}: column "{table.require("label")}" is multi-label: '
            f'{combined.sum():,} rows name several findings ({table.where(row)}: "'
            f'{labels.iloc[row]}"). Give each image one class, such as whether it shows one '
            "chosen finding."
        )
    classes = shared_classes([[name] for name in written])
    limits.CLASSES.check(len(classes), table.source)
    require_one_spelling(table, "label", classes, cell_key)
    numbers = dict.fromkeys(table.text("label"), UNLABELLED)
    return classes, numbers | {name: class_of(name, classes) for name in written}

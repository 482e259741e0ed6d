"""The forms in which a site's images reach `fedgauge assess`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fedgauge.errors import InputError, listing
from fedgauge.inputs.account import Account
from fedgauge.inputs.cases.base import Cases, Roles
from fedgauge.inputs.cases.positive_class import negative_then_positive, positive_class
from fedgauge.inputs.images.files import is_dicom, is_image
from fedgauge.inputs.images.image_sets import ImageSet, class_of, read_image_site, with_classes
from fedgauge.inputs.images.manifest import rows_of_site
from fedgauge.inputs.images.patients import merged, numbered
from fedgauge.inputs.images.pixels import FileImages
from fedgauge.inputs.images.scaling import SIXTEEN_BITS
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.inputs.images.survey import survey
from fedgauge.inputs.images.traits import ImageTraits
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.inputs.tables.cells import categories
from fedgauge.inputs.tables.table import Table, read_table, table_from_frame
from fedgauge.messages import Message
from fedgauge.records import IntArray, fingerprint_arrays

FILE = "file"
PATIENT = "patient"


class ImageCases(Cases):
    """A site's readable images. Each image, page or frame is one case.

    Attributes
    ----------
    source : ImageSource
        All the images, including those that cannot be read. `files` names them.
    rows : ndarray of int
        The row of `source` for each case.
    ids : Series of str
        What identifies each case, in the column `id_name`. That is the id column if no value in
        it is empty or repeated, and otherwise the file. A page's id ends in ``#NUMBER``.
    patients : ndarray of int
        A number for each case, from 0, that is equal for the cases of one patient. The patient is
        given by the id column; else by the column ``patient``; else by the files themselves.
        Exact copies of an image count as one patient.
    patient_ids : Series of str, or None
        Each case's value in the id column or in ``patient``, or None if there is neither.
    """

    def __init__(self, data: Path | pd.DataFrame, schema: ImageSchema, roles: Roles) -> None:
        self.schema, self.class_names = schema, schema.class_names
        self.positive = positive_class(schema.class_names, roles.positive_class)
        images, table, pages = _read(data, schema.class_names, roles, self.positive)
        images = _as_trained(images, schema)
        files = table.text(FILE) + pages
        self.source, self.files = images.source, files.tolist()
        self.traits, self.account = ImageTraits(images.source), table.account + images.account
        self.rows = np.flatnonzero(self.traits.readable)
        if not len(self.rows):
            raise InputError(
                f"{table.source}: none of its {len(table)} files can be read. {_why(images)}"
            )
        self.id_name, ids = _case_ids(table, pages, roles.id_column)
        self.ids = ids.iloc[self.rows]
        self.table = table.rows(self.rows)
        self.labels = images.labels[self.rows]
        patient_column = roles.id_column or table.find(PATIENT)
        self.patient_ids = self.table.text(patient_column) if patient_column else None
        if self.patient_ids is None:
            known = [images.groups[self.rows]]
        else:
            known = [numbered(self.patient_ids), numbered(self.table.text(FILE))]
        self.patients = merged(*known, self.traits.originals())
        if roles.read_labels and (column := roles.label_column or self.table.find("label")):
            self.labels = self.read_labels(self.table, column)

    @property
    def digest(self) -> str:
        return fingerprint_arrays({"brightness": self.traits.brightness})[:12]

    def read_labels(self, table: Table, column: str) -> IntArray:
        return class_labels(table, column, self.class_names, self.positive)


def _case_ids(table: Table, pages: list[str], id_column: str | None) -> tuple[str, pd.Series]:
    """The name and the values of the column that tells the cases apart."""
    if id_column:
        given = table.text(id_column, "the id")
        ids = given + pages
        if ids.is_unique and (given != "").all():
            return id_column, ids
    return FILE, table.text(FILE) + pages


def _read(
    data: Path | pd.DataFrame, classes: list[str], roles: Roles, positive: str | None
) -> tuple[ImageSet, Table, list[str]]:
    """A folder, an .npz, or a table whose column "file" lists images, and any other columns.

    Subfolders are labels if all are named for classes. They are also the column "folder".
    """
    text = [FILE, *filter(None, [roles.id_column])]
    as_text = [*text, "path", "site", PATIENT]
    if isinstance(data, pd.DataFrame):
        table = _as_list(table_from_frame(data, "the DataFrame", as_text), roles.site)
        return _listed(table, Path(), classes)
    if data.is_file() and is_image(data):
        table = table_from_frame(pd.DataFrame({FILE: [data.name]}), str(data))
        return _listed(table, data.parent, classes)
    if not data.is_dir() and data.suffix.lower() != ".npz":
        table = read_table(data, [FILE], as_text, roles.encoding, roles.sheet)
        return _listed(_as_list(table, roles.site), data.parent, classes)
    images = read_image_site(data, roles.site)
    ids = list(images.ids) or [str(number + 1) for number in range(len(images.source))]
    columns = {FILE: ids}
    if data.is_dir():
        columns["folder"] = [name.rpartition("/")[0] for name in ids]
        if account := _folders_that_are_no_class(images, classes):
            unknown = np.full(len(ids), UNLABELLED)
            images = replace(images, labels=unknown, account=images.account + account)
    elif _only_numbered(images.class_names, classes):
        labelled = roles.read_labels and (images.labels != UNLABELLED).any()
        names = _by_number(classes, positive, f"{data}: a label of 1") if labelled else classes
        images = replace(images, class_names=names)
    cells = pd.DataFrame(columns, pd.RangeIndex(1, len(ids) + 1), dtype="str")
    return with_classes(images, classes), Table(cells, str(data), "row"), [""] * len(ids)


def _as_list(table: Table, site: str | None) -> Table:
    """A study's manifest will do too."""
    if not table.find(FILE) and (column := table.find("path")):
        table = replace(table, cells=table.cells.rename(columns={column: FILE}))
    return rows_of_site(table, site)


def _folders_that_are_no_class(images: ImageSet, classes: list[str]) -> Account:
    if not (odd := [name for name in images.class_names if class_of(name, classes) < 0]):
        return ()
    text = (
        f"No folder was taken as a label, since {listing(odd, 3)} is not among the classes "
        f"({listing(classes)})."
    )
    some = len(odd) < len(images.class_names)
    return (
        Message(
            "unknown_folders", text, "caution" if some else "note", count=len(odd), unit="folders"
        ),
    )


def _as_trained(images: ImageSet, schema: ImageSchema) -> ImageSet:
    """A release of format 1 learnt from the top byte of 16. If that left it dark, so are these."""
    source = images.source
    if schema.scaling != "top_byte" or not isinstance(source, FileImages) or source.ranges is None:
        return images
    low, high = source.ranges.T
    picture = [not is_dicom(Path(path)) for path in source.paths]
    dark = (low == 0) & (np.mean(schema.mean) * 2**16 < high) & (high < 2**16) & picture
    if not dark.any():
        return images
    text = f"Scaled {dark.sum():,} images as 16 bits, as this release was trained. They are dark."
    account = [entry for entry in images.account if entry.code != "scaled"]
    account.append(Message("scaled", text, "caution", count=int(dark.sum()), unit="images"))
    ranges = np.where(dark[:, None], SIXTEEN_BITS, source.ranges)
    return replace(images, source=replace(source, ranges=ranges), account=tuple(account))


def _why(images: ImageSet) -> str:
    """Why the first image cannot be read."""
    try:
        images.source.original(0)
    except InputError as error:
        return str(error)
    return ""


def _only_numbered(names: list[str], classes: list[str]) -> bool:
    """An .npz without class names numbers its labels in the model's order."""
    counting = names == [str(number) for number in range(len(names))][: len(classes)]
    return counting and not set(names) <= set(classes)


def _listed(table: Table, folder: Path, classes: list[str]) -> tuple[ImageSet, Table, list[str]]:
    """Open the listed files. A file of several pages gets a row and a suffix for each page."""
    if table.find(FILE) is None:
        raise InputError(
            f"{table.source}: this release is for images, not for a table of patients. Give a "
            f'folder of images, an .npz, or a table whose column "{FILE}" lists the images.'
            + table.encoding_hint
        )
    found = survey(folder, table.text(FILE).tolist())
    if not len(found.files):
        raise InputError(f"{table.source}: holds no image. {found.account[0].text}")
    table = table.rows(found.files)
    unknown = np.full(len(table), UNLABELLED)
    images = ImageSet(found.source, unknown, found.groups, classes, account=found.account)
    return images, table, found.suffixes


def _by_number(classes: list[str], positive: str | None, what: str) -> list[str]:
    """The classes that labels from 0 stand for: of two, 1 is the positive one."""
    if len(classes) != 2:
        return classes
    return [classes[c] for c in negative_then_positive(classes, positive, what)]


def class_labels(table: Table, column: str, classes: list[str], positive: str | None) -> IntArray:
    """A column of class names, or of their numbers where no class is named by a number."""
    found, spelt = categories(pd.Series(classes, dtype="str"))
    known = {spelt[code]: number for number, code in enumerate(found) if code >= 0}
    codes, keys = categories(table.column(column, "the label", known), known)
    if not any(name.isdigit() for name in classes) and any(map(str.isdigit, keys)):
        names = _by_number(classes, positive, f'{table.source}: a 1 in column "{column}"')
        known = {str(number): classes.index(name) for number, name in enumerate(names)} | known
    for place, key in enumerate(keys):
        if key not in known:
            raise InputError(
                f'{table.source}: column "{column}" holds "{key}" '
                f"({table.where(int((codes == place).argmax()))}), which is no class. Write "
                f"one of {listing(classes, 20)}, or leave it empty.{table.encoding_hint}"
            )
    return np.asarray(np.array([*(known[key] for key in keys), UNLABELLED])[codes])

"""The forms in which a site's images reach `fedgauge assess`."""

from pathlib import Path

import numpy as np
import pandas as pd

from fedgauge.errors import InputError, listing
from fedgauge.inputs.cases.base import Cases, Roles
from fedgauge.inputs.cases.positive_class import negative_then_positive, positive_class
from fedgauge.inputs.images.image_sets import ImageSet, read_image_site, with_classes
from fedgauge.inputs.images.pixels import SUFFIXES, FileImages
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.inputs.images.traits import ImageTraits
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.inputs.tables.cells import categories, cell_key
from fedgauge.inputs.tables.table import Table, read_table, table_from_frame
from fedgauge.records import IntArray, fingerprint_arrays

FILE = "file"


class ImageCases(Cases):
    """The readable ones of a site's images: `rows` of `source`."""

    def __init__(self, data: Path | pd.DataFrame, schema: ImageSchema, roles: Roles) -> None:
        self.schema, self.class_names = schema, schema.class_names
        self.positive = positive_class(schema.class_names, roles.positive_class)
        images, table = _read(data, schema.class_names, roles, self.positive)
        self.source, self.files = images.source, table.text(FILE).tolist()
        self.traits = ImageTraits(images.source)
        self.rows = np.flatnonzero(self.traits.readable)
        if not len(self.rows):
            raise InputError(f"{table.source}: none of its {len(table)} files is a readable image.")
        self.table, self.id_name = table.rows(self.rows), roles.id_column or FILE
        self.ids, self.labels = self.table.text(self.id_name, "the id"), images.labels[self.rows]
        if roles.read_labels and (column := roles.label_column or self.table.find("label")):
            self.labels = self.read_labels(self.table, column)

    @property
    def digest(self) -> str:
        return fingerprint_arrays({"brightness": self.traits.brightness})[:12]

    def read_labels(self, table: Table, column: str) -> IntArray:
        return class_labels(table, column, self.class_names, self.positive)


def _read(
    data: Path | pd.DataFrame, classes: list[str], roles: Roles, positive: str | None
) -> tuple[ImageSet, Table]:
    """A folder, an .npz, or a table whose column "file" lists images, and any other columns.

    Subfolders are labels if all are named for classes. They are also the column "folder".
    """
    if isinstance(data, pd.DataFrame):
        return _listed(table_from_frame(data, "the DataFrame", [FILE]), Path(), classes)
    if data.suffix.lower() in SUFFIXES and data.is_file():
        return _listed(
            table_from_frame(pd.DataFrame({FILE: [data.name]}), str(data)), data.parent, classes
        )
    if not data.is_dir() and data.suffix.lower() != ".npz":
        return _listed(read_table(data, text=[FILE]), data.parent, classes)
    images = read_image_site(data, roles.site)
    ids = list(images.ids) or [str(number + 1) for number in range(len(images.source))]
    columns = {FILE: ids}
    if data.is_dir():
        columns["folder"] = [name.rpartition("/")[0] for name in ids]
        if not set(images.class_names) <= set(classes):
            images = ImageSet(images.source, np.full(len(ids), UNLABELLED), images.groups, classes)
    elif _only_numbered(images.class_names, classes):
        numbered = roles.read_labels and (images.labels != UNLABELLED).any()
        names = _by_number(classes, positive, f"{data}: a label of 1") if numbered else classes
        images = ImageSet(images.source, images.labels, images.groups, names)
    return with_classes(images, classes), table_from_frame(
        pd.DataFrame(columns), str(data), list(columns)
    )


def _only_numbered(names: list[str], classes: list[str]) -> bool:
    """An .npz without class names numbers its labels in the model's order."""
    numbered = names == [str(number) for number in range(len(names))][: len(classes)]
    return numbered and not set(names) <= set(classes)


def _listed(table: Table, folder: Path, classes: list[str]) -> tuple[ImageSet, Table]:
    if table.find(FILE) is None:
        raise InputError(
            f"{table.source}: this release is for images, not for a table of patients. Give a "
            f'folder of images, an .npz, or a table whose column "{FILE}" lists the images.'
        )
    paths = [str(folder / name) for name in table.text(FILE)]
    return ImageSet(
        FileImages(paths), np.full(len(paths), UNLABELLED), np.arange(len(paths)), classes
    ), table


def _by_number(classes: list[str], positive: str | None, what: str) -> list[str]:
    """The classes that labels from 0 stand for: of two, 1 is the positive one."""
    if len(classes) != 2:
        return classes
    return [classes[c] for c in negative_then_positive(classes, positive, what)]


def class_labels(table: Table, column: str, classes: list[str], positive: str | None) -> IntArray:
    """A column of class names, or of their numbers where no class is named by a number."""
    codes, keys = categories(table.column(column, "the label"))
    known = {cell_key(name): number for number, name in enumerate(classes)}
    if not any(name.isdigit() for name in classes) and any(map(str.isdigit, keys)):
        names = _by_number(classes, positive, f'{table.source}: a 1 in column "{column}"')
        known = {str(number): classes.index(name) for number, name in enumerate(names)} | known
    for place, key in enumerate(keys):
        if key not in known:
            raise InputError(
                f'{table.source}: column "{column}" holds "{key}" '
                f"({table.where(int((codes == place).argmax()))}), which is no class. Write "
                f"one of {listing(classes, 20)}, or leave it empty."
            )
    return np.asarray(np.array([*(known[key] for key in keys), UNLABELLED])[codes])

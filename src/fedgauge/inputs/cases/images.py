"""A site's images, read for one release: from a folder, an .npz, a single file or a list."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from fedgauge.errors import InputError, listing
from fedgauge.inputs.cases.cases import Cases
from fedgauge.inputs.cases.ids import patient_column
from fedgauge.inputs.cases.outcome_columns import classes_by_number
from fedgauge.inputs.images.class_names import class_of
from fedgauge.inputs.images.descriptors import describe
from fedgauge.inputs.images.files import is_dicom, is_image
from fedgauge.inputs.images.image_sets import ImageSet, read_image_site, with_classes
from fedgauge.inputs.images.manifest import filled_text, rows_of_site
from fedgauge.inputs.images.patients import merged, numbered
from fedgauge.inputs.images.pixels import FileImages
from fedgauge.inputs.images.scaling import SIXTEEN_BITS
from fedgauge.inputs.images.schema import ImageSchema, ImageSummary, agree_image_schema
from fedgauge.inputs.images.survey import file_and_page, survey
from fedgauge.inputs.images.traits import ImageTraits
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.inputs.tables.table import Table, read_table, table_from_frame
from fedgauge.messages import Message
from fedgauge.outcomes.base import Labels
from fedgauge.plans.defaults import FILE, PATH, PATIENT_IDS
from fedgauge.plans.options import Plan
from fedgauge.records import FloatArray, IntArray

# Stands in for a release's schema when images are only checked, and no network is to run on them.
_NO_NETWORK = ImageSchema(
    class_names=["0", "1"],
    height=1,
    width=1,
    channels=1,
    mean=[],
    std=[],
    contrast=0,
    original=(1, 1, 1),
)


@dataclass(frozen=True)
class _Listing:
    """Images and the table that came with them. Each image has one row and one suffix."""

    images: ImageSet
    table: Table
    suffixes: list[str]  # "#2" for the second page of a file that has several
    without_image: Table | None = None  # the listed rows whose file is a report or an index
    labels_are_numbers: bool = False  # whether they number the model's classes, and name none

    def names(self, column: str) -> pd.Series:
        return self.table.text(column, "the id") + self.suffixes


class SiteImages:
    """A site's readable images. Each image, page or frame is one case.

    Attributes
    ----------
    source : ImageSource
        All the images, including those that cannot be read. `files` names them.
    rows : ndarray of int
        The row of `source` for each case.
    table : Table
        The columns that came with the cases.
    traits : ImageTraits
        Measurements of the images, for the data checks.
    """

    def __init__(
        self, data: Path | pd.DataFrame | _Listing, schema: ImageSchema, plan: Plan
    ) -> None:
        self.schema = schema
        self._plan = plan
        self._listing = (
            data if isinstance(data, _Listing) else _read(data, schema.class_names, plan)
        )
        table = self._listing.table
        images = _scaled_as_in_training(self._listing.images, schema)
        self.source = images.source
        self.files = self._listing.names(FILE).tolist()
        self.account = table.account + images.account
        self.traits = ImageTraits(images.source)
        self.rows = np.flatnonzero(self.traits.readable)
        if not len(self.rows):
            raise InputError(
                f"{table.source}: none of its {len(table)} files can be read. "
                f"{self.traits.errors[0]}"
            )
        self.table = table.rows(self.rows)

    def as_cases(self) -> Cases:
        """The images as the cases of a network.

        A case is named by the id column if no value in it is empty or repeated, and otherwise by
        its file. A page's name ends in ``#NUMBER``.
        """
        listing = self._listing
        id_name = self._plan.id_column or FILE
        is_filled = (listing.table.text(id_name, "the id") != "").all()
        if not (is_filled and listing.names(id_name).is_unique):
            id_name = FILE
        column = patient_column(self.table, self._plan)
        patients = self.patients(filled_text(self.table, column) if column else None)
        ids = listing.names(id_name).iloc[self.rows]
        return Cases(
            self.table,
            id_name,
            ids,
            patients,
            column,
            self.account,
            unit="images",
            images=self,
            values=self.traits.brightness[:, None],
        )

    def patients(self, ids: pd.Series | None) -> IntArray:
        """Number each case's patient from 0: by `ids`, or else as the files themselves say.

        The pages of one file, and exact copies of an image, are always one patient's.
        """
        if ids is None:
            return merged(self._listing.images.groups[self.rows], self.traits.originals())
        return merged(numbered(ids), self._file_numbers(), self.traits.originals())

    def labels(self, positive: str | None) -> Labels:
        """The labels that the folders' names or the arrays give, with this `positive` class."""
        listing = self._listing
        labels = Labels(listing.images.labels[self.rows])
        if not (listing.labels_are_numbers and labels.known.any()):
            return labels
        names = self.schema.class_names
        what = f"{self.table.source}: a label of 1"
        in_order = self._plan.classes or classes_by_number(names, positive, what)
        return Labels(np.array([*map(names.index, in_order), UNLABELLED])[labels.classes])

    @staticmethod
    def are_listed(names: Iterable[str], folder: Path) -> bool:
        """Whether any of these names, which are relative to `folder`, is that of an image file."""
        paths = (file_and_page(folder, name)[0] for name in names)
        return any(os.path.isfile(path) and is_image(path) for path in paths)

    @classmethod
    def of_rows(cls, table: Table, folder: Path) -> "SiteImages":
        """Open the images that a table of scores names in its column "path"."""
        cells = table.cells.rename(columns={table.find(FILE) or FILE: "file (not the image)"})
        listing = _from_list(replace(table, cells=cells), folder, _NO_NETWORK.class_names, None)
        return cls(listing, _NO_NETWORK, Plan())

    @cached_property
    def descriptors(self) -> FloatArray:
        """Each case's fixed image features, which need no network."""
        return describe(self.source, self.rows)

    @cached_property
    def usual_schema(self) -> ImageSchema:
        """The usual size and intensity of these images, for checking others against."""
        unlabelled = np.full(len(self.rows), UNLABELLED)
        readable = ImageSet(
            self.source.subset(self.rows), unlabelled, self.patients(None), self.schema.class_names
        )
        return agree_image_schema([ImageSummary.of(readable)], None)

    def given_rows(self) -> pd.DataFrame:
        """List every image that was given, whether or not it became a case.

        Returns
        -------
        DataFrame
            In the order of the input, and indexed by the input's line or row. The first column is
            the id column or ``file``. The second, ``reason``, is empty for the cases, and says
            why any other row could not be read.
        """
        id_column = self._plan.id_column or FILE
        ids = self._listing.names(id_column)
        reasons = [self.traits.errors.get(row, "") for row in range(len(ids))]
        parts = [pd.DataFrame({"id": ids, "reason": reasons})]
        skipped = self._listing.without_image
        if skipped is not None:
            reason = "The file is DICOM, but holds no image."
            parts.append(pd.DataFrame({"id": skipped.text(id_column), "reason": reason}))
        rows = pd.concat(parts).sort_index(kind="stable")
        return rows.set_axis([id_column, "reason"], axis="columns")

    def _file_numbers(self) -> IntArray:
        """A number for each case that is equal for the pages of one file."""
        if not isinstance(self.source, FileImages):
            return self.rows
        return numbered(pd.Series(self.source.paths).iloc[self.rows])


def _read(data: Path | pd.DataFrame, classes: list[str], plan: Plan) -> _Listing:
    """Read the images from any of the forms in which a site can give them."""
    text_columns = [FILE, PATH, "site", *PATIENT_IDS]
    if plan.id_column:
        text_columns.append(plan.id_column)
    if isinstance(data, pd.DataFrame):
        table = table_from_frame(data, "the DataFrame", text_columns)
        return _from_list(table, Path(), classes, plan.site)
    if data.is_dir():
        return _from_folder(data, classes)
    if data.is_file() and is_image(data):
        table = table_from_frame(pd.DataFrame({FILE: [data.name]}), str(data), text_columns)
        return _from_list(table, data.parent, classes, plan.site)
    if data.suffix.lower() == ".npz":
        return _from_arrays(data, classes, plan)
    table = read_table(data, [FILE], text_columns, plan.encoding, plan.sheet)
    return _from_list(table, data.parent, classes, plan.site)


def _from_list(table: Table, folder: Path, classes: list[str], site: str | None) -> _Listing:
    """Open the files that a table lists in its column "file", or "path" as in a manifest."""
    if not table.find(FILE):
        path_column = table.find(PATH)
        if path_column is None:
            raise InputError(
                f"{table.source}: this release is for images, not for a table of patients. Give a "
                f'folder of images, an .npz, or a table whose column "{FILE}" lists the images.'
                + table.encoding_hint
            )
        table = replace(table, cells=table.cells.rename(columns={path_column: FILE}))
    table = rows_of_site(table, site)
    found = survey(folder, table.exact_text(FILE).tolist())
    if not len(found.files):
        raise InputError(f"{table.source}: holds no image. {found.account[0].text}")
    labels = np.full(len(found.files), UNLABELLED)
    images = ImageSet(found.source, labels, found.groups, classes, account=found.account)
    skipped = np.setdiff1d(np.arange(len(table)), found.files)
    without_image = table.rows(skipped) if len(skipped) else None
    return _Listing(images, table.rows(found.files), found.suffixes, without_image)


def _from_folder(folder: Path, classes: list[str]) -> _Listing:
    """Subfolders give the column "folder". They are also labels, if all are named for classes."""
    images = read_image_site(folder)
    unknown = [name for name in images.class_names if class_of(name, classes) == UNLABELLED]
    if unknown:
        some_are_classes = len(unknown) < len(images.class_names)
        message = Message(
            "unknown_folders",
            f"No folder was taken as a label, since {listing(unknown, 3)} is not among the classes "
            f"({listing(classes)}).",
            "caution" if some_are_classes else "note",
            count=len(unknown),
            unit="folders",
        )
        labels = np.full(len(images.source), UNLABELLED)
        images = replace(images, labels=labels, account=(*images.account, message))
    columns = {FILE: list(images.ids), "folder": [name.rpartition("/")[0] for name in images.ids]}
    return _with_columns(with_classes(images, classes), columns, folder)


def _from_arrays(path: Path, classes: list[str], plan: Plan) -> _Listing:
    """Read an .npz. If it has no class names, its labels number the model's classes."""
    images = read_image_site(path, plan.site)
    names = images.class_names
    are_numbers = names == [str(number) for number in range(len(names))][: len(classes)]
    are_numbers = are_numbers and not set(names) <= set(classes)
    if are_numbers:
        images = replace(images, class_names=classes)
    ids = list(images.ids) or [str(row + 1) for row in range(len(images.source))]
    listing = _with_columns(with_classes(images, classes), {FILE: ids}, path)
    return replace(listing, labels_are_numbers=are_numbers)


def _with_columns(images: ImageSet, columns: dict[str, list[str]], source: Path) -> _Listing:
    n = len(images.source)
    cells = pd.DataFrame(columns, pd.RangeIndex(1, n + 1), dtype="str")
    return _Listing(images, Table(cells, str(source), "row"), [""] * n)


def _scaled_as_in_training(images: ImageSet, schema: ImageSchema) -> ImageSet:
    """Apply the release's `sixteen_bit_scale_from` to the images that state no range."""
    source = images.source
    if not isinstance(source, FileImages) or source.ranges is None:
        return images
    low, high = source.ranges.T
    dark = (low == 0) & (2**schema.sixteen_bit_scale_from <= high) & (high < 2**16)
    for row in np.flatnonzero(dark).tolist():
        dark[row] = not is_dicom(Path(source.paths[row]))
    if not dark.any():
        return images
    text = f"Scaled {dark.sum():,} images as 16 bits, as this release was trained. They are dark."
    replaced = {"scaled"}
    if schema.sixteen_bit_scale_from <= 8:  # then the images' own ranges play no part
        replaced.add("mixed_depths")
    account = [entry for entry in images.account if entry.code not in replaced]
    account.append(Message("scaled", text, "caution", count=int(dark.sum()), unit="images"))
    ranges = np.where(dark[:, None], SIXTEEN_BITS, source.ranges)
    return replace(images, source=replace(source, ranges=ranges), account=tuple(account))

"""The user's own data: catalog entries that nothing produces. None has a preview."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from kedro.io import AbstractDataset, DatasetError

from fedgauge.errors import InputError
from fedgauge.inputs.account import log_account
from fedgauge.inputs.images.archives import content_of, is_archive, unpack
from fedgauge.inputs.images.digits import digit_sites
from fedgauge.inputs.images.image_sets import (
    ImageSet,
    beside_the_sites,
    read_image_sites,
    require_whole,
)
from fedgauge.inputs.images.manifest import is_manifest, read_manifest
from fedgauge.inputs.images.publishers import read_published
from fedgauge.inputs.tables.simulated import simulated_cohort
from fedgauge.inputs.tables.site_folders import read_site_tables
from fedgauge.inputs.tables.table import Table, frame_of, read_table, table_from_frame
from fedgauge.project.data import DataLocation
from fedgauge.store.files import atomic_folder

Loaded = TypeVar("Loaded")


class _RawDataset(AbstractDataset[None, Loaded]):
    def __init__(self, metadata: dict[str, Any] | None = None, **location: Any) -> None:
        self._location = DataLocation(**location)
        self.metadata = metadata

    def _describe(self) -> dict[str, Any]:
        return asdict(self._location)

    def save(self, data: None) -> None:
        raise DatasetError("A study's own data are only read.")


class RawTableDataset(_RawDataset[pd.DataFrame | dict[str, pd.DataFrame] | None]):
    """Loads the study's table, with its cells as they were written.

    A folder loads as one table for each site. A deployed study has no table here, and loads None.

    Parameters
    ----------
    label_column : str
        The outcome's column, which helps to find the header row.
    text_columns : list of str or None
        Columns that are never read as numbers.
    encoding, sheet : str, optional
        The encoding of a text file, and the sheet of a workbook.
    **location
        The fields of `DataLocation`.
    """

    def __init__(
        self,
        label_column: str,
        text_columns: list[str | None],
        encoding: str | None = None,
        sheet: str | None = None,
        **location: Any,
    ) -> None:
        super().__init__(**location)
        text = [name for name in text_columns if name]
        self._reader_arguments = ([label_column], text, encoding, sheet)

    def load(self) -> pd.DataFrame | dict[str, pd.DataFrame] | None:
        if self._location.deployed:
            return None
        if self._location.filepath is None:
            return frame_of(table_from_frame(simulated_cohort(), "the simulated cohort"))
        path = self._location.existing()
        if not path.is_dir():
            return _logged(read_table(path, *self._reader_arguments))
        tables, account = read_site_tables(path, *self._reader_arguments)
        log_account(path, account)
        return {site: _logged(table) for site, table in tables.items()}


def _logged(table: Table) -> pd.DataFrame:
    log_account(table.source, table.account)
    return frame_of(table)


class RawImagesDataset(_RawDataset[dict[str, ImageSet] | None]):
    """Loads the images by site, and leaves the pixels in their files. A deployed study loads None.

    A zip file is unpacked under `unpack_to`. The other arguments are the fields of `DataLocation`.
    """

    def __init__(self, unpack_to: str | None = None, **location: Any) -> None:
        super().__init__(**location)
        self._unpack_to = unpack_to

    def load(self) -> dict[str, ImageSet] | None:
        if self._location.deployed:
            return None
        if self._location.filepath is None:
            return digit_sites()
        path = self._location.existing()
        if is_archive(path):
            path = self._unpacked(path)
        if self._location.layout:
            sites = read_published(self._location.layout, path)
        else:
            sites = read_manifest(path) if is_manifest(path) else read_image_sites(path)
            log_account(path, beside_the_sites(path))
        for name, images in sites.items():
            require_whole(images, path / name)
            log_account(path / name, images.account)
        return sites

    def _unpacked(self, archive: Path) -> Path:
        if self._unpack_to is None:
            raise InputError(
                f"{archive}: unpack it, and give its folder or manifest as image_data."
            )
        folder = Path(self._unpack_to, self._location.fingerprint())
        if not folder.is_dir():
            with atomic_folder(folder) as partial:
                unpack(archive, partial)
        return content_of(folder)


class FingerprintDataset(_RawDataset[str]):
    """Loads a short hash that changes when the study's data change."""

    def load(self) -> str:
        return self._location.fingerprint()

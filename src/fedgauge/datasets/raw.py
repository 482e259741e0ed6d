"""The user's own data: catalog entries that nothing produces. None has a preview."""

from dataclasses import asdict
from typing import Any, TypeVar

import pandas as pd
from kedro.io import AbstractDataset, DatasetError

from fedgauge.inputs.images.digits import digit_sites
from fedgauge.inputs.images.image_sets import ImageSet, read_image_sites
from fedgauge.inputs.images.publishers import read_published
from fedgauge.inputs.tables.simulated import simulated_cohort
from fedgauge.inputs.tables.table import frame_of, read_site_tables, read_table, table_from_frame
from fedgauge.project.data import DataLocation

Loaded = TypeVar("Loaded")


class _RawDataset(AbstractDataset[None, Loaded]):
    def __init__(self, metadata: dict[str, Any] | None = None, **location: Any) -> None:
        self._location, self.metadata = DataLocation(**location), metadata

    def _describe(self) -> dict[str, Any]:
        return asdict(self._location)

    def save(self, data: None) -> None:
        raise DatasetError("A study's own data are only read.")


class RawTableDataset(_RawDataset[pd.DataFrame | dict[str, pd.DataFrame] | None]):
    """Loads the table with its cells as written; from a folder, one for each site; deployed, None.

    `label_column` helps to find the header, and `text_columns` are never read as numbers.
    """

    def __init__(self, label_column: str, text_columns: list[str | None], **location: Any) -> None:
        super().__init__(**location)
        self._columns = [label_column], [name for name in text_columns if name]

    def load(self) -> pd.DataFrame | dict[str, pd.DataFrame] | None:
        if self._location.deployed:
            return None
        if self._location.filepath is None:
            return frame_of(table_from_frame(simulated_cohort(), "the simulated cohort"))
        if (path := self._location.existing()).is_dir():
            return {site: frame_of(t) for site, t in read_site_tables(path, *self._columns).items()}
        return frame_of(read_table(path, *self._columns))


class RawImagesDataset(_RawDataset[dict[str, ImageSet] | None]):
    """Loads the images by site; deployed, None. Files are opened only when they are needed."""

    def load(self) -> dict[str, ImageSet] | None:
        if self._location.deployed:
            return None
        if self._location.filepath is None:
            return digit_sites()
        path, layout = self._location.existing(), self._location.layout
        return read_published(layout, path) if layout else read_image_sites(path)


class FingerprintDataset(_RawDataset[str]):
    """Loads a short text that changes when the data do."""

    def load(self) -> str:
        return self._location.fingerprint()

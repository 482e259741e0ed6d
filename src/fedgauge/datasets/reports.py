"""Kedro's datasets for tables and figures, made to write whole or not at all."""

import base64
import re
from pathlib import Path
from typing import Any

import pandas as pd
from kedro_datasets._typing import ImagePreview, TablePreview
from kedro_datasets.matplotlib import MatplotlibDataset
from kedro_datasets.pandas import CSVDataset
from kedro_datasets.partitions import PartitionedDataset
from matplotlib.figure import Figure

from fedgauge.datasets.stored import existing, table_preview
from fedgauge.estimators.results import results_table
from fedgauge.store.files import atomic_folder
from fedgauge.store.spreadsheets import read_csv, write_csv

_TEXT = ["site", "model", "metric", "estimator", "note", "column"]
_OF_A_SITE = re.compile(r"agreement_.*-[0-9a-f]{8}\.png")  # which a later run may not have
_Metadata = dict[str, Any] | None


class TableDataset(CSVDataset):  # type: ignore[misc]
    """A CSV file in which users' text stays text, in a spreadsheet and when it is loaded."""

    def __init__(
        self, filepath: str, made_by: str = "reporting", metadata: _Metadata = None
    ) -> None:
        super().__init__(filepath=filepath, metadata=metadata)
        self._made_by = made_by

    def load(self) -> pd.DataFrame:
        return read_csv(existing(self._filepath, self._made_by), _TEXT)

    def save(self, data: pd.DataFrame) -> None:
        write_csv(Path(self._filepath), data)

    def preview(self, nrows: int = 15) -> TablePreview:
        return table_preview(self.load(), nrows)


class EstimatesDataset(TableDataset):
    def load(self) -> pd.DataFrame:
        return results_table(super().load().to_dict("records"))


class TablesDataset(PartitionedDataset):  # type: ignore[misc]
    """A folder of `TableDataset`, which loads as DataFrames by name."""

    def __init__(
        self, filepath: str, made_by: str = "reporting", metadata: _Metadata = None
    ) -> None:
        super().__init__(path=filepath, dataset=TableDataset, filename_suffix=".csv")
        self._made_by, self.metadata = made_by, metadata

    def load(self) -> dict[str, pd.DataFrame]:
        existing(self._path, self._made_by)
        return {name: load() for name, load in super().load().items()}

    def save(self, data: dict[str, pd.DataFrame]) -> None:
        with atomic_folder(Path(self._path), keep=lambda name: True) as folder:
            PartitionedDataset(path=str(folder), dataset=TableDataset, filename_suffix=".csv").save(
                data
            )
        self._invalidate_caches()

    def preview(self) -> TablePreview:
        return table_preview(self.load()["estimator_errors"], rows=20)


class FiguresDataset(MatplotlibDataset):  # type: ignore[misc]
    """A folder of PNG files, which loads as their paths by name."""

    def __init__(
        self, filepath: str, made_by: str = "reporting", metadata: _Metadata = None
    ) -> None:
        super().__init__(filepath=filepath, save_args={"dpi": 110}, metadata=metadata)
        self._made_by = made_by

    def load(self) -> dict[str, Path]:
        return {f.stem: f for f in sorted(existing(self._filepath, self._made_by).glob("*.png"))}

    def save(self, data: dict[str, Figure]) -> None:
        with atomic_folder(
            Path(self._filepath), keep=lambda n: not _OF_A_SITE.fullmatch(n)
        ) as folder:
            files = {f"{name}.png": figure for name, figure in data.items()}
            MatplotlibDataset(filepath=folder, save_args=self._save_args).save(files)

    def preview(self) -> ImagePreview:
        return ImagePreview(
            base64.b64encode(self.load()["estimate_vs_truth"].read_bytes()).decode()
        )

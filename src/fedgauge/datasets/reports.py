"""The reporting layer's files. Each is written whole or not at all."""

import base64
from pathlib import Path

import pandas as pd
from kedro_datasets._typing import ImagePreview, TablePreview
from matplotlib.figure import Figure

from fedgauge.datasets.base import PathDataset, table_preview
from fedgauge.estimators.results import results_table
from fedgauge.store.files import atomic_folder
from fedgauge.store.spreadsheets import read_csv, write_csv

_TEXT = ["site", "model", "metric", "estimator", "note", "column"]


class TableDataset(PathDataset[pd.DataFrame, pd.DataFrame]):
    def load(self) -> pd.DataFrame:
        return read_csv(self._stored(), _TEXT)

    def save(self, data: pd.DataFrame) -> None:
        write_csv(self._filepath, data)

    def preview(self) -> TablePreview:
        return table_preview(self.load())


class EstimatesDataset(TableDataset):
    def load(self) -> pd.DataFrame:
        return results_table(super().load().to_dict("records"))


class TablesDataset(PathDataset[dict[str, pd.DataFrame], dict[str, pd.DataFrame]]):
    def load(self) -> dict[str, pd.DataFrame]:
        return {file.stem: read_csv(file, _TEXT) for file in sorted(self._stored().glob("*.csv"))}

    def save(self, data: dict[str, pd.DataFrame]) -> None:
        with atomic_folder(self._filepath) as folder:
            for name, table in data.items():
                write_csv(folder / f"{name}.csv", table)

    def preview(self) -> TablePreview:
        return table_preview(self.load()["estimator_errors"], rows=20)


class FiguresDataset(PathDataset[dict[str, Figure], dict[str, Path]]):
    def load(self) -> dict[str, Path]:
        return {file.stem: file for file in sorted(self._stored().glob("*.png"))}

    def save(self, data: dict[str, Figure]) -> None:
        with atomic_folder(self._filepath) as folder:
            for name, figure in data.items():
                figure.savefig(folder / f"{name}.png", dpi=110)

    def preview(self) -> ImagePreview:
        return ImagePreview(
            base64.b64encode(self.load()["estimate_vs_truth"].read_bytes()).decode()
        )

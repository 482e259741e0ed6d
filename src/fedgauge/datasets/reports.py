"""Kedro's datasets for tables, figures and pages, changed to write atomically."""

import base64
import io
import re
from pathlib import Path
from typing import Any

import pandas as pd
from kedro_datasets.matplotlib import MatplotlibDataset
from kedro_datasets.pandas import CSVDataset
from kedro_datasets.partitions import PartitionedDataset
from kedro_datasets.text import TextDataset
from matplotlib.figure import Figure
from PIL import Image, ImageOps

from fedgauge.datasets.stored import existing, table_preview
from fedgauge.disclosure.tables import TABLES
from fedgauge.estimators.results import results_table
from fedgauge.project.internals import ImagePreview, TablePreview
from fedgauge.report.study_wording import FIGURES, figure_order
from fedgauge.store.files import atomic_folder, write_bytes
from fedgauge.store.spreadsheets import read_csv, write_csv

_TEXT_COLUMNS = ["site", "model", "metric", "estimator", "note", "column"]
_FIGURE_OF_ONE_SITE = re.compile(r"agreement_.*-[0-9a-f]{8}\.png")
_DOTS_PER_INCH = 110
_PREVIEW_SIZE = (1008, 660)  # kedro-viz stretches any picture to these proportions
_Metadata = dict[str, Any] | None


class TableDataset(CSVDataset):  # type: ignore[misc]
    """A CSV file in which users' text stays text, in a spreadsheet and when it is loaded.

    The arguments are those of `FolderDataset`.
    """

    def __init__(
        self, filepath: str, made_by: str = "reporting", metadata: _Metadata = None
    ) -> None:
        super().__init__(filepath=filepath, metadata=metadata)
        self.path = Path(filepath)
        self.made_by = made_by

    def load(self) -> pd.DataFrame:
        return read_csv(existing(self.path, self.made_by), _TEXT_COLUMNS)

    def save(self, data: pd.DataFrame) -> None:
        write_csv(self.path, data)

    def preview(self, nrows: int = 15) -> TablePreview:
        return table_preview(self.load(), nrows)


class EstimatesDataset(TableDataset):
    """A `TableDataset` that loads with the columns and types of the results table."""

    def load(self) -> pd.DataFrame:
        return results_table(super().load().to_dict("records"))


class TablesDataset(PartitionedDataset):  # type: ignore[misc]
    """A folder of `TableDataset` files, which loads as a dict of the study's tables by name."""

    def __init__(
        self, filepath: str, made_by: str = "reporting", metadata: _Metadata = None
    ) -> None:
        super().__init__(
            path=filepath, dataset=TableDataset, filename_suffix=".csv", metadata=metadata
        )
        self.path = Path(filepath)
        self.made_by = made_by

    def load(self) -> dict[str, pd.DataFrame]:
        existing(self.path, self.made_by)
        return {name: load() for name, load in super().load().items() if name in TABLES}

    def save(self, data: dict[str, pd.DataFrame]) -> None:
        with atomic_folder(self.path, keep=lambda name: True) as folder:
            for name, table in data.items():
                write_csv(folder / f"{name}.csv", table)
        self.release()  # Kedro's name for forgetting the cached list of files

    def preview(self) -> TablePreview:
        return table_preview(self.load()["estimator_errors"], rows=20)


class FiguresDataset(MatplotlibDataset):  # type: ignore[misc]
    """A folder of PNG files, which loads as a dict of their paths by name."""

    def __init__(
        self, filepath: str, made_by: str = "reporting", metadata: _Metadata = None
    ) -> None:
        super().__init__(filepath=filepath, metadata=metadata)
        self.path = Path(filepath)
        self.made_by = made_by

    def load(self) -> dict[str, Path]:
        files = sorted(existing(self.path, self.made_by).glob("*.png"))
        return {file.stem: file for file in files}

    def save(self, data: dict[str, Figure]) -> None:
        """Other files in the folder stay, except a study's figures that this run lacks."""
        files = {f"{name}.png": figure for name, figure in data.items()}
        with atomic_folder(self.path, keep=_is_no_figure_of_a_study) as folder:
            MatplotlibDataset(filepath=folder, save_args={"dpi": _DOTS_PER_INCH}).save(files)

    def preview(self) -> ImagePreview:
        files = self.load()
        png = io.BytesIO()
        with Image.open(files[figure_order(files)[0]]) as figure:
            ImageOps.pad(figure, _PREVIEW_SIZE, color="white").save(png, "PNG")
        return ImagePreview(base64.b64encode(png.getvalue()).decode())


class PageDataset(TextDataset):  # type: ignore[misc]
    """An HTML file, which loads as text. The arguments are those of `FolderDataset`."""

    def __init__(
        self, filepath: str, made_by: str = "reporting", metadata: _Metadata = None
    ) -> None:
        super().__init__(filepath=filepath, metadata=metadata)
        self.path = Path(filepath)
        self.made_by = made_by

    def load(self) -> str:
        return existing(self.path, self.made_by).read_text("utf-8")

    def save(self, data: str) -> None:
        write_bytes(self.path, data.encode())


def _is_no_figure_of_a_study(name: str) -> bool:
    return not (_FIGURE_OF_ONE_SITE.fullmatch(name) or name.removesuffix(".png") in FIGURES)

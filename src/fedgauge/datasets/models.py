"""Checkpoints and releases."""

from pathlib import Path

import pandas as pd
from kedro_datasets._typing import JSONPreview, TablePreview

from fedgauge.datasets.base import PathDataset, table_preview
from fedgauge.records import to_json
from fedgauge.release.folder import Release
from fedgauge.store.checkpoints import CheckpointFolder


class CheckpointsDataset(PathDataset[CheckpointFolder, CheckpointFolder]):
    """Loads a mapping from names such as "round-0010-global" to arrays, read on demand."""

    def load(self) -> CheckpointFolder:
        return CheckpointFolder(self._stored())

    def save(self, data: CheckpointFolder) -> None:
        self._confirm_written(data.path)

    def preview(self) -> TablePreview:
        folder = self.load()
        newest = [folder.about(name) for name in sorted(folder, reverse=True)[:15]]
        return table_preview(
            pd.DataFrame([{"name": c.name, "site": c.site, **c.metrics} for c in newest])
        )


class ReleaseDataset(PathDataset[Path, Release]):
    def load(self) -> Release:
        return Release.open(self._stored())

    def save(self, data: Path) -> None:
        self._confirm_written(data)

    def preview(self) -> JSONPreview:
        return JSONPreview(to_json(self.load().card))

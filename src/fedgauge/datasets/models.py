"""Checkpoints and releases."""

import pandas as pd

from fedgauge.datasets.stored import FolderDataset, table_preview
from fedgauge.project.internals import JSONPreview, TablePreview
from fedgauge.records import to_json
from fedgauge.release.folder import Release, ReleaseContents
from fedgauge.store.checkpoints import CheckpointFolder


class CheckpointsDataset(FolderDataset[CheckpointFolder, CheckpointFolder]):
    """Loads a mapping from names such as "round-0010-global" to arrays, read on demand."""

    def load(self) -> CheckpointFolder:
        return CheckpointFolder(self._existing_path())

    def save(self, data: CheckpointFolder) -> None:
        self._copy_from(data.path)

    def preview(self) -> TablePreview:
        folder = self.load()
        newest = [folder.about(name) for name in sorted(folder, reverse=True)[:15]]
        return table_preview(
            pd.DataFrame([{"name": c.name, "site": c.site, **c.metrics} for c in newest])
        )


class ReleaseDataset(FolderDataset[ReleaseContents, Release]):
    """Saves the contents of a release, and loads the verified `Release`."""

    def load(self) -> Release:
        return Release.open(self._existing_path())

    def save(self, data: ReleaseContents) -> None:
        data.write(self.path)

    def preview(self) -> JSONPreview:
        return JSONPreview(to_json(self.load().card))

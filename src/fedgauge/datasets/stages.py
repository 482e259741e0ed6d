"""A stage's stamped results."""

from typing import Any

from kedro_datasets._typing import TablePreview

from fedgauge.datasets.base import PathDataset, table_preview
from fedgauge.store.stages import Stage


class StageDataset(PathDataset[Stage, Stage]):
    """`shows` names the table of its content that kedro-viz previews."""

    def __init__(
        self,
        filepath: str,
        made_by: str,
        shows: str = "estimates",
        metadata: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(filepath, made_by, metadata)
        self._shows = shows

    def load(self) -> Stage:
        return Stage.read(self._stored())

    def save(self, data: Stage) -> None:
        data.write(self._filepath)

    def preview(self) -> TablePreview:
        return table_preview(self.load().table(self._shows).dropna(axis="columns", how="all"))

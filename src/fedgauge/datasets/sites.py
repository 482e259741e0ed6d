"""The sites' stores, each a partition. They exist only in local runs; previews show no patient."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from kedro_datasets._typing import TablePreview

from fedgauge.datasets.base import PathDataset, table_preview
from fedgauge.federation.partition import Partitions
from fedgauge.store.cache import PredictionCache
from fedgauge.store.sites import SiteStore, SiteStores


class SiteStoresDataset(PathDataset[Partitions, dict[str, Callable[[], Any]]]):
    """Loads, as Kedro's partitioned datasets do, a function for each site that reads its data."""

    def load(self) -> dict[str, Callable[[], Any]]:
        return {name: _reader(store) for name, store in SiteStores(self._stored()).items()}

    def save(self, data: Partitions) -> None:
        self._filepath.mkdir(parents=True, exist_ok=True)
        SiteStores(self._filepath).replace(data)

    def preview(self) -> TablePreview:
        cards = [store.card for store in SiteStores(self._filepath).values()]
        sizes = pd.DataFrame({"site": [c.name for c in cards], "cases": [c.n for c in cards]})
        return table_preview(sizes.sort_values("cases", ascending=False))


def _reader(store: SiteStore) -> Callable[[], Any]:
    return (lambda: store.table().cells) if (store.path / "rows.parquet").exists() else store.images


class PredictionCachesDataset(PathDataset[SiteStores, dict[str, PredictionCache]]):
    """Loads each site's cache: a mapping from a checkpoint's name to its outputs there."""

    def load(self) -> dict[str, PredictionCache]:
        return {name: store.cache for name, store in SiteStores(self._stored()).items()}

    def save(self, data: SiteStores) -> None:
        self._confirm_written(data.path)

    def preview(self) -> TablePreview:
        counts = [(name, len(cache)) for name, cache in self.load().items()]
        return table_preview(pd.DataFrame(counts, columns=["site", "cached files"]))

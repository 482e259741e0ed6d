"""The sites' stores, each a partition. They exist only in local runs; previews show no patient."""

from collections.abc import Callable
from typing import Any, TypeVar

import pandas as pd
from kedro_datasets._typing import TablePreview

from fedgauge.datasets.stored import FolderDataset, table_preview
from fedgauge.federation.partition import Partitions
from fedgauge.store.cache import PredictionCache
from fedgauge.store.sites import SiteStore, SiteStores

T = TypeVar("T")


class BySite(dict[str, T]):
    """Something of each site's, by its name; and the `stores`, through which nodes reach them."""

    def __init__(self, stores: SiteStores, part: Callable[[SiteStore], T]) -> None:
        super().__init__((name, part(store)) for name, store in stores.items())
        self.stores = stores


class SiteStoresDataset(FolderDataset[Partitions, BySite[Callable[[], Any]]]):
    """Loads, as Kedro's partitioned datasets do, a function for each site that reads its data."""

    def load(self) -> BySite[Callable[[], Any]]:
        return BySite(SiteStores(self._stored()), _reader)

    def save(self, data: Partitions) -> None:
        self._filepath.mkdir(parents=True, exist_ok=True)
        SiteStores(self._filepath).replace(data)

    def preview(self) -> TablePreview:
        counts = [(name, store.info.n) for name, store in SiteStores(self._filepath).items()]
        sizes = pd.DataFrame(counts, columns=["site", "cases"])
        return table_preview(sizes.sort_values("cases", ascending=False))


def _reader(store: SiteStore) -> Callable[[], Any]:
    return (lambda: store.table().cells) if (store.path / "rows.parquet").exists() else store.images


class PredictionCachesDataset(FolderDataset[SiteStores, BySite[PredictionCache]]):
    """Loads each site's cache: a mapping from a checkpoint's name to its outputs there."""

    def load(self) -> BySite[PredictionCache]:
        return BySite(SiteStores(self._stored()), lambda store: store.cache)

    def save(self, data: SiteStores) -> None:
        self._copy_from(data.path)

    def preview(self) -> TablePreview:
        counts = [(name, len(cache)) for name, cache in self.load().items()]
        return table_preview(pd.DataFrame(counts, columns=["site", "cached files"]))

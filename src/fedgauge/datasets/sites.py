"""The sites' stores, which exist only in local runs. Their previews show no patient's data."""

from collections.abc import Callable
from typing import Any, TypeVar

import pandas as pd

from fedgauge.datasets.stored import FolderDataset, table_preview
from fedgauge.federation.partition import Partitions
from fedgauge.project.internals import TablePreview
from fedgauge.store.cache import PredictionCache
from fedgauge.store.files import writing
from fedgauge.store.sites import SiteStore, SiteStores

T = TypeVar("T")


class BySite(dict[str, T]):
    """Maps each site's name to one part of its store, such as a loader for its data.

    Parameters
    ----------
    stores : SiteStores
        Kept as an attribute, because nodes need the stores to run a task at the sites.
    part : callable
        Takes a site's store, and returns the value for that site.
    """

    def __init__(self, stores: SiteStores, part: Callable[[SiteStore], T]) -> None:
        super().__init__((name, part(store)) for name, store in stores.items())
        self.stores = stores


class SiteStoresDataset(FolderDataset[Partitions, BySite[Callable[[], Any]]]):
    """Loads a function for each site that reads its data, as Kedro's partitioned datasets do."""

    def load(self) -> BySite[Callable[[], Any]]:
        return BySite(SiteStores(self._existing_path()), _reader)

    def save(self, data: Partitions) -> None:
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
        SiteStores(self.path).replace(data)

    def preview(self) -> TablePreview:
        counts = [(name, store.info.n) for name, store in SiteStores(self.path).items()]
        sizes = pd.DataFrame(counts, columns=["site", "cases"])
        return table_preview(sizes.sort_values("cases", ascending=False))


def _reader(store: SiteStore) -> Callable[[], Any]:
    if (store.path / "rows.parquet").exists():
        return lambda: store.table().cells
    return store.images


class PredictionCachesDataset(FolderDataset[SiteStores, BySite[PredictionCache]]):
    """Loads each site's cache: a mapping from a checkpoint's name to its outputs there."""

    def load(self) -> BySite[PredictionCache]:
        return BySite(SiteStores(self._existing_path()), lambda store: store.cache)

    def save(self, data: SiteStores) -> None:
        self._copy_from(data.path)

    def preview(self) -> TablePreview:
        counts = [(name, len(cache)) for name, cache in self.load().items()]
        return table_preview(pd.DataFrame(counts, columns=["site", "cached files"]))

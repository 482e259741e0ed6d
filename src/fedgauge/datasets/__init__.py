"""Kedro datasets over the stored formats. conf/base/catalog.yml names them."""

from fedgauge.datasets.models import CheckpointsDataset, ReleaseDataset
from fedgauge.datasets.raw import FingerprintDataset, RawImagesDataset, RawTableDataset
from fedgauge.datasets.reports import (
    EstimatesDataset,
    FiguresDataset,
    PageDataset,
    TableDataset,
    TablesDataset,
)
from fedgauge.datasets.sites import PredictionCachesDataset, SiteStoresDataset
from fedgauge.datasets.stages import StageDataset

__all__ = [
    "CheckpointsDataset",
    "EstimatesDataset",
    "FiguresDataset",
    "FingerprintDataset",
    "PageDataset",
    "PredictionCachesDataset",
    "RawImagesDataset",
    "RawTableDataset",
    "ReleaseDataset",
    "SiteStoresDataset",
    "StageDataset",
    "TableDataset",
    "TablesDataset",
]

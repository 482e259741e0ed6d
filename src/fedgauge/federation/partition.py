"""Partitioning a study's data among its sites. It is local only: deployed, each has its own."""

import logging
from dataclasses import dataclass

import numpy as np

from fedgauge.errors import InputError
from fedgauge.federation.roster import choose_federation
from fedgauge.inputs.images.image_sets import ImageSet
from fedgauge.inputs.images.pixels import ArrayImages, FileImages, ImageSource
from fedgauge.inputs.splits import UNLABELLED, partition
from fedgauge.inputs.tables.outcomes import Outcome
from fedgauge.inputs.tables.table import Table, by_site
from fedgauge.parameters import Study
from fedgauge.records import derive_seed
from fedgauge.store.sites import Role

logger = logging.getLogger(__name__)

Partitions = dict[str, tuple[Table | ImageSet, Role | None]]
_DEFAULT_CLIENTS = 4


def partition_table(data: Table | dict[str, Table], study: Study) -> Partitions:
    sites = by_site(data, study.site_column) if isinstance(data, Table) else data
    if not any(table.find(study.label_column) for table in sites.values()):
        next(iter(sites.values())).column(study.label_column, 'set "label_column" to the outcome')
    for table in sites.values():
        Outcome.of(study).read(table)
    return {name: (table, None) for name, table in sites.items()}


@dataclass(frozen=True)
class _Candidate:
    labelled: int
    role: None = None


def partition_images(data: dict[str, ImageSet], study: Study, built_in: bool) -> Partitions:
    """Choose the federation here, since its images may be pooled and partitioned anew."""
    settings, sites = study.images, dict(data)
    if built_in:
        federation = ["mnist"]
    else:
        if len(sites) == 1 and study.federation is None:
            logger.warning(
                "The images are of one site, so a release is made but nothing is estimated"
            )
            study = study.model_copy(update={"federation": list(sites)})
        labelled = {n: _Candidate(int((s.labels != UNLABELLED).sum())) for n, s in sites.items()}
        federation = choose_federation(labelled, study)
    clients = {name: sites.pop(name) for name in federation}
    wanted = settings.clients
    if wanted == "auto":
        wanted = _DEFAULT_CLIENTS if len(clients) == 1 or settings.label_skew else "sites"
    if isinstance(wanted, int):
        clients = _random_clients(list(clients.values()), wanted, study)
    elif settings.label_skew:
        raise InputError(
            'images.label_skew partitions images anew, so images.clients cannot be "sites".'
        )
    for name in clients.keys() & sites.keys():
        raise InputError(f'The outside site "{name}" has the name of a random client. Rename it.')
    outside: Partitions = {name: (site, "outside") for name, site in sites.items()}
    return outside | {name: (client, "trainer") for name, client in clients.items()}


def _random_clients(sites: list[ImageSet], clients: int, study: Study) -> dict[str, ImageSet]:
    labels = np.concatenate([site.labels for site in sites])
    offsets = np.cumsum([0] + [site.groups.max() + 1 for site in sites[:-1]])
    groups = np.concatenate([site.groups + at for site, at in zip(sites, offsets, strict=True)])
    pooled = ImageSet(
        _joined([site.source for site in sites]), labels, groups, sites[0].class_names
    )
    seed = derive_seed(study.seed, "clients")
    part = partition(labels, groups, [1 / clients] * clients, seed, study.images.label_skew)
    digits = len(str(clients - 1))
    return {
        f"client-{k:0{digits}d}": pooled.subset(np.flatnonzero(part == k)) for k in range(clients)
    }


def _joined(sources: list[ImageSource]) -> ImageSource:
    files = [source for source in sources if isinstance(source, FileImages)]
    if files:
        return FileImages.joined(files)
    return ArrayImages(np.concatenate([s.array for s in sources if isinstance(s, ArrayImages)]))

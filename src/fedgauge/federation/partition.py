"""Dividing a local study's data among its sites. In a deployment, each site has its own data."""

import logging
from dataclasses import dataclass

import numpy as np

from fedgauge.errors import InputError
from fedgauge.federation.ehr.patients import STUDY_PARAMETERS, settle_patients
from fedgauge.federation.roster import choose_federation
from fedgauge.inputs.images.image_sets import ImageSet
from fedgauge.inputs.images.pixels import ArrayImages, FileImages, ImageSource
from fedgauge.inputs.splits import UNLABELLED, partition
from fedgauge.inputs.tables.outcomes import Outcome
from fedgauge.inputs.tables.table import Table, by_site
from fedgauge.parameters.study import Study
from fedgauge.records import derive_seed
from fedgauge.store.sites import Role

logger = logging.getLogger(__name__)

Partitions = dict[str, tuple[Table | ImageSet, Role | None]]
"""Each site's data and role, by name. A role of None leaves the choice to data_prep."""

_DEFAULT_CLIENTS = 4  # for images.clients="auto", when the images are partitioned at random


def partition_table(data: Table | dict[str, Table], study: Study) -> Partitions:
    """Return each site's table, after checking that its outcomes and patients are clear.

    `data` is one table with a site column, or a table for each site by name.
    """
    sites = by_site(data, study.site_column) if isinstance(data, Table) else data
    if not any(table.find(study.label_column) for table in sites.values()):
        first = next(iter(sites.values()))
        first.column(study.label_column, 'set "label_column" to the outcome')  # raises the error
    for table in sites.values():
        Outcome.of(study).read(table)
    # Ids may start afresh at each site, which hides them in one table of all the sites.
    exports = [data, max(sites.values(), key=len)] if isinstance(data, Table) else sites.values()
    for table in exports:
        settle_patients(
            table,
            study.id_column,
            study.one_row_per_patient,
            study.label_column,
            [study.site_column],
            STUDY_PARAMETERS,
        )
    return {name: (table, None) for name, table in sites.items()}


@dataclass(frozen=True)
class _Candidate:
    labelled: int
    role: None = None


def partition_images(data: dict[str, ImageSet], study: Study, built_in: bool) -> Partitions:
    """Choose the federation, and return each site's images and role.

    The choice is made here because the federation's images may be pooled and then divided among
    random clients, as `images.clients` and `images.label_skew` ask.

    Parameters
    ----------
    data : dict
        Each site's images, by name.
    study : Study
        The parameters.
    built_in : bool
        Whether the data are the built-in digits, of which MNIST trains.
    """
    settings = study.images
    federation = ["mnist"] if built_in else _choose_image_federation(data, study)
    clients = {name: data[name] for name in federation}
    outside = {name: images for name, images in data.items() if name not in federation}
    n_clients = settings.clients
    if n_clients == "auto" and (len(clients) == 1 or settings.label_skew):
        n_clients = _DEFAULT_CLIENTS
    if isinstance(n_clients, int):
        clients = _random_clients(list(clients.values()), n_clients, study)
    elif settings.label_skew:
        raise InputError(
            'images.label_skew partitions images anew, so images.clients cannot be "sites".'
        )
    partitions: Partitions = {name: (images, "outside") for name, images in outside.items()}
    for name, images in clients.items():
        if name in outside:
            raise InputError(
                f'The outside site "{name}" has the name of a random client. Rename it.'
            )
        partitions[name] = (images, "trainer")
    return partitions


def _choose_image_federation(sites: dict[str, ImageSet], study: Study) -> list[str]:
    if len(sites) == 1 and study.federation is None:
        logger.warning("The images are of one site, so a release is made but nothing is estimated")
        study = study.model_copy(update={"federation": list(sites)})
    candidates = {
        name: _Candidate(labelled=int((images.labels != UNLABELLED).sum()))
        for name, images in sites.items()
    }
    return choose_federation(candidates, study)


def _random_clients(sites: list[ImageSet], n_clients: int, study: Study) -> dict[str, ImageSet]:
    """Pool the sites' images, and divide the patients among clients of about equal size."""
    labels = np.concatenate([site.labels for site in sites])
    # Each site numbers its patients from 0, so an offset keeps those of different sites apart.
    offsets = np.cumsum([0] + [site.groups.max() + 1 for site in sites[:-1]])
    groups = np.concatenate(
        [site.groups + offset for site, offset in zip(sites, offsets, strict=True)]
    )
    source = _joined([site.source for site in sites])
    pooled = ImageSet(source, labels, groups, sites[0].class_names)
    seed = derive_seed(study.seed, "clients")
    shares = [1 / n_clients] * n_clients
    client_of_image = partition(labels, groups, shares, seed, study.images.label_skew)
    digits = len(str(n_clients - 1))
    return {
        f"client-{client:0{digits}d}": pooled.subset(np.flatnonzero(client_of_image == client))
        for client in range(n_clients)
    }


def _joined(sources: list[ImageSource]) -> ImageSource:
    files = [source for source in sources if isinstance(source, FileImages)]
    if files:
        return FileImages.joined(files)
    arrays = [source.array for source in sources if isinstance(source, ArrayImages)]
    return ArrayImages(np.concatenate(arrays))

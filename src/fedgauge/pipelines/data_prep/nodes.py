"""The nodes of data_prep."""

from typing import Any

import pandas as pd

from fedgauge.datasets.sites import BySite
from fedgauge.errors import InputError
from fedgauge.federation import partition
from fedgauge.federation.partition import Partitions
from fedgauge.inputs.images.image_sets import ImageSet
from fedgauge.inputs.tables.table import table_of
from fedgauge.parameters.study import PRIVATE_IMAGES, Study
from fedgauge.pipelines.stages import StageRun
from fedgauge.store.stages import BUILT_IN, Stage


def partition_table(
    table: pd.DataFrame | dict[str, pd.DataFrame] | None, **parameters: Any
) -> tuple[Partitions, Stage]:
    """Give each site its rows. A deployed study has no `table`: the sites have their own."""
    run = StageRun("data_prep", "ehr", parameters)
    text = [name for name in (run.study.site_column, run.study.id_column) if name]
    if table is None:
        return _stamped({}, run)
    if isinstance(table, dict):
        sites = {name: table_of(frame, text) for name, frame in table.items()}
        return _stamped(partition.partition_table(sites, run.study), run)
    return _stamped(partition.partition_table(table_of(table, text), run.study), run)


def partition_images(
    images: dict[str, ImageSet] | None, **parameters: Any
) -> tuple[Partitions, Stage]:
    """Give each site its images, or share the federation's among random clients."""
    run = StageRun("data_prep", "images", parameters)
    if run.study.is_private:
        raise InputError(PRIVATE_IMAGES)
    if not images:
        return _stamped({}, run)
    is_built_in = parameters["data"] == BUILT_IN
    return _stamped(partition.partition_images(images, run.study, is_built_in), run)


def _stamped(sites: Partitions, run: StageRun) -> tuple[Partitions, Stage]:
    roles = [{"site": name, "role": role} for name, (_, role) in sites.items()]
    return sites, run.stamp({"sites": roles})


def agree_on_table_schema(sites: BySite[Any], image_data: str | None, **parameters: Any) -> Stage:
    """Choose the federation, agree on the columns, and have each site encode and split its rows."""
    run = StageRun("data_prep", "ehr", parameters)
    if parameters["data"] == BUILT_IN and image_data is not None:
        # "federation" names the sites of the user's images, which the built-in table lacks.
        return run.stamp(run.run(sites.stores, _without_federation(run.study)))
    return run.stage(sites.stores)


def agree_on_image_schema(sites: BySite[Any], **parameters: Any) -> Stage:
    """Agree on the images' shape and classes, and have each site split its cases."""
    run = StageRun("data_prep", "images", parameters)
    if run.study.runtime.kind == "local":
        # Partitioning has already given each site its role.
        return run.stamp(run.run(sites.stores, _without_federation(run.study)))
    return run.stage(sites.stores)


def _without_federation(study: Study) -> Study:
    return study.model_copy(update={"federation": None})

"""What a private study checks and says before it spends anything."""

import logging
from typing import Any

from kedro.framework.hooks import hook_impl
from kedro.io import DataCatalog
from kedro.pipeline import Node

from fedgauge.errors import InputError
from fedgauge.federation.ehr.patients import declared_patients
from fedgauge.federation.private.wording import forecast
from fedgauge.inputs.tables.codebook import codebook_schema, misfits
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.inputs.tables.table import Table
from fedgauge.parameters import Study

logger = logging.getLogger(__name__)


class ForecastHooks:
    """Acts once the table is partitioned, which is before any site is asked anything.

    This is a hook, because its exact figures are for the data's owner, and must not be stored.
    """

    @hook_impl
    def after_node_run(self, node: Node, catalog: DataCatalog, outputs: dict[str, Any]) -> None:
        study: Study = catalog.load("params:study")
        if node.name != "ehr.partition_by_site" or not study.is_private:
            return
        schema = codebook_schema(study)
        tables = {site: table for site, (table, _) in outputs["ehr.site_tables"].items()}
        sizes = {
            site: declared_patients(table, study.id_column, study.one_row_per_patient).count
            for site, table in tables.items()
        }
        largest = sorted(sizes, key=lambda site: -sizes[site])
        federation = [site for site in study.federation or [] if site in sizes]
        federation = federation or largest[: max(min(study.federation_size, len(sizes) - 1), 1)]
        _check_codebook([tables[site] for site in federation], schema)
        logger.info("%s", forecast(study, sizes, federation, len(schema.owner)))


def _check_codebook(tables: list[Table], schema: TableSchema) -> None:
    """Stop if most of a column does not fit the codebook, and warn if some of it does not."""
    worst: dict[str, tuple[float, str]] = {}
    for table in tables:
        for name, found in misfits(table, schema).items():
            worst[name] = max(found, worst.get(name, found))
    for share, text in worst.values():
        if share > 0.5:
            raise InputError(f"{text} Correct the codebook or the data.")
        logger.warning("%s A number is taken as the nearest limit, and text as unknown.", text)

"""What a private study checks and says before it spends anything."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
from kedro.framework.hooks import hook_impl
from kedro.io import DataCatalog
from kedro.pipeline import Node

from fedgauge.errors import InputError
from fedgauge.federation.ehr.patients import declared_patients
from fedgauge.federation.private.wording import forecast
from fedgauge.inputs.tables.codebook import codebook_schema, misfits, read_predictors
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.inputs.tables.table import Table
from fedgauge.parameters.study import Study
from fedgauge.store.layout import Layout
from fedgauge.store.ledger import LEDGER, Ledger

logger = logging.getLogger(__name__)

_WIDEST_RANGE = 100  # times that of the values; two looks at eight bins cannot find them in more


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
        _check_ranges([tables[site] for site in federation], schema)
        logger.info("%s", forecast(study, sizes, federation, len(schema.owner)))
        _tell_what_was_spent(study)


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


def _check_ranges(tables: list[Table], schema: TableSchema) -> None:
    """Stop if a column's values fill only a sliver of its range, as when the units differ."""
    if not tables:  # they are at deployed sites
        return
    features = np.vstack([read_predictors(table, schema) for table in tables])
    for place, column in enumerate(schema.columns):
        values = features[:, schema.owner == place]
        values = values[~np.isnan(values)]
        if column.kind != "number" or not len(values):
            continue
        if 0 < _WIDEST_RANGE * np.ptp(values) < column.span:
            raise InputError(
                f'The codebook gives "{column.name}" a range of {column.low:g} to {column.high:g}, '
                f"which is over {_WIDEST_RANGE} times as wide as its values, so the noise would "
                "hide them. Check its unit, and give the range of plausible values."
            )


def _tell_what_was_spent(study: Study) -> None:
    """A local study has no budget, so its owner must see what earlier runs have cost."""
    delta = study.privacy.delta
    stores = Layout(Path(study.out), "ehr").sites.values()
    spent = max((Ledger.read(store.path / LEDGER).spent(delta) for store in stores), default=0)
    if spent:
        logger.warning(
            "Earlier private runs in this folder have spent up to ε = %.2f at a site, in all. The "
            "same study spends nothing twice. With other data or settings it is a new study, whose "
            "ε adds to that. The model card states the ε of one study alone.",
            spent,
        )

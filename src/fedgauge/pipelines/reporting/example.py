"""An example of the report that a new site gets. No real patient is in it."""

import html
import logging
from pathlib import Path
from tempfile import TemporaryDirectory

import fedgauge
from fedgauge.errors import InputError
from fedgauge.federation.roster import Roster
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.inputs.tables.simulated import simulated_cohort
from fedgauge.project.invented import invented_patients
from fedgauge.release.folder import SCHEMA, Release
from fedgauge.store.stages import BUILT_IN, Stage

logger = logging.getLogger(__name__)

_INVENTED_PATIENTS = 500


def assess_example(schema: Stage, release: Release) -> str:
    """Return the HTML report of `fedgauge.assess` for a table without labels.

    On the built-in data the table is the largest outside site's. On a user's data it is invented,
    because a site's own report shows figures that `min_cell` does not let leave the site.
    """
    table_schema = release.read(TableSchema, SCHEMA)
    roster = Roster(**schema.content["roster"])
    if schema.settings["data"] == BUILT_IN and roster.outside:
        site = max(roster.outside, key=lambda name: roster.sites[name].n or 0)
        cohort = simulated_cohort()
        predictors = [column.name for column in table_schema.columns]
        patients = cohort.loc[cohort.center == site, predictors]
    else:
        site = "Invented patients"
        patients = invented_patients(release, _INVENTED_PATIENTS)
    with TemporaryDirectory() as folder:
        report = Path(folder, "report.html")
        try:
            fedgauge.assess(release.path, patients, site=site, report=report)
        except InputError as error:  # a study's results must not depend on an example
            message = f"The example assessment could not be made: {error}"
            logger.warning("%s", message)
            return f'<!doctype html><meta charset="utf-8"><p>{html.escape(message)}</p>'
        return report.read_text("utf-8")

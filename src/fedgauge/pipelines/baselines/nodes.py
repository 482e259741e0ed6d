"""The nodes of baselines."""

from typing import Any

from fedgauge.datasets.sites import BySite
from fedgauge.federation.ehr.baselines import pooled_performance
from fedgauge.federation.roster import Roster
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.pipelines.stages import StageRun
from fedgauge.store.stages import AT_THE_SITES, Stage


def run_baselines(schema: Stage, training: Stage, caches: BySite[Any], **parameters: Any) -> Stage:
    """Run the simple estimators that the published ones are compared with."""
    return StageRun("baselines", schema.track, parameters, [schema, training]).stage(caches.stores)


def train_pooled(schema: Stage, training: Stage, sites: BySite[Any]) -> Stage:
    """Train one model on the federation's pooled rows. A deployed or private study cannot."""
    run = StageRun("baselines", "ehr", {}, [schema, training])
    if schema.settings["data"] == AT_THE_SITES or run.study.is_private:
        return run.stamp({"performance": []})
    roster = Roster(**schema.content["roster"])
    columns = TableSchema(**schema.content["schema"])
    return run.stamp(pooled_performance(sites.stores, roster, columns, run.study))

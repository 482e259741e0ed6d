from typing import Any

from fedgauge.datasets.sites import BySite
from fedgauge.federation.ehr.baselines import pooled_performance
from fedgauge.federation.roster import Roster
from fedgauge.pipelines.stages import StageRun
from fedgauge.store.stages import AT_THE_SITES, Stage


def run_baselines(schema: Stage, training: Stage, caches: BySite[Any], **parameters: Any) -> Stage:
    return StageRun("baselines", schema.track, parameters, [schema, training]).stage(caches.stores)


def train_pooled(schema: Stage, training: Stage, sites: BySite[Any]) -> Stage:
    """It needs every site's rows in one place, so a deployed study has no pooled model."""
    run, roster = StageRun("baselines", "ehr", {}, [schema, training]), schema.content["roster"]
    local = schema.settings["data"] != AT_THE_SITES
    rows = pooled_performance(sites.stores, Roster(**roster), run.study) if local else []
    return run.stamp({"performance": rows})

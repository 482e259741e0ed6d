"""data_prep: give each site its store, then agree on a schema and split the rows."""

from kedro.pipeline import Node

from fedgauge.federation.partition import Partitions, partition_images, partition_table
from fedgauge.parameters import Study, Track
from fedgauge.pipelines.stages import STUDY, for_track, run_stage, study_for
from fedgauge.project.config import require_data
from fedgauge.store.stages import Stage


def deal_to_sites(study: Study, track: Track) -> Partitions:
    """Deployed, the sites have their own data, and the coordinator has none."""
    if study.runtime.kind == "deployed":
        return {}
    require_data(study, track)
    return partition_table(study_for(study, track)) if track == "ehr" else partition_images(study)


def agree_on_schema(study: Study, stores: object, track: Track) -> Stage:
    return run_stage("data_prep", track, study)


def nodes(track: Track) -> list[Node]:
    stores = "site_tables" if track == "ehr" else "site_images"
    return [
        Node(for_track(deal_to_sites, track), STUDY, stores, name="deal_to_sites"),
        Node(for_track(agree_on_schema, track), [STUDY, stores], "schema", name="agree_on_schema"),
    ]

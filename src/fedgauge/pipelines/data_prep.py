"""data_prep: give each site its store, then agree on a schema and split the rows."""

from functools import partial

from kedro.pipeline import Node, Pipeline

from fedgauge.federation.dealing import Dealt, deal_images, deal_table
from fedgauge.parameters import Study, Track
from fedgauge.pipelines.stages import STUDY, run_stage
from fedgauge.store.sites import SiteStores
from fedgauge.store.stages import Stage

STORES = {"ehr": "site_tables", "images": "site_images"}


def deal_to_sites(study: Study, *, track: Track) -> Dealt:
    return deal_table(study) if track == "ehr" else deal_images(study)


def agree_on_schema(study: Study, stores: SiteStores, *, track: Track) -> Stage:
    return run_stage("data_prep", track, study)

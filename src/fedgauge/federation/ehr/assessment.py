"""The assessment stage for tables: learn from labelled outside sites, release, and run `auto`."""

import math

import numpy as np

from fedgauge.estimators.risk.metrics import METRICS
from fedgauge.estimators.risk.site_evidence import FederationMoments
from fedgauge.federation.ehr.bagging import whole_forest
from fedgauge.federation.ehr.training import Trained, scorable_sites
from fedgauge.federation.messages import Parcel
from fedgauge.federation.model_card import common_card
from fedgauge.federation.task import Task
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.models.autoencoder.encoder import encoder_of
from fedgauge.records import Json
from fedgauge.release.model_card import ModelCard, parse_minimum
from fedgauge.release.trees import TableSource, write_table_release
from fedgauge.store.checkpoints import Checkpoint


def assessment(task: Task) -> Json:
    trained, layout = Trained(**task.given["federated_training"]["trained"]), task.layout
    schema, source = TableSchema(**task.given["data_prep"]["schema"]), _source(task, trained)
    model = whole_forest(layout.checkpoints.global_model(trained.checkpoints), trained.base_score)
    encoder = encoder_of(layout.autoencoder.checked(Checkpoint(**task.given["ofa"]["encoder"])))
    write_table_release(layout.release, _card(task, schema, source), schema, source, model, encoder)

    from_all = source.effects_for(None)

    def request(site: str) -> Parcel:
        return Parcel(
            trained.request(
                effects=source.effects_for(site) if site in source.evidence else from_all
            )
        )

    return task.estimates_at_sites("assess", request)


def _source(task: Task, trained: Trained) -> TableSource:
    training, ofa = task.given["federated_training"], task.given["ofa"]
    measured, federation = scorable_sites(training, task.study.ofa), task.roster.federation
    teachers = [site for site in task.roster.outside if task.roster.sites[site].labelled > 1]
    request = Parcel(trained.request(centre=trained.centre))
    replies = task.sites.ask(
        "evaluate", "teach", [*federation, *teachers], request, least=task.least
    )
    covariance, at_centre = trained.calibration.covariance, np.ones(2)
    at_centre[1] = (trained.centre - trained.calibration.intercept) / trained.calibration.slope
    return TableSource(
        missing=task.study.ehr.missing,
        calibration=trained.calibration,
        threshold=trained.threshold,
        gain={row["column"]: row["gain"] for row in training["importance"]},
        validation=trained.source,
        federation_auc=trained.federation_auc,
        federation=FederationMoments(
            moments=np.sum(
                [replies[site]["moments"] for site in federation if site in replies], axis=0
            ),
            centre=trained.centre,
            auc_error=trained.auc_error,
            level_error=math.sqrt(at_centre @ covariance @ at_centre),
            slope_error=min(math.sqrt(covariance[1, 1]) / trained.calibration.slope, 1.0),
        ),
        profiles=list(ofa["profiles"].values()),
        evidence={site: replies[site]["evidence"] for site in teachers if site in replies},
        measured=measured,
        points=ofa["points"],
    )


def _card(task: Task, schema: TableSchema, source: TableSource) -> ModelCard:
    settings, rows = task.study.ehr, task.given["federated_training"]["performance"]
    tested = {row["site"]: {m: row[m] for m in METRICS} for row in rows if row["rows"] == "test"}
    return ModelCard(
        task=(
            f'predict "{schema.outcome.column}" from {len(schema.columns)} columns of a '
            "patient's record"
        ),
        model=(
            f"XGBoost, federated for {settings.rounds} rounds; trees of depth "
            f"{settings.max_depth}, loss {settings.loss}"
        ),
        minimum=parse_minimum(settings.minimum, METRICS[:-1]),
        threshold=source.threshold,
        **common_card(task, tested | source.measured),
    )

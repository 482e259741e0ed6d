"""The registry of a private study's tasks and steps, and the tasks that ask nothing of a site."""

import numpy as np
from scipy import special

from fedgauge.errors import InputError
from fedgauge.federation.ehr.assessment import model_card
from fedgauge.federation.ehr.training import Trained, scorable_sites
from fedgauge.federation.private import steps, wording
from fedgauge.federation.private.data_prep import GREETING, data_prep
from fedgauge.federation.private.training import federated_training
from fedgauge.federation.task import Task
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.records import Json
from fedgauge.release.federated import FederatedSummary

__all__ = ["GREETING", "STEPS", "TASKS"]


def tuning(task: Task) -> Json:
    """Refuse."""
    raise InputError("A private study cannot tune, since each trial would spend the budget again.")


def baselines(task: Task) -> Json:
    """Leave them out. One patient can change a site's own model without bound."""
    return {}


def ofa(task: Task) -> Json:
    """Leave it out, and delete any earlier study's autoencoder. Its training is not private."""
    task.layout.autoencoder.keep_finished(run="", rounds=0, sites=0)
    task.layout.autoencoder.path.mkdir(parents=True, exist_ok=True)
    return {"points": {}}


def assessment(task: Task) -> Json:
    """Return the parts of the release, which all follow from the earlier stages' noisy sums."""
    training = task.given["federated_training"]
    trained = Trained(**training["trained"])
    schema = TableSchema(**task.given["data_prep"]["schema"])
    # Only the terms of the intercept and the log odds are known. No others are needed.
    moments = np.zeros((2 + len(schema.owner),) * 2)
    centre, risk = trained.centre, special.expit(trained.centre)
    moments[:2, :2] = [[1, centre], [centre, centre**2 + trained.spread**2]]
    summary = FederatedSummary(
        missing="native",
        calibration=trained.calibration,
        threshold=trained.threshold,
        gain={row["column"]: row["gain"] for row in training["importance"]},
        validation=trained.source,
        federation_auc=trained.federation_auc,
        federation=trained.validation.with_moments(trained.patients * risk * (1 - risk) * moments),
        profiles=[],
        evidence={row["site"]: row["evidence"] for row in training["evidence"]},
        measured=scorable_sites(training, task.study.ofa),
        points={},
    )
    card = model_card(task, schema, summary, trained.validation)
    changes = {
        "guarantee": wording.guarantee(task.study),
        "cautions": [*card.cautions, wording.WEAKER_CHECKS],
    }
    return {
        "release": {"card": card.model_copy(update=changes), "schema": schema, "summary": summary}
    }


# Tasks run at the coordinator.
TASKS = (data_prep, federated_training, tuning, baselines, ofa, assessment)

# In a private study, a site answers these steps and no others.
STEPS = (steps.count_patients, steps.count_values, steps.sum_gradients, steps.count_scores)

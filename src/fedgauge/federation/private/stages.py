"""The registry of a private study's tasks and steps, and the tasks that ask nothing of a site."""

import numpy as np

from fedgauge.errors import InputError
from fedgauge.federation.ehr.assessment import model_card
from fedgauge.federation.ehr.training import Trained, scorable_sites
from fedgauge.federation.private import steps, wording
from fedgauge.federation.private.data_prep import GREETING, data_prep
from fedgauge.federation.private.training import federated_training
from fedgauge.federation.task import Task
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.records import FloatArray, Json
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
    coefficients = task.layout.checkpoints.checked(trained.checkpoints[0])["coefficients"]
    summary = FederatedSummary(
        missing="native",
        calibration=trained.calibration,
        threshold=trained.threshold,
        gain={row["column"]: row["gain"] for row in training["importance"]},
        validation=trained.source,
        federation_auc=trained.federation_auc,
        federation=trained.validation.with_moments(_moments(task, trained, schema, coefficients)),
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


def _moments(
    task: Task, trained: Trained, schema: TableSchema, coefficients: FloatArray
) -> FloatArray:
    """Stand in for `site_evidence.moments`, with predictors that correlate only with the log odds.

    They matter once `fedgauge pool` adds sites whose evidence is about single predictors.
    """
    means, covariance = schema.unit_moments()
    slopes = trained.calibration.slope * coefficients[1:]
    with_log_odds = covariance @ slopes
    means = np.r_[1, trained.centre, means]
    moments = np.outer(means, means)
    moments[1, 1] += max(trained.spread**2, float(slopes @ with_log_odds))
    moments[1, 2:] += with_log_odds
    moments[2:, 1] += with_log_odds
    moments[2:, 2:] += covariance
    n = sum(row["training"] + row["validation"] for row in task.given["data_prep"]["splits"])
    return n * trained.base_score * (1 - trained.base_score) * moments


# Tasks run at the coordinator.
TASKS = (data_prep, federated_training, tuning, baselines, ofa, assessment)

# In a private study, a site answers these steps and no others.
STEPS = (steps.count_patients, steps.count_values, steps.sum_gradients, steps.count_scores)

"""The registry of the images track's tasks and steps."""

from fedgauge.federation.images import (
    agreement,
    assessment,
    baselines,
    data_prep,
    features,
    probes,
    scoring,
    source_summary,
    training,
)
from fedgauge.federation.site import HelloRequest

# The step and the request by which a later task finds the sites again.
GREETING = (data_prep.hello, HelloRequest(details=False))

# Tasks run at the coordinator.
TASKS = (
    data_prep.data_prep,
    training.federated_training,
    agreement.agreement_estimation,
    baselines.baselines,
    assessment.assessment,
)

# Steps run at a site, which refuses any step that is not listed here.
STEPS = (
    data_prep.hello,
    data_prep.describe,
    data_prep.prepare,
    training.train,
    training.predict,
    training.count,
    training.score,
    scoring.truth,
    scoring.truth_at_threshold,
    features.embed,
    probes.sum_features,
    probes.score_probe,
    agreement.agree,
    baselines.estimate_baselines,
    source_summary.count_ensemble,
    source_summary.summarise_ensemble,
    assessment.assess,
)

"""The registry of the ehr track's tasks and steps."""

from fedgauge.federation.ehr import (
    assessment,
    baselines,
    boosting,
    data_prep,
    left_out,
    logistic,
    ofa,
    training,
    tuning,
    validation,
)
from fedgauge.federation.site import HelloRequest

# The step and the request by which a later task finds the sites again.
GREETING = (data_prep.hello, HelloRequest(details=False))

# Tasks run at the coordinator.
TASKS = (
    data_prep.data_prep,
    training.federated_training,
    tuning.tuning,
    baselines.baselines,
    ofa.ofa,
    assessment.assessment,
)

# Steps run at a site, which refuses any step that is not listed here.
STEPS = (
    data_prep.hello,
    data_prep.describe,
    data_prep.prepare,
    boosting.boost,
    logistic.logistic_gradient,
    training.predict,
    validation.sum_outcomes,
    validation.try_threshold,
    training.truth,
    left_out.judge_left_out,
    tuning.score_fold,
    baselines.train_local_only,
    baselines.concordance,
    ofa.autoencode,
    ofa.profile,
    ofa.align,
    assessment.summarise_predictors,
    assessment.summarise_residuals,
    assessment.assess,
)

"""Every task and step of the ehr track. A site answers no other step."""

from fedgauge.federation.ehr import (
    assessment,
    baselines,
    boosting,
    data_prep,
    ofa,
    training,
    tuning,
)

TASKS = (
    *(data_prep.data_prep, training.federated_training, tuning.tuning),
    *(baselines.baselines, ofa.ofa, assessment.assessment),
)
STEPS = (
    *(data_prep.hello, data_prep.describe, data_prep.prepare),
    *(boosting.boost, training.predict, training.truth, tuning.score_fold),
    *(baselines.train_local_only, baselines.concordance),
    *(ofa.autoencode, ofa.profile, ofa.align),
    *(assessment.summarise_predictors, assessment.summarise_residuals, assessment.assess),
)

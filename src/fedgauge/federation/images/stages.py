"""Every task and step of the images track. A site answers no other step."""

from fedgauge.federation.images import agreement, assessment, baselines, data_prep, training

TASKS = (
    *(data_prep.data_prep, training.federated_training),
    *(agreement.agreement_estimation, baselines.baselines, assessment.assessment),
)
STEPS = (
    *(data_prep.hello, data_prep.describe, data_prep.prepare),
    *(training.train, training.predict, training.count, training.score, training.truth),
    *(agreement.agree, baselines.estimate_baselines),
    *(assessment.count_ensemble, assessment.summarise_ensemble, assessment.assess),
)

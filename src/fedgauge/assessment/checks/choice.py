"""Choosing the data checks that suit some cases, and what is known of their model."""

from fedgauge.assessment.checks.bare_scores import (
    BareScoreChecks,
    ClassScoreChecks,
    NoChecks,
    WithImages,
)
from fedgauge.assessment.checks.check import DataChecks
from fedgauge.assessment.checks.tables import TableChecks
from fedgauge.estimators.classifier.source import ClassSummary
from fedgauge.estimators.labels_only import NoSource
from fedgauge.estimators.risk.source import RiskSummary
from fedgauge.inputs.cases.cases import Cases


def checks_for(cases: Cases, summary: RiskSummary | ClassSummary | NoSource) -> DataChecks:
    """The data checks of all the `cases`, against a release's `summary` if there is one."""
    checks: DataChecks = NoChecks(len(cases))
    given = cases.scores
    if cases.encoded is not None and cases.schema is not None and isinstance(summary, RiskSummary):
        scores = None if given is None else given.values[:, 0]
        checks = TableChecks(cases.table, cases.encoded, cases.schema, summary, scores)
    elif given is not None and given.values.shape[1] == 1:
        checks = BareScoreChecks(given.columns[0], given.values[:, 0])
    elif given is not None:
        is_wrong = given.not_probabilities() & given.are_probabilities
        checks = ClassScoreChecks(given.columns[0], given.values, is_wrong)
    images = cases.images
    if images is None:
        return checks

    # The small install has no image library.
    from fedgauge.assessment.checks.images import ImageChecks
    from fedgauge.inputs.images.schema import ImageSchema

    if cases.are_images:
        return ImageChecks(images.traits, images.files, images.schema)
    schema = ImageSchema(**cases.usual_images) if cases.usual_images else images.usual_schema
    return WithImages(checks, ImageChecks(images.traits, images.files, schema))

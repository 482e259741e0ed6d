"""Choosing the data checks that suit some cases, and what is known of their model."""

from fedgauge.assessment.checks.check import DataChecks
from fedgauge.assessment.checks.own_scores import (
    ClassScoreChecks,
    NoChecks,
    OwnScoreChecks,
    WithImages,
)
from fedgauge.assessment.checks.scores import without_reference
from fedgauge.assessment.checks.tables import TableChecks
from fedgauge.estimators.classifier.source import ClassSummary
from fedgauge.estimators.labels_only import NoSource
from fedgauge.estimators.risk.source import RiskSummary
from fedgauge.inputs.cases.base import Cases
from fedgauge.inputs.cases.class_scores import ClassScoreCases
from fedgauge.inputs.cases.tables import TableCases
from fedgauge.messages import Message
from fedgauge.records import FloatArray, IntArray


def checks_for(cases: Cases, summary: RiskSummary | ClassSummary | NoSource) -> DataChecks:
    """The data checks of all the `cases`, against a release's `summary` if there is one."""
    checks: DataChecks = NoChecks(len(cases))
    stored_images = getattr(summary, "images", None)
    if isinstance(cases, TableCases) and isinstance(summary, RiskSummary):
        scores = cases.given_scores if cases.is_scored else None
        checks = TableChecks(cases.table, cases.encoded, cases.schema, summary, scores)
    elif isinstance(cases, TableCases):
        checks = OwnScoreChecks(cases.schema.columns[0].name, cases.given_scores)
    elif isinstance(cases, ClassScoreCases):
        is_wrong = cases.not_probabilities() & cases.are_probabilities
        checks = ClassScoreChecks(cases.columns[0], cases.values, is_wrong)
        stored_images = cases.schema.images
    images = cases.images
    if images is None:
        return checks

    # The small install has no image library.
    from fedgauge.assessment.checks.images import ImageChecks
    from fedgauge.inputs.images.schema import ImageSchema

    if images is cases:
        return ImageChecks(images.traits, images.files, images.schema)
    schema = ImageSchema(**stored_images) if stored_images else images.own_schema
    return WithImages(checks, ImageChecks(images.traits, images.files, schema))


def faults_of_validation_scores(name: str, scores: FloatArray, labels: IntArray) -> list[Message]:
    """The faults of the scores, in the column `name`, that a release is to be made from."""
    return without_reference(name, scores, labels, standard_errors=0)

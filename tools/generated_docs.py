from fedgauge.inputs.cases.class_scores import ClassScoreSchema
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.release.class_scores import ClassScoreSummary
from fedgauge.release.findings import FindingsSchema, NoSummary
from fedgauge.release.model_card import ModelCard
from fedgauge.release.networks import NetworkSummary
from fedgauge.release.score_column import ScoreSummary
from fedgauge.release.trees import TreeSummary

RELEASE_PARTS = (
    ModelCard,
    TableSchema,
    TreeSummary,
    ScoreSummary,
    ImageSchema,
    NetworkSummary,
    ClassScoreSchema,
    ClassScoreSummary,
    FindingsSchema,
    NoSummary,
)

"""Making a release from another one, which may have been made under weaker disclosure control."""

from pathlib import Path

from fedgauge.disclosure.gate import DisclosureError, let_out
from fedgauge.estimators.risk.source import RiskSummary
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.models.trees import forest
from fedgauge.records import Json, plain
from fedgauge.release.federated import TREES
from fedgauge.release.folder import Release, ReleaseContents
from fedgauge.release.model_card import ModelCard


def derived_release(parent: Release, card: ModelCard, summary: RiskSummary) -> ReleaseContents:
    """Return a table's release with the model of `parent`, and this card and summary."""
    documents: Json = parent.redacted(plain(card), plain(summary))
    schema = TableSchema(**documents["schema"])
    try:
        let_out(schema, card.min_cell)
    except DisclosureError as error:
        raise DisclosureError(
            f"{parent.path}: {error} Ask its owner to make it again with this version of fedgauge."
        ) from None
    files: dict[str, bytes | Path] = dict(parent.model_files())
    if TREES in files:
        files[TREES] = forest.for_prediction(parent.file(TREES).read_bytes())
    return ReleaseContents(
        ModelCard(**documents["card"]), schema, type(summary)(**documents["source"]), files
    )

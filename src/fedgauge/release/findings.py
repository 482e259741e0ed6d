"""The release of a multi-label model: one release for each finding, in one folder."""

from collections.abc import Mapping
from dataclasses import replace

from fedgauge.disclosure.declarations import declares
from fedgauge.outcomes.binary import Binary
from fedgauge.records import Record
from fedgauge.release.folder import ReleaseContents


@declares("The prefixes of the findings' columns.")
class FindingsSchema(Record):
    """The schema.json of such a release: the columns' prefixes, and how to read the table once."""

    score: str
    label: str
    id_column: str | None
    with_images: bool


@declares("Each finding has a release of its own.")
class NoSummary(Record):
    """The source.json of such a release is empty, since each finding has its own."""


def release_of_findings(
    findings: Mapping[str, ReleaseContents], schema: FindingsSchema
) -> ReleaseContents:
    """Put the findings' releases, by name, under one card. Each alone has a binary outcome."""
    first = next(iter(findings.values())).card
    scales = {finding.card.score_scale for finding in findings.values()}
    card = first.model_copy(
        update={
            "task": f"detect each of {', '.join(findings)}",
            "model": f"scores for {len(findings)} findings",
            "findings": list(findings),
            "score_scale": first.score_scale if len(scales) == 1 else None,
            "threshold": None,
            "score_threshold": None,
            "positive_class": None,
            "sites": [],
            "objections": [],
        }
    )
    binary = [
        replace(finding, card=finding.card.model_copy(update={"outcome_type": Binary.name}))
        for finding in findings.values()
    ]
    return ReleaseContents(card, schema, NoSummary(), {}, findings=binary)

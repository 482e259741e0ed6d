"""The source summary of a risk model: all that its estimators know besides a site's scores."""

from pydantic import Field

from fedgauge.estimators.risk.ofa import Point, Profile
from fedgauge.estimators.risk.relations import Relations
from fedgauge.estimators.risk.site_evidence import (
    FederationMoments,
    SiteEffects,
    SiteEvidence,
    fit_site_effects,
)
from fedgauge.records import Arrays, Number, Record


class RiskSummary(Record):
    """Aggregates from the federation and from labelled outside sites, the latter by name."""

    threshold: float
    gain: dict[str, float]  # each column's weight in the model; they sum to one
    validation: dict[str, Number]
    federation_auc: Number
    federation: FederationMoments
    profiles: list[Profile]
    evidence: dict[str, SiteEvidence]
    measured: dict[str, dict[str, Number]]
    points: dict[str, Point]
    relations: Relations | None = None  # format 1 has none
    encoder: Arrays = Field(default={}, exclude=True)  # OFA's, which has a file of its own

    def effects_for(self, site: str | None) -> SiteEffects:
        """Fitted on the other sites: an estimate never rests on its own site's labels."""
        others = [evidence for name, evidence in self.evidence.items() if name != site]
        return fit_site_effects(self.federation, others)

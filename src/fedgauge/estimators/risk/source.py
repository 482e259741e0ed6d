"""The source summary of a risk model: all that its estimators know besides a site's scores."""

from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import Field

from fedgauge.estimators.risk.ofa import Point, Profile
from fedgauge.estimators.risk.recalibration import Recalibration
from fedgauge.estimators.risk.relations import Relations
from fedgauge.estimators.risk.site_evidence import (
    FederationMoments,
    SiteEffects,
    SiteEvidence,
    fit_site_effects,
)
from fedgauge.records import Arrays, FloatArray, Number, Record
from fedgauge.scores import Covariates, RiskScores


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
    relations: Relations | None = None  # without it, that check is skipped
    score_column: str | None = None  # of another's model; the other columns are then optional
    recalibration: Recalibration | None = None
    encoder: Arrays = Field(default={}, exclude=True)  # OFA's, which has a file of its own

    def scores(
        self, raw: FloatArray, log_odds: FloatArray, threshold: float, covariates: Covariates
    ) -> RiskScores:
        """`log_odds` are as calibrated on the source."""
        local = self.recalibration.apply(log_odds) if self.recalibration else log_odds
        return RiskScores(raw, local, threshold, covariates)

    def as_released(self, scores: RiskScores) -> RiskScores:
        """Before any recalibration: the risks that the other sites' evidence is about."""
        local = self.recalibration
        return replace(scores, log_odds=local.undo(scores.log_odds)) if local else scores

    def without_sums_of_predictors(self) -> Self:
        """Return a copy for assessing an export that lacks the predictors."""
        none = np.zeros_like(self.federation.moments)
        blank = {"gradient": none[0], "sensitivity": none[0]}
        evidence = {name: site.model_copy(update=blank) for name, site in self.evidence.items()}
        federation = self.federation.model_copy(update={"moments": none})
        return self.model_copy(update={"evidence": evidence, "federation": federation})

    def effects_for(self, site: str | None) -> SiteEffects:
        """Fitted on the other sites: an estimate never rests on its own site's labels."""
        others = [evidence for name, evidence in self.evidence.items() if name != site]
        return fit_site_effects(self.federation, others)

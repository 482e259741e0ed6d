"""What a release of the ehr track holds."""

from pathlib import Path
from typing import Literal

import numpy as np
from scipy import special

from fedgauge.estimators.risk.auto import Patients
from fedgauge.estimators.risk.calibration import Calibration
from fedgauge.estimators.risk.ofa import Point, Profile
from fedgauge.estimators.risk.site_evidence import (
    FederationMoments,
    SiteEffects,
    SiteEvidence,
    fit_site_effects,
)
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.records import Arrays, FloatArray, Number, Record
from fedgauge.release.folder import writing_release
from fedgauge.release.model_card import ModelCard
from fedgauge.store.tensors import write_tensors

MODEL, ENCODER = "model.json", "encoder.safetensors"


class TableSource(Record):
    """Aggregates from the federation and from labelled outside sites, the latter by name."""

    missing: Literal["native", "extra_value"]
    calibration: Calibration
    threshold: float
    gain: dict[str, float]  # each column's share of the model's
    validation: dict[str, Number]
    federation_auc: Number
    federation: FederationMoments
    profiles: list[Profile]
    evidence: dict[str, SiteEvidence]
    measured: dict[str, dict[str, Number]]
    points: dict[str, Point]

    def effects_for(self, site: str | None) -> SiteEffects:
        """What the other sites taught. A site never learns from its own labels."""
        return fit_site_effects(
            self.federation, [e for name, e in self.evidence.items() if name != site]
        )


def patients_of(
    schema: TableSchema,
    features: FloatArray,
    log_odds: FloatArray,
    threshold: float,
    effects: SiteEffects,
) -> Patients:
    missed = effects.weights[0] + effects.weights[1] * log_odds
    if effects.weights.any():
        for rows, scaled in schema.scaled_blocks(features):
            missed[rows] += (scaled * effects.weights[2:]).sum(axis=1)
    return Patients(log_odds, missed, np.asarray(special.expit(log_odds) >= threshold))


def write_table_release(
    path: Path,
    card: ModelCard,
    schema: TableSchema,
    source: TableSource,
    model: bytes,
    encoder: Arrays,
) -> None:
    with writing_release(path, card, schema, source) as folder:
        (folder / MODEL).write_bytes(model)
        write_tensors(folder / ENCODER, encoder, {})

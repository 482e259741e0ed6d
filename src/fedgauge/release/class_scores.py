"""Anyone's classifier, known by its scores: its release, and its predictor."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from fedgauge.disclosure.declarations import declares
from fedgauge.errors import InputError, require_fraction
from fedgauge.estimators.classifier.ensemble import Ensemble
from fedgauge.estimators.classifier.lineage import Lineage
from fedgauge.estimators.classifier.probe import Probe, cross_fitted
from fedgauge.estimators.classifier.source import ClassSummary
from fedgauge.estimators.labels_only import NoSource
from fedgauge.inputs.cases.base import Data, Roles
from fedgauge.inputs.cases.class_scores import ClassScoreCases, ClassScoreSchema
from fedgauge.inputs.cases.positive_class import classifier_outcome
from fedgauge.inputs.cases.rows import Export
from fedgauge.inputs.cases.tables import read_export
from fedgauge.metrics.minimums import Minimum
from fedgauge.metrics.sample_sizes import MIN_RELEASE_PATIENTS
from fedgauge.outcomes.base import Labels, OutcomeType
from fedgauge.parameters import Study
from fedgauge.patients import Patients
from fedgauge.records import IntArray, plain
from fedgauge.release.builder import build_card, measured_record
from fedgauge.release.class_predictions import class_predictions, weak_spots
from fedgauge.release.folder import SCHEMA, SOURCE, Release, ReleaseContents
from fedgauge.scores import ClassScores


@declares("The rule by which agreement is counted.")
class ClassScoreSummary(ClassSummary):
    """The source.json of a release from a classifier's scores.

    Attributes
    ----------
    probe : Probe or None
        The second opinion, on the images' fixed descriptors.
    without_images : Ensemble
        What `auto` uses in place of `committee` for an export that names no images.
    """

    probe: Probe | None
    without_images: Ensemble

    def for_scores(self, scores: ClassScores) -> ClassSummary:
        if scores.features is None:
            return self.model_copy(update={"committee": self.without_images})
        return self


@dataclass(frozen=True)
class ClassScorePredictor:
    """Reads a classifier's scores from an export. See `Predictor`.

    Attributes
    ----------
    threshold : float or None
        The user's. Without it, `own_threshold` applies if the positive class is `own_positive`.
    """

    schema: ClassScoreSchema
    summary: ClassScoreSummary | NoSource
    threshold: float | None
    own_threshold: float | None = None
    own_positive: str | None = None

    def __post_init__(self) -> None:
        require_fraction("threshold", self.threshold)

    @classmethod
    def of_release(cls, release: Release, threshold: float | None) -> Self:
        """Load a release from a classifier's scores."""
        return cls(
            release.read(ClassScoreSchema, SCHEMA),
            release.read(ClassScoreSummary, SOURCE),
            threshold,
            release.card.threshold,
            release.card.positive_class,
        )

    def read(self, data: Data | Export, roles: Roles) -> ClassScoreCases:
        schema = self.schema
        columns = schema.columns(roles.score_column)
        export = read_export(data, columns, schema.id_column, roles, schema.images is not None)
        roles = replace(roles, positive_class=roles.positive_class or self.own_positive)
        return ClassScoreCases(export, schema, roles)

    def _threshold_for(self, cases: ClassScoreCases) -> float | None:
        if self.threshold is None and cases.positive == self.own_positive:
            return self.own_threshold
        return self.threshold

    def outcome(self, cases: ClassScoreCases, roles: Roles) -> OutcomeType:
        return classifier_outcome(
            cases.class_names,
            cases.positive,
            self._threshold_for(cases),
            threshold_is_stated=self.threshold is not None,
            per_patient=roles.per_patient is not None,
        )

    def scores(self, cases: ClassScoreCases) -> ClassScores:
        scores = cases.scores()
        summary = self.summary
        if isinstance(summary, NoSource) or cases.images is None or self.schema.images is None:
            return scores
        features = cases.images.descriptors
        auxiliary = () if summary.probe is None else (summary.probe.logits(features),)
        return replace(scores, features=features, auxiliary=auxiliary)

    def predictions(self, cases: ClassScoreCases) -> pd.DataFrame:
        """The probabilities are the model's own. They are NaN where a score is missing."""
        table = class_predictions(cases.probabilities(), cases, self._threshold_for(cases))
        if self.schema.is_one_column:
            table = table[["probability_1", "flagged"]].rename(columns={"probability_1": "risk"})
        scores = self.scores(cases)
        if isinstance(self.summary, ClassScoreSummary) and scores.features is not None:
            return table.assign(**weak_spots(self.summary, scores))
        return table


def release_from_class_scores(
    cases: ClassScoreCases,
    scores: ClassScores,
    labels: IntArray,
    patients: Patients,
    outcome: OutcomeType,
    study: Study,
    minimum: Minimum | None,
    **description: object,
) -> ReleaseContents:
    """Make a release from a classifier's validation cases.

    Parameters
    ----------
    cases : ClassScoreCases
        The table as it was read.
    scores, labels, patients
        Those of its cases that have scores and a label. `scores` has any image features.
    description
        Further fields of the model card.
    """
    n_classes = len(cases.class_names)
    if patients.count < MIN_RELEASE_PATIENTS or len(np.unique(labels)) < 2:
        raise InputError(
            f"{cases.table.source}: {patients.count} patients have scores and a label. A release "
            f"needs {MIN_RELEASE_PATIENTS}, with at least two classes among them."
        )
    min_cell = study.min_cell
    lineage = Lineage.single()
    alone = ClassSummary.of_cases(
        lineage, replace(scores, features=None), labels, min_cell=min_cell, patients=patients
    )
    probe = None
    committee = alone.committee
    if scores.features is not None:
        fitted = cross_fitted(scores.features, labels, patients, n_classes, min_cell)
        if fitted:
            probe = fitted[0]
            scores = replace(scores, auxiliary=(fitted[1],))
        committee = Ensemble.from_cases(
            scores, labels, committee.members, lineage.evaluated(), min_cell, patients
        )
    summary = ClassScoreSummary(
        rule=alone.rule,
        lineage=lineage,
        references=alone.references,
        committee=committee,
        probe=probe,
        without_images=alone.committee,
    )

    sample = outcome.sample(outcome.decisions(scores, 0), Labels(labels), patients)
    record = measured_record("all validation cases", outcome, sample, study.min_cell, True)
    images = None if cases.images is None else plain(cases.images.own_schema)
    schema = cases.schema.model_copy(
        update={"are_probabilities": cases.are_probabilities, "images": images}
    )
    default_minimum = study.ehr.minimum if schema.is_one_column else study.images.minimum
    card = build_card(
        study,
        "images",
        outcome,
        minimum or default_minimum,
        [record],
        [],
        model=f"another's classifier, validated on {patients.count:,} patients",
        from_scores=True,
        **description,
    )
    return ReleaseContents(card, schema, summary, {})

"""Anyone's classifier, known by its scores: its release, and its predictor."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from fedgauge.disclosure.budget import Budget
from fedgauge.disclosure.cells import patients_in
from fedgauge.disclosure.class_stand_ins import stand_in_classes
from fedgauge.disclosure.declarations import declares
from fedgauge.disclosure.metrics import publishable
from fedgauge.errors import InputError, require_fraction
from fedgauge.estimators.classifier.ensemble import Ensemble
from fedgauge.estimators.classifier.lineage import Lineage
from fedgauge.estimators.classifier.probe import Probe, cross_fitted
from fedgauge.estimators.classifier.source import ClassSummary
from fedgauge.estimators.labels_only import NoSource
from fedgauge.estimators.shared_outcomes import SharedOutcomes
from fedgauge.estimators.target import Target
from fedgauge.inputs.cases.cases import Cases
from fedgauge.inputs.cases.given_scores import read_given_scores, require_on_scale
from fedgauge.inputs.cases.positive_class import positive_class
from fedgauge.inputs.cases.reading import Data, read_cases, require_any_column
from fedgauge.inputs.probabilities import log_probabilities
from fedgauge.inputs.tables.outcomes import Outcome
from fedgauge.metrics.minimums import Minimum
from fedgauge.metrics.sample_sizes import MIN_RELEASE_PATIENTS
from fedgauge.outcomes.base import Labels, OutcomeType
from fedgauge.outcomes.reading import ModelOutputs
from fedgauge.parameters.study import Study
from fedgauge.patients import Patients
from fedgauge.plans.defaults import LABEL, SCORE, with_prefix
from fedgauge.plans.options import Plan
from fedgauge.records import IntArray, Json, Record, plain
from fedgauge.release.builder import build_card
from fedgauge.release.class_predictions import class_predictions, weak_spots
from fedgauge.release.folder import SCHEMA, SOURCE, Release, ReleaseContents
from fedgauge.release.known_sites import EXACT, WITH_NOISE
from fedgauge.release.model_card import SiteRecord
from fedgauge.scores import ClassScores


@declares("The names of the classes and of the score columns.")
class ClassScoreSchema(Record):
    """The columns of a classifier's scores. A release stores this as schema.json.

    Attributes
    ----------
    score : str
        The prefix of the columns or, if `is_one_column`, the column's name.
    is_one_column : bool
        Whether there is only the probability of class "1", as in some earlier releases.
    are_probabilities : bool or None
        False for logits. None lets the values decide.
    images : dict or None
        The validation images' `ImageSchema`, if they were read.
    """

    class_names: list[str]
    score: str = SCORE
    is_one_column: bool = False
    are_probabilities: bool | None = None
    outcome: Outcome = Outcome(column=LABEL)
    id_column: str | None = None
    images: Json | None = None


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
        The user's. Without it, `release_threshold` applies to the class `release_positive`.
    """

    schema: ClassScoreSchema
    summary: ClassScoreSummary | NoSource
    threshold: float | None
    release_threshold: float | None = None
    release_positive: str | None = None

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

    @property
    def coding(self) -> Outcome:
        return self.schema.outcome

    def read(self, data: Data | Cases, plan: Plan) -> Cases:
        schema = self.schema
        (prefix,) = plan.score_column or (schema.score,)
        columns = [with_prefix(prefix, name) for name in schema.class_names]
        if schema.is_one_column:
            columns = [prefix]
        if not isinstance(data, Cases):
            data = read_cases(data, plan, columns, schema.id_column, schema.images is not None)
        require_any_column(data.table, columns)
        usual = {True: "probability", False: "points", None: None}[schema.are_probabilities]
        given, account = read_given_scores(data.table, columns, plan.score_scale or usual)
        require_on_scale(given, plan.score_scale, data.table.source)
        cases = data.with_scores(given, account)
        if schema.is_one_column:
            given = replace(given, values=np.column_stack([1 - given.values, given.values]))
        return replace(
            cases,
            scores=given,
            usual_images=schema.images,
            unit="images" if cases.images else "cases",
        )

    def outputs(self, cases: Cases, plan: Plan) -> ModelOutputs:
        names = self.schema.class_names
        positive = positive_class(names, plan.positive_class or self.release_positive)
        usual_threshold = self.release_threshold if positive == self.release_positive else None
        return ModelOutputs(names, positive, threshold=self.threshold or usual_threshold)

    def scores(self, cases: Cases) -> ClassScores:
        """A row without scores gets a stand-in, and is left out before anything is judged."""
        given = cases.scores
        assert given is not None
        n_classes = len(self.schema.class_names)
        values = np.where(given.is_scored[:, None], given.values, 1 / n_classes)
        logits = log_probabilities(values, given.rounding) if given.are_probabilities else values
        scores = ClassScores.of_logits(lambda index: logits, checkpoints=1)
        if given.are_probabilities and n_classes == 2:
            scores = replace(scores, delivered=values)
        summary = self.summary
        if isinstance(summary, NoSource) or cases.images is None or self.schema.images is None:
            return scores
        features = cases.images.descriptors
        auxiliary = () if summary.probe is None else (summary.probe.logits(features),)
        return replace(scores, features=features, auxiliary=auxiliary)

    def predictions(self, cases: Cases, outputs: ModelOutputs) -> pd.DataFrame:
        """The probabilities are the model's own. A row that lacks a score has none."""
        given = cases.scores
        assert given is not None
        values = given.values
        probabilities = values if given.are_probabilities else special.softmax(values, axis=1)
        table = class_predictions(probabilities, outputs)
        if self.schema.is_one_column:
            table = table[["probability_1", "flagged"]].rename(columns={"probability_1": "risk"})
        scores = self.scores(cases)
        if isinstance(self.summary, ClassScoreSummary) and scores.features is not None:
            table = table.assign(**weak_spots(self.summary, scores))
        return table[given.is_scored]


def release_from_class_scores(
    cases: Cases,
    schema: ClassScoreSchema,
    scores: ClassScores,
    labels: IntArray,
    patients: Patients,
    outcome: OutcomeType,
    study: Study,
    minimum: Minimum | None,
    budget: Budget | None,
    **description: object,
) -> ReleaseContents:
    """Make a release from a classifier's validation cases.

    Parameters
    ----------
    cases, schema : Cases and ClassScoreSchema
        The table as it was read, and its columns.
    scores, labels, patients
        Those of its cases that have scores and a label. `scores` has any image features.
    budget : Budget or None
        What the release may reveal of a patient. None allows exact figures.
    description
        Further fields of the model card.
    """
    n_classes = len(schema.class_names)
    min_cell = study.min_cell
    if budget and n_classes > 2 and len(labels):
        labels = stand_in_classes(scores.logits(0), labels, patients, budget, min_cell)
    elif budget:
        target = Target(outcome, scores, patients, None, min_cell)
        labels = SharedOutcomes.of(target, Labels(labels), budget).classes
    if (
        patients.count < MIN_RELEASE_PATIENTS
        or (patients_in(labels, patients) >= min_cell).sum() < 2
    ):
        raise InputError(
            f"{cases.table.source}: {patients.count} patients have scores and a label. A release "
            f"needs {MIN_RELEASE_PATIENTS}, with at least two classes that each have well over "
            f"{min_cell}."
        )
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
    metrics = [metric for metric in outcome.label_free_metrics if metric.needs != "alerts"]
    record = SiteRecord(
        name="all validation cases",
        federated=True,
        n=patients.count,
        n_measured=patients.count,
        measured=publishable(metrics, sample, outcome.class_names, min_cell),
    )
    images = None if cases.images is None else plain(cases.images.usual_schema)
    assert cases.scores is not None
    as_read = {"are_probabilities": cases.scores.are_probabilities, "images": images}
    card = build_card(
        study,
        "class_scores",
        outcome,
        minimum or outcome.default_minimum,
        [record],
        [],
        model=f"another's classifier, validated on {patients.count:,} patients",
        cautions=[WITH_NOISE if budget else EXACT],
        **description,
    )
    return ReleaseContents(card, schema.model_copy(update=as_read), summary, {})

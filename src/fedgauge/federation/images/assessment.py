"""assessment for images: summarise the source, and run `auto` at outside sites."""

from dataclasses import replace

import numpy as np

from fedgauge.assessment.checks.sites import check_site
from fedgauge.assessment.cohort import Cohort
from fedgauge.assessment.evaluation import evaluate
from fedgauge.disclosure.metrics import few_on_a_side
from fedgauge.estimators.classifier.auto import ClassifierAuto
from fedgauge.estimators.classifier.source import ClassSummary, temperatures_of
from fedgauge.estimators.results import Estimate
from fedgauge.estimators.target import Target
from fedgauge.federation.images.release import model_card
from fedgauge.federation.images.scoring import ThresholdRequest, measure_at_threshold
from fedgauge.federation.images.site_scores import schema_of
from fedgauge.federation.images.source_summary import OpinionsRequest, summarise_source
from fedgauge.federation.images.training import Trained
from fedgauge.federation.messages import Estimates
from fedgauge.federation.site import Site
from fedgauge.federation.step import at_site
from fedgauge.federation.task import Task
from fedgauge.inputs.cases.positive_class import classifier_outcome, positive_class
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.inputs.images.traits import ImageTraits
from fedgauge.inputs.splits import Split
from fedgauge.metrics.minimums import parse_minimum
from fedgauge.metrics.registry import AT_THRESHOLD, recall_name
from fedgauge.outcomes.base import Labels, OutcomeType
from fedgauge.outcomes.binary_classifier import BinaryClassifier
from fedgauge.parameters.study import Study
from fedgauge.records import Json


def assessment(task: Task) -> Json:
    """Return the outside sites' `auto` estimates, the parts of the release, and its performance."""
    trained = Trained(**task.given["federated_training"]["trained"])
    schema = ImageSchema(**task.given["data_prep"]["schema"])
    outcome = _outcome(task.study, schema)
    parse_minimum(task.study.images.minimum, outcome.metrics)  # so that a mistake costs no time
    summary = summarise_source(task, trained)

    performance = []
    if isinstance(outcome, BinaryClassifier):
        at_threshold = ThresholdRequest(
            **dict(trained.request),
            positive=outcome.positive,
            threshold=outcome.threshold,
            temperatures=temperatures_of(summary.references),
        )
        performance = measure_at_threshold(task, at_threshold)
    card = model_card(task, schema, summary, outcome, performance)
    release = {"card": card, "schema": task.given["data_prep"]["schema"], "summary": summary}

    # `auto` does not need the agreement of every pair of checkpoints, which is large.
    references = [
        reference.model_copy(update={"agreement": np.empty(0)}) for reference in summary.references
    ]
    source = ClassSummary(
        rule=summary.rule,
        lineage=summary.lineage,
        references=references,
        committee=summary.committee,
    )
    request = AssessRequest(**dict(trained.request), opinions=summary.opinions, source=source)
    content = task.estimates_at_sites(assess, request)
    return content | {"release": release, "performance": performance}


def _outcome(study: Study, schema: ImageSchema) -> OutcomeType:
    settings = study.images
    positive = positive_class(schema.class_names, settings.positive_class)
    return classifier_outcome(
        schema.class_names, positive, settings.threshold, "images.positive_class"
    )


class AssessRequest(OpinionsRequest):
    """Asks an outside site to estimate the models' performance from its own scores."""

    source: ClassSummary


@at_site("evaluate")
def assess(site: Site, request: AssessRequest) -> Estimates:
    """The data checks and `auto`, by the code behind `fedgauge assess`. They are given no label."""
    source = request.source
    scores = request.scores_at(site, Split.OUTSIDE)[0]
    scores = replace(scores, temperatures=temperatures_of(source.references))
    outcome = _outcome(site.study, schema_of(site))
    patients = site.patients(request.rows_at(site, Split.OUTSIDE))
    target = Target(outcome, scores, patients, min_cell=site.min_cell)
    checks = check_site(schema_of(site), ImageTraits(site.store.images().source), None, site.cell())
    messages = [check.message() for check in checks]
    cohort = Cohort(site.name, target, Labels.unknown(scores.n), messages)
    found = evaluate(cohort, source, metrics=outcome.label_free_metrics, study_stage="assessment")
    estimates = _safe_to_send(found.estimates, ClassifierAuto(target, source))
    return Estimates(estimates=estimates, checks=checks)


def _safe_to_send(estimates: list[Estimate], auto: ClassifierAuto) -> list[Estimate]:
    """Withhold the figures of a class, or of one side of the threshold, that has few cases."""
    target = auto.target
    expected = np.maximum(auto.shift.plain.sum(axis=0), auto.shift.novel.sum(axis=0))
    names = target.outcome.class_names
    expected_patients = expected * target.patients.count / target.patients.n_cases
    rare = {recall_name(names[c]) for c in np.flatnonzero(expected_patients < target.min_cell)}
    hidden = dict.fromkeys(auto.models, rare)
    for model, index in auto.models.items():
        flagged = target.outcome.decisions(target.scores, index).flagged
        if rare or few_on_a_side(flagged, target.patients, target.min_cell):
            hidden[model] = rare | set(AT_THRESHOLD)
    return [row.withheld() if row.metric in hidden[row.model] else row for row in estimates]

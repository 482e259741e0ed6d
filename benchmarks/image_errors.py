"""Image estimators and audits on each shift."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

import numpy as np

from benchmarks.image_sets import MEDICAL, NATURAL, PUBLIC, SHORTCUT, ImageSet, sets_of
from benchmarks.shifts import Run
from fedgauge.estimators.classifier import published
from fedgauge.estimators.classifier.auto import ClassifierAuto
from fedgauge.estimators.classifier.blend import Fitted
from fedgauge.estimators.classifier.constants import FITTED
from fedgauge.estimators.classifier.ensemble import Ensemble
from fedgauge.estimators.classifier.lineage import MOST_CHECKPOINTS
from fedgauge.estimators.classifier.source import ClassSummary, references_of
from fedgauge.estimators.combined import ModelEstimator
from fedgauge.estimators.results import GLOBAL
from fedgauge.estimators.target import Target
from fedgauge.inputs.cases.positive_class import classifier_outcome
from fedgauge.inputs.predictions import Predictions
from fedgauge.metrics.metric import measure
from fedgauge.metrics.registry import ACCURACY
from fedgauge.outcomes.base import Labels
from fedgauge.patients import Patients
from fedgauge.records import derive_seed

_AUDITS = (20, 50, 100)
_DRAWS = 10
_FEWEST_OF_A_CLASS = 10


def _about(found: ImageSet) -> dict:
    return {key: getattr(found, key) for key in ("group", "task", "recipe", "kind", "name")}


def _models(found: ImageSet) -> dict[str, int]:
    """The global model. Most public files have none, so every model of theirs."""
    every = found.given.lineage.evaluated()
    return every if found.group == PUBLIC else {GLOBAL: every[GLOBAL]}


def _autos(
    given: Predictions, priors: Mapping, fitted: Fitted = FITTED
) -> Iterator[tuple[str, ClassifierAuto]]:
    lineage = given.lineage
    members = lineage.ensemble(MOST_CHECKPOINTS)
    ensemble = Ensemble.from_cases(given.id_outputs, given.id_labels, members, lineage.evaluated())
    summary = ClassSummary(rule="paper", lineage=lineage, references=[], committee=ensemble)
    names = given.class_names
    scores = given.ood_outputs
    positive = names[1] if len(names) == 2 else None
    outcome = classifier_outcome(names, positive, None, has_logits=scores.has_logits)
    for prior, shares in priors.items():
        target = Target(outcome, scores, Patients(scores.n), shares)
        yield prior, ClassifierAuto(target, summary, fitted)


def candidate_rows(origin: Run | Path) -> list[dict]:
    """All that `auto` works out before any fitted constant enters, beside the truth."""
    rows = []
    for found in sets_of(origin):
        for evidence, given in found.evidence():
            for prior, auto in _autos(given, found.priors()):
                outcome = auto.target.outcome
                metrics = [m for m in outcome.label_free_metrics if m.about == "model"]
                about = _about(found) | {"evidence": evidence, "prior": prior}
                for model, index in _models(found).items():
                    decisions = outcome.decisions(given.ood_outputs, index)
                    candidates = auto.candidates(model, decisions, metrics)
                    truth = measure(metrics, decisions, given.ood_labels, _FEWEST_OF_A_CLASS)
                    rows += [
                        about
                        | {"model": model, "metric": metric.name, "family": metric.family}
                        | {"truth": truth[metric.name], **asdict(candidates[metric.name])}
                        for metric in metrics
                    ]
    return rows


def published_rows(origin: Run | Path) -> list[dict]:
    """The published estimators' accuracy at each other source."""
    rows = []
    for found in sets_of(origin):
        if found.kind != NATURAL:
            continue
        given = found.given
        models = _models(found)
        target = given.ood_outputs
        every = references_of(given.lineage, given.id_outputs, given.id_labels, given.id_client)
        references = [reference for reference in every if reference.model in models]
        estimates = [
            row
            for reference in references
            for row in published.baseline_estimates(reference, target)
        ]
        if len(target.preds) > 1:
            shares = published.site_agreement(target)
            fits = published.agreement_estimates(references, given.lineage, shares, target.n)
            estimates += [row for row, _ in fits]
        for row in estimates:
            truth = (target.preds[models[row.model]] == given.ood_labels).mean()
            rows.append(_about(found) | row.row() | {"truth": truth})
    return rows


def audit_rows(origin: Run | Path, without: Mapping[str, Fitted]) -> list[dict]:
    """`auto` with a sample of labels. `without` holds the constants fitted without each task."""
    rows = []
    for found in sets_of(origin):
        if (found.group, found.kind) == (MEDICAL, NATURAL) and found.recipe in (
            "default",
            SHORTCUT,
        ):
            rows += [_about(found) | row for row in _audits(found, without[found.task])]
    return rows


def _audits(found: ImageSet, fitted: Fitted) -> Iterator[dict]:
    given = dict(found.evidence())["default"]
    ((_, auto),) = _autos(given, {"none": None}, fitted)
    target = auto.target
    labels = given.ood_labels
    decisions = target.outcome.decisions(target.scores, target.main_index)
    is_right = decisions.predicted == labels
    rng = np.random.default_rng(derive_seed(found.name))
    for size in (size for size in _AUDITS * _DRAWS if size < len(labels)):
        is_drawn = rng.permutation(len(labels)) < size
        audit = Labels(np.where(is_drawn, labels, -1))
        estimator = ModelEstimator(auto, GLOBAL, target.outcome, decisions, target.patients, audit)
        row = estimator.estimate([ACCURACY]).auto["accuracy"]
        yield row.row() | {"alone": is_right[is_drawn].mean(), "truth": is_right.mean()}

"""Image estimators and audits on each shift."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np
from fedgauge.metrics.definitions import OperatingPoint, measure

from benchmarks.image_sets import MEDICAL, NATURAL, PUBLIC, ImageSet, sets_of
from benchmarks.shifts import Run
from fedgauge.api.estimation import ensemble_of, references_of
from fedgauge.estimators.classifier import constants, published
from fedgauge.estimators.classifier.auto import SiteReading
from fedgauge.estimators.results import GLOBAL
from fedgauge.inputs.predictions import Predictions
from fedgauge.records import derive_seed

Constants = tuple[dict[str, tuple[float, ...]], dict[str, tuple[float, ...]]]  # gates, widths
_AUDITS, _DRAWS, _FEWEST_OF_A_CLASS = (20, 50, 100), 10, 10


def _about(found: ImageSet) -> dict:
    return {key: getattr(found, key) for key in ("group", "task", "recipe", "kind", "name")}


def _models(found: ImageSet) -> dict[str, int]:
    """The global model and one client. Most public files have no global model, so all of theirs."""
    every = found.given.lineage.evaluated()
    return every if found.group == PUBLIC else {model: every[model] for model in ("0", GLOBAL)}


def _readings(given: Predictions, priors: dict) -> Iterator[tuple[str, SiteReading]]:
    ensemble, names = ensemble_of(given), given.class_names
    point = OperatingPoint(positive=1) if len(names) == 2 else None
    for prior, shares in priors.items():
        yield prior, SiteReading(ensemble, given.ood_outputs, names, shares, point)


def candidate_rows(origin: Run | Path) -> list[dict]:
    """All that `auto` works out before any fitted constant enters, beside the truth."""
    rows = []
    for found in sets_of(origin):
        for evidence, given in found.evidence():
            for prior, reading in _readings(given, found.priors()):
                about = _about(found) | {"evidence": evidence, "prior": prior, "mode": reading.mode}
                families = {metric.name: metric.family for metric in reading.metrics}
                for model, index in _models(found).items():
                    own = given.ood_outputs.decisions(index)
                    truth = measure(reading.metrics, own, given.ood_labels, _FEWEST_OF_A_CLASS)
                    rows += [
                        about
                        | {"model": model, "metric": metric, "family": families[metric]}
                        | {"truth": truth[metric], **asdict(candidates)}
                        for metric, candidates in reading.candidates(model, own).items()
                    ]
    return rows


def published_rows(origin: Run | Path) -> list[dict]:
    rows = []
    for found in sets_of(origin):
        given, models = found.given, _models(found)
        target, references = (
            given.ood_outputs,
            [r for r in references_of(given) if r.model in models],
        )
        shares = published.site_agreement(target)
        fits = published.agreement_estimates(references, given.lineage, shares, target.n)
        baselines = (row for r in references for row in published.baseline_estimates(r, target))
        for row in (*(row for row, _ in fits), *baselines):
            truth = (target.preds[models[row.model]] == given.ood_labels).mean()
            rows.append(_about(found) | row.row() | {"truth": truth})
    return rows


@contextmanager
def _using(fitted: Constants) -> Iterator[None]:
    shipped = constants.GATES, constants.WIDTHS
    constants.GATES, constants.WIDTHS = fitted
    try:
        yield
    finally:
        constants.GATES, constants.WIDTHS = shipped


def audit_rows(origin: Run | Path, without: dict[str, Constants]) -> list[dict]:
    """`without` holds the constants that were fitted without each task."""
    rows = []
    for found in sets_of(origin):
        if (found.group, found.kind) == (MEDICAL, NATURAL):
            with _using(without[found.task]):
                rows += [_about(found) | row for row in _audits(found)]
    return rows


def _audits(found: ImageSet) -> Iterator[dict]:
    labels, index = found.given.ood_labels, _models(found)[GLOBAL]
    decisions = found.given.ood_outputs.decisions(index)
    right = decisions.predicted == labels
    for evidence, given in found.evidence():
        if evidence not in ("default", "foundation"):
            continue
        ((_, reading),) = _readings(given, {"none": None})
        free, rng = (
            reading.estimates({GLOBAL: index})[:1],
            np.random.default_rng(derive_seed(found.name)),
        )
        probs = reading.probabilities(reading.candidates(GLOBAL, decisions)["accuracy"])
        for size in (size for size in _AUDITS * _DRAWS if size < len(labels)):
            sample, audit = rng.choice(len(labels), size, replace=False), np.full(len(labels), -1)
            audit[sample] = labels[sample]
            (row,) = reading.with_audit(free, decisions, probs, audit)
            yield row.row() | {
                "evidence": evidence,
                "alone": right[sample].mean(),
                "truth": right.mean(),
            }

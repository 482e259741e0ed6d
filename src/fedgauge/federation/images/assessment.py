"""assessment for images: summarise the ensemble, run `auto` at outside sites, and release."""

import numpy as np

from fedgauge.estimators.classifier.auto import auto_estimates
from fedgauge.estimators.classifier.ensemble import (
    Ensemble,
    EnsembleCounts,
    EnsembleOutput,
    EnsembleScores,
    Scaling,
    fit_scaling,
)
from fedgauge.estimators.classifier.source import Reference
from fedgauge.estimators.results import GLOBAL
from fedgauge.federation.images.site_scores import ScoresRequest, schema_of
from fedgauge.federation.images.training import Trained
from fedgauge.federation.messages import Estimates
from fedgauge.federation.model_card import common_card
from fedgauge.federation.site import Site
from fedgauge.federation.step import at_site
from fedgauge.federation.task import Task
from fedgauge.inputs.cases.positive_class import positive_class
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.inputs.splits import Split
from fedgauge.metrics.definitions import class_metrics, recall_name
from fedgauge.metrics.minimums import parse_minimum
from fedgauge.records import Counts, Json
from fedgauge.release.folder import ReleaseContents
from fedgauge.release.model_card import ModelCard
from fedgauge.release.networks import NetworkSummary
from fedgauge.store.checkpoints import CheckpointFolder
from fedgauge.store.tensors import SUFFIX


def assessment(task: Task) -> Json:
    trained = Trained(**task.given["federated_training"]["trained"])
    summary, schema = _summarise_source(task, trained), task.given["data_prep"]["schema"]
    release = {
        "card": _model_card(task, ImageSchema(**schema)),
        "schema": schema,
        "summary": summary,
    }
    request = AssessRequest(**dict(trained.request), ensemble=summary.committee)
    return task.estimates_at_sites(assess, request) | {"release": release}


def release_contents(parts: Json, training: Json, checkpoints: CheckpointFolder) -> ReleaseContents:
    """`parts` are what `assessment` returned for the release."""
    trained = Trained(**training["trained"])
    summary, files = NetworkSummary(**parts["summary"]), {}
    for index, name in summary.files.items():
        checkpoints.checked(trained.checkpoints[index])
        files[name] = checkpoints.file(trained.checkpoints[index].name)
    return ReleaseContents(
        ModelCard(**parts["card"]),
        ImageSchema(**parts["schema"], scaling="range_in_use"),
        summary,
        files,
    )


def _summarise_source(task: Task, trained: Trained) -> NetworkSummary:
    settings, lineage, sites = task.study.images, trained.lineage, task.sites
    members, held = (f(settings.release_checkpoints) for f in (lineage.ensemble, lineage.newest))
    request = EnsembleRequest(**dict(trained.request), members=members)
    counts = sites.ask(count_ensemble, task.roster.federation, request, least=task.least)
    scaling = fit_scaling(list(counts.values()))
    scaled = ScaledEnsembleRequest(**dict(request), scaling=scaling)
    parts = list(sites.ask(summarise_ensemble, counts, scaled).values())
    unused = {} if len(held) == len(trained.checkpoints) else {"agreement": np.empty(0)}
    references = task.given["federated_training"]["references"]
    return NetworkSummary(
        network=settings.network,
        rule=settings.prediction_rule,
        lineage=lineage,
        files={int(i): f"checkpoints/{trained.checkpoints[i].name}{SUFFIX}" for i in held},
        references=[Reference(**reference | unused) for reference in references],
        committee=Ensemble.of(members, scaling, parts),
    )


class EnsembleRequest(ScoresRequest):
    members: Counts


@at_site("evaluate")
def count_ensemble(site: Site, request: EnsembleRequest) -> EnsembleCounts:
    scores, labels = request.scores_at(site, Split.VALIDATION)
    return EnsembleCounts.of(EnsembleOutput.of(scores, request.members), labels)


class ScaledEnsembleRequest(EnsembleRequest):
    scaling: Scaling


@at_site("evaluate")
def summarise_ensemble(site: Site, request: ScaledEnsembleRequest) -> EnsembleScores:
    scores, labels = request.scores_at(site, Split.VALIDATION)
    output = EnsembleOutput.of(scores, request.members)
    preds = {model: scores.preds[index] for model, index in request.models.items()}
    return EnsembleScores.of(output, request.scaling, labels, preds, site.min_cell)


class AssessRequest(ScoresRequest):
    ensemble: Ensemble


@at_site("evaluate")
def assess(site: Site, request: AssessRequest) -> Estimates:
    """`auto`, by the code behind `fedgauge assess`. It is given no label."""
    scores, classes = request.scores_at(site, Split.OUTSIDE)[0], schema_of(site).class_names
    rows, shift = auto_estimates(request.ensemble, scores, request.models, classes)
    expected = np.maximum(shift.plain.sum(axis=0), shift.at_source.sum(axis=0))
    rare = {
        recall_name(name) for name, k in zip(classes, expected, strict=True) if k < site.min_cell
    }
    return Estimates(estimates=[row.withheld() if row.metric in rare else row for row in rows])


def _model_card(task: Task, schema: ImageSchema) -> ModelCard:
    settings, classes = task.study.images, ", ".join(schema.class_names)
    measured: dict[str, Json] = {}
    for row in task.given["federated_training"]["performance"]:
        if row["model"] == GLOBAL:
            measured.setdefault(row["site"], {})[row["metric"]] = row["value"]
    return ModelCard(
        task=f"tell the classes {classes} apart, in images of {schema.width} × {schema.height}",
        model=f"the network {settings.network}, federated for {settings.rounds} rounds",
        minimum=parse_minimum(settings.minimum, class_metrics(schema.class_names)),
        positive_class=positive_class(schema.class_names, settings.positive_class),
        **common_card(task, measured),
    )

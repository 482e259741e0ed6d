"""The scoring steps: the only ones that read test labels, or an outside site's."""

import math
from dataclasses import replace

from fedgauge.disclosure.declarations import declares, no_small_cell
from fedgauge.disclosure.metrics import confusion_for_sending, measured_for_sending
from fedgauge.estimators.results import GLOBAL
from fedgauge.federation.images.site_scores import ScoresRequest, schema_of
from fedgauge.federation.site import Site
from fedgauge.federation.step import at_site
from fedgauge.federation.task import Task
from fedgauge.inputs.splits import UNLABELLED, Split
from fedgauge.metrics.confusion import Confusion
from fedgauge.metrics.registry import recall_name
from fedgauge.outcomes.binary_classifier import BinaryClassifier
from fedgauge.outcomes.multiclass import MultiClass
from fedgauge.patients import Patients
from fedgauge.records import IntArray, Json, Number, Record
from fedgauge.scores import ClassScores


@declares(
    "The numbers of images and of labelled patients, and each metric that does not give away a "
    "rare class's recall.",
    no_small_cell("labelled"),
)
class Truth(Record):
    """The models' measured performance at a site."""

    n: int  # the number of images
    labelled: int  # the number of patients with a label
    measured: dict[str, dict[str, Number]]  # by model and metric
    confusion: Confusion | None = None  # the global model's


class ThresholdRequest(ScoresRequest):
    positive: int
    threshold: float
    temperatures: dict[int, float]


def measure_models(task: Task, request: ScoresRequest) -> Json:
    replies = task.sites.ask(truth, task.roster.everyone, request, least=task.least)
    return {
        "performance": _performance(task, replies),
        "sizes": {site: replies[site].n for site in task.roster.outside if site in replies},
        "confusion": {site: reply.confusion for site, reply in replies.items() if reply.confusion},
    }


def measure_at_threshold(task: Task, request: ThresholdRequest) -> list[Json]:
    replies = task.sites.ask(truth_at_threshold, task.roster.everyone, request, least=task.least)
    return _performance(task, replies)


def _performance(task: Task, replies: dict[str, Truth]) -> list[Json]:
    return [
        {"site": site, "rows": "test" if site in task.roster.federation else "outside"}
        | {"model": model, "labelled": reply.labelled, "metric": metric, "value": value}
        for site, reply in replies.items()
        for model, measured in reply.measured.items()
        for metric, value in measured.items()
    ]


def mean_over_sites(performance: list[Json]) -> tuple[dict[str, float], dict[str, int]]:
    """Average one model's rows of performance over the sites, weighted by their patients.

    Returns
    -------
    means : dict
        Each metric that was measured at all those sites, apart from the classes' recalls.
    sizes : dict
        The labelled patients of each site that could give its accuracy.
    """
    values = {
        (row["metric"], row["site"]): row["value"]
        for row in performance
        if row["value"] is not None and not math.isnan(row["value"])
    }
    sizes = {r["site"]: r["labelled"] for r in performance if ("accuracy", r["site"]) in values}
    means = {
        metric: sum(values[metric, site] * n for site, n in sizes.items()) / sum(sizes.values())
        for metric in dict.fromkeys(metric for metric, site in values if site in sizes)
        if not metric.startswith(recall_name("")) and all((metric, s) in values for s in sizes)
    }
    return means, sizes


def _scored(site: Site, request: ScoresRequest) -> tuple[ClassScores, IntArray, Patients, Json]:
    split = Split.OUTSIDE if len(site.rows(Split.OUTSIDE)) else Split.TEST
    scores, labels = request.scores_at(site, split)
    patients = site.patients(request.rows_at(site, split))
    labelled = patients.count_with(labels != UNLABELLED)
    counts = {"n": len(labels), "labelled": labelled if labelled >= site.min_cell else 0}
    return scores, labels, patients, counts


@at_site("evaluate")
def truth(site: Site, request: ScoresRequest) -> Truth:
    """Measure each model's most likely classes against the labels."""
    scores, labels, patients, counts = _scored(site, request)
    names = schema_of(site).class_names
    metrics = MultiClass(names).metrics
    measured = {
        model: measured_for_sending(
            metrics, scores.decisions(index), labels, patients, names, site.min_cell
        )
        for model, index in request.models.items()
    }
    decisions = scores.decisions(request.models[GLOBAL])
    confusion = confusion_for_sending(decisions, labels, patients, site.min_cell)
    return Truth(**counts, measured=measured, confusion=confusion)


@at_site("evaluate")
def truth_at_threshold(site: Site, request: ThresholdRequest) -> Truth:
    """Measure each model of two classes at the study's threshold."""
    scores, labels, patients, counts = _scored(site, request)
    scores = replace(scores, temperatures=request.temperatures)
    outcome = BinaryClassifier(
        class_names=schema_of(site).class_names,
        positive=request.positive,
        threshold=request.threshold,
    )
    metrics = [metric for metric in outcome.metrics if metric.needs == "flag"]
    measured = {
        model: measured_for_sending(
            metrics,
            outcome.decisions(scores, index),
            labels,
            patients,
            outcome.class_names,
            site.min_cell,
        )
        for model, index in request.models.items()
    }
    return Truth(**counts, measured=measured)

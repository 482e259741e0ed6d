"""What a site does with its images when asked. Every reply holds aggregates or weights only."""

import numpy as np

from fedgauge.errors import InputError
from fedgauge.estimators.classifier import published
from fedgauge.estimators.classifier.auto import auto_estimates
from fedgauge.estimators.classifier.ensemble import (
    Ensemble,
    EnsembleCounts,
    EnsembleOutput,
    EnsembleScores,
    Scaling,
)
from fedgauge.estimators.classifier.metrics import measure, recall_name
from fedgauge.estimators.classifier.outputs import ClassScores
from fedgauge.estimators.classifier.source import Reference, SourceCounts, SourceScores
from fedgauge.federation.messages import Parcel
from fedgauge.federation.site import Node
from fedgauge.inputs.images.image_sets import with_classes
from fedgauge.inputs.images.schema import ImageSchema, ImageSummary
from fedgauge.inputs.splits import UNLABELLED, Split, resample_classes
from fedgauge.records import Arrays, IntArray


def hello(node: Node, request: Parcel) -> Parcel:
    card, counts = node.store.card, {}
    if request["details"] and card.n >= node.min_cell:
        labelled = int((node.store.images().labels != UNLABELLED).sum())
        counts = {"n": card.n, "labelled": labelled if labelled >= node.min_cell else 0}
    return node.hello(counts)


def describe(node: Node, request: Parcel) -> Parcel:
    node.require_trainer()
    return Parcel({"summary": ImageSummary.of(node.store.images())})


def prepare(node: Node, request: Parcel) -> Parcel:
    schema = ImageSchema(**request["schema"])
    images = with_classes(node.store.images(), schema.class_names)
    split = node.split(images.labels, images.groups, request["federates"])
    node.store.write_prepared(
        node.key, {"labels": images.labels, "split": split}, {"schema": schema}
    )
    return Parcel({"rows": {part.name.lower(): int((split == part).sum()) for part in Split}})


def train(node: Node, request: Parcel) -> Parcel:
    from fedgauge.models.networks.classifier import Classifier

    node.require_trainer()
    classifier, rows = Classifier(schema_of(node), node.study.images), node.rows(Split.TRAINING)
    labels, seed = node.arrays["labels"][rows], node.seed(request["round"])
    weights, loss = classifier.train(request.arrays, node.store.images().source, rows, labels, seed)
    return Parcel({"rows": len(rows), "metrics": {"train_loss": loss}}, weights)


def predict(node: Node, request: Parcel) -> Parcel:
    """Run each checkpoint that the cache lacks on every case that is not for training."""
    from fedgauge.models.networks.classifier import Classifier

    classifier, cache = Classifier(schema_of(node), node.study.images), node.store.cache
    keys = {name: node.cache_key(digest) for name, digest in request["checkpoints"]}
    wanted = [name for name, key in keys.items() if not cache.holds(name, key)]

    def weights(name: str) -> Arrays:
        own = (item for item in request.arrays.items() if item[0].startswith(f"{name}/"))
        return {key.partition("/")[2]: array for key, array in own}

    outputs = classifier.logits(wanted, weights, node.store.images().source, predicted_rows(node))
    for name, logits in zip(wanted, outputs, strict=True):
        cache.write(name, keys[name], logits)
    return Parcel({"hardware": str(classifier.hardware)})


def count(node: Node, request: Parcel) -> Parcel:
    outputs, labels = cached(node, request, Split.VALIDATION)
    return Parcel({"counts": SourceCounts.of(outputs, labels, request["models"])})


def score(node: Node, request: Parcel) -> Parcel:
    outputs, labels = cached(node, request, Split.VALIDATION)
    scores = {
        model: SourceScores.of(outputs.logits(index) / temperature, labels, node.min_cell)
        for model, (index, temperature) in request["models"].items()
    }
    return Parcel({"scores": scores})


def truth(node: Node, request: Parcel) -> Parcel:
    """The scoring step, and the only one that reads test labels or an outside site's."""
    split = Split.OUTSIDE if len(node.rows(Split.OUTSIDE)) else Split.TEST
    outputs, labels = cached(node, request, split)
    names = schema_of(node).class_names
    measured = {
        model: measure(outputs, index, labels, names, node.min_cell)
        for model, index in request["models"].items()
    }
    return Parcel(
        {"n": len(labels), "labelled": int((labels != UNLABELLED).sum()), "measured": measured}
    )


def agree(node: Node, request: Parcel) -> Parcel:
    outputs, _ = cached(node, request, Split.OUTSIDE)
    return Parcel({"agreement": published.site_agreement(outputs)})


def baselines(node: Node, request: Parcel) -> Parcel:
    outputs, _ = cached(node, request, Split.OUTSIDE)
    references = [Reference(**reference) for reference in request["references"]]
    return Parcel(
        {"estimates": [e for r in references for e in published.baseline_estimates(r, outputs)]}
    )


def convene(node: Node, request: Parcel) -> Parcel:
    """The committee on the validation cases: its counts, or its scores once it has a scaling."""
    outputs, labels = cached(node, request, Split.VALIDATION)
    output = EnsembleOutput.of(outputs, np.array(request["members"]))
    if "scaling" not in request.body:
        return Parcel({"counts": EnsembleCounts.of(output, labels)})
    preds = {model: outputs.preds[index] for model, index in request["models"].items()}
    scaling = Scaling(**request["scaling"])
    return Parcel({"scores": EnsembleScores.of(output, scaling, labels, preds, node.min_cell)})


def assess(node: Node, request: Parcel) -> Parcel:
    """`auto`, by the code behind `fedgauge assess`. It is given no label."""
    outputs, _ = cached(node, request, Split.OUTSIDE)
    committee, classes = Ensemble(**request["committee"]), schema_of(node).class_names
    rows, shift = auto_estimates(committee, outputs, request["models"], classes)
    expected = np.maximum(shift.plain.sum(axis=0), shift.at_source.sum(axis=0))
    rare = {
        recall_name(name) for name, k in zip(classes, expected, strict=True) if k < node.min_cell
    }
    return Parcel({"estimates": [row.withheld() if row.metric in rare else row for row in rows]})


def schema_of(node: Node) -> ImageSchema:
    return ImageSchema(**node.about["schema"])


def predicted_rows(node: Node) -> IntArray:
    return np.flatnonzero(
        np.isin(node.arrays["split"], [Split.VALIDATION, Split.TEST, Split.OUTSIDE])
    )


def cached(node: Node, request: Parcel, split: Split) -> tuple[ClassScores, IntArray]:
    """One split's outputs, read from the cache a checkpoint at a time, and its labels."""
    rows = predicted_rows(node)
    chosen = np.flatnonzero(node.arrays["split"][rows] == split)
    if split == Split.OUTSIDE and request["resample_to"] is not None:
        labels, shares = node.arrays["labels"][rows[chosen]], np.array(request["resample_to"])
        chosen = chosen[resample_classes(labels, shares, node.seed("resample"))]
        if len(chosen) < node.min_cell:
            raise InputError(
                "Too few of its cases are left by images.resample_classes, which needs labels."
            )
    if not len(chosen):
        raise InputError(f"It has no {split.name.lower()} cases.")
    checkpoints = request["checkpoints"]

    def fetch(index: int) -> np.ndarray:
        name, digest = checkpoints[index]
        return node.store.cache.read(name, node.cache_key(digest))[chosen]

    return ClassScores.of_logits(fetch, len(checkpoints)), node.arrays["labels"][rows[chosen]]


STEPS = {
    step.__name__: step
    for step in (
        hello,
        describe,
        prepare,
        train,
        predict,
        count,
        score,
        truth,
        agree,
        baselines,
        convene,
        assess,
    )
}

"""An image study's release: its model card, and the files that it holds."""

from pathlib import Path

import numpy as np

from fedgauge.errors import InputError
from fedgauge.estimators.classifier.source import Reference
from fedgauge.estimators.results import GLOBAL
from fedgauge.federation.images import objections
from fedgauge.federation.images.training import Trained
from fedgauge.federation.model_card import federation_card
from fedgauge.federation.task import Task
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.messages import Message
from fedgauge.models.networks.pretrained import Encoder
from fedgauge.outcomes.base import OutcomeType
from fedgauge.outcomes.binary_classifier import BinaryClassifier
from fedgauge.records import Json, fingerprint, fingerprint_arrays
from fedgauge.release.folder import ReleaseContents
from fedgauge.release.model_card import ModelCard
from fedgauge.release.networks import NetworkSummary
from fedgauge.store.checkpoints import CheckpointFolder
from fedgauge.store.tensors import SUFFIX, read_tensors


def release_contents(parts: Json, training: Json, checkpoints: CheckpointFolder) -> ReleaseContents:
    """`parts` are what `assessment` returned for the release."""
    trained = Trained(**training["trained"])
    summary, files = NetworkSummary(**parts["summary"]), {}
    for index, name in summary.files.items():
        checkpoints.checked(trained.checkpoints[index])
        files[name] = checkpoints.file(trained.checkpoints[index].name)
    for encoder in summary.pretrained:
        files[f"{encoder.name}{SUFFIX}"] = _weights_file(encoder, checkpoints)
    return ReleaseContents(
        ModelCard(**parts["card"]),
        ImageSchema(**parts["schema"]),
        summary,
        files,
    )


def _weights_file(encoder: Encoder, checkpoints: CheckpointFolder) -> Path:
    file = checkpoints.file(encoder.name)
    arrays, about = read_tensors(file) if file.is_file() else ({}, {})
    if about != {"encoder": fingerprint(encoder), "digest": fingerprint_arrays(arrays)}:
        raise InputError(f"{file}: missing or stale. Rerun federated_training.")
    return file


def _objections(
    task: Task, schema: ImageSchema, outcome: OutcomeType, at_threshold: list[Json]
) -> list[Message]:
    training = task.given["federated_training"]
    reference = Reference(**training["references"][-1])  # the global model's
    if isinstance(outcome, BinaryClassifier) and task.study.images.threshold is not None:
        prevalence = reference.class_shares[outcome.positive]
        return objections.of_threshold(training["performance"] + at_threshold, prevalence)
    predicted = np.array(training["predicted"])
    return objections.of_classes(reference, predicted, schema.class_names)


def model_card(
    task: Task,
    schema: ImageSchema,
    summary: NetworkSummary,
    outcome: OutcomeType,
    at_threshold: list[Json],
) -> ModelCard:
    """Make the card. `at_threshold` are the rows of performance that depend on the threshold."""
    settings = task.study.images
    classes = ", ".join(schema.class_names)
    measured: dict[str, tuple[int, Json]] = {}
    for row in task.given["federated_training"]["performance"] + at_threshold:
        if row["model"] == GLOBAL:
            values = measured.setdefault(row["site"], (row["labelled"], {}))[1]
            values[row["metric"]] = row["value"]
    model = f"the network {summary.backbone or settings.network}"
    model = f"a linear head on {summary.backbone}" if summary.frozen else model
    model += f", federated for {settings.rounds} rounds"
    if auxiliary := summary.opinions[-1].encoder.backbone:
        model += f", with a second opinion from {auxiliary}"
    return federation_card(
        task,
        "network",
        outcome,
        settings.minimum,
        measured,
        _objections(task, schema, outcome, at_threshold),
        task=f"tell the classes {classes} apart, in images of {schema.width} × {schema.height}",
        model=model,
        threshold=settings.threshold,
        other_cautions=objections.commonest_class_caution(task.given["federated_training"]),
    )

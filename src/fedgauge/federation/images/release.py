"""An image study's release: its model card, and the files that it holds."""

from pathlib import Path
from typing import Any

from fedgauge.errors import InputError
from fedgauge.estimators.results import GLOBAL
from fedgauge.federation.images.training import Trained
from fedgauge.federation.model_card import common_card
from fedgauge.federation.task import Task
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.models.networks.pretrained import Encoder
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


def model_card(
    task: Task,
    schema: ImageSchema,
    summary: NetworkSummary,
    at_threshold: list[Json],
    **judging: Any,
) -> ModelCard:
    settings, classes = task.study.images, ", ".join(schema.class_names)
    measured: dict[str, Json] = {}
    for row in task.given["federated_training"]["performance"] + at_threshold:
        if row["model"] == GLOBAL:
            measured.setdefault(row["site"], {})[row["metric"]] = row["value"]
    model = f"the network {summary.backbone or settings.network}"
    model = f"a linear head on {summary.backbone}" if summary.frozen else model
    model += f", federated for {settings.rounds} rounds"
    if auxiliary := summary.opinions[-1].encoder.backbone:
        model += f", with a second opinion from {auxiliary}"
    return ModelCard(
        task=f"tell the classes {classes} apart, in images of {schema.width} × {schema.height}",
        model=model,
        **judging,
        **common_card(task, measured),
    )

"""The assessment stage for images: convene the committee, release, and run `auto`."""

import numpy as np

from fedgauge.estimators.classifier.ensemble import (
    Ensemble,
    EnsembleCounts,
    EnsembleScores,
    fit_scaling,
)
from fedgauge.estimators.classifier.metrics import metric_names
from fedgauge.estimators.classifier.source import Reference
from fedgauge.estimators.results import GLOBAL
from fedgauge.federation.images.training import Trained
from fedgauge.federation.model_card import common_card
from fedgauge.federation.task import Task
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.records import Json
from fedgauge.release.model_card import ModelCard, parse_minimum
from fedgauge.release.networks import ImageSource, write_image_release


def assessment(task: Task) -> Json:
    trained = Trained(**task.given["federated_training"]["trained"])
    committee = _convene(task, trained)
    _release(task, trained, committee)
    request = trained.request(committee=committee, models=trained.lineage.evaluated())
    return task.estimates_at_sites("assess", request)


def _convene(task: Task, trained: Trained) -> Ensemble:
    members = trained.lineage.committee(task.study.images.release_checkpoints)
    request = trained.request(members=members)
    replies = task.sites.ask(
        "evaluate", "convene", task.roster.federation, request, least=task.least
    )
    scaling = fit_scaling([EnsembleCounts(**reply["counts"]) for reply in replies.values()])
    request = trained.request(members=members, scaling=scaling, models=trained.lineage.evaluated())
    replies = task.sites.ask("evaluate", "convene", list(replies), request)
    return Ensemble.of(
        members, scaling, [EnsembleScores(**reply["scores"]) for reply in replies.values()]
    )


def _release(task: Task, trained: Trained, committee: Ensemble) -> None:
    settings = task.study.images
    training = task.given["federated_training"]
    folder = task.layout.checkpoints
    schema, lineage = ImageSchema(**task.given["data_prep"]["schema"]), trained.lineage
    held = {
        int(index): trained.checkpoints[index]
        for index in lineage.newest(settings.release_checkpoints)
    }
    for checkpoint in held.values():
        folder.checked(checkpoint)
    files = {index: folder.file(checkpoint.name) for index, checkpoint in held.items()}
    unused = {} if len(held) == len(trained.checkpoints) else {"agreement": np.empty(0)}
    source = ImageSource(
        network=settings.network,
        rule=settings.prediction_rule,
        lineage=lineage,
        files={index: f"checkpoints/{file.name}" for index, file in files.items()},
        references=[Reference(**reference | unused) for reference in training["references"]],
        committee=committee,
    )
    measured: dict[str, Json] = {}
    for row in training["performance"]:
        if row["model"] == GLOBAL:
            measured.setdefault(row["site"], {})[row["metric"]] = row["value"]
    card = ModelCard(
        task=(
            f"tell the classes {', '.join(schema.class_names)} apart, in images of {schema.width} "
            f"× {schema.height}"
        ),
        model=f"the network {settings.network}, federated for {settings.rounds} rounds",
        minimum=parse_minimum(settings.minimum, metric_names(schema.class_names)),
        **common_card(task, measured),
    )
    write_image_release(task.layout.release, card, schema, source, files)

"""federated_training for images: FedAvg, then each site's predictions and their summaries."""

from collections.abc import Iterator, Sequence

import numpy as np

from fedgauge.disclosure.declarations import declares
from fedgauge.estimators.classifier.lineage import GLOBAL_CLIENT, Lineage
from fedgauge.estimators.classifier.source import Reference, SourceCounts, SourceScores
from fedgauge.estimators.results import GLOBAL
from fedgauge.federation.fedavg import FedAvg
from fedgauge.federation.images.network import source_at, start_of
from fedgauge.federation.images.scoring import measure_models
from fedgauge.federation.images.site_scores import ScoresRequest, predicted_rows, schema_of
from fedgauge.federation.rounds import RoundRequest, Update, absences, curves, run_rounds
from fedgauge.federation.site import Site
from fedgauge.federation.step import at_site
from fedgauge.federation.task import Task
from fedgauge.inputs.splits import Split
from fedgauge.models.networks.pretrained import Backbone
from fedgauge.parameters.groups import Network
from fedgauge.records import Arrays, Counts, Floats, IntArray, Json, Record
from fedgauge.store.checkpoints import Checkpoint
from fedgauge.store.migrations import network_settings_to_fingerprint

_MESSAGE_BYTES = 30 << 20  # checkpoints travel in batches, so memory does not grow with them


class Trained(Record):
    """The checkpoints that estimators read: every client's, then the last global model."""

    checkpoints: list[Checkpoint]
    resample_to: Floats | None = None  # the class mix that outside sites are brought to
    backbone: Backbone | None = None

    @property
    def lineage(self) -> Lineage:
        clients, rounds = np.array([(c.client, c.round) for c in self.checkpoints]).T
        return Lineage(client=clients, round=rounds)

    @property
    def request(self) -> ScoresRequest:
        names, models = [(c.name, c.digest) for c in self.checkpoints], self.lineage.evaluated()
        return ScoresRequest(checkpoints=names, models=models, resample_to=self.resample_to)


class TrainRequest(RoundRequest):
    backbone: Backbone | None = None


class PredictRequest(ScoresRequest):
    backbone: Backbone | None = None


def federated_training(task: Task) -> Json:
    settings, (weights, backbone) = task.study.images, start_of(task)
    first = TrainRequest(arrays=weights, backbone=backbone)
    used = settings.model_dump(include=set(Network.model_fields) - {"initial_weights"})
    used |= {"scheduled_rounds": settings.rounds} if settings.schedule else {}
    used |= {"revision": backbone.revision} if backbone else {}
    folder = task.layout.checkpoints
    used = network_settings_to_fingerprint(used, task.roster.key, weights, folder.runs())
    history = run_rounds(task, train, first, FedAvg(), folder, used)
    kept = [c for c in history if c.client != GLOBAL_CLIENT] + history[-1:]
    trained = Trained(checkpoints=kept, backbone=backbone)
    sites = task.largest_first(task.roster.everyone, "validation", "test", "outside")
    hardware = {
        reply.hardware
        for request in _batches(task, trained)
        for reply in task.sites.ask(predict, sites, request, least=task.least).values()
    }
    references, predicted = _summarise(task, trained)
    if settings.resample_classes:
        trained = trained.model_copy(update={"resample_to": references[-1].class_shares})
    return {
        "trained": trained,
        "references": references,
        "predicted": predicted,
        **measure_models(task, trained.request),
        "curves": curves(history) + _validation_curves(trained, references),
        "absences": absences(history),
        "hardware": sorted(hardware),
    }


@at_site("train")
def train(site: Site, request: TrainRequest) -> Update:
    from fedgauge.models.networks.classifier import reused_classifier

    classifier = reused_classifier(schema_of(site), site.study.images, request.backbone)
    rows = site.rows(Split.TRAINING)
    labels, seed = site.arrays["labels"][rows], site.seed(request.round)
    source = source_at(site, request.backbone)
    weights, loss = classifier.train(request.arrays, source, rows, labels, seed, request.round)
    return Update(rows=len(rows), metrics={"train_loss": loss}, arrays=weights)


def _batches(task: Task, trained: Trained) -> Iterator[PredictRequest]:
    folder, checkpoints = task.layout.checkpoints, trained.checkpoints
    size = max(_MESSAGE_BYTES // folder.file(checkpoints[0].name).stat().st_size, 1)
    for start in range(0, len(checkpoints), size):
        batch = checkpoints[start : start + size]
        arrays = {f"{c.name}/{key}": a for c in batch for key, a in folder.checked(c).items()}
        names = [(c.name, c.digest) for c in batch]
        yield PredictRequest(checkpoints=names, arrays=arrays, backbone=trained.backbone)


@declares("The kind of processor that ran the network.")
class Predicted(Record):
    hardware: str


@at_site("evaluate")
def predict(site: Site, request: PredictRequest) -> Predicted:
    """Run each checkpoint that the cache lacks on every case that is not for training."""
    from fedgauge.models.networks.classifier import reused_classifier

    classifier = reused_classifier(schema_of(site), site.study.images, request.backbone)
    cache, source = site.store.cache, source_at(site, request.backbone)
    keys = {name: site.cache_key(digest) for name, digest in request.checkpoints}
    wanted = [name for name, key in keys.items() if not cache.holds(name, key)]

    def weights(name: str) -> Arrays:
        of_model = (item for item in request.arrays.items() if item[0].startswith(f"{name}/"))
        return {key.partition("/")[2]: array for key, array in of_model}

    outputs = classifier.outputs(wanted, weights, source, predicted_rows(site))
    for name, logits in zip(wanted, outputs, strict=True):
        cache.write(name, keys[name], logits)
    return Predicted(hardware=str(classifier.hardware))


def _summarise(task: Task, trained: Trained) -> tuple[list[Reference], IntArray]:
    """A client is evaluated on its own validation cases, and the global model on everyone's.

    Also return how many of those cases the global model puts in each class.
    """
    everyone, clients = trained.request, task.roster.federation
    models = everyone.models

    def request_for(site: str) -> ScoresRequest:
        chosen = {m: models[m] for m in (str(clients.index(site)), GLOBAL) if m in models}
        return everyone.model_copy(update={"models": chosen})

    def scaled(site: str) -> ScaledRequest:
        fitted = {model: totals[model].temperature(model) for model in request_for(site).models}
        return ScaledRequest(**dict(request_for(site)), temperatures=fitted)

    counts = task.sites.ask(count, clients, request_for, least=task.least)
    owners = {
        model: [site for site in counts if model in request_for(site).models] for model in models
    }
    totals = {
        m: SourceCounts.total([counts[s] for s in sites]) for m, sites in owners.items() if sites
    }
    replies = task.sites.ask(score, counts, scaled)
    references = [
        Reference.of(model, models[model], total, [replies[s].scores[model] for s in owners[model]])
        for model, total in totals.items()
    ]
    return references, np.sum([reply.predicted for reply in replies.values()], axis=0)


@at_site("evaluate")
def count(site: Site, request: ScoresRequest) -> SourceCounts:
    return SourceCounts.of(*request.scores_at(site, Split.VALIDATION), request.models)


class ScaledRequest(ScoresRequest):
    temperatures: dict[str, float]


@declares(
    "The models' confidence on the validation images, and how many of them the global model puts "
    "in each class."
)
class BinnedScores(Record):
    scores: dict[str, SourceScores]
    predicted: Counts


@at_site("evaluate")
def score(site: Site, request: ScaledRequest) -> BinnedScores:
    scores, labels = request.scores_at(site, Split.VALIDATION)
    scaled = {m: scores.logits(request.models[m]) / t for m, t in request.temperatures.items()}
    cell = site.cell(site.rows(Split.VALIDATION))
    binned = {m: SourceScores.of(logits, labels, cell) for m, logits in scaled.items()}
    classes = scores.preds[request.models[GLOBAL]]
    return BinnedScores(scores=binned, predicted=np.bincount(classes, minlength=scores.classes))


def _validation_curves(trained: Trained, references: Sequence[Reference]) -> list[Json]:
    return [
        {"round": c.round, "site": c.site, "curve": "validation_accuracy", "value": r.accuracy[i]}
        for r in references
        for i, c in enumerate(trained.checkpoints)
        if str(c.client) == r.model
    ]

"""federated_training for images: FedAvg, then each site's predictions and their summaries."""

from collections.abc import Iterator, Sequence

import numpy as np

from fedgauge.estimators.classifier.outputs import GLOBAL_CLIENT, Lineage
from fedgauge.estimators.classifier.source import Reference, SourceCounts, SourceScores
from fedgauge.estimators.results import GLOBAL
from fedgauge.federation.fedavg import FedAvg
from fedgauge.federation.messages import Parcel
from fedgauge.federation.rounds import absences, curves, run_rounds
from fedgauge.federation.task import Task
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.parameters import Network
from fedgauge.records import Floats, Json, Record, derive_seed
from fedgauge.store.checkpoints import Checkpoint

_MESSAGE_BYTES = 30 << 20  # checkpoints travel in batches, so memory does not grow with them


class Trained(Record):
    """The checkpoints that estimators read: every client's, then the last global model."""

    checkpoints: list[Checkpoint]
    resample_to: Floats | None = None  # the class mix that outside sites are brought to

    @property
    def lineage(self) -> Lineage:
        return Lineage(
            client=np.array([checkpoint.client for checkpoint in self.checkpoints]),
            round=np.array([checkpoint.round for checkpoint in self.checkpoints]),
        )

    def request(self, **more: object) -> Parcel:
        return Parcel(
            {"checkpoints": _names(self.checkpoints), "resample_to": self.resample_to, **more}
        )


def _names(checkpoints: Sequence[Checkpoint]) -> list[tuple[str, str]]:
    return [(checkpoint.name, checkpoint.digest) for checkpoint in checkpoints]


def federated_training(task: Task) -> Json:
    from fedgauge.models.networks.weights import initial_weights

    settings, schema = task.study.images, ImageSchema(**task.given["data_prep"]["schema"])
    seed = derive_seed(task.study.seed, "network")
    start = initial_weights(settings.network, schema, seed, settings.initial_weights)
    used = settings.model_dump(include=set(Network.model_fields) - {"initial_weights"})
    history = run_rounds(task, "train", FedAvg(), task.layout.checkpoints, start, used)
    trained = Trained(checkpoints=[c for c in history if c.client != GLOBAL_CLIENT] + history[-1:])
    hardware = _fill_caches(task, trained)
    references = _summarise(task, trained)
    if settings.resample_classes:
        trained = trained.model_copy(update={"resample_to": references[-1].class_shares})
    return {
        "trained": trained,
        "references": references,
        **_score(task, trained),
        "curves": curves(history) + _validation_curves(trained, references),
        "absences": absences(history),
        "hardware": hardware,
    }


def _fill_caches(task: Task, trained: Trained) -> list[str]:
    hardware = set()
    sites = task.largest_first(task.roster.everyone, "validation", "test", "outside")
    for request in _batches(task, trained.checkpoints):
        replies = task.sites.ask("evaluate", "predict", sites, request, least=task.least)
        hardware |= {reply["hardware"] for reply in replies.values()}
    return sorted(hardware)


def _batches(task: Task, checkpoints: Sequence[Checkpoint]) -> Iterator[Parcel]:
    folder = task.layout.checkpoints
    size = max(_MESSAGE_BYTES // folder.file(checkpoints[0].name).stat().st_size, 1)
    for start in range(0, len(checkpoints), size):
        batch = checkpoints[start : start + size]
        arrays = {f"{c.name}/{key}": a for c in batch for key, a in folder.checked(c).items()}
        yield Parcel({"checkpoints": _names(batch)}, arrays)


def _summarise(task: Task, trained: Trained) -> list[Reference]:
    """A client is evaluated on its own validation cases, and the global model on everyone's."""
    evaluated, clients = trained.lineage.evaluated(), task.roster.federation

    def models(site: str) -> dict[str, int]:
        return {m: evaluated[m] for m in (str(clients.index(site)), GLOBAL) if m in evaluated}

    def temperatures(site: str) -> Parcel:
        fitted = {m: (index, totals[m].temperature(m)) for m, index in models(site).items()}
        return trained.request(models=fitted)

    ask, least = task.sites.ask, task.least
    replies = ask(
        "evaluate", "count", clients, lambda s: trained.request(models=models(s)), least=least
    )
    counts = {site: SourceCounts(**reply["counts"]) for site, reply in replies.items()}
    owners = {model: [site for site in counts if model in models(site)] for model in evaluated}
    totals = {
        m: SourceCounts.total([counts[s] for s in sites]) for m, sites in owners.items() if sites
    }
    scores = ask("evaluate", "score", list(counts), temperatures)
    return [
        Reference.of(
            m, evaluated[m], total, [SourceScores(**scores[s]["scores"][m]) for s in owners[m]]
        )
        for m, total in totals.items()
    ]


def _score(task: Task, trained: Trained) -> Json:
    roster, request = task.roster, trained.request(models=trained.lineage.evaluated())
    replies = task.sites.ask("evaluate", "truth", roster.everyone, request, least=task.least)
    performance = [
        {"site": site, "rows": "test" if site in roster.federation else "outside", "model": model}
        | {"labelled": reply["labelled"], "metric": metric, "value": value}
        for site, reply in replies.items()
        for model, measured in reply["measured"].items()
        for metric, value in measured.items()
    ]
    sizes = {site: replies[site]["n"] for site in roster.outside if site in replies}
    return {"performance": performance, "sizes": sizes}


def _validation_curves(trained: Trained, references: Sequence[Reference]) -> list[Json]:
    return [
        {
            "round": c.round,
            "site": c.site,
            "curve": "validation_accuracy",
            "value": r.accuracy[index],
        }
        for r in references
        for index, c in enumerate(trained.checkpoints)
        if str(c.client) == r.model
    ]

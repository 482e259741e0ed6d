"""The loop of federated rounds, which keeps every checkpoint and resumes after an interruption."""

import logging
import time
from collections.abc import Collection, Sequence
from typing import Protocol, TypeVar

from pydantic import PositiveInt

from fedgauge.disclosure.declarations import declares, no_small_cell
from fedgauge.disclosure.trees import holds_node_statistics
from fedgauge.errors import SiteError
from fedgauge.estimators.classifier.lineage import GLOBAL_CLIENT
from fedgauge.federation.messages import WithModel
from fedgauge.federation.step import Step
from fedgauge.federation.task import Task
from fedgauge.progress import progress
from fedgauge.records import Arrays, Json, Number, fingerprint, fingerprint_arrays
from fedgauge.store.checkpoints import Checkpoint, CheckpointFolder

logger = logging.getLogger(__name__)


class RoundRequest(WithModel):
    """Asks a site to train for one round. `arrays` holds what the previous round changed."""

    round: int = 1
    run: str = ""  # a fingerprint of the training's data and settings


def _trees_are_bare(update: "Update", min_cell: int) -> str | None:
    if "trees" in update.arrays and holds_node_statistics(update.arrays["trees"].tobytes()):
        return "its trees hold their nodes' statistics"
    return None


@declares(
    "The model's new weights or trees, the training loss, and the number of training rows. Each "
    "leaf of a tree rests on min_cell patients, and the trees hold no statistics of their "
    "nodes.",
    no_small_cell("rows"),
    _trees_are_bare,
)
class Update(WithModel):
    """A site's reply to a round. `arrays` holds its new weights or trees."""

    rows: PositiveInt  # the number of rows that it trained on
    metrics: dict[str, Number]  # points for the training curves, such as the loss


Request = TypeVar("Request", bound=RoundRequest)


class Strategy(Protocol):
    """How the sites' updates are combined with the global model, which is passed as `start`."""

    def problem(self, start: Arrays, update: Arrays) -> str | None:
        """Return why a site's update cannot be used, or None if it can."""

    def merge(self, start: Arrays, updates: Sequence[Arrays], shares: Sequence[float]) -> Arrays:
        """Return the arrays that this round replaces in the global model, or adds to it."""


def run_rounds(
    task: Task,
    step: Step[Request, Update],
    first: Request,
    strategy: Strategy,
    folder: CheckpointFolder,
    settings: Json,
    trainers: Sequence[str] | None = None,
) -> list[Checkpoint]:
    """Train a federated model, resuming from the last round finished with the same settings.

    Global checkpoints, and messages after the first, hold only what a round changed. So a model
    that grows, as a forest does, costs no more in a late round than in an early one.

    Parameters
    ----------
    task : Task
        The task that trains.
    step : Step
        The step that trains for one round at a site.
    first : RoundRequest
        The request of the first round, with the initial model as its arrays.
    strategy : Strategy
        Checks and merges the sites' updates.
    folder : CheckpointFolder
        Where checkpoints are kept. Those of any other training are deleted.
    settings : dict
        Everything that affects the training, with the number of rounds under "rounds".
    trainers : sequence of str, optional
        The sites that train. By default, the whole federation.

    Returns
    -------
    list of Checkpoint
        For each round in turn, every site's checkpoint and then the global one.
    """
    sites = task.sites
    clients = trainers or task.roster.federation
    if clients != task.roster.federation:
        settings = settings | {"trainers": clients}
    n_rounds = settings["rounds"]
    run = fingerprint(
        task.roster.key,
        step.name,
        settings | {"rounds": None},  # so that a finished training can be extended
        fingerprint_arrays(first.arrays),
    )
    checkpoints = folder.keep_finished(run, n_rounds, len(clients))
    model = first.arrays | folder.global_model(checkpoints)
    changed = model  # the first message carries the whole model
    finished = checkpoints[-1].round if checkpoints else 0
    if finished:
        logger.info("%s: %d of %d rounds were finished already", step.name, finished, n_rounds)

    def check(update: Update) -> str | None:
        return strategy.problem(model, update.arrays)

    title = f"{sites.track}: {step.name}"
    by_size = task.largest_first(clients, "training")
    for number in progress(range(finished + 1, n_rounds + 1), title):
        started = time.monotonic()
        sent_before, received_before = sites.bytes_sent, sites.bytes_received
        request = first.model_copy(update={"round": number, "run": run, "arrays": changed})
        try:
            replies = sites.ask(step, by_size, request, check=check, least=task.least_of(clients))
        except SiteError as error:
            raise SiteError(
                f"{error}\nRound {number} was not finished. Earlier rounds are kept: rerun "
                'to resume, or set "runtime.min_sites" to continue without a lost site.'
            ) from None
        for site, reply in replies.items():
            about = {"client": clients.index(site), "site": site, "metrics": reply.metrics}
            checkpoints.append(folder.write(reply.arrays, round=number, run=run, **about))
        changed = merged(strategy, model, replies.values())
        model = model | changed
        missing = {site: sites.lost[site] for site in clients if site not in replies}
        checkpoints.append(
            folder.write(changed, round=number, client=GLOBAL_CLIENT, run=run, missing=missing)
        )
        sites.report(
            f"{title}, round {number} of {n_rounds}: {time.monotonic() - started:.1f} s, "
            f"{sites.bytes_sent - sent_before:,} bytes to the sites, "
            f"{sites.bytes_received - received_before:,} back"
        )
    return checkpoints


def merged(strategy: Strategy, model: Arrays, replies: Collection[Update]) -> Arrays:
    """Return the arrays of `model` that a round changes, weighting sites by their training rows."""
    total = sum(reply.rows for reply in replies)
    shares = [reply.rows / total for reply in replies]
    return strategy.merge(model, [reply.arrays for reply in replies], shares)


def curves(checkpoints: Sequence[Checkpoint]) -> list[Json]:
    """Return the training curves, as one row for each round, site and metric."""
    return [
        {"round": checkpoint.round, "site": checkpoint.site, "curve": curve, "value": value}
        for checkpoint in checkpoints
        for curve, value in checkpoint.metrics.items()
    ]


def absences(checkpoints: Sequence[Checkpoint]) -> list[Json]:
    """Return one row, with the reason, for each round that a site was missing from."""
    return [
        {"round": checkpoint.round, "site": site, "reason": reason}
        for checkpoint in checkpoints
        for site, reason in checkpoint.missing.items()
    ]

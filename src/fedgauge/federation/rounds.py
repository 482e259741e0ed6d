"""The loop of federated rounds, which keeps every checkpoint and goes on after an interruption."""

import logging
import time
from collections.abc import Collection, Sequence
from typing import Protocol, TypeVar

from pydantic import PositiveInt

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
    """`arrays` are what the last round changed, and `run` a fingerprint of the training."""

    round: int = 1
    run: str = ""


class Update(WithModel):
    rows: PositiveInt  # that it was trained on
    metrics: dict[str, Number]


Request = TypeVar("Request", bound=RoundRequest)


class Strategy(Protocol):
    def problem(self, start: Arrays, update: Arrays) -> str | None:
        """Why a site's update cannot be used, if it cannot."""

    def merge(self, start: Arrays, updates: Sequence[Arrays], shares: Sequence[float]) -> Arrays:
        """The arrays that this round replaces in the global model, or adds to it."""


def run_rounds(
    task: Task,
    step: Step[Request, Update],
    first: Request,
    strategy: Strategy,
    folder: CheckpointFolder,
    settings: Json,
) -> list[Checkpoint]:
    """Train for `settings["rounds"]`, from the last round that was finished with these settings.

    Global checkpoints, and messages after the first, hold only what a round changed. So a model
    that grows, as a forest does, costs no more in a late round.
    """
    sites, clients, rounds = task.sites, task.roster.federation, settings["rounds"]
    name, start = step.name, first.arrays
    run = fingerprint(task.roster.key, name, settings | {"rounds": None}, fingerprint_arrays(start))
    kept = folder.keep_finished(run, rounds, len(clients))
    model = changed = start | folder.global_model(kept)
    done = kept[-1].round if kept else 0
    if done:
        logger.info("%s: %d of %d rounds were finished already", name, done, rounds)

    def check(update: Update) -> str | None:
        return strategy.problem(model, update.arrays)

    asked = task.largest_first(clients, "training")
    for number in progress(range(done + 1, rounds + 1), f"{sites.track}: {name}"):
        began, sent, received = time.monotonic(), sites.bytes_sent, sites.bytes_received
        request = first.model_copy(update={"round": number, "run": run, "arrays": changed})
        try:
            replies = sites.ask(step, asked, request, check=check, least=task.least)
        except SiteError as error:
            raise SiteError(
                f"{error}\nRound {number} was not finished. Earlier rounds are kept: rerun "
                'to go on from there, or set "runtime.min_sites" to go on without a lost site.'
            ) from None
        for site, reply in replies.items():
            about = {"client": clients.index(site), "site": site, "metrics": reply.metrics}
            kept.append(folder.write(reply.arrays, round=number, run=run, **about))
        changed = merged(strategy, model, replies.values())
        model = model | changed
        missing = {site: sites.lost[site] for site in clients if site not in replies}
        kept.append(
            folder.write(changed, round=number, client=GLOBAL_CLIENT, run=run, missing=missing)
        )
        sites.report(
            f"{sites.track}: {name}, round {number} of {rounds}: {time.monotonic() - began:.1f} s, "
            f"{sites.bytes_sent - sent:,} bytes to the sites, "
            f"{sites.bytes_received - received:,} back"
        )
    return kept


def merged(strategy: Strategy, model: Arrays, replies: Collection[Update]) -> Arrays:
    """What a round changes. Each site weighs as much as its training rows."""
    total = sum(reply.rows for reply in replies)
    shares = [reply.rows / total for reply in replies]
    return strategy.merge(model, [reply.arrays for reply in replies], shares)


def curves(checkpoints: Sequence[Checkpoint]) -> list[Json]:
    return [
        {"round": checkpoint.round, "site": checkpoint.site, "curve": curve, "value": value}
        for checkpoint in checkpoints
        for curve, value in checkpoint.metrics.items()
    ]


def absences(checkpoints: Sequence[Checkpoint]) -> list[Json]:
    return [
        {"round": checkpoint.round, "site": site, "reason": reason}
        for checkpoint in checkpoints
        for site, reason in checkpoint.missing.items()
    ]

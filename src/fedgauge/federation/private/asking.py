"""Asking the sites for noisy sums, at the coordinator."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from fedgauge.federation.private.mechanism import NoisySums, PrivateRequest, PrivateStep
from fedgauge.federation.task import Task
from fedgauge.records import FloatArray


def ask_for_sums(
    task: Task,
    step: PrivateStep[Any],
    sites: Collection[str],
    request: PrivateRequest,
    n_sums: int,
    least: int | None,
) -> dict[str, NoisySums]:
    """Run a step as `Sites.ask` does, and accept only replies with `n_sums` finite sums."""

    def problem(reply: NoisySums) -> str | None:
        is_sound = reply.sums.shape == (n_sums,) and np.isfinite(reply.sums).all()
        return None if is_sound and reply.deviation > 0 else "its sums are faulty"

    return task.sites.ask(step, sites, request, check=problem, least=least)


def added_up(replies: Iterable[NoisySums]) -> tuple[FloatArray, float]:
    """Return the total of the sites' sums, and the standard deviation of its noise."""
    sums, deviations = zip(*((reply.sums, reply.deviation) for reply in replies), strict=True)
    return np.sum(sums, axis=0), float(np.linalg.norm(deviations))

"""What data_prep does alike on both tracks: choose the federation, and have each site split."""

from typing import Any, Generic, Self, TypeVar

import numpy as np

from fedgauge.federation.roster import Roster
from fedgauge.federation.step import Step
from fedgauge.federation.task import Task
from fedgauge.inputs.splits import Split
from fedgauge.records import IntArray, Record

Schema = TypeVar("Schema", bound=Record)


class PrepareRequest(Record, Generic[Schema]):
    agreed: Schema
    federates: bool


class Prepared(Record):
    rows: dict[str, int]  # by split
    training_events: int = 0
    absent_columns: list[str] = []
    at_limit: dict[str, int] = {}  # values such as "<0.01", by column

    @classmethod
    def of(cls, split: IntArray, **more: Any) -> Self:
        return cls(rows={part.name.lower(): int(np.sum(split == part)) for part in Split}, **more)


def enrol(task: Task) -> Roster:
    roster = Roster.of(task.sites.greet(details=True), task.study, task.given["settings"])
    task.sites.key = roster.key
    return roster


def prepare_sites(
    task: Task, step: Step[Any, Prepared], roster: Roster, schema: Record
) -> dict[str, Prepared]:
    def request(site: str) -> Any:
        return step.request_type(agreed=schema, federates=site in roster.federation)

    return task.sites.ask(step, roster.everyone, request)

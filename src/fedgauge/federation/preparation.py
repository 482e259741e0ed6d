"""The parts of data_prep that both tracks share: choosing the federation, and splitting data."""

from typing import Any, Generic, Self, TypeVar

import numpy as np

from fedgauge.disclosure.declarations import declares, no_small_cell
from fedgauge.federation.roster import Roster
from fedgauge.federation.site import Hello, HelloRequest
from fedgauge.federation.step import Step
from fedgauge.federation.task import Task
from fedgauge.inputs.splits import Split
from fedgauge.records import IntArray, Record

Schema = TypeVar("Schema", bound=Record)


class PrepareRequest(Record, Generic[Schema]):
    """Asks a site to encode and split its data."""

    agreed: Schema  # the schema that all sites use
    federates: bool  # whether this site trains


@declares(
    "The number of cases in each split, the events among the training rows, the columns that "
    "the site lacks, and how many values are given as a limit.",
    no_small_cell("at_limit"),
)
class Prepared(Record):
    """A site's summary of its prepared data."""

    rows: dict[str, int]  # the number of cases in each split
    training_events: float = 0
    absent_columns: list[str] = []  # the schema's columns that the site lacks
    at_limit: dict[str, int] = {}  # by column, the number of values such as "<0.01"

    @classmethod
    def of(cls, split: IntArray, **fields: Any) -> Self:
        """Count the rows from each case's split, and take the other `fields` as they are."""
        rows = {part.name.lower(): int(np.sum(split == part)) for part in Split}
        return cls(rows=rows, **fields)


def enrol(task: Task, hello: Step[HelloRequest, Hello]) -> Roster:
    """Ask every connected site to introduce itself, and return the study's roster."""
    sites = task.sites.greet(hello, HelloRequest(details=True))
    roster = Roster.of(sites, task.study, task.given["settings"])
    task.sites.key = roster.key
    return roster


def prepare_sites(
    task: Task, step: Step[Any, Prepared], roster: Roster, schema: Record
) -> dict[str, Prepared]:
    """Run the track's preparing `step` with `schema` at every site, and return the replies."""

    def request(site: str) -> Any:
        return step.request_type(agreed=schema, federates=site in roster.federation)

    return task.sites.ask(step, roster.everyone, request)

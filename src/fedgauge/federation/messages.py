"""What travels between the coordinator and a site: typed records, inside a Flower message."""

import json
from dataclasses import dataclass, field
from typing import Self, TypeVar

from flwr.app import Array, ArrayRecord, ConfigRecord, RecordDict
from pydantic import Field

from fedgauge.assessment.checks.sites import SiteCheck
from fedgauge.disclosure.declarations import declares
from fedgauge.estimators.results import Estimate
from fedgauge.records import Arrays, Json, Record, plain, to_json

R = TypeVar("R", bound=Record)


class Empty(Record):
    """A request that needs nothing but its header."""


class WithModel(Record):
    """A request or reply that carries a model's arrays, which travel beside the JSON."""

    arrays: Arrays = Field(default={}, exclude=True)


@declares("Estimates of the model's performance, made without labels.")
class Estimates(Record):
    """A reply with the estimates that a site made for itself, and any faults of its data."""

    estimates: list[Estimate]
    checks: list[SiteCheck] = []


class Header(Record):
    """The fields that are sent with every request."""

    track: str
    step: str
    key: str  # the fingerprint of the data_prep run that the request builds on
    study: Json  # the study's parameters
    study_name: str = ""  # `runtime.study`, which a site's operator may have to allow


@dataclass(frozen=True)
class Envelope:
    """An untyped request or reply: a JSON body, a model's arrays, and the sending site's name."""

    body: Json = field(default_factory=dict)
    arrays: Arrays = field(default_factory=dict)
    sender: str = ""

    @classmethod
    def around(cls, record: Record, header: Header | None = None) -> Self:
        """Wrap a record for sending. A request also needs its `header`."""
        body = plain(record)
        if header is not None:
            body |= dict(header)
        arrays = record.arrays if isinstance(record, WithModel) else {}
        return cls(body, arrays)

    def open(self, record_type: type[R]) -> R:
        """Read a record of this type from the body. Raise ValueError if its fields are invalid."""
        fields = {
            name: value for name, value in self.body.items() if name in record_type.model_fields
        }
        if issubclass(record_type, WithModel):
            fields["arrays"] = self.arrays
        return record_type.model_validate(fields)

    def content(self) -> RecordDict:
        """Return the envelope as the content of a Flower message."""
        arrays = ArrayRecord({name: Array(array) for name, array in self.arrays.items()})
        body = ConfigRecord({"json": to_json([self.sender, self.body])})
        return RecordDict({"body": body, "arrays": arrays})

    @classmethod
    def of(cls, content: RecordDict) -> Self:
        """Read an envelope from the content of a Flower message."""
        arrays = {name: array.numpy() for name, array in content.array_records["arrays"].items()}
        sender, body = json.loads(str(content.config_records["body"]["json"]))
        return cls(dict(body), arrays, str(sender))


def size_of(content: RecordDict) -> int:
    """Return the size of a message's content, in bytes."""
    return sum(record.count_bytes() for record in content.values())

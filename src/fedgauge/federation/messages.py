"""What travels between the coordinator and a site: typed records, inside a Flower message."""

import json
from dataclasses import dataclass, field
from typing import Self, TypeVar

from flwr.app import Array, ArrayRecord, ConfigRecord, RecordDict
from pydantic import Field

from fedgauge.estimators.results import Estimate
from fedgauge.records import Arrays, Json, Record, plain, to_json

R = TypeVar("R", bound=Record)


class Empty(Record):
    """A request that needs nothing but its header."""


class WithModel(Record):
    """A request or reply that carries a model's arrays, which travel beside the JSON."""

    arrays: Arrays = Field(default={}, exclude=True)


class Estimates(Record):
    estimates: list[Estimate]


class Header(Record):
    """Sent with every request. `key` is the fingerprint of the data_prep run that it builds on."""

    track: str
    step: str
    key: str
    study: Json
    study_name: str = ""


@dataclass(frozen=True)
class Envelope:
    """A request or reply as it is serialised."""

    body: Json = field(default_factory=dict)
    arrays: Arrays = field(default_factory=dict)
    sender: str = ""

    @classmethod
    def around(cls, record: Record, header: Header | None = None) -> Self:
        arrays = record.arrays if isinstance(record, WithModel) else {}
        return cls(plain(record) | (dict(header) if header else {}), arrays)

    def open(self, kind: type[R]) -> R:
        """The part of the body that is a `kind`. Raises ValueError if there is no such part."""
        fields = {name: value for name, value in self.body.items() if name in kind.model_fields}
        arrays = {"arrays": self.arrays} if issubclass(kind, WithModel) else {}
        return kind.model_validate(fields | arrays)

    def content(self) -> RecordDict:
        arrays = ArrayRecord({name: Array(array) for name, array in self.arrays.items()})
        body = ConfigRecord({"json": to_json([self.sender, self.body])})
        return RecordDict({"body": body, "arrays": arrays})

    @classmethod
    def of(cls, content: RecordDict) -> Self:
        arrays = {name: array.numpy() for name, array in content.array_records["arrays"].items()}
        sender, body = json.loads(str(content.config_records["body"]["json"]))
        return cls(dict(body), arrays, str(sender))


def size_of(content: RecordDict) -> int:
    return sum(record.count_bytes() for record in content.values())

"""What a message holds: a JSON body, and perhaps a model's arrays."""

import json
from dataclasses import dataclass, field
from typing import Any

from flwr.app import Array, ArrayRecord, ConfigRecord, RecordDict

from fedgauge.records import Arrays, Json, to_json


@dataclass(frozen=True)
class Parcel:
    body: Json = field(default_factory=dict)
    arrays: Arrays = field(default_factory=dict)
    sender: str = ""

    def __getitem__(self, key: str) -> Any:
        return self.body[key]

    def content(self) -> RecordDict:
        arrays = ArrayRecord({name: Array(array) for name, array in self.arrays.items()})
        return RecordDict(
            {
                "body": ConfigRecord({"json": to_json([self.sender, self.body])}),
                "arrays": arrays,
            }
        )

    @classmethod
    def of(cls, content: RecordDict) -> "Parcel":
        arrays = {name: array.numpy() for name, array in content.array_records["arrays"].items()}
        sender, body = json.loads(str(content.config_records["body"]["json"]))
        return cls(dict(body), arrays, str(sender))


def size_of(content: RecordDict) -> int:
    return sum(record.count_bytes() for record in content.values())

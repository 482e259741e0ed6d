"""What a stage leaves for later ones, stamped with the data and settings that made it."""

from pathlib import Path
from typing import Self

import pandas as pd

from fedgauge.errors import InputError
from fedgauge.parameters import Track
from fedgauge.records import Json, Record, fingerprint, plain
from fedgauge.store.files import read_json, write_json


class Stage(Record):
    """One stage's results. `content` is plain JSON, and holds nothing per patient."""

    name: str
    track: Track
    settings: Json
    parent: str  # the fingerprint of the stage that it was made from
    fingerprint: str
    content: Json

    @classmethod
    def of(cls, name: str, track: Track, settings: Json, parent: str, content: Json) -> Self:
        settings, content = plain(settings), plain(content)
        stamp = fingerprint(name, settings, parent, content)
        return cls(
            name=name,
            track=track,
            settings=settings,
            parent=parent,
            fingerprint=stamp,
            content=content,
        )

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(**read_json(path))

    def write(self, path: Path) -> None:
        write_json(path, dict(self), indent=None)

    def table(self, name: str) -> pd.DataFrame:
        return pd.DataFrame(self.content[name])

    def require(self, settings: Json, parent: str) -> None:
        """Refuse to be used with other settings, or after an earlier stage has changed."""
        now = plain(settings)
        changes = [
            "the data have changed"
            if key == "data"
            else f"{key} was {self.settings.get(key)!r} and is now {now.get(key)!r}"
            for key in now | self.settings
            if self.settings.get(key) != now.get(key)
        ]
        if changes or parent != self.parent:
            why = "; ".join(changes) or "an earlier stage has changed since"
            raise InputError(
                f"The stored results of {self.name} are stale: {why}. Rerun it and the "
                f"stages after it (kedro run --pipeline {self.name} --namespaces "
                f"{self.track}), or pass the parameters that it ran with."
            )

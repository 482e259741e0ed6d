"""What a stage leaves for later ones, stamped with the data and settings that made it."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Self

import pandas as pd

from fedgauge.errors import InputError
from fedgauge.parameters import EXECUTION, PATHS, Track, flatten
from fedgauge.records import Json, Record, fingerprint, plain
from fedgauge.store.files import read_versioned_json, write_json
from fedgauge.store.migrations import migrate, new_defaults, omitted_parameters
from fedgauge.store.migrations.stored import StoredStage

BUILT_IN, AT_THE_SITES = "built in", "at the sites"  # in place of the data's fingerprint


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
        origin: Json = {"settings": settings, "parent": parent, "fingerprint": stamp}
        return cls(name=name, track=track, **origin, content=content)

    @classmethod
    def read(cls, path: Path) -> Self:
        document, found = read_versioned_json(path)
        stage = cls(**document)
        stored = StoredStage(path, stage.name, stage.track, stage.settings, stage.content)
        migrate(stored, found)
        return stage.model_copy(update={"settings": stored.settings, "content": stored.content})

    def write(self, path: Path) -> None:
        write_json(path, dict(self), indent=None)

    def table(self, name: str) -> pd.DataFrame:
        return pd.DataFrame(self.content[name])

    def require_fresh(self, now: Json, upstream: Collection[str]) -> None:
        """Refuse to be used with other settings, or after an `upstream` stage has changed."""
        before = new_defaults() | self.settings
        now = new_defaults() | now
        changes = [
            "the data have changed"
            if key == "data"
            else f"{key} was {before.get(key)!r} and is now {now.get(key)!r}"
            for key in now | before
            if before.get(key) != now.get(key)
        ]
        if changes or self.parent not in ("", *upstream):
            why = "; ".join(changes) or "an earlier stage has changed since"
            raise InputError(
                f"The stored results of {self.name} are stale: {why}. Rerun it and the "
                f"stages after it (kedro run --pipeline {self.name} --namespaces "
                f"{self.track}), or pass the parameters that it ran with."
            )


def decisive_settings(parameters: Json) -> Json:
    """Flatten a node's parameters, and keep those that can change its result."""
    ignored = (*EXECUTION, *PATHS)
    return flatten({name: value for name, value in parameters.items() if name not in ignored})


def recorded_settings(parameters: Json) -> Json:
    """Return what a stage records of its node's parameters, as plain JSON."""
    settings = decisive_settings(parameters)
    omitted = omitted_parameters(settings)[0]
    return {name: plain(value) for name, value in settings.items() if name not in omitted}


def settings_behind(stages: Iterable[Stage]) -> Json:
    return {key: value for stage in stages for key, value in stage.settings.items()}


def is_simulated(track: Track, settings: Json) -> bool:
    return bool(settings.get("simulated")) or (track, settings["data"]) == ("ehr", BUILT_IN)

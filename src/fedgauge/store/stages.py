"""The stored results of a stage, stamped with the data and settings that made them."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Self

import pandas as pd

from fedgauge.errors import InputError
from fedgauge.parameters.study import EXECUTION, PATHS, Track, flatten
from fedgauge.records import Json, Record, fingerprint, plain
from fedgauge.store.files import read_versioned_json, write_json
from fedgauge.store.migrations import migrate, new_defaults, omitted_parameters
from fedgauge.store.migrations.stored import StoredStage

# These take the place of the data's fingerprint, where the study has no file of its own to hash.
BUILT_IN = "built in"
AT_THE_SITES = "at the sites"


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
        """Make a stage from its settings and results, and compute its fingerprint."""
        settings = plain(settings)
        content = plain(content)
        return cls(
            name=name,
            track=track,
            settings=settings,
            parent=parent,
            fingerprint=fingerprint(name, settings, parent, content),
            content=content,
        )

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a stage from its JSON file, in today's format."""
        document, found = read_versioned_json(path)
        stage = cls(**document)
        stored = StoredStage(path, stage.name, stage.track, stage.settings, stage.content)
        migrate(stored, found)
        return stage.model_copy(update={"settings": stored.settings, "content": stored.content})

    def write(self, path: Path) -> None:
        """Write the stage to a JSON file, atomically."""
        write_json(path, dict(self), indent=None)

    def table(self, name: str) -> pd.DataFrame:
        """Return the list of rows that `content` holds under `name`, as a DataFrame."""
        return pd.DataFrame(self.content[name])

    def require_fresh(self, now: Json, upstream: Collection[str]) -> None:
        """Raise `InputError` if the stage's settings or an earlier stage have changed.

        Parameters
        ----------
        now : dict
            What `recorded_settings` gives for the stage's node in the present study.
        upstream : collection of str
            The fingerprints of the earlier stages, as they are stored now.
        """
        before = new_defaults() | self.settings
        now = new_defaults() | now
        changes = []
        for key in now | before:
            if before.get(key) == now.get(key):
                continue
            if key == "data":
                changes.append("the data have changed")
            else:
                changes.append(f"{key} was {before.get(key)!r} and is now {now.get(key)!r}")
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
    """Merge the settings of `stages` into one dict. A later stage's value wins."""
    return {key: value for stage in stages for key, value in stage.settings.items()}


def is_simulated(track: Track, settings: Json) -> bool:
    """Say whether a track ran on simulated data. The built-in table is simulated."""
    if settings.get("simulated"):
        return True
    return track == "ehr" and settings["data"] == BUILT_IN

"""What a migration receives: the contents of stored files as plain data, to change in place."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from fedgauge.records import Arrays, Json


@dataclass
class Stored:
    """Something that was read from `path`."""

    path: Path


@dataclass
class StoredRelease(Stored):
    """The JSON documents of a release. Its folder is never rewritten, so its id stays the same.

    Attributes
    ----------
    card, schema, source : dict
        The contents of card.json, schema.json and source.json.
    warnings : list of str
        Logged each time that the release is opened.
    redactions : list of callable
        Each takes a dict of a "card", a "schema" and a "source". It removes, in place, something
        that may be used here but must not be copied into a release that is derived from this one.
    """

    card: Json
    schema: Json
    source: Json
    warnings: list[str] = field(default_factory=list)
    redactions: list[Callable[[Json], None]] = field(default_factory=list)

    @property
    def track(self) -> str:
        """Either "ehr" or "images", as a card stated up to format 3."""
        return str(self.card["track"])


@dataclass
class StoredStage(Stored):
    """One stage of a study. Its fingerprint stays the same, so later stages do not go stale.

    Attributes
    ----------
    name : str
        The pipeline that wrote it, such as "data_prep". A pipeline may write several stages.
    track : {"ehr", "images"}
    settings : dict
        The parameters that it ran with, under names such as "ehr.rounds".
    content : dict
        Its results.
    """

    name: str
    track: str
    settings: Json
    content: Json


@dataclass
class StoredArrays(Stored):
    """A safetensors file: a checkpoint, a cache entry, or a site's cases or prepared inputs.

    Attributes
    ----------
    about : dict
        The file's metadata.
    names : list of str
        The names of the file's arrays.
    arrays : dict of ndarray
        Empty when the reader asked only for the metadata.
    """

    about: Json
    names: list[str]
    arrays: Arrays


@dataclass
class StoredSite(Stored):
    """A site's store. `info` is the contents of its site.json."""

    info: Json


@dataclass
class StoredParameters(Stored):
    """The parameters in a study folder's conf/, nested by group and not yet validated."""

    parameters: Json


@dataclass
class StoredCatalog(Stored):
    """The catalog `entries` in a study folder's conf/, and today's `packaged` entries."""

    entries: Json
    packaged: Json

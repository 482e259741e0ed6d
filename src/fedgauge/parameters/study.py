"""All of a study's parameters together, and the messages that explain a mistake in them."""

from collections.abc import Mapping
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from fedgauge.errors import InputError, suggestion
from fedgauge.parameters.groups import Criteria, Ehr, Images, Ofa, Privacy, Purpose, Runtime, Tuning
from fedgauge.parameters.kinds import (
    Count,
    Group,
    Share,
    Text,
    Texts,
)
from fedgauge.records import Json

Track = Literal["ehr", "images"]
TRACKS: tuple[Track, ...] = ("ehr", "images")
PATHS = ("out", "table", "image_data")  # the parameters that name a file or folder
PRIVATE_IMAGES = (
    "Differential privacy is for tables, since the noise would ruin a network. Run the images in "
    'another study, without "privacy".'
)
EXECUTION = ("out", "runtime")  # where and how a stage runs, which changes no result


class Study(Group):
    """All of a study's parameters."""

    out: Text = "data"
    seed: Annotated[int, Field(ge=0)] = 0
    table: Text | None = None
    image_data: Text | None = None
    image_layout: Literal["cifar10", "ham10000", "deepdrid", "camelyon17"] | None = None
    data_source: str | None = None
    simulated: bool = False

    encoding: Text | None = None
    sheet: Text | None = None
    site_column: Text = "center"
    label_column: Text = "label"
    id_column: Text | None = None
    one_row_per_patient: bool = False
    predictors: Texts | None = None
    exclude_columns: Texts = []
    categorical_columns: Texts = []
    positive_labels: Texts | None = None
    negative_labels: Texts | None = None

    federation: Texts | None = None
    federation_size: Count = 5
    criteria: Criteria = Field(default_factory=Criteria)
    leave_one_site_out: bool = False
    validation_share: Share = 0.2
    test_share: Share = 0.2
    min_cell: Count = 10

    purpose: Purpose = Field(default_factory=Purpose)
    privacy: Privacy = Field(default_factory=Privacy)
    ehr: Ehr = Field(default_factory=Ehr)
    ofa: Ofa = Field(default_factory=Ofa)
    images: Images = Field(default_factory=Images)
    tuning: Tuning = Field(default_factory=Tuning)
    runtime: Runtime = Field(default_factory=Runtime)

    @model_validator(mode="after")
    def _leave_training_rows(self) -> Self:
        if self.validation_share + self.test_share > 0.9:
            raise ValueError("validation_share and test_share together must not exceed 0.9")
        return self

    @model_validator(mode="after")
    def _leave_out_only_for_tables(self) -> Self:
        if self.leave_one_site_out and self.only_track == "images":
            raise ValueError('"leave_one_site_out" is for tables, and this study has only images')
        return self

    @model_validator(mode="after")
    def _refuse_urls(self) -> Self:
        """Parameters are logged, and a database's URL may hold a password. So it is not quoted."""
        for name in ("table", "image_data"):
            if "://" in (getattr(self, name) or ""):
                raise ValueError(
                    f'"{name}" must be a path, not a URL. For a table in a database, put a query '
                    "in the catalog and the URL in the credentials, as docs/data.md shows"
                )
        return self

    @classmethod
    def parse(cls, parameters: Mapping[str, Any]) -> Self:
        """Validate nested `parameters`. One `InputError` explains every mistake in them."""
        try:
            return cls.model_validate(dict(parameters))
        except ValidationError as error:
            # A value that fits no member of a union gives an error for each. Keep one.
            problems = {tuple(e["loc"][:2]): _explain(dict(e)) for e in error.errors()}
            raise InputError("\n".join(problems.values())) from None

    @classmethod
    def from_flat(cls, settings: Mapping[str, Any]) -> Self:
        """Validate `settings` that have dotted names, such as "ehr.rounds"."""
        nested: Json = {}
        for key, value in settings.items():
            *groups, name = key.split(".", 2)
            target = nested
            for group in groups:
                target = target.setdefault(group, {})
            target[name] = value
        nested.pop("data", None)  # the data's fingerprint, which stages record too
        return cls.parse(nested)

    def parameter(self, name: str) -> Any:
        """Return the parameter with a dotted `name`, such as "ehr.rounds", or a group as a dict."""
        return reduce(getitem, name.split("."), self.model_dump())

    def data_path(self, track: Track) -> str | None:
        """Return the path of the user's data for `track`, or None for the built-in data."""
        return self.table if track == "ehr" else self.image_data

    @property
    def is_private(self) -> bool:
        """Whether the study has differential privacy."""
        return self.privacy.epsilon is not None

    @property
    def only_track(self) -> Track | None:
        """The track to run, if the study has data for just one, or is private."""
        if self.is_private:
            return "ehr"
        with_data = [track for track in TRACKS if self.data_path(track) is not None]
        return with_data[0] if len(with_data) == 1 else None

    @property
    def tracks(self) -> tuple[Track, ...]:
        """The tracks that a run covers by default."""
        return (self.only_track,) if self.only_track else TRACKS

    def rooted(self, project: Path) -> Self:
        """Return a whole study ready to run: with absolute paths, and with its codebook read.

        Relative paths start at the folder `project`.
        """
        if conflict := self._conflict_with_privacy():
            raise InputError(conflict)
        paths = {name: getattr(self, name) for name in PATHS if getattr(self, name)}
        absolute = {name: str(project / Path(path).expanduser()) for name, path in paths.items()}
        return self.model_copy(update=absolute | {"privacy": self.privacy.with_entries(project)})

    def _conflict_with_privacy(self) -> str | None:
        """This is no validator, because a node sees only some of the parameters."""
        if not self.is_private:
            if self.privacy == Privacy():
                return None
            return '"privacy" has no effect without "privacy.epsilon". Set that, or none of them.'
        if self.image_data is not None:
            return PRIVATE_IMAGES
        if self.ehr.model != "logistic":
            return (
                "FL-XGB cannot be made private, since its splits are chosen from the data. Set "
                '"ehr.model: logistic".'
            )
        if not self.privacy.codebook:
            return (
                'A private study takes its ranges and categories from "privacy.codebook", never '
                "from the data. Write one, as docs/differential-privacy.md shows."
            )
        if self.leave_one_site_out:
            return (
                'A private study cannot use "leave_one_site_out", since each further model would '
                "spend the budget again. Keep four labelled sites outside instead."
            )
        if self.criteria.missing_below is not None:
            return 'A private study cannot use "criteria.missing_below", which no site reports.'
        return None

    def is_simulated(self, track: Track) -> bool:
        """Say whether `track` runs on simulated data. The built-in table is simulated."""
        uses_built_in_table = self.table is None and self.runtime.kind == "local"
        return self.simulated or (track == "ehr" and uses_built_in_table)

    def flat(self) -> Json:
        """Return every parameter under its dotted name, such as "ehr.rounds"."""
        return flatten(self.model_dump())

    def changed(self) -> Json:
        """Return the parameters that differ from their defaults, by dotted name."""
        defaults = Study().flat()
        return {key: value for key, value in self.flat().items() if defaults.get(key) != value}

    def __str__(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in self.changed().items()) or "defaults"


def flatten(values: Json, prefix: str = "") -> Json:
    """Turn nested groups of parameters into one dict, with names such as "ehr.rounds"."""
    flat: Json = {}
    for key, value in values.items():
        if isinstance(value, dict):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def _explain(problem: Json) -> str:
    """Turn one of pydantic's errors into a message for the user."""
    known = list(Study().flat())
    name = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        last_part = name.rpartition(".")[2]
        in_other_groups = [f'"{key}"' for key in known if key.endswith(f".{last_part}")]
        if in_other_groups:
            hint = f" Did you mean {' or '.join(in_other_groups)}?"
        else:
            hint = suggestion(name, [*known, *TRACKS])
        return f'Unknown parameter "{name}".{hint} conf/base/parameters.yml lists them all.'
    if problem["type"] == "model_type":
        data = {"images": "image_data", "ehr": "table"}.get(name)
        hint = f' To name your data, set "{data}".' if data else ""
        return f'"{name}" is a group of parameters, but was set to {problem["input"]!r}.{hint}'
    if not name or isinstance(problem.get("ctx", {}).get("error"), InputError):
        return f"Parameters: {problem['msg'].removeprefix('Value error, ').removesuffix('.')}."
    name = next((key for key in known if name.startswith(key + ".")), name)
    return f'Parameter "{name}" is {problem["input"]!r}. {problem["msg"]}.'

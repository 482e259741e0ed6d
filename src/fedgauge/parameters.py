"""A study's parameters. conf/base/parameters.yml explains each one."""

from collections.abc import Mapping
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from fedgauge.errors import InputError, suggestion
from fedgauge.records import Json

Track = Literal["ehr", "images"]
TRACKS: tuple[Track, ...] = ("ehr", "images")
Augmentation = Literal["mirror", "rotate", "shift", "brightness"]
PATHS = ("out", "table", "image_data")  # the parameters that name a file or folder
PRIVATE_IMAGES = (
    "Differential privacy is for tables, since the noise would ruin a network. Run the images in "
    'another study, without "privacy".'
)
EXECUTION = ("out", "runtime")  # where and how a stage runs, which changes no result


def _as_text(value: Any) -> Any:
    """YAML reads a site called 12 as a number, and an outcome called yes as true."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def _number_as_text(value: Any) -> Any:
    return _as_text(value) if isinstance(value, int | float) else value


def _as_texts(value: Any) -> Any:
    """A single value stands for a list of one."""
    items = value if isinstance(value, list | tuple) else [value]
    return [_as_text(item) for item in items]


Text = Annotated[str, BeforeValidator(_number_as_text)]
Texts = Annotated[list[str], BeforeValidator(_as_texts)]
Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(gt=0, lt=1)]
ShareOrAll = Annotated[float, Field(gt=0, le=1)]
# For each metric, a number or a text such as "0.8..1.25". `parse_minimum` checks the values.
Minimums = dict[str, Annotated[float, Field(strict=True, allow_inf_nan=False)] | str]


class Group(BaseModel):
    """An immutable group of parameters, in which an unknown name is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Boosting(Group):
    """The parameters of `ehr` that decide how the trees are trained."""

    rounds: Count = 10
    trees_per_round: Count = 5
    max_depth: Count = 3
    learning_rate: Positive = 0.1
    subsample: ShareOrAll = 0.7
    reg_lambda: NonNegative = 10.0
    min_child_weight: NonNegative = 1.0
    loss: Literal["bce", "weighted_bce", "focal_bce"] = "bce"
    scale_pos_weight: Positive | None = None
    alpha: Positive = 2.0
    gamma: NonNegative = 2.0
    missing: Literal["native", "extra_value"] = "native"


class Ehr(Boosting):
    """The parameters of the track for tables."""

    model: Literal["xgboost", "logistic"] = "xgboost"
    penalty: Positive = 1.0
    threshold: Share | None = None
    target_sensitivity: Share = 0.8
    minimum: Minimums = {"auc": 0.7}


class Ofa(Group):
    """The parameters of the OFA estimator and its autoencoder."""

    rounds: Count = 10
    epochs: Count = 10
    latent_size: Count = 6
    min_patients: Count = 50
    min_per_class: Count = 5
    held_out: Texts = []
    importance_alignment: bool = False


class Network(Group):
    """The parameters of `images` that decide how the network is trained."""

    network: str = "small"
    initial_weights: str | None = None
    frozen: bool = False
    rounds: Count = 10
    local_epochs: Count = 1
    batch_size: Annotated[int, Field(ge=2)] = 32
    learning_rate: Positive = 0.02
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.9
    weight_decay: NonNegative = 0.0
    proximal_mu: NonNegative = 0.0
    optimizer: Literal["sgd", "adamw"] = "sgd"
    schedule: Literal["cosine"] | None = None
    class_weights: Literal["balanced"] | None = None
    augmentation: Annotated[list[Augmentation], BeforeValidator(_as_texts)] | None = None
    precision: Literal["float32", "bfloat16", "auto"] | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    threads: Annotated[int, Field(ge=0)] = 1
    cuda_graphs: bool | Literal["auto"] = "auto"


class Images(Network):
    """The parameters of the track for images."""

    clients: Count | Literal["auto", "sites"] = "auto"
    label_skew: Positive | None = None
    image_size: Annotated[int, Field(ge=8)] | None = None
    prediction_rule: Literal["paper", "eq4", "eq5", "aline_d"] = "paper"
    resample_classes: bool = False
    positive_class: Text | None = None
    threshold: Share | None = None
    auxiliary: Text | None = None
    release_checkpoints: Annotated[int, Field(ge=2)] = 50
    minimum: Minimums = {"accuracy": 0.7}


class Criteria(Group):
    """The OFA paper's four conditions for joining the federation."""

    patients_above: Annotated[int, Field(ge=0)] | None = None
    min_events: Count | None = None
    min_prevalence: Share | None = None
    missing_below: ShareOrAll | None = None


class Tuning(Group):
    """The parameters of the grid search over `Boosting`."""

    budget: Count = 20
    folds: Annotated[int, Field(ge=2)] = 10
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}


class CodebookEntry(Group):
    """One predictor in a codebook: a number from `low` to `high`, or one of some `categories`."""

    name: Text
    low: Annotated[float, Field(gt=-1e30, lt=1e30)] | None = None
    high: Annotated[float, Field(gt=-1e30, lt=1e30)] | None = None
    categories: list[Text] = []

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        is_number = self.low is not None and self.high is not None and self.low < self.high
        if (self.low, self.high) != (None, None) if self.categories else not is_number:
            raise ValueError("it must be of one kind")
        return self


def _as_entries(codebook: Any) -> Any:
    """A codebook maps names to entries. It is kept as a list, which `flatten` leaves whole."""
    if not isinstance(codebook, Mapping):
        return codebook
    entries = []
    for name, entry in codebook.items():
        try:
            entries.append(CodebookEntry(name=name, **entry))
            has_booleans = any(isinstance(value, bool) for value in entry.get("categories", []))
        except (TypeError, ValidationError):
            raise InputError(
                f'The codebook gives {entry!r} for "{name}". Write {{low: 0, high: 110}}, with low '
                "under high, or {categories: [F, M]}."
            ) from None
        if has_booleans:
            raise InputError(f'In the codebook, put the categories of "{name}" in quotes.')
    return entries


class Privacy(Group):
    """Differential privacy for each patient. `epsilon` switches it on."""

    epsilon: Annotated[float, Field(ge=0.01, le=100)] | None = None
    delta: Annotated[float, Field(ge=1e-15, le=1e-3)] = 1e-5
    codebook: Annotated[str | list[CodebookEntry] | None, BeforeValidator(_as_entries)] = None

    @property
    def entries(self) -> list[CodebookEntry]:
        """The codebook's entries, once any file of them has been read."""
        if not isinstance(self.codebook, list):
            raise InputError('"privacy.codebook" has no entries. Give each predictor one.')
        return self.codebook

    def with_entries(self, project: Path) -> Self:
        """Return a copy with the entries of the codebook's file, whose path starts at `project`."""
        if not isinstance(self.codebook, str):
            return self
        path = project / Path(self.codebook).expanduser()
        try:  # this loader reads every value as text, so that a category such as "no" stays that
            codebook = yaml.load(path.read_bytes(), yaml.BaseLoader)
            written = yaml.compose(path.read_bytes(), yaml.BaseLoader)
        except (OSError, yaml.YAMLError) as error:
            reason = getattr(error, "strerror", None) or " ".join(str(error).split())
            raise InputError(
                f'{path}: cannot be read ({reason}). Check "privacy.codebook".'
            ) from None
        if not (isinstance(codebook, dict) and codebook):
            raise InputError(
                f'{path}: a codebook has a line for each predictor, such as "age: {{low: 0, high: '
                '110}" or "sex: {categories: [F, M]}".'
            )
        if written and len(written.value) > len(codebook):
            raise InputError(f"{path}: lists a column twice. Keep one entry for each.")
        try:
            return self.model_copy(update={"codebook": _as_entries(codebook)})
        except InputError as error:
            raise InputError(f"{path}: {error}") from None


class Runtime(Group):
    """How the sites are reached: in local processes, or through Flower's SuperLink."""

    kind: Literal["local", "deployed"] = "local"
    superlink: str = "127.0.0.1:8000"
    root_certificates: str | None = None
    workers: Annotated[int, Field(ge=0)] = 0
    min_sites: Count | None = None
    timeout: Positive = 3600.0
    rejoin_timeout: NonNegative = 120.0
    control_port: Annotated[int, Field(ge=1, le=65535)] | None = None
    study: Text | None = None


class Purpose(Group):
    """The model's purpose as its maker states it, for the model card and for reports."""

    intended_use: Text | None = None
    outcome: Text | None = None
    time_horizon: Text | None = None
    population: Text | None = None
    contact: Text | None = None

    def lines(self) -> dict[str, str | None]:
        """Return each field's value under a heading, such as "Intended use"."""
        return {name.replace("_", " ").capitalize(): value for name, value in self}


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

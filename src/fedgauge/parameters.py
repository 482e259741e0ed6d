"""A study's parameters. conf/base/parameters.yml explains each one."""

from collections.abc import Mapping
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from fedgauge.errors import InputError, suggestion
from fedgauge.records import Json

Track = Literal["ehr", "images"]
TRACKS: tuple[Track, ...] = ("ehr", "images")
Augmentation = Literal["mirror", "rotate", "shift", "brightness"]
PATHS = ("out", "table", "image_data")
EXECUTION = ("out", "runtime")  # where and how a stage runs, which changes no result


def _as_text(value: Any) -> Any:
    """YAML reads a site called 12 as a number, and an outcome called yes as true."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def _as_texts(value: Any) -> Any:
    return [_as_text(item) for item in (value if isinstance(value, list | tuple) else [value])]


Text = Annotated[str, BeforeValidator(lambda v: _as_text(v) if isinstance(v, int | float) else v)]
Texts = Annotated[list[str], BeforeValidator(_as_texts)]
Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(gt=0, lt=1)]
ShareOrAll = Annotated[float, Field(gt=0, le=1)]
# For each metric, a number or a text such as "0.8..1.25". `parse_minimum` checks the values.
Minimums = dict[str, Annotated[float, Field(strict=True, allow_inf_nan=False)] | str]


class Group(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Boosting(Group):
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
    threshold: Share | None = None
    target_sensitivity: Share = 0.8
    minimum: Minimums = {"auc": 0.7}


class Ofa(Group):
    rounds: Count = 10
    epochs: Count = 10
    latent_size: Count = 6
    min_patients: Count = 50
    min_per_class: Count = 5
    held_out: Texts = []
    importance_alignment: bool = False


class Network(Group):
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
    cuda_graphs: bool = False


class Images(Network):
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
    budget: Count = 20
    folds: Annotated[int, Field(ge=2)] = 10
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}


class Runtime(Group):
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
    """What a model's maker says of it, for its card and for reports."""

    intended_use: Text | None = None
    outcome: Text | None = None
    time_horizon: Text | None = None
    population: Text | None = None
    contact: Text | None = None

    def lines(self) -> dict[str, str | None]:
        return {name.replace("_", " ").capitalize(): value for name, value in self}


class Study(Group):
    """Everything that decides a run."""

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
    predictors: Texts | None = None
    exclude_columns: Texts = []
    categorical_columns: Texts = []
    positive_labels: Texts | None = None
    negative_labels: Texts | None = None

    federation: Texts | None = None
    federation_size: Count = 5
    criteria: Criteria = Field(default_factory=Criteria)
    validation_share: Share = 0.2
    test_share: Share = 0.2
    min_cell: Count = 10

    purpose: Purpose = Field(default_factory=Purpose)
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

    @classmethod
    def parse(cls, parameters: Mapping[str, Any]) -> Self:
        """Validate parameters, and explain every mistake in one message."""
        try:
            return cls.model_validate(dict(parameters))
        except ValidationError as error:
            problems = {tuple(e["loc"][:2]): _explain(dict(e)) for e in error.errors()}
            raise InputError("\n".join(problems.values())) from None

    @classmethod
    def from_flat(cls, settings: Mapping[str, Any]) -> Self:
        """From names such as "ehr.rounds", as nodes take them and stages record them."""
        nested: Json = {}
        for key, value in settings.items():
            *groups, name = key.split(".", 2)
            reduce(lambda group, part: group.setdefault(part, {}), groups, nested)[name] = value
        return cls.parse({key: value for key, value in nested.items() if key != "data"})

    def parameter(self, name: str) -> Any:
        """A value, or a group as a dict, by a name such as "ehr.rounds"."""
        return reduce(getitem, name.split("."), self.model_dump())

    def data_path(self, track: Track) -> str | None:
        """The user's data for a track; None stands for the built-in data."""
        return self.table if track == "ehr" else self.image_data

    @property
    def only_track(self) -> Track | None:
        """The track to run, if the study has data for just one."""
        own = [track for track in TRACKS if self.data_path(track) is not None]
        return own[0] if len(own) == 1 else None

    @property
    def tracks(self) -> tuple[Track, ...]:
        return (self.only_track,) if self.only_track else TRACKS

    def rooted(self, project: Path) -> Self:
        """Relative paths start at the project's folder, as the catalog's do."""
        paths = {name: getattr(self, name) for name in PATHS}
        return self.model_copy(
            update={k: str(project / Path(v).expanduser()) for k, v in paths.items() if v}
        )

    def is_simulated(self, track: Track) -> bool:
        return self.simulated or (
            track == "ehr" and self.table is None and self.runtime.kind == "local"
        )

    def flat(self) -> Json:
        return flatten(self.model_dump())

    def __str__(self) -> str:
        """The parameters that differ from their defaults."""
        defaults = Study().flat()
        changed = [f"{key}={v}" for key, v in self.flat().items() if defaults.get(key) != v]
        return ", ".join(changed) or "defaults"


def flatten(values: Json, prefix: str = "") -> Json:
    """Turn nested groups of parameters into one dict, with names such as "ehr.rounds"."""
    flat: Json = {}
    for key, value in values.items():
        nested = isinstance(value, dict)
        flat |= flatten(value, f"{prefix}{key}.") if nested else {prefix + key: value}
    return flat


def _explain(problem: Json) -> str:
    known = list(Study().flat())
    name = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        misplaced = [key for key in known if key.endswith("." + name.rpartition(".")[2])]
        hint = " or ".join(f'"{key}"' for key in misplaced)
        hint = f" Did you mean {hint}?" if hint else suggestion(name, [*known, *TRACKS])
        return f'Unknown parameter "{name}".{hint} conf/base/parameters.yml lists them all.'
    if problem["type"] == "model_type":
        data = {"images": "image_data", "ehr": "table"}.get(name)
        hint = f' To name your data, set "{data}".' if data else ""
        return f'"{name}" is a group of parameters, but was set to {problem["input"]!r}.{hint}'
    if not name:
        return f"Parameters: {problem['msg'].removeprefix('Value error, ')}."
    name = next((key for key in known if name.startswith(key + ".")), name)
    return f'Parameter "{name}" is {problem["input"]!r}. {problem["msg"]}.'

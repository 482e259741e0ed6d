"""The groups of a study's parameters, such as `ehr` and `privacy`."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field

from fedgauge.errors import InputError
from fedgauge.parameters.codebook import CodebookEntry, as_entries, read_codebook
from fedgauge.parameters.kinds import (
    Count,
    Group,
    Minimums,
    NonNegative,
    Positive,
    Share,
    ShareOrAll,
    Text,
    Texts,
    as_texts,
)

Augmentation = Literal["mirror", "rotate", "shift", "brightness"]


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
    augmentation: Annotated[list[Augmentation], BeforeValidator(as_texts)] | None = None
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


class Privacy(Group):
    """Differential privacy for each patient. `epsilon` switches it on."""

    epsilon: Annotated[float, Field(ge=0.01, le=100)] | None = None
    delta: Annotated[float, Field(ge=1e-15, le=1e-3)] = 1e-5
    codebook: Annotated[str | list[CodebookEntry] | None, BeforeValidator(as_entries)] = None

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
        return self.model_copy(update={"codebook": read_codebook(path)})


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

"""The kinds of model that a federation can train on a table, behind one interface.

A *model* is a dictionary of arrays here, which can travel to a site.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fedgauge.estimators.classifier.lineage import GLOBAL_CLIENT
from fedgauge.federation.ehr.bagging import WeightedBagging, whole_forest
from fedgauge.federation.ehr.boosting import BoostRequest, boost
from fedgauge.federation.ehr.logistic import fit_together
from fedgauge.federation.rounds import absences, curves, run_rounds
from fedgauge.federation.task import Task
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.models import logistic
from fedgauge.models.trees import boosting, forest
from fedgauge.parameters.groups import Boosting, Ehr
from fedgauge.patients import Patients
from fedgauge.records import Arrays, FloatArray, IntArray, Json, fingerprint
from fedgauge.release.federated import COEFFICIENTS, TREES
from fedgauge.release.model_card import ModelKind
from fedgauge.store.checkpoints import Checkpoint, CheckpointFolder
from fedgauge.store.tensors import as_array, tensor_bytes


@dataclass(frozen=True)
class History:
    """A finished training: its global checkpoints, the rows of two tables, and any warnings."""

    checkpoints: list[Checkpoint]
    curves: list[Json]
    absences: list[Json]
    warnings: Sequence[str] = ()

    @property
    def digest(self) -> str:
        """A fingerprint of the model."""
        return fingerprint([checkpoint.digest for checkpoint in self.checkpoints])


@dataclass(frozen=True)
class Learner(ABC):
    """Trains, runs and describes one kind of model, with these settings and predictors."""

    settings: Ehr
    schema: TableSchema
    kind: ClassVar[ModelKind]

    @abstractmethod
    def federate(
        self, task: Task, sites: Sequence[str], folder: CheckpointFolder, base_score: float
    ) -> History:
        """Train at `sites`, whose share of events is `base_score`, with checkpoints in `folder`."""

    @abstractmethod
    def assemble(self, stored: Arrays, base_score: float) -> Arrays:
        """Return the model, given the arrays of its global checkpoints."""

    @abstractmethod
    def train_centrally(
        self,
        features: FloatArray,
        labels: IntArray,
        seed: int,
        min_cell: int,
        patients: Patients | None = None,
    ) -> Arrays:
        """Train a model for comparison, on rows that are all in one place."""

    @abstractmethod
    def margins(self, model: Arrays, features: FloatArray) -> FloatArray:
        """Return each row's uncalibrated log odds."""

    @abstractmethod
    def importance(self, model: Arrays) -> list[Json]:
        """Return a row for each column, with its share of the model's `gain`."""

    @abstractmethod
    def files(self, model: Arrays) -> dict[str, bytes]:
        """Return the model's files in a release, by name."""

    @abstractmethod
    def for_card(self, model: Arrays) -> Json:
        """Return the fields of the model card that describe the model."""


class Trees(Learner):
    """FL-XGB."""

    kind = "trees"

    def federate(
        self, task: Task, sites: Sequence[str], folder: CheckpointFolder, base_score: float
    ) -> History:
        strategy = WeightedBagging(self.settings.trees_per_round, len(self.schema.owner))
        used = self.settings.model_dump(include=set(Boosting.model_fields))
        first = BoostRequest(settings=Boosting(**used), base_score=base_score)
        used["base_score"] = base_score
        history = run_rounds(task, boost, first, strategy, folder, used, sites)
        kept = [checkpoint for checkpoint in history if checkpoint.client == GLOBAL_CLIENT]
        return History(kept, curves(history), absences(history))

    def assemble(self, stored: Arrays, base_score: float) -> Arrays:
        return {"forest": as_array(whole_forest(stored, base_score))}

    def train_centrally(
        self,
        features: FloatArray,
        labels: IntArray,
        seed: int,
        min_cell: int,
        patients: Patients | None = None,
    ) -> Arrays:
        trees = boosting.train_centrally(features, labels, self.settings, seed, min_cell, patients)
        return {"forest": as_array(trees)}

    def margins(self, model: Arrays, features: FloatArray) -> FloatArray:
        return forest.margins(model["forest"].tobytes(), features, self.settings.missing)

    def importance(self, model: Arrays) -> list[Json]:
        owner = self.schema.owner
        by_input = forest.importance(model["forest"].tobytes(), len(owner))
        splits, gain = (np.bincount(owner, shares) for shares in by_input)
        return [
            {"column": column.name, "splits": splits[index], "gain": gain[index]}
            for index, column in enumerate(self.schema.columns)
        ]

    def files(self, model: Arrays) -> dict[str, bytes]:
        return {TREES: forest.for_prediction(model["forest"].tobytes())}

    def for_card(self, model: Arrays) -> Json:
        settings = self.settings
        trees = f"trees of depth {settings.max_depth}, loss {settings.loss}"
        return {"model": f"XGBoost, federated for {settings.rounds} rounds; {trees}"}


class Logistic(Learner):
    """Logistic regression. A round takes moments, so only the finished model is kept."""

    kind = "logistic"

    def federate(
        self, task: Task, sites: Sequence[str], folder: CheckpointFolder, base_score: float
    ) -> History:
        coefficients, losses, warnings = fit_together(task, sites, self.schema, base_score)
        lost = [site for site in sites if site in task.sites.lost]
        gaps = [{"round": 1, "site": site, "reason": task.sites.lost[site]} for site in lost]
        return History([folder.keep_only({"coefficients": coefficients})], losses, gaps, warnings)

    def assemble(self, stored: Arrays, base_score: float) -> Arrays:
        return stored

    def train_centrally(
        self,
        features: FloatArray,
        labels: IntArray,
        seed: int,
        min_cell: int,
        patients: Patients | None = None,
    ) -> Arrays:
        scaled = self.schema.covariates(features).scaled()
        return {"coefficients": logistic.train_centrally(scaled, labels, self.settings.penalty)}

    def margins(self, model: Arrays, features: FloatArray) -> FloatArray:
        return logistic.margins(model["coefficients"], self.schema.covariates(features))

    def importance(self, model: Arrays) -> list[Json]:
        shares = logistic.importance(model["coefficients"], self.schema)
        return [
            {"column": column.name, "gain": share}
            for column, share in zip(self.schema.columns, shares, strict=True)
        ]

    def files(self, model: Arrays) -> dict[str, bytes]:
        return {COEFFICIENTS: tensor_bytes(model, {})}

    def for_card(self, model: Arrays) -> Json:
        penalty = f"a ridge penalty of {self.settings.penalty:g}"
        return {
            "model": f"Logistic regression, federated, with {penalty}",
            "coefficients": logistic.terms(model["coefficients"], self.schema),
        }


def learner_for(settings: Ehr, schema: TableSchema) -> Learner:
    """Return the learner that `settings.model` names."""
    return (Logistic if settings.model == "logistic" else Trees)(settings, schema)

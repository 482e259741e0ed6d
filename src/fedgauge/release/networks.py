"""A release of the images track, and its predictor: a network's checkpoints."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from fedgauge.errors import InputError
from fedgauge.estimators.classifier.source import ClassSummary
from fedgauge.estimators.results import GLOBAL
from fedgauge.inputs.cases.base import Roles
from fedgauge.inputs.cases.images import ImageCases
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.parameters import Network
from fedgauge.progress import progress
from fedgauge.records import Arrays, FloatArray
from fedgauge.release.folder import SCHEMA, SOURCE, Release
from fedgauge.scores import ClassScores
from fedgauge.store.tensors import read_tensors


class NetworkSummary(ClassSummary):
    """source.json: the source summary, and the checkpoints that the release holds, by number."""

    network: str
    files: dict[int, str]

    @property
    def held(self) -> list[int]:
        return list(self.files)


class NetworkPredictor:
    def __init__(self, release: Release, allowed_network: str | None = None) -> None:
        self.release, self.schema = release, release.read(ImageSchema, SCHEMA)
        self.summary = release.read(NetworkSummary, SOURCE)
        if ":" in (network := self.summary.network) and allowed_network != network:
            raise InputError(
                f'{release.path}: it needs the network "{network}", which is not built in, and a '
                "release may not run code by itself. If you trust that module, add --network "
                f'"{network}".'
            )

    def read(self, data: Path | pd.DataFrame, roles: Roles) -> ImageCases:
        named = roles.positive_class or self.release.card.positive_class
        return ImageCases(data, self.schema, replace(roles, positive_class=named))

    def scores(self, cases: ImageCases) -> ClassScores:
        """Logits wait in a temporary file, so memory does not grow with the checkpoints."""
        shape = (len(self.summary.lineage.client), len(cases), len(cases.class_names))
        with tempfile.TemporaryFile() as file:
            logits = np.memmap(file, dtype=np.float32, mode="w+", shape=shape)
        held = self.summary.held
        for index, values in zip(held, self._logits(cases, held), strict=True):
            logits[index] = values
        return ClassScores.of_logits(lambda index: np.asarray(logits[index]), len(logits))

    def predictions(self, cases: ImageCases) -> pd.DataFrame:
        logits = next(self._logits(cases, [self.summary.lineage.evaluated()[GLOBAL]]))
        probs, names = self.summary.probabilities(logits), np.array(cases.class_names)
        columns = {f"probability_{name}": probs[:, c] for c, name in enumerate(names)}
        return pd.DataFrame({"predicted": names[probs.argmax(axis=1)], **columns})

    def _logits(self, cases: ImageCases, indices: list[int]) -> Iterator[FloatArray]:
        from fedgauge.models.networks.classifier import Classifier

        def weights(index: int) -> Arrays:
            return read_tensors(self.release.file(self.summary.files[index]))[0]

        # Always float32, so that a verdict does not depend on the machine.
        settings = Network(network=self.summary.network, precision="float32", threads=0)
        classifier = Classifier(self.schema, settings)
        watch = partial(progress, description="running checkpoints")
        return classifier.logits(indices, weights, cases.source, cases.rows, watch)

"""A release of a federation's network, and its predictor."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from fedgauge.disclosure.declarations import declares
from fedgauge.errors import InputError, require_fraction
from fedgauge.estimators.classifier.source import ClassSummary, temperatures_of
from fedgauge.estimators.results import GLOBAL
from fedgauge.inputs.cases.cases import Cases
from fedgauge.inputs.cases.images import SiteImages
from fedgauge.inputs.cases.positive_class import positive_class
from fedgauge.inputs.cases.reading import Data
from fedgauge.inputs.connection_strings import is_database_url
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.inputs.tables.outcomes import Outcome
from fedgauge.inputs.tables.sources import load_table
from fedgauge.models.networks.pretrained import Backbone, Encoder, is_code
from fedgauge.outcomes.reading import ModelOutputs
from fedgauge.parameters.groups import Network
from fedgauge.plans.defaults import FILE, LABEL, PATH, PATIENT_IDS
from fedgauge.plans.options import Plan
from fedgauge.progress import progress
from fedgauge.records import Arrays, FloatArray
from fedgauge.release.class_predictions import class_predictions, weak_spots
from fedgauge.release.folder import SCHEMA, SOURCE, Release
from fedgauge.release.second_opinions import SecondOpinion, with_opinions
from fedgauge.scores import ClassScores
from fedgauge.store.tensors import SUFFIX, read_tensors

# Always float32, so that a verdict does not depend on the machine.
_SETTINGS = Network(precision="float32", threads=0)


@declares("The network's name, and the names of its checkpoints' files.")
class NetworkSummary(ClassSummary):
    """source.json: the source summary, and the checkpoints that the release holds, by number."""

    network: str
    files: dict[int, str]
    backbone: Backbone | None = None
    frozen: Encoder | None = None  # then the checkpoints are of a head on its features
    opinions: list[SecondOpinion] = []

    @property
    def pretrained(self) -> list[Encoder]:
        """Those whose weights the release holds, each in a file of its name."""
        encoders = [self.frozen, *(opinion.encoder for opinion in self.opinions)]
        return [encoder for encoder in encoders if encoder and encoder.backbone]

    @property
    def held(self) -> list[int]:
        return list(self.files)


class NetworkPredictor:
    """Runs a release's checkpoints on images. See `Predictor`.

    `allowed_network` is the user's permission to import a network that is not built in.
    """

    def __init__(
        self, release: Release, threshold: float | None, allowed_network: str | None
    ) -> None:
        require_fraction("threshold", threshold)
        self.threshold = threshold
        self.release = release
        self.schema = release.read(ImageSchema, SCHEMA)
        self.summary = release.read(NetworkSummary, SOURCE)
        network = self.summary.network
        if is_code(network) and not self.summary.backbone and allowed_network != network:
            raise InputError(
                f'{release.path}: it needs the network "{network}", which is not built in, and a '
                "release may not run code by itself. If you trust that module, add --network "
                f'"{network}".'
            )

    @property
    def coding(self) -> Outcome:
        return Outcome(column=LABEL)

    def read(self, data: Data | Cases, plan: Plan) -> Cases:
        assert not isinstance(data, Cases)
        if is_database_url(data) or plan.query:
            text = [FILE, PATH, *PATIENT_IDS, *filter(None, [plan.id_column])]
            data = load_table(data, text=text, query=plan.query).cells
        given = data if isinstance(data, pd.DataFrame) else Path(data)
        return SiteImages(given, self.schema, plan).as_cases()

    def outputs(self, cases: Cases, plan: Plan) -> ModelOutputs:
        card = self.release.card
        names = self.schema.class_names
        positive = positive_class(names, plan.positive_class or card.positive_class)
        return ModelOutputs(
            names, positive, threshold=self.threshold or card.threshold_for(positive)
        )

    def scores(self, cases: Cases) -> ClassScores:
        """Logits wait in a temporary file, so memory does not grow with the checkpoints."""
        images = cases.images
        assert images is not None
        shape = (len(self.summary.lineage.client), len(cases), len(self.schema.class_names))
        with tempfile.TemporaryFile() as file:
            logits = np.memmap(file, dtype=np.float32, mode="w+", shape=shape)
        held = self.summary.held
        for index, values in zip(held, self._logits(images, held), strict=True):
            logits[index] = values
        scores = ClassScores.of_logits(lambda index: np.asarray(logits[index]), len(logits))
        scores = replace(scores, temperatures=temperatures_of(self.summary.references))
        return with_opinions(scores, self.summary.opinions, partial(self._features, images))

    def predictions(self, cases: Cases, outputs: ModelOutputs) -> pd.DataFrame:
        scores = self.scores(cases)
        probabilities = scores.probabilities(self.summary.lineage.evaluated()[GLOBAL])
        return class_predictions(probabilities, outputs).assign(**weak_spots(self.summary, scores))

    def _logits(self, images: SiteImages, indices: list[int]) -> Iterator[FloatArray]:
        from fedgauge.models.networks.classifier import Classifier
        from fedgauge.models.networks.features import as_images

        def weights(index: int) -> Arrays:
            return read_tensors(self.release.file(self.summary.files[index]))[0]

        summary, source, rows = self.summary, images.source, images.rows
        settings = _SETTINGS.model_copy(
            update={"network": summary.network, "frozen": summary.frozen is not None}
        )
        if summary.frozen is not None:
            source, rows = as_images(self._features(images, summary.frozen)), np.arange(len(rows))
        classifier = Classifier(self.schema, settings, summary.backbone)
        watch = partial(progress, description="running checkpoints")
        return classifier.outputs(indices, weights, source, rows, watch)

    def _features(self, images: SiteImages, encoder: Encoder) -> FloatArray:
        if encoder.backbone is None:
            return images.descriptors
        from fedgauge.models.networks.features import embedded

        weights = read_tensors(self.release.file(f"{encoder.name}{SUFFIX}"))[0]
        watch = partial(progress, description=f"running {encoder.backbone.name}")
        how = self.schema, _SETTINGS
        return embedded(encoder.backbone, weights, *how, images.source, images.rows, watch)

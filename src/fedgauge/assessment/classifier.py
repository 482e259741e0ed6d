"""A site's images under a release of the images track."""

import tempfile
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from fedgauge.assessment.cases import FEWEST_CASES, Cases, Options
from fedgauge.assessment.checks.check import Check, Difference
from fedgauge.assessment.checks.images import ImageChecks
from fedgauge.errors import InputError
from fedgauge.estimators.classifier import published
from fedgauge.estimators.classifier.auto import auto_estimates
from fedgauge.estimators.classifier.fedagree import strategies_for
from fedgauge.estimators.classifier.metrics import measure, metric_names, recall_name
from fedgauge.estimators.classifier.outputs import ClassScores, softmax
from fedgauge.estimators.classifier.priors import parse_prior
from fedgauge.estimators.results import GLOBAL, Estimate
from fedgauge.inputs.images.cases import FILE, class_labels, read_image_data
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.inputs.tables.table import Table
from fedgauge.parameters import Network
from fedgauge.progress import progress
from fedgauge.records import Arrays, FloatArray, IntArray, fingerprint_arrays
from fedgauge.release.folder import SCHEMA, SOURCE, Release
from fedgauge.release.networks import ImageSource
from fedgauge.store.tensors import read_tensors


class ImageCases(Cases):
    table: Table

    def __init__(self, release: Release, data: Path | pd.DataFrame, options: Options) -> None:
        self.release = release
        self.schema = release.read(ImageSchema, SCHEMA)
        self.source = release.read(ImageSource, SOURCE)
        self.classes = self.schema.class_names
        self.metrics = metric_names(self.classes)
        self.prior = self._prior(options)
        self.has_prior = self.prior is not None
        if ":" in self.source.network and options.network != self.source.network:
            raise InputError(
                f'{release.path}: it needs the network "{self.source.network}", which is not '
                "built in, and a release may not run code by itself. If you trust that module, "
                f'add --network "{self.source.network}".'
            )
        images, table = read_image_data(data, self.classes, options.site)
        self.name, self.id_name = Path(table.source).name, options.id_column or FILE
        self._checks = ImageChecks(images.source, table.text(FILE).tolist(), self.schema)
        readable = np.flatnonzero(self._checks.readable)
        if not len(readable):
            raise InputError(f"{table.source}: none of its {len(table)} files is a readable image.")
        self._images, self._rows, self.table = images.source, readable, table.rows(readable)
        self.ids = self.table.text(self.id_name, "the id")
        self.labels = images.labels[readable]
        if options.read_labels and (column := options.label_column or self.table.find("label")):
            self.labels = self.read_labels(self.table, column)
        held = {m: i for m, i in self.source.lineage.evaluated().items() if i in self.source.files}
        self.evaluated = {GLOBAL: held[GLOBAL]} | held

    def _prior(self, options: Options) -> FloatArray | None:
        if options.threshold is not None:
            raise InputError("A threshold is for tables. An image is given its most likely class.")
        if options.prevalence is None:
            return parse_prior(options.class_prior, self.classes)
        if len(self.classes) != 2:
            raise InputError(
                f"A prevalence is for two classes, and there are {len(self.classes)}. Give a "
                "class prior."
            )
        return np.array([1 - options.prevalence, options.prevalence])

    def _logits(self, indices: list[int]) -> Iterator[FloatArray]:
        from fedgauge.models.networks.classifier import Classifier

        def weights(index: int) -> Arrays:
            return read_tensors(self.release.file(self.source.files[index]))[0]

        # Always float32, so that a verdict does not depend on the machine.
        settings = Network(network=self.source.network, precision="float32", threads=0)
        classifier = Classifier(self.schema, settings)
        watch = partial(progress, description="running checkpoints")
        return classifier.logits(indices, weights, self._images, self._rows, watch)

    @cached_property
    def outputs(self) -> ClassScores:
        """Logits wait in a temporary file, so memory does not grow with the checkpoints."""
        shape = (len(self.source.lineage.client), len(self), len(self.classes))
        held = list(self.source.files)
        with tempfile.TemporaryFile() as file:
            logits = np.memmap(file, dtype=np.float32, mode="w+", shape=shape)
        for index, values in zip(held, self._logits(held), strict=True):
            logits[index] = values
        return ClassScores.of_logits(lambda index: np.asarray(logits[index]), len(logits))

    @property
    def digest(self) -> str:  # type: ignore[override]
        return fingerprint_arrays({"brightness": self._checks.brightness})[:12]

    def checks(self) -> tuple[list[Check], list[Difference]]:
        return self._checks.run(), self._checks.differences()

    def read_labels(self, table: Table, column: str) -> IntArray:
        return class_labels(table, column, self.classes)

    def auto(self, rows: IntArray | None, audit: IntArray | None) -> list[Estimate]:
        committee = self.source.committee
        if rows is None:
            return auto_estimates(
                committee, self.outputs, self.evaluated, self.classes, self.prior, audit
            )[0]
        sample, only = None if audit is None else audit[rows], {GLOBAL: self.evaluated[GLOBAL]}
        return auto_estimates(
            committee, self.outputs.cases(rows), only, self.classes, None, sample
        )[0]

    def published(self) -> list[Estimate]:
        source = self.source
        references = [
            reference for reference in source.references if reference.model in self.evaluated
        ]
        if source.complete:
            agreement = published.site_agreement(self.outputs)
            fitted = published.agreement_estimates(
                references, source.lineage, agreement, len(self), source.rule
            )
            rows = [row for row, _ in fitted]
        else:
            note = (
                f"the release holds only {len(source.files)} of {len(source.lineage.client)} "
                "checkpoints"
            )
            rows = [
                Estimate(estimator=name, metric="accuracy", model=reference.model, note=note)
                for reference in references
                for name in strategies_for(source.lineage, reference.index)
            ]
        return rows + [
            e for r in references for e in published.baseline_estimates(r, self.outputs, self.prior)
        ]

    def measure(self, rows: IntArray | None, labels: IntArray) -> dict[str, dict[str, float]]:
        outputs, known = (
            (self.outputs, labels) if rows is None else (self.outputs.cases(rows), labels[rows])
        )
        return {
            model: measure(outputs, i, known, self.classes) for model, i in self.evaluated.items()
        }

    def shortage(self, rows: IntArray | None, auto: list[Estimate]) -> str | None:
        n = len(self) if rows is None else len(rows)
        if n >= FEWEST_CASES:
            return None
        return (
            f"There are too few images to say anything: {n}. Collect at least {FEWEST_CASES}, and "
            "ideally several hundred."
        )

    def label_worth(self, metric: str) -> float:
        counts = self.source.committee.class_counts
        shares = np.maximum(counts / counts.sum() if self.prior is None else self.prior, 0.005)
        worth = {recall_name(name): share for name, share in zip(self.classes, shares, strict=True)}
        return float((worth | {"accuracy": 1}).get(metric, len(shares) ** 2 / (1 / shares).sum()))

    def _probabilities(self, logits: FloatArray) -> FloatArray:
        calibration = next(r.calibration for r in self.source.references if r.model == GLOBAL)
        return softmax(logits.astype(float) / (calibration.temperature if calibration else 1))

    def forecasts(self, labels: IntArray) -> tuple[FloatArray, IntArray]:
        probs = self._probabilities(self.outputs.logits(self.evaluated[GLOBAL]))[labels >= 0]
        return probs.max(axis=1), (probs.argmax(axis=1) == labels[labels >= 0]).astype(int)

    def predictions(self) -> pd.DataFrame:
        probs = self._probabilities(next(self._logits([self.evaluated[GLOBAL]])))
        columns = {f"probability_{name}": probs[:, c] for c, name in enumerate(self.classes)}
        return pd.DataFrame({"predicted": np.array(self.classes)[probs.argmax(axis=1)], **columns})

"""Training a network for one round at one site."""

import math
import threading
from collections.abc import Iterator

import numpy as np
from torch import Tensor

from fedgauge.inputs.images.pixels import ArrayImages, ImageSource
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.models.hardware import seeded
from fedgauge.models.networks.augmentation import augmented
from fedgauge.models.networks.blueprints import Blueprint, classifier_of
from fedgauge.models.networks.pretrained import Backbone
from fedgauge.models.networks.replay import GraphedStep, Step
from fedgauge.models.networks.runner import Runner
from fedgauge.models.networks.step import TrainingStep, learning_rate
from fedgauge.models.networks.weights import load_weights, weights_of
from fedgauge.parameters.groups import Network
from fedgauge.records import Arrays, IntArray

# Batches go to the device in groups of about this many pixel values. A GPU then trains on one group
# while the next is decoded.
_VALUES_IN_AN_UPLOAD = 2**22

# Each graph keeps its own copy of a step's activations. A batch of more pixels than this (256
# images of 32 × 32) would take much memory, and its time goes mainly on arithmetic, which a graph
# does not save. The limit was chosen by judgement, not by timing.
_MOST_PIXELS_IN_A_GRAPH = 2**18

_last_used = threading.local()


def wants_graphs(settings: Network, blueprint: Blueprint) -> bool:
    """Say whether a network's training steps should be replayed as CUDA graphs, on a GPU."""
    if settings.cuda_graphs != "auto":
        return settings.cuda_graphs
    height, width, _ = blueprint.shape
    return blueprint.built_in and settings.batch_size * height * width <= _MOST_PIXELS_IN_A_GRAPH


class Classifier(Runner):
    """A study's network, which can be trained as well as run.

    The arguments are those of `blueprints.classifier_of`.
    """

    def __init__(
        self, schema: ImageSchema, settings: Network, backbone: Backbone | None = None
    ) -> None:
        super().__init__(classifier_of(schema, settings, backbone), settings)
        self._steps: tuple[TrainingStep, Step] | None = None

    def train(
        self,
        weights: Arrays,
        source: ImageSource,
        rows: IntArray,
        labels: IntArray,
        seed: int,
        number: int = 1,
    ) -> tuple[Arrays, float]:
        """Train for one federated round. The result does not depend on earlier calls.

        Parameters
        ----------
        weights : dict of ndarray
            The global model to start from.
        source : ImageSource
            The site's images.
        rows, labels : ndarray of shape (n_training_images,)
            The indices in `source` of the training images, and their classes.
        seed : int
            Seeds the order of the images, the augmentation and any dropout.
        number : int
            The round's number, from 1, for the learning-rate schedule.

        Returns
        -------
        weights : dict of ndarray
        loss : float
            The mean over the round's batches.
        """
        settings = self.settings
        load_weights(self.network, weights)
        self.network.train()
        step, run_step = self._steps_at(learning_rate(settings, number))
        step.start_round(labels)
        if settings.local_epochs > 1 and len(rows) <= self._images_held:  # decode them only once
            source = ArrayImages(source.batch(rows, self.blueprint.shape))
            rows = np.arange(len(rows))
        rng = np.random.default_rng(seed)
        # Batches are of nearly equal size, since BatchNorm fails on a last batch of one image.
        n_batches = max(round(len(rows) / settings.batch_size), 1)
        with seeded(seed, settings.threads):
            for _ in range(settings.local_epochs):
                for pixels, targets in self._epoch(source, rows, labels, n_batches, rng):
                    run_step(pixels, targets)
        return weights_of(self.network), step.total_loss.item() / n_batches / settings.local_epochs

    def _steps_at(self, rate: float) -> tuple[TrainingStep, Step]:
        """Return the training step, and the function that runs it: itself, or its CUDA graphs.

        A graph holds the learning rate as a constant, so another rate needs a new step.
        """
        if self._steps is None or self._steps[0].rate != rate:
            on_gpu = self.hardware.device.type == "cuda"
            use_graphs = on_gpu and wants_graphs(self.settings, self.blueprint)
            step = TrainingStep(
                self.network,
                self._standardise,
                self.hardware,
                self.settings,
                n_classes=self.blueprint.outputs,
                rate=rate,
                capturable=use_graphs,
            )
            self._steps = step, GraphedStep(step) if use_graphs else step
        return self._steps

    def _epoch(
        self,
        source: ImageSource,
        rows: IntArray,
        labels: IntArray,
        n_batches: int,
        rng: np.random.Generator,
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield the pixels and labels of each batch of one shuffled epoch, on the device."""
        shape = self.blueprint.shape
        kinds = self.settings.augmentation
        batches = np.array_split(rng.permutation(len(rows)), n_batches)
        group_size = max(_VALUES_IN_AN_UPLOAD // (self.settings.batch_size * math.prod(shape)), 1)
        for start in range(0, n_batches, group_size):
            group = batches[start : start + group_size]
            images = [source.batch(rows[batch], shape) for batch in group]
            if kinds:
                images = [augmented(pixels, kinds, rng) for pixels in images]
            pixels = self._to_device(np.concatenate(images))
            targets = self._to_device(labels[np.concatenate(group)].astype(np.int64))
            sizes = [len(batch) for batch in group]
            yield from zip(pixels.split(sizes), targets.split(sizes), strict=True)  # type: ignore[no-untyped-call]


def reused_classifier(
    schema: ImageSchema, settings: Network, backbone: Backbone | None = None
) -> Classifier:
    """Return `Classifier(schema, settings, backbone)`, without building it again if possible.

    Each thread keeps the last built-in network that it used, with its optimiser and CUDA graphs,
    for the next site or round. Any other network is built anew, as it may hold hidden state.
    """
    arguments = (schema, settings, backbone)
    if getattr(_last_used, "arguments", None) == arguments:
        kept: Classifier = _last_used.classifier
        return kept
    vars(_last_used).clear()  # frees its memory before the next is built
    classifier = Classifier(*arguments)
    if classifier.blueprint.built_in:
        _last_used.arguments = arguments
        _last_used.classifier = classifier
    return classifier

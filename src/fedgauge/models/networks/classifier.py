"""Training a network for one round at one site, and running it over images."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.sgd import sgd

from fedgauge.errors import InputError
from fedgauge.inputs.images.pixels import ArrayImages, ImageSource, Pixels, batches
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.models.hardware import choose_hardware, seeded
from fedgauge.models.networks.architectures import NETWORKS, folded
from fedgauge.models.networks.weights import build_network, load_weights, weights_of
from fedgauge.parameters import Network
from fedgauge.records import Arrays, FloatArray, IntArray

Name = TypeVar("Name")
_Pass = tuple[IntArray, int]  # a block of rows, and a checkpoint's place in its group
_HELD_BYTES = 1 << 25  # of decoded images, and of logits: the most that is in memory at a time


class Classifier:
    """One network on one device, into which any checkpoint can be loaded."""

    def __init__(self, schema: ImageSchema, settings: Network) -> None:
        self.schema, self.settings = schema, settings
        self.hardware = choose_hardware(settings)
        device = self.hardware.device
        with seeded(0, settings.threads):
            network = build_network(settings.network, schema)
        self.network: nn.Module = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._mean = 255 * torch.tensor(schema.mean, device=device)
        self._std = 255 * torch.tensor(schema.std, device=device)

    def train(
        self, weights: Arrays, source: ImageSource, rows: IntArray, labels: IntArray, seed: int
    ) -> tuple[Arrays, float]:
        """SGD from the given weights, on `rows` and their `labels`. Returns the mean loss too."""
        settings, device, shape = self.settings, self.hardware.device, self.schema.shape
        load_weights(self.network, weights)
        self.network.train()
        descent = _Descent([p for p in self.network.parameters() if p.requires_grad], settings)
        if settings.local_epochs > 1 and len(rows) <= self._images_held:
            source, rows = ArrayImages(source.batch(rows, shape)), np.arange(len(rows))
        rng, total = np.random.default_rng(seed), torch.zeros((), device=device)
        steps = max(round(len(rows) / settings.batch_size), 1)  # even, so BatchNorm never gets one
        with seeded(seed, settings.threads):
            for _ in range(settings.local_epochs):
                for batch in np.array_split(rng.permutation(len(rows)), steps):
                    with self.hardware.autocast():
                        logits = self.network(self._inputs(source.batch(rows[batch], shape)))
                    wanted = torch.as_tensor(labels[batch], dtype=torch.long, device=device)
                    loss = nn.functional.cross_entropy(logits.float(), wanted)
                    descent.step(loss)
                    total += loss.detach()
        return weights_of(self.network), total.item() / steps / settings.local_epochs

    def logits(
        self,
        checkpoints: Sequence[Name],
        read: Callable[[Name], Arrays],
        source: ImageSource,
        rows: IntArray,
        watch: Callable[[list[_Pass]], Iterable[_Pass]] = iter,
    ) -> Iterator[FloatArray]:
        """Each checkpoint's logits in turn. A block of images is decoded once for many of them.

        `watch` wraps the passes over those blocks, to show progress.
        """
        classes = len(self.schema.class_names)
        together = max(_HELD_BYTES // max(4 * len(rows) * classes, 1), 1)
        blocks = batches(np.arange(len(rows)), self._images_held)
        for start in range(0, len(checkpoints), together):
            names = checkpoints[start : start + together]
            logits = np.empty((len(names), len(rows), classes), dtype=np.float32)
            for block, index in watch(list(product(blocks, range(len(names))))):
                if index == 0:
                    pixels = source.batch(rows[block], self.schema.shape)
                logits[index, block] = self._forward(read(names[index]), pixels)
            yield from logits

    @property
    def _images_held(self) -> int:
        return max(_HELD_BYTES // math.prod(self.schema.shape), 1)

    def _forward(self, weights: Arrays, pixels: Pixels) -> FloatArray:
        load_weights(self.network, weights)
        network = self.network.eval()
        if self.settings.network in NETWORKS:
            network = folded(network)
        with seeded(0, self.settings.threads), torch.inference_mode(), self.hardware.autocast():
            parts = batches(np.arange(len(pixels)), self.hardware.batch_size(*pixels.shape[1:3]))
            logits = torch.cat([network(self._inputs(pixels[part])) for part in parts]).float()
        if not logits.isfinite().all():
            raise InputError("A checkpoint gives NaN logits. Train with a lower learning rate.")
        return logits.cpu().numpy()

    def _inputs(self, pixels: Pixels) -> Tensor:
        values = torch.tensor(pixels, device=self.hardware.device)
        return ((values - self._mean) / self._std).permute(0, 3, 1, 2)


class _Descent:
    """SGD, with FedProx's pull towards the first weights.

    It calls torch's function, since its optimiser classes import its compiler, which takes seconds.
    """

    def __init__(self, parameters: list[nn.Parameter], settings: Network) -> None:
        self._parameters, self._settings = parameters, settings
        self._anchors = [p.detach().clone() for p in parameters] if settings.proximal_mu else []
        self._velocities = [torch.zeros_like(p) for p in parameters]

    def step(self, loss: Tensor) -> None:
        settings = self._settings
        found = torch.autograd.grad(loss, self._parameters, allow_unused=True)
        used = [index for index, gradient in enumerate(found) if gradient is not None]
        weights, gradients = [self._parameters[i].detach() for i in used], [found[i] for i in used]
        if settings.proximal_mu:  # the gradient of μ/2 ‖w − w₀‖²
            gradients = [
                gradient.add(weight - self._anchors[i], alpha=settings.proximal_mu)
                for i, weight, gradient in zip(used, weights, gradients, strict=True)
            ]
        sgd(
            weights,
            gradients,
            [self._velocities[i] for i in used],
            foreach=True,
            lr=settings.learning_rate,
            momentum=settings.momentum,
            weight_decay=settings.weight_decay,
            dampening=0,
            nesterov=False,
            maximize=False,
        )

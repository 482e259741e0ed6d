"""Training a network for one round at one site, and running it over images."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from fedgauge.errors import InputError
from fedgauge.inputs.images.pixels import ArrayImages, ImageSource, Pixels, batches
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.models.hardware import choose_hardware, seeded
from fedgauge.models.networks.architectures import NETWORKS, folded
from fedgauge.models.networks.augmentation import augmented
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
        self,
        weights: Arrays,
        source: ImageSource,
        rows: IntArray,
        labels: IntArray,
        seed: int,
        number: int = 1,
    ) -> tuple[Arrays, float]:
        """Round `number` from these weights, on `rows` and their `labels`, and its mean loss."""
        settings, device, shape = self.settings, self.hardware.device, self.schema.shape
        load_weights(self.network, weights)
        self.network.train()
        optimiser = _optimiser(self.network, settings, number)
        counts = np.bincount(labels, minlength=len(self.schema.class_names)).clip(1)
        by_class = (
            torch.tensor(1 / counts, dtype=torch.float32, device=device)
            if settings.class_weights
            else None
        )
        if settings.local_epochs > 1 and len(rows) <= self._images_held:
            source, rows = ArrayImages(source.batch(rows, shape)), np.arange(len(rows))
        rng, total = np.random.default_rng(seed), torch.zeros((), device=device)
        steps = max(round(len(rows) / settings.batch_size), 1)  # even, so BatchNorm never gets one
        with seeded(seed, settings.threads):
            for _ in range(settings.local_epochs):
                for batch in np.array_split(rng.permutation(len(rows)), steps):
                    pixels = source.batch(rows[batch], shape)
                    if settings.augmentation:
                        pixels = augmented(pixels, settings.augmentation, rng)
                    with self.hardware.autocast():
                        logits = self.network(self._inputs(pixels))
                    wanted = torch.as_tensor(labels[batch], dtype=torch.long, device=device)
                    loss = nn.functional.cross_entropy(logits.float(), wanted, by_class)
                    optimiser.zero_grad()
                    loss.backward()  # type: ignore[no-untyped-call]
                    optimiser.step()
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

        def forward(part: IntArray) -> Tensor:
            with torch.inference_mode(), self.hardware.autocast():
                return network(self._inputs(pixels[part])).float()

        # Torch's threads spin at a barrier in every layer, which takes many times as long when one
        # has lost its core to another process. So each core is given batches of its own.
        side_by_side = not self.settings.threads and self.hardware.device.type == "cpu"
        cores = torch.get_num_threads()
        with seeded(0, 1 if side_by_side else self.settings.threads):
            parts = batches(np.arange(len(pixels)), self.hardware.batch_size(*pixels.shape[1:3]))
            with ThreadPoolExecutor(
                cores, initializer=torch.set_num_threads, initargs=(1,)
            ) as pool:
                logits = torch.cat(list((pool.map if side_by_side else map)(forward, parts)))
        if not logits.isfinite().all():
            raise InputError("A checkpoint gives NaN logits. Train with a lower learning rate.")
        return logits.cpu().numpy()

    def _inputs(self, pixels: Pixels) -> Tensor:
        values = torch.tensor(pixels, device=self.hardware.device)
        return ((values - self._mean) / self._std).permute(0, 3, 1, 2)


def _optimiser(network: nn.Module, settings: Network, number: int) -> torch.optim.Optimizer:
    """With FedProx's proximal term (Li et al. 2020) towards the weights as they are now."""
    trained = [p for p in network.parameters() if p.requires_grad]
    rate, decay = settings.learning_rate, settings.weight_decay
    if settings.schedule:
        rate *= (1 + math.cos(math.pi * (number - 1) / settings.rounds)) / 2
    optimiser = (
        torch.optim.AdamW(trained, rate, weight_decay=decay, foreach=True)
        if settings.optimizer == "adamw"
        else torch.optim.SGD(trained, rate, settings.momentum, 0, decay, foreach=True)
    )
    anchors = [(p, p.detach().clone()) for p in trained] if settings.proximal_mu else []

    def add_proximal_gradient(*_: object) -> None:  # that of μ/2 ‖w − w₀‖²
        for weight, anchor in anchors:
            if weight.grad is not None:
                weight.grad.add_(weight.detach() - anchor, alpha=settings.proximal_mu)

    optimiser.register_step_pre_hook(add_proximal_gradient)
    return optimiser

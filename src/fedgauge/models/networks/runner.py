"""Running a network's checkpoints over images."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from fedgauge.errors import InputError
from fedgauge.inputs.images.pixels import ImageSource, batches
from fedgauge.inputs.images.scaling import Pixels
from fedgauge.models.hardware import choose_hardware, seeded
from fedgauge.models.networks.architectures import folded
from fedgauge.models.networks.blueprints import Blueprint
from fedgauge.models.networks.weights import load_weights
from fedgauge.parameters import Network
from fedgauge.records import Arrays, FloatArray, IntArray

Name = TypeVar("Name")
Pass = tuple[IntArray, int]  # a block of rows, and a checkpoint's place in its group
_HELD_BYTES = 1 << 25  # of decoded images, and of outputs: the most that is in memory at a time


class Runner:
    """One network on one device, into which any checkpoint can be loaded."""

    def __init__(self, blueprint: Blueprint, settings: Network) -> None:
        self.blueprint, self.settings = blueprint, settings
        self.hardware = choose_hardware(settings)
        device = self.hardware.device
        with seeded(0, settings.threads):
            network = blueprint.build()
        self.network: nn.Module = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._mean = 255 * torch.tensor(blueprint.mean, device=device)
        self._std = 255 * torch.tensor(blueprint.std, device=device)

    def outputs(
        self,
        checkpoints: Sequence[Name],
        read: Callable[[Name], Arrays],
        source: ImageSource,
        rows: IntArray,
        watch: Callable[[list[Pass]], Iterable[Pass]] = iter,
    ) -> Iterator[FloatArray]:
        """Each checkpoint's outputs in turn. A block of images is decoded once for many of them.

        `watch` wraps the passes over those blocks, to show progress.
        """
        width = self.blueprint.outputs
        together = max(_HELD_BYTES // max(4 * len(rows) * width, 1), 1)
        blocks = batches(np.arange(len(rows)), self._images_held)
        for start in range(0, len(checkpoints), together):
            names = checkpoints[start : start + together]
            outputs = np.empty((len(names), len(rows), width), dtype=np.float32)
            for block, index in watch(list(product(blocks, range(len(names))))):
                if index == 0:
                    pixels = source.batch(rows[block], self.blueprint.shape)
                outputs[index, block] = self._forward(read(names[index]), pixels)
            yield from outputs

    @property
    def _images_held(self) -> int:
        return max(_HELD_BYTES // math.prod(self.blueprint.shape), 1)

    def _forward(self, weights: Arrays, pixels: Pixels) -> FloatArray:
        load_weights(self.network, weights)
        network = self.network.eval()
        if self.blueprint.foldable:
            network = folded(network)

        def forward(part: IntArray) -> Tensor:
            values = torch.tensor(pixels[part], device=self.hardware.device)
            with torch.inference_mode(), self.hardware.autocast():
                return network(self._inputs(values)).float()

        # Torch's threads spin at a barrier in every layer, which takes many times as long when one
        # has lost its core to another process. So each core is given batches of its own.
        side_by_side = not self.settings.threads and self.hardware.device.type == "cpu"
        cores = torch.get_num_threads()
        with seeded(0, 1 if side_by_side else self.settings.threads):
            parts = batches(np.arange(len(pixels)), self.hardware.batch_size(*pixels.shape[1:3]))
            with ThreadPoolExecutor(
                cores, initializer=torch.set_num_threads, initargs=(1,)
            ) as pool:
                outputs = torch.cat(list((pool.map if side_by_side else map)(forward, parts)))
        if not outputs.isfinite().all():
            raise InputError("A checkpoint gives NaN logits. Train with a lower learning rate.")
        return outputs.cpu().numpy()

    def _inputs(self, pixels: Tensor) -> Tensor:
        return ((pixels - self._mean) / self._std).permute(0, 3, 1, 2)

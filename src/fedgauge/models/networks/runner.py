"""Running a network's checkpoints over images."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import product
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from fedgauge.errors import InputError
from fedgauge.inputs.images.pixels import ImageSource, batches
from fedgauge.models.hardware import choose_hardware, seeded
from fedgauge.models.networks.blueprints import Blueprint
from fedgauge.models.networks.folding import FoldedCopy
from fedgauge.models.networks.weights import load_weights
from fedgauge.parameters.groups import Network
from fedgauge.records import Arrays, FloatArray, IntArray

Name = TypeVar("Name")
Pass = tuple[IntArray, int]  # a block of images, and a checkpoint's index in its group
_HELD_BYTES = 32 * 2**20  # the most memory for decoded images at a time, and likewise for outputs


class Standardiser:
    """Turns NHWC pixels from 0 to 255 into the standardised NCHW inputs of a network."""

    def __init__(self, blueprint: Blueprint, device: torch.device) -> None:
        self._mean = 255 * torch.tensor(blueprint.mean, device=device)
        self._std = 255 * torch.tensor(blueprint.std, device=device)

    def __call__(self, pixels: Tensor) -> Tensor:
        return ((pixels - self._mean) / self._std).permute(0, 3, 1, 2)


class Runner:
    """One network on one device, into which any checkpoint can be loaded.

    `blueprint` builds the network, and `settings` choose the device, precision and threads.
    """

    def __init__(self, blueprint: Blueprint, settings: Network) -> None:
        self.blueprint = blueprint
        self.settings = settings
        self.hardware = choose_hardware(settings)
        device = self.hardware.device
        with seeded(0, settings.threads):
            network = blueprint.build()
        self.network: nn.Module = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._standardise = Standardiser(blueprint, device)

    def outputs(
        self,
        checkpoints: Sequence[Name],
        read: Callable[[Name], Arrays],
        source: ImageSource,
        rows: IntArray,
        watch: Callable[[list[Pass]], Iterable[Pass]] = iter,
    ) -> Iterator[FloatArray]:
        """Run several checkpoints over the same images.

        Checkpoints are run in groups whose outputs fit in memory, and each block of images is
        decoded and sent to the device once for a whole group.

        Parameters
        ----------
        checkpoints : sequence
            The checkpoints' names.
        read : callable
            Returns a checkpoint's weights, given its name.
        source : ImageSource
            The images.
        rows : ndarray of shape (n_rows,)
            The indices in `source` of the images to use.
        watch : callable, optional
            Wraps the list of a group's forward passes, for example in a progress bar.

        Yields
        ------
        ndarray of shape (n_rows, n_outputs)
            The logits or features of each checkpoint in turn.
        """
        n_outputs = self.blueprint.outputs
        bytes_per_checkpoint = max(np.float32().itemsize * len(rows) * n_outputs, 1)
        group_size = max(_HELD_BYTES // bytes_per_checkpoint, 1)
        blocks = batches(np.arange(len(rows)), self._images_held)
        for start in range(0, len(checkpoints), group_size):
            names = checkpoints[start : start + group_size]
            outputs = np.empty((len(names), len(rows), n_outputs), dtype=np.float32)
            for block, index in watch(list(product(blocks, range(len(names))))):
                if index == 0:
                    pixels = self._to_device(source.batch(rows[block], self.blueprint.shape))
                outputs[index, block] = self._forward(read(names[index]), pixels)
            yield from outputs

    @property
    def _images_held(self) -> int:
        return max(_HELD_BYTES // math.prod(self.blueprint.shape), 1)

    def _to_device(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self.hardware.device)

    @cached_property
    def _folded(self) -> FoldedCopy:
        return FoldedCopy(self.network)

    def _forward(self, weights: Arrays, pixels: Tensor) -> FloatArray:
        load_weights(self.network, weights)
        network = self._folded.updated() if self.blueprint.built_in else self.network.eval()

        def forward(values: Tensor) -> Tensor:
            with torch.inference_mode(), self.hardware.autocast():
                return network(self._standardise(values)).float()

        # Torch's threads spin at a barrier in every layer, which takes many times as long when one
        # has lost its core to another process. So each core is given batches of its own.
        thread_per_batch = self.settings.threads == 0 and self.hardware.device.type == "cpu"
        cores = torch.get_num_threads()
        with seeded(0, 1 if thread_per_batch else self.settings.threads):
            height, width = pixels.shape[1:3]
            parts = pixels.split(self.hardware.batch_size(height, width))  # type: ignore[no-untyped-call]
            if thread_per_batch:
                with ThreadPoolExecutor(
                    cores, initializer=torch.set_num_threads, initargs=(1,)
                ) as pool:
                    outputs = torch.cat(list(pool.map(forward, parts)))
            else:
                outputs = torch.cat([forward(part) for part in parts])
        if not outputs.isfinite().all():
            raise InputError("A checkpoint gives NaN logits. Train with a lower learning rate.")
        return outputs.cpu().numpy()

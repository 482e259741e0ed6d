"""A training step as a CUDA graph, which saves the cost of launching each small kernel."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

Step = Callable[[Tensor, Tensor], None]
_WARM_UP_STEPS = 3  # eager steps that create the optimiser's state and let cuDNN choose its kernels
_MOST_RECORDINGS = 4  # each holds memory of its own, and a site has at most two batch sizes


class _Recording(NamedTuple):
    """A graph, and the tensors from which it reads its inputs."""

    graph: torch.cuda.CUDAGraph
    pixels: Tensor
    labels: Tensor


class GraphedStep:
    """Wraps a training `step(pixels, labels)`: records it for each batch size, and replays it.

    Each call trains for exactly one step, as a call of `step` itself would.
    """

    def __init__(self, step: Step) -> None:
        self._step = step
        self._stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        self._calls: Counter[int] = Counter()
        self._recordings: dict[int, _Recording] = {}

    def __call__(self, pixels: Tensor, labels: Tensor) -> None:
        size = len(labels)
        self._calls[size] += 1
        if self._calls[size] <= _WARM_UP_STEPS:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._step(pixels, labels)
            torch.cuda.current_stream().wait_stream(self._stream)
            return
        if size not in self._recordings:
            if len(self._recordings) == _MOST_RECORDINGS:
                torch.cuda.synchronize()  # the oldest may still be running
                del self._recordings[next(iter(self._recordings))]
            self._recordings[size] = self._record(pixels, labels)
        # Inserting it again keeps the recordings in the order of their last use.
        recording = self._recordings[size] = self._recordings.pop(size)
        recording.pixels.copy_(pixels)
        recording.labels.copy_(labels)
        recording.graph.replay()

    def _record(self, pixels: Tensor, labels: Tensor) -> _Recording:
        """Record the step's kernels, without running them."""
        recording = _Recording(torch.cuda.CUDAGraph(), pixels.clone(), labels.clone())
        with torch.cuda.graph(recording.graph, stream=self._stream):
            self._step(recording.pixels, recording.labels)
        return recording

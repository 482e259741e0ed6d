"""A training step as a CUDA graph, which saves the cost of launching each small kernel.

In torch 2.13, dropping a graph frees the cuBLAS workspace that the other graphs on its stream
still use (pytorch/pytorch issue 193402), and torch hands out the same streams again and again. So
only one step in a process has graphs at any time, and its graphs are only ever released together.
"""

import threading
import weakref
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

Step = Callable[[Tensor, Tensor], None]
_WARM_UP_STEPS = 3  # eager steps that create the optimiser's state and let cuDNN choose its kernels
_MOST_RECORDINGS = 4  # each holds memory of its own, and a site has at most two batch sizes

_steps_in_use: "weakref.WeakSet[GraphedStep]" = weakref.WeakSet()  # at most one
_lock = threading.Lock()


class _Recording(NamedTuple):
    """A graph, and the tensors from which it reads its inputs."""

    graph: torch.cuda.CUDAGraph
    pixels: Tensor
    labels: Tensor


class GraphedStep:
    """Wraps a training `step(pixels, labels)`: records it for each batch size, and replays it.

    Each call trains for exactly one step, as a call of `step` itself would. Once there are
    `_MOST_RECORDINGS` graphs, any further batch size runs eagerly.
    """

    def __init__(self, step: Step) -> None:
        self._step = step
        self._stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        self._calls: Counter[int] = Counter()
        self._recordings: dict[int, _Recording] = {}

    def __call__(self, pixels: Tensor, labels: Tensor) -> None:
        with _lock:
            if self not in _steps_in_use:
                for other in list(_steps_in_use):
                    other._release()
                _steps_in_use.add(self)
            size = len(labels)
            self._calls[size] += 1
            is_wanted = size not in self._recordings and self._calls[size] > _WARM_UP_STEPS
            if is_wanted and len(self._recordings) < _MOST_RECORDINGS:
                self._record(pixels, labels)
            if recording := self._recordings.get(size):
                recording.pixels.copy_(pixels)
                recording.labels.copy_(labels)
                recording.graph.replay()
            else:
                self._run_eagerly(pixels, labels)

    def _run_eagerly(self, pixels: Tensor, labels: Tensor) -> None:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self._step(pixels, labels)
        torch.cuda.current_stream().wait_stream(self._stream)

    def _record(self, pixels: Tensor, labels: Tensor) -> None:
        """Record the step's kernels, without running them."""
        recording = _Recording(torch.cuda.CUDAGraph(), pixels.clone(), labels.clone())
        self._recordings[len(labels)] = recording
        try:
            with torch.cuda.graph(recording.graph, stream=self._stream):
                self._step(recording.pixels, recording.labels)
        except BaseException:
            self._release()  # The unfinished graph must go, so the others must too.
            raise

    def _release(self) -> None:
        """Release all the graphs. If the step is used again, it warms up and records anew."""
        recordings, self._recordings = self._recordings, {}
        self._calls.clear()
        _steps_in_use.discard(self)
        torch.cuda.synchronize()  # one of them may still be running
        for recording in recordings.values():
            recording.graph.reset()

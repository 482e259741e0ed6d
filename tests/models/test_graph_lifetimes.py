"""No CUDA graph is replayed after another on its stream was released. Most tests mock the GPU."""

import gc
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from fedgauge.models.networks.classifier import Classifier, reused_classifier
from fedgauge.models.networks.replay import GraphedStep
from tests.models.test_training_options import rounds_at_sites


@pytest.fixture
def gpu(monkeypatch):
    """A mock with one stream for all, on which releasing any graph spoils those recorded before."""
    state = SimpleNamespace(releases=0, capturing=None, captures=0, replays=0, trained=[])
    stream = SimpleNamespace(wait_stream=lambda other: None)

    class Graph:
        releases_at_capture = None

        def replay(self):
            assert self.releases_at_capture == state.releases, "its workspace was freed"
            state.replays += 1
            state.trained.append(self.labels.tolist())

        def reset(self):
            state.releases += self.releases_at_capture is not None
            self.releases_at_capture = None

        __del__ = reset

    @contextmanager
    def capture(graph, stream):
        graph.releases_at_capture, state.capturing = state.releases, graph
        state.captures += 1
        try:
            yield
        finally:
            state.capturing = None

    def step(pixels, labels):
        if state.capturing is None:
            state.trained.append(labels.tolist())
        elif pixels.isnan().any():
            raise RuntimeError("cannot be recorded")
        else:
            state.capturing.labels = labels

    mocks = {"CUDAGraph": Graph, "graph": capture, "stream": nullcontext}
    mocks |= {"Stream": lambda: stream, "current_stream": lambda: stream, "synchronize": tuple}
    for name, mock in mocks.items():
        monkeypatch.setattr(torch.cuda, name, mock)
    state.step = step
    return state


def train(step, sizes, pixel=0.0):
    """Give the step five batches of each size, and return their labels."""
    batches = [torch.arange(size) + number for size in sizes for number in range(5)]
    for labels in batches:
        step(torch.full((len(labels), 1), pixel), labels)
    return [labels.tolist() for labels in batches]


def test_further_batch_sizes_run_eagerly_and_each_batch_trains_once(gpu):
    step = GraphedStep(gpu.step)
    assert train(step, [*range(30, 37)] * 3) == gpu.trained
    assert (gpu.captures, gpu.replays, gpu.releases) == (4, 4 * (15 - 3), 0)


def test_an_earlier_network_may_be_collected_at_any_time(gpu):
    earlier, later = GraphedStep(gpu.step), GraphedStep(gpu.step)
    earlier.cycle = earlier
    given = train(earlier, [8, 9]) + train(later, [8, 9])
    del earlier
    gc.collect()
    assert given + train(later, [8, 9]) == gpu.trained
    assert gpu.captures == 4


def test_two_networks_may_take_turns(gpu):
    steps = [GraphedStep(gpu.step), GraphedStep(gpu.step)]
    given = [batch for step in steps * 2 for batch in train(step, [8, 9])]
    del steps[0]
    assert given + train(steps[0], [8]) == gpu.trained


def test_a_schedule_frees_the_graphs_of_each_learning_rate(gpu):
    for finished in range(3):
        step = GraphedStep(gpu.step)
        assert gpu.releases == 2 * finished
        train(step, [8, 9, 8])
    assert gpu.captures == 6


def test_a_failed_recording_spoils_no_other(gpu):
    step = GraphedStep(gpu.step)
    train(step, [8])
    with pytest.raises(RuntimeError, match="cannot be recorded"):
        train(step, [9], pixel=np.nan)
    gc.collect()
    assert train(step, [8, 9]) == gpu.trained[-10:]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="CUDA graphs need a GPU")
@pytest.mark.parametrize("options", [{}, {"schedule": "cosine"}])
def test_cuda_graphs_on_five_unequal_sites(options):
    """With a batch size of 12, these sites have batches of 9 to 15 images."""
    sizes = (125, 53, 39, 29, 19)
    options = options | {"local_epochs": 4}
    eager = rounds_at_sites(Classifier, sizes, cuda_graphs=False, **options)
    replayed = rounds_at_sites(reused_classifier, sizes, **options)
    for ours, theirs in zip(replayed, eager, strict=True):
        tolerance = 2e-2 if np.ndim(ours) == 2 else 2e-3
        np.testing.assert_allclose(ours, theirs, rtol=0.02, atol=tolerance)

"""The images track on real digits."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import plain
from benchmarks.timing import Timed, cpu_seconds, timed
from fedgauge.inputs.images import digits
from fedgauge.inputs.images.pixels import ArrayImages, conform
from fedgauge.inputs.splits import Split
from fedgauge.models.hardware import choose_hardware
from fedgauge.parameters.groups import Network
from fedgauge.parameters.study import Study
from tools.studies import layout_of, run_stage, run_track

_INSIDE, _OUTSIDE = 4500, 500
# By name: how many images federate, and the settings. To make 60,000 the digits repeat.
JOBS = {"small": (1500, {"rounds": 4}), "large": (60_000, {"rounds": 10, "batch_size": 128})}


def fast_hardware() -> list[tuple[str, str]]:
    """The devices and precisions here that are quicker than a CPU's float32."""
    found = (choose_hardware(Network(precision="auto", device=d)) for d in ("cpu", "auto"))
    quick = (h for h in found if h.bfloat16 or h.device.type == "cuda")
    return sorted({(h.device.type, "bfloat16" if h.bfloat16 else "float32") for h in quick})


def _clock(device: str) -> Callable[[], float]:
    return cpu_seconds if device == "cpu" else time.perf_counter


def _slim_study(folder: str, seed: int, job: str, **hardware: object) -> Study:
    """Four clients, and an outside site, of MNIST at 32 × 32 in colour."""
    pixels, labels = digits.mnist()
    rows, (inside, settings) = np.random.default_rng(0).permutation(len(labels)), JOBS[job]
    rows = np.append(np.resize(rows[:_INSIDE], inside), rows[_INSIDE:])
    np.savez(
        Path(folder, "images.npz"),
        images=ArrayImages(pixels).batch(rows, (32, 32, 3)),
        labels=labels[rows],
        site=np.repeat(["in", "out"], [inside, _OUTSIDE]),
    )
    return Study.parse(
        {"image_data": f"{folder}/images.npz", "out": folder, "seed": seed, "federation": ["in"]}
        | {"validation_share": 0.1, "test_share": 0.05}
        | {"images": {"network": "slim_resnet18", **settings, **hardware}}
    )


def federated_slim(
    folder: str, seed: int, job: str, device: str, precision: str, graphs: bool = True
) -> Timed:
    """It answers the global model's accuracy at the outside site."""
    how = {"device": device, "precision": precision, "cuda_graphs": "auto" if graphs else False}
    study = _slim_study(folder, seed, job, **how)
    run_stage("data_prep", "images", study)

    def work() -> float:
        table = run_stage("federated_training", "images", study).table("performance")
        wanted = "site == 'out' and model == 'global' and metric == 'accuracy'"
        return table.query(wanted).value.item()

    return timed(work, clock=_clock(device))


def plain_slim(folder: str, seed: int, job: str, device: str) -> Timed:
    study = _slim_study(folder, seed, job, device="cpu")
    run_stage("data_prep", "images", study)
    *clients, outside = (
        {
            "images": np.array(store.images().source.array),
            "labels": store.images().labels,
            "training": store.prepared()[0]["split"] == Split.TRAINING,
        }
        for store in layout_of(study, "images").sites.values()
    )
    network = study.images
    return timed(
        lambda: plain.fedavg(
            clients,
            outside,
            network.rounds,
            network.batch_size,
            network.learning_rate,
            seed,
            device,
        ),
        clock=_clock(device),
    )


def write_folders(folder: str, n: int, size: int) -> None:
    """PNG files in colour at three sites. The digits repeat."""
    pixels, labels = digits.optdigits()
    for row in range(n):
        index = row % len(labels)
        path = Path(folder, "images", "abc"[row % 3], str(labels[index]), f"{row}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(conform(pixels[index], (size, size, 3))).save(path, compress_level=1)


def whole_study(folder: str, rounds: int, network: str) -> Timed:
    """In one process, so that the cap on memory covers all of it."""
    study = Study.parse(
        {"image_data": f"{folder}/images", "out": folder, "runtime": {"workers": 1}}
        | {"images": {"rounds": rounds, "network": network, "device": "cpu"}}
    )
    return timed(lambda: len(run_track(study, "images").stages))

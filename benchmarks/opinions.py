"""Each run's second opinions, fitted as the federation fits them, and kept beside its predictions.

The foundation model sees each medical image once. The digits, and marked images, get descriptors
alone.
"""

import hashlib
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.places import CACHE
from benchmarks.shifts import DIGITS, Run, runs, sites_of
from fedgauge.estimators.classifier.probe import FeatureSums, Probe
from fedgauge.inputs.images import descriptors
from fedgauge.inputs.images.pixels import ArrayImages
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.parameters.groups import Network
from fedgauge.parameters.study import Study
from fedgauge.store.files import atomic_file, read_json

FOUNDATION = "facebook/dinov2-small"


def _key(image: np.ndarray) -> str:
    return hashlib.sha1(image.tobytes()).hexdigest()


def _save(path: Path, **arrays: np.ndarray) -> None:
    with atomic_file(path) as partial, partial.open("wb") as file:
        np.savez(file, **arrays)


@cache
def embeddings(task: str) -> dict[str, np.ndarray]:
    if not (path := CACHE / "features" / f"{task}.npz").exists():
        from fedgauge.models.networks.backbones import fetch_backbone
        from fedgauge.models.networks.features import embedded

        task_runs = [run for run in runs() if run.task == task and not run.shortcut]
        found = {
            _key(x): x for run in task_runs for site in sites_of(run).values() for x in site.images
        }
        schema = ImageSchema(**read_json(task_runs[0].folder / "about.json")["schema"])
        how = *fetch_backbone(FOUNDATION, "the benchmark"), schema, Network(precision="auto")
        features = embedded(
            *how, ArrayImages(np.stack(list(found.values()))), np.arange(len(found))
        )
        _save(path, keys=np.array(list(found)), features=features)
    with np.load(path) as file:
        return dict(zip(file["keys"].tolist(), file["features"], strict=True))


def foundation_features(task: str, images: np.ndarray) -> np.ndarray:
    """Look up the foundation model's features of some of a task's images."""
    return np.stack([embeddings(task)[_key(image)] for image in images])


def add_opinions(run: Run) -> None:
    if (path := run.folder / "opinions.npz").exists():
        return
    source, arrays = dict(np.load(run.folder / "source.npz")), {}
    images = {split: source[f"{split}_images"] for split in ("training", "validation")}
    images |= {name: np.load(run.folder / f"{name}.npz")["ood_images"] for name in run.targets}
    encoders = {"descriptors": lambda x: descriptors.describe(ArrayImages(x), np.arange(len(x)))}
    if run.task != DIGITS and not run.shortcut:
        encoders["foundation"] = lambda x: foundation_features(run.task, x)
    classes = len(read_json(run.folder / "about.json")["schema"]["class_names"])
    for encoder, encode in encoders.items():
        features = {name: encode(pixels) for name, pixels in images.items()}
        training, labels = features.pop("training"), source["training_labels"]
        clients = [source["training_client"] == c for c in np.unique(source["training_client"])]
        sums = [FeatureSums.of(training[c], labels[c], classes, Study().min_cell) for c in clients]
        if probe := Probe.of(sums):
            losses = probe.losses(features["validation"], source["validation_labels"])
            probe = probe.calibrated([losses])
            arrays |= {f"{encoder}/logits/{name}": probe.logits(x) for name, x in features.items()}
        arrays |= {f"{encoder}/features/{name}": x for name, x in features.items()}
    _save(path, **arrays)

"""Image models that fedgauge did not train: a small CNN, and a linear probe on frozen features.

fedgauge sees what `fedgauge release` would: the model's scores on its validation images, and those
images. Its second opinion is therefore fitted on the validation images alone.
"""

from collections.abc import Callable

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

from benchmarks.opinions import foundation_features
from benchmarks.shifts import Cases, Run, sites_of
from fedgauge.estimators.classifier.probe import cross_fitted
from fedgauge.inputs.images import descriptors
from fedgauge.inputs.images.pixels import ArrayImages
from fedgauge.inputs.splits import partition
from fedgauge.parameters.study import Study
from fedgauge.patients import Patients
from fedgauge.records import derive_seed
from fedgauge.store.files import atomic_folder

Model = Callable[[np.ndarray], np.ndarray]  # from images to logits

_VALIDATION_SHARE = 0.3
_STEPS = 300
_BATCH = 64
_SIDE = 32


def _cnn(training: Cases, classes: int, run: Run) -> Model:
    def inputs(images: np.ndarray) -> torch.Tensor:
        pixels = torch.from_numpy(images).permute(0, 3, 1, 2) / 127.5 - 1
        return nn.functional.interpolate(pixels, _SIDE, mode="area")

    def block(before: int, after: int) -> list[nn.Module]:
        convolution = nn.Conv2d(before, after, 3, padding=1)
        return [convolution, nn.BatchNorm2d(after), nn.ReLU(), nn.MaxPool2d(2)]

    torch.manual_seed(derive_seed(run.name))
    layers = [*block(training.images.shape[3], 12), *block(12, 24), *block(24, 48)]
    network = nn.Sequential(*layers, nn.Flatten(), nn.Linear(48 * (_SIDE // 8) ** 2, classes))
    optimiser = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.004, total_steps=_STEPS)
    pixels = inputs(training.images)
    labels = torch.from_numpy(training.labels).long()
    for _ in range(_STEPS):
        rows = torch.randint(len(labels), (_BATCH,))
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(pixels[rows]), labels[rows]).backward()
        optimiser.step()
        schedule.step()
    network.eval()
    return lambda images: network(inputs(images)).detach().numpy()


def _probe(training: Cases, classes: int, run: Run) -> Model:
    probe = make_pipeline(StandardScaler(), LogisticRegression(C=0.05, max_iter=500))
    probe.fit(foundation_features(run.task, training.images), training.labels)

    def logits(images: np.ndarray) -> np.ndarray:
        probabilities = np.zeros((len(images), classes))
        features = foundation_features(run.task, images)
        probabilities[:, probe.classes_] = probe.predict_proba(features)
        return np.log(probabilities + 1e-9)

    return logits


def _described(images: np.ndarray) -> np.ndarray:
    return descriptors.describe(ArrayImages(images), np.arange(len(images)))


def build_other(run: Run) -> None:
    """Train the run's model, and write its predictions and opinions as `build_shifts` does."""
    if run.folder.exists():
        return
    sites = sites_of(run)
    source = sites[run.sources[0]]
    classes = 1 + max(int(site.labels.max()) for site in sites.values())
    shares = [1 - _VALIDATION_SHARE, _VALIDATION_SHARE]
    is_held = partition(source.labels, source.groups, shares, derive_seed(run.name)) == 1
    model = {"cnn": _cnn, "probe": _probe}[run.other_model](source.take(~is_held), classes, run)
    validation = source.take(is_held)
    features = _described(validation.images)
    patients = Patients.of(validation.groups)
    opinion = cross_fitted(features, validation.labels, patients, classes, Study().min_cell)
    opinions = {"descriptors/features/validation": features}
    if opinion:
        opinions["descriptors/logits/validation"] = opinion[1]
    with atomic_folder(run.folder) as folder:
        for name in run.targets:
            target = sites[name]
            np.savez(
                folder / f"{name}.npz",
                id_logits=model(validation.images)[None],
                id_labels=validation.labels,
                ood_logits=model(target.images)[None],
                ood_labels=target.labels,
                client=[-1],
                round=[1],
            )
            features = opinions[f"descriptors/features/{name}"] = _described(target.images)
            if opinion:
                opinions[f"descriptors/logits/{name}"] = opinion[0].logits(features)
        np.savez(folder / "opinions.npz", **opinions)

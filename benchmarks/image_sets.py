"""The predictions files that image estimators are measured on."""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.places import CACHE, data_folder
from benchmarks.shifts import runs
from fedgauge.records import derive_seed

PUBLIC, DEVELOPMENT, SET_ASIDE = "public", "development", "set aside"
MILD = ("cifar_no_shift", "cifar_class_shift", "mnist_to_usps", "pretrained_mnist_to_usps")


@dataclass(frozen=True)
class ImageSet:
    group: str
    run: str  # sets of one training run are left out of a fit together
    name: str
    path: Path

    @property
    def unshifted(self) -> bool:
        return self.name.endswith(("/same", "no_shift"))

    def priors(self, labels: np.ndarray, classes: int) -> dict[str, np.ndarray | None]:
        """None, the true class mix, and a rough one: each share off by exp(N(0, 0.25²))."""
        true = np.bincount(labels, minlength=classes) / len(labels)
        rough = true * np.random.default_rng(derive_seed(self.name)).lognormal(0, 0.25, classes)
        return {"none": None, "true": true, "rough": rough / rough.sum()}


def image_sets(*groups: str) -> list[ImageSet]:
    sets = []
    for path in sorted((data_folder() / "predictions").glob("*.npz")):
        run = path.stem.split("_")[0] if path.stem.startswith(("cifar", "mnist")) else path.stem
        sets.append(ImageSet(PUBLIC, f"public/{run}", path.stem, path))
    for run in runs():
        folder = CACHE / "shifts" / run.name
        if not folder.exists():
            sys.exit(f"{folder} is missing. Run make bench-data.")
        group = SET_ASIDE if run.set_aside else DEVELOPMENT
        sets += [
            ImageSet(group, run.name, f"{run.name}/{s}", folder / f"{s}.npz") for s in run.shifts
        ]
    return [found for found in sets if found.group in groups]

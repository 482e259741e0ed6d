"""The list of image shifts, and the images of each."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import yaml
from scipy import ndimage

from benchmarks.places import data_folder
from fedgauge.inputs.images import digits
from fedgauge.inputs.images.pixels import ArrayImages
from fedgauge.inputs.splits import partition, resample_classes
from fedgauge.records import derive_seed

_MOST_SOURCE, _MOST_TARGET = 5000, 1200
_MALIGNANT = [0, 1, 4]  # akiec, bcc and mel


@dataclass(frozen=True)
class Run:
    name: str
    sources: list[str]
    shifts: list[str]
    images: dict = field(default_factory=dict)
    set_aside: bool = False
    malignant: bool = False


def runs() -> list[Run]:
    listed = yaml.safe_load(Path(__file__).with_suffix(".yml").read_text())
    return [Run(name, **run) for name, run in listed.items()]


@dataclass(frozen=True)
class Cases:
    images: np.ndarray
    labels: np.ndarray
    groups: np.ndarray

    def take(self, rows: np.ndarray) -> "Cases":
        return Cases(self.images[rows], self.labels[rows], self.groups[rows])

    def at_most(self, n: int, rng: np.random.Generator) -> "Cases":
        return self.take(np.sort(rng.permutation(len(self.labels))[:n]))


def joined(parts: list[Cases]) -> Cases:
    return Cases(*(np.concatenate([vars(p)[key] for p in parts]) for key in vars(parts[0])))


@cache
def _source(name: str) -> Cases:
    folder = data_folder() / "images"
    if name in ("mnist", "optdigits"):
        images, labels = getattr(digits, name)()
    elif name in ("usps", "semeion"):
        file = np.load(folder / f"{name}_16.npz")
        images, labels = file["images"], file["labels"]
    else:
        file = np.load(folder / "ham10000_28.npz")
        rows = file["site_names"][file["site"]] == name
        return Cases(file["images"][rows], file["labels"][rows], file["group"][rows])
    rows = np.arange(len(labels))
    return Cases(ArrayImages(images).batch(rows, (16, 16, 1)), labels, rows)


def _corrupt(images: np.ndarray, step: str, rng: np.random.Generator) -> np.ndarray:
    kind, strength, pixels = step[:-1], int(step[-1]), images.astype(float)
    if kind == "noise":
        pixels += rng.normal(0, 0.35 * strength * pixels.std(), pixels.shape)
    elif kind == "blur":
        pixels = ndimage.gaussian_filter(pixels, 0.3 + 0.4 * strength, axes=(1, 2))
    elif kind == "rotate":
        pixels = ndimage.rotate(pixels, 12 * strength, axes=(1, 2), reshape=False, order=1)
    elif kind == "contrast":
        mean = pixels.mean(axis=(1, 2), keepdims=True)
        pixels = mean + (pixels - mean) * (1 - 0.25 * strength)
    elif kind == "cast":
        pixels *= 1 + 0.05 * strength * np.array([-1, 0.5, 1])
    else:
        raise ValueError(f"unknown corruption {step}")
    return np.clip(pixels, 0, 255).round().astype(np.uint8)


def sites_of(run: Run) -> dict[str, Cases]:
    """The run's federation sites, then an outside site for each shift."""

    def load(name: str) -> Cases:
        cases = _source(name).at_most(_MOST_SOURCE, np.random.default_rng(derive_seed(name)))
        labels = np.isin(cases.labels, _MALIGNANT).astype(int) if run.malignant else cases.labels
        return Cases(cases.images, labels, cases.groups)

    sites, unseen = {}, []
    for name in run.sources:
        cases = load(name)
        held = partition(cases.labels, cases.groups, [0.72, 0.28], derive_seed(run.name, name)) == 1
        sites[name] = cases.take(~held)
        unseen.append(cases.take(held))
    for shift in run.shifts:
        rng = np.random.default_rng(derive_seed(run.name, shift))
        origin, *steps = shift.split("+")
        cases = joined(unseen) if origin == "same" else load(origin)
        for step in steps:
            if step == "mix":  # each class's share is scaled by a log-normal factor
                shares = np.bincount(cases.labels) * rng.lognormal(0, 0.8, cases.labels.max() + 1)
                rows = resample_classes(cases.labels, shares / shares.sum(), rng.integers(2**31))
                cases = cases.take(rows)
            else:
                cases = Cases(_corrupt(cases.images, step, rng), cases.labels, cases.groups)
        sites[shift] = cases.at_most(_MOST_TARGET, rng)
    return sites

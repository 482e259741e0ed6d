"""The federations of shifts.yml, and the images of their sites."""

import math
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import yaml
from scipy import ndimage

from benchmarks.places import CACHE, data_folder
from fedgauge.inputs.images import digits
from fedgauge.inputs.images.archives import content_of, unpack
from fedgauge.inputs.images.image_sets import ImageSet, read_image_sites
from fedgauge.inputs.images.manifest import read_manifest
from fedgauge.inputs.images.pixels import ArrayImages
from fedgauge.inputs.splits import partition
from fedgauge.records import derive_seed
from fedgauge.store.files import atomic_folder

DIGITS, SAME = "digits", "same"
RANDOM_MARK = "random_mark"
_MOST_SOURCE, _MOST_TARGET, _HELD_OUT = 2000, 500, 0.25
_TRUE_MARKS = 0.95  # the share of a source's images whose mark gives their class
_MARK_DIVISOR = 4  # the mark's side is a quarter of the image's
_MALIGNANT = [0, 1, 4]  # akiec, bcc and mel
_ARCHIVES = {"blood_cells": "wbc", "chest_xrays": "cxr_pneumonia", "ultrasound": "breast_us"}


@dataclass(frozen=True)
class Run:
    task: str
    name: str
    recipe: str
    sources: list[str]
    targets: list[str]
    images: dict = field(default_factory=dict)
    images_a_round: int = 0
    malignant: bool = False
    shortcut: bool = False  # whether the source's images carry a mark that gives their class
    other_model: str = ""  # one that fedgauge does not train

    @property
    def folder(self) -> Path:
        return CACHE / "shifts" / self.name

    def settings(self, source_images: int) -> dict:
        epochs = math.ceil(self.images_a_round / (0.75 * source_images))
        return {"local_epochs": epochs} | self.images


def runs() -> list[Run]:
    listed, found = yaml.safe_load(Path(__file__).with_suffix(".yml").read_text()), []
    for recipe, how in listed["recipes"].items():
        for task, roles in listed["medical"].items():
            sites = roles["sources"] + roles.get("others", [])
            for kind, suffix in (("sources", ""), ("malignant", "-malignant")):
                for source in roles.get(kind, []):
                    name = f"{source}{suffix}-{recipe}"
                    targets = [SAME, *(site for site in sites if site != source)]
                    if how.get("shortcut"):
                        targets += [f"{target}+{RANDOM_MARK}" for target in targets]
                    found.append(
                        Run(task, name, recipe, [source], targets, malignant=bool(suffix), **how)
                    )
    return found + [Run(DIGITS, name, "default", **run) for name, run in listed[DIGITS].items()]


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
def _medical_sites(task: str) -> dict[str, ImageSet]:
    folder = data_folder() / "images"
    if task not in _ARCHIVES:
        return read_image_sites(folder / "ham10000_28.npz")
    name = _ARCHIVES[task]
    if not (unpacked := CACHE / "unpacked" / name).exists():
        with atomic_folder(unpacked) as work:
            unpack(folder / f"{name}.zip", work)
    return read_manifest(content_of(unpacked))


@cache
def _source(task: str, name: str) -> Cases:
    if task != DIGITS:
        site = _medical_sites(task)[name]
        pixels = site.source.batch(np.arange(len(site.labels)), site.source.original(0).shape)
        return Cases(pixels, site.labels, site.groups)
    if name in ("mnist", "optdigits"):
        images, labels = getattr(digits, name)()
    else:
        file = np.load(data_folder() / "images" / f"{name}_16.npz")
        images, labels = file["images"], file["labels"]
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
    else:
        raise ValueError(f"unknown corruption {step}")
    return np.clip(pixels, 0, 255).round().astype(np.uint8)


def _marked(cases: Cases, classes: int, true_share: float, rng: np.random.Generator) -> Cases:
    """Paint a square in each image's corner, in a colour that stands for a class.

    In `true_share` of the images that is the image's own class, and in the rest a random one.
    """
    n, height, width, channels = cases.images.shape
    shown = np.where(rng.random(n) < true_share, cases.labels, rng.integers(classes, size=n))
    colours = 255 * ((shown[:, None] >> np.arange(channels)) & 1)  # a bit for each channel
    images = cases.images.copy()
    images[:, : height // _MARK_DIVISOR, : width // _MARK_DIVISOR] = colours[:, None, None]
    return Cases(images, cases.labels, cases.groups)


def sites_of(run: Run) -> dict[str, Cases]:
    """The run's federation sites, then an outside site for each target."""

    def load(name: str, most: int) -> Cases:
        cases = _source(run.task, name).at_most(most, np.random.default_rng(derive_seed(name)))
        labels = np.isin(cases.labels, _MALIGNANT).astype(int) if run.malignant else cases.labels
        return Cases(cases.images, labels, cases.groups)

    sites, unseen = {}, []
    for name in run.sources:
        cases, shares = load(name, _MOST_SOURCE), [1 - _HELD_OUT, _HELD_OUT]
        classes = cases.labels.max() + 1
        if run.shortcut:
            cases = _marked(
                cases, classes, _TRUE_MARKS, np.random.default_rng(derive_seed(run.name))
            )
        held = partition(cases.labels, cases.groups, shares, derive_seed(run.name, name)) == 1
        sites[name] = cases.take(~held)
        unseen.append(cases.take(held))
    for target in run.targets:
        rng = np.random.default_rng(derive_seed(run.name, target))
        origin, *steps = target.split("+")
        cases = joined(unseen) if origin == SAME else load(origin, _MOST_TARGET)
        for step in steps:
            if step == RANDOM_MARK:
                cases = _marked(cases, classes, 0, rng)
            else:
                cases = Cases(_corrupt(cases.images, step, rng), cases.labels, cases.groups)
        sites[target] = cases.at_most(_MOST_TARGET, rng)
    return sites

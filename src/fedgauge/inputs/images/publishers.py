"""FedAgree's data sets, read as their publishers ship them. docs/images.md has the layouts."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedgauge.errors import InputError
from fedgauge.inputs.images.folders import find_images
from fedgauge.inputs.images.image_sets import ImageSet
from fedgauge.inputs.images.pixels import ArrayImages, FileImages
from fedgauge.inputs.npz import read_npz
from fedgauge.inputs.tables.table import Table, read_table

_CIFAR = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
_HAM_CLASSES = ["akiec", "bcc", "bkl", "df", "mel", "nv", "vasc"]
# BCN20000's names for the same classes. It also has SCC, which HAM10000 does not.
_BCN_CLASSES = ["AK", "BCC", "BKL", "DF", "MEL", "NV", "VASC"]
_GRADES = ["0", "1", "2", "3", "4"]
SOURCES = {
    "CIFAR-10": "https://www.cs.toronto.edu/~kriz/cifar.html",
    "CIFAR-10.1": "https://github.com/modestyachts/CIFAR-10.1",
    "CIFAR-10.2": "https://github.com/modestyachts/cifar-10.2",
    "MedMNIST": "https://medmnist.com",
    "BCN20000": "https://doi.org/10.1038/s41597-024-03387-w",
    "APTOS 2019": "https://www.kaggle.com/c/aptos2019-blindness-detection",
    "Camelyon17-WILDS": "https://wilds.stanford.edu/datasets/",
}
_REQUIRED_FILES = {
    "cifar10": {
        "cifar-10-batches-py/test_batch": "CIFAR-10",
        "cifar10.1_v6_data.npy": "CIFAR-10.1",
        "cifar10.1_v6_labels.npy": "CIFAR-10.1",
        "cifar102_test.npz": "CIFAR-10.2",
    },
    "ham10000": {"dermamnist.npz": "MedMNIST", "bcn_20k_train.csv": "BCN20000"},
    "deepdrid": {
        "retinamnist.npz": "MedMNIST",
        "train.csv": "APTOS 2019",
        "train_images": "APTOS 2019",
    },
    "camelyon17": {"camelyon17_v1.0/metadata.csv": "Camelyon17-WILDS"},
}


def require_files(layout: str, folder: Path) -> None:
    """Refuse a `folder` that lacks files of this layout, and say where to download them."""
    missing = [
        f"  {folder / name}: {source}, from {SOURCES[source]}"
        for name, source in _REQUIRED_FILES[layout].items()
        if not (folder / name).exists()
    ]
    if missing:
        opening = "This study's data are not there. Download these, and put them at:"
        raise InputError("\n".join([opening, *missing]))


def read_published(layout: str, folder: Path) -> dict[str, ImageSet]:
    """Read the published data sets of a layout from `folder`, and return them by site."""
    require_files(layout, folder)
    return _READERS[layout](folder)


class _ArraysOnly(pickle.Unpickler):
    """An unpickler for CIFAR-10's files. It can build NumPy arrays, and call nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in ("ndarray", "dtype"):
            return getattr(np, name)
        if (module.replace("._core", ".core"), name) == ("numpy.core.multiarray", "_reconstruct"):
            return np.empty(0).__reduce__()[0]
        if (module.replace("._core", ".core"), name) == ("numpy.core.numeric", "_frombuffer"):
            return np.empty(1).__reduce_ex__(5)[0]
        if (module, name) == ("_codecs", "encode"):  # how protocol 2 spells bytes
            return lambda text, _: text.encode("latin1")
        raise pickle.UnpicklingError(f"it asks for {module}.{name}")


def _in_arrays(path: Path, images: Any, labels: Any, classes: list[str]) -> ImageSet:
    images = np.asarray(images)
    labels = np.asarray(labels).reshape(-1)
    fits = images.dtype == np.uint8 and images.ndim == 4 and len(images) == len(labels)
    if not fits or not np.isin(labels, range(len(classes))).all():
        raise InputError(f"{path}: its images or labels are not as published. Download it again.")
    return ImageSet(ArrayImages(images), labels.astype(np.int64), np.arange(len(labels)), classes)


def _cifar10(folder: Path) -> dict[str, ImageSet]:
    pixels = []
    labels = []
    recollected = []  # the images and the labels of CIFAR-10.1
    path = folder  # the file being read, for the error
    try:
        for name in [f"data_batch_{number}" for number in range(1, 6)] + ["test_batch"]:
            path = folder / "cifar-10-batches-py" / name
            with path.open("rb") as file:
                batch = _ArraysOnly(file, encoding="bytes").load()
            pixels.append(batch[b"data"].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1))
            labels += batch[b"labels"]
        for part in ("data", "labels"):
            path = folder / f"cifar10.1_v6_{part}.npy"
            recollected.append(np.load(path))
    except (OSError, pickle.UnpicklingError, EOFError, KeyError, ValueError, TypeError) as error:
        raise InputError(f"{path}: not the published file ({error}). Download it again.") from None
    second = read_npz(folder / "cifar102_test.npz", ["images", "labels"])[0]
    parts = {
        "cifar10": (folder / "cifar-10-batches-py", np.concatenate(pixels), labels),
        "cifar10.1": (path, recollected[0], recollected[1]),
        "cifar10.2": (folder / "cifar102_test.npz", second.get("images"), second.get("labels")),
    }
    return {name: _in_arrays(*part, _CIFAR) for name, part in parts.items()}


def _medmnist(path: Path, classes: list[str]) -> ImageSet:
    image_keys = ["train_images", "val_images", "test_images"]
    label_keys = ["train_labels", "val_labels", "test_labels"]
    arrays = read_npz(path, image_keys + label_keys)[0]
    for key in image_keys + label_keys:
        if key not in arrays:
            raise InputError(
                f'{path}: has no "{key}", so it is not MedMNIST\'s file. Download it again.'
            )
    images = np.concatenate([arrays[key] for key in image_keys])
    labels = np.concatenate([arrays[key] for key in label_keys])
    return _in_arrays(path, images, labels, classes)


def _in_files(
    table: Table, paths: list[Path], labels: pd.Series, classes: list[str], groups: pd.Series
) -> ImageSet:
    unknown = ~labels.isin(classes).to_numpy()
    if unknown.any():
        row = int(unknown.argmax())
        raise InputError(
            f'{table.source}: {table.where(row)} has the unknown label "{labels.iloc[row]}".'
        )
    for row, path in enumerate(paths):
        if not path.is_file():
            raise InputError(
                f"{path}: missing, though {table.source} lists it ({table.where(row)}). Unpack "
                "the images there."
            )
    source = FileImages([str(path.resolve()) for path in paths], "crop")
    return ImageSet(source, labels.map(classes.index).to_numpy(int), groups.factorize()[0], classes)


def _ham10000(folder: Path) -> dict[str, ImageSet]:
    table = read_table(
        folder / "bcn_20k_train.csv", text=["bcn_filename", "diagnosis", "lesion_id"]
    )
    table = table.rows(np.flatnonzero(table.text("diagnosis") != "SCC"))
    found = {Path(name).stem: folder / name for name in find_images(folder)[0]}
    paths = [found.get(Path(name).stem, folder / name) for name in table.text("bcn_filename")]
    labels = table.text("diagnosis").replace(dict(zip(_BCN_CLASSES, _HAM_CLASSES, strict=True)))
    outside = _in_files(table, paths, labels, _HAM_CLASSES, table.text("lesion_id"))
    return {"ham10000": _medmnist(folder / "dermamnist.npz", _HAM_CLASSES), "bcn20000": outside}


def _deepdrid(folder: Path) -> dict[str, ImageSet]:
    table = read_table(folder / "train.csv", text=["id_code", "diagnosis"])
    paths = [folder / "train_images" / f"{name}.png" for name in table.text("id_code")]
    outside = _in_files(table, paths, table.text("diagnosis"), _GRADES, table.text("id_code"))
    return {"deepdrid": _medmnist(folder / "retinamnist.npz", _GRADES), "aptos": outside}


def _camelyon17(folder: Path) -> dict[str, ImageSet]:
    """Patches are split at random, not by slide: a hospital has too few slides for that."""
    root = folder / "camelyon17_v1.0"
    sites = {}
    whole = read_table(
        root / "metadata.csv", text=["patient", "node", "x_coord", "y_coord", "tumor", "center"]
    )
    centres = whole.text("center")
    for centre in sorted(centres.unique()):
        table = whole.rows(np.flatnonzero(centres == centre))
        slide = "patient_" + table.text("patient") + "_node_" + table.text("node")
        place = "_x_" + table.text("x_coord") + "_y_" + table.text("y_coord")
        names = slide + "/patch_" + slide + place + ".png"
        labels = table.text("tumor").replace({"0": "normal", "1": "tumour"})
        paths = [root / "patches" / name for name in names]
        sites[f"hospital-{centre}"] = _in_files(table, paths, labels, ["normal", "tumour"], names)
    return sites


_READERS: dict[str, Callable[[Path], dict[str, ImageSet]]] = {
    "cifar10": _cifar10,
    "ham10000": _ham10000,
    "deepdrid": _deepdrid,
    "camelyon17": _camelyon17,
}

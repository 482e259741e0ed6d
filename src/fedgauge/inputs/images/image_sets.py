"""Reading a study's or a site's images, from an .npz or from folders."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fedgauge.errors import InputError, listing
from fedgauge.inputs.images.pixels import SUFFIXES, ArrayImages, FileImages, ImageSource
from fedgauge.inputs.npz import read_npz, whole_numbers
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.inputs.tables.cells import natural_order
from fedgauge.records import Arrays, IntArray

_KEYS = ("images", "labels", "site", "site_names", "group", "class_names", "image_id")


@dataclass(frozen=True)
class ImageSet:
    """One site's images. `labels` index `class_names`; a group is a patient or a lesion."""

    source: ImageSource
    labels: IntArray
    groups: IntArray
    class_names: list[str]
    ids: Sequence[str] = ()

    def subset(self, rows: IntArray) -> "ImageSet":
        ids = [self.ids[row] for row in rows] if self.ids else ()
        source = self.source.subset(rows)
        return ImageSet(source, self.labels[rows], self.groups[rows], self.class_names, ids)


def read_image_sites(path: Path) -> dict[str, ImageSet]:
    """A study's images by site: an .npz, or folders SITE/CLASS/FILE and SITE/FILE."""
    if not path.is_dir():
        arrays = _read_arrays(path)
        whole, names = _from_arrays(arrays, path), _site_of_each(arrays, path)
        return {str(name): whole.subset(np.flatnonzero(names == name)) for name in np.unique(names)}
    folders = [entry for entry in sorted(path.iterdir()) if entry.is_dir() and _shown(entry.name)]
    if not folders:
        raise InputError(f"{path}: holds no site's folder. Lay images out as SITE/CLASS/FILE.")
    sites = {folder.name: _from_folder(folder) for folder in folders}
    classes = natural_order({name for site in sites.values() for name in site.class_names})
    return {name: with_classes(site, classes) for name, site in sites.items()}


def read_image_site(path: Path, site: str | None = None) -> ImageSet:
    """One site's images: a folder of FILE or CLASS/FILE, or an .npz (of which `site` picks one)."""
    if path.is_dir():
        return _from_folder(path)
    sites = read_image_sites(path)
    if len(sites) == 1:
        return next(iter(sites.values()))
    if site not in sites:
        raise InputError(f"{path}: holds the sites {listing(sites)}. Name one of them as the site.")
    return sites[site]


def with_classes(images: ImageSet, classes: list[str]) -> ImageSet:
    """Renumber the labels to follow `classes`."""
    present = [images.class_names[c] for c in np.unique(images.labels) if c != UNLABELLED]
    unknown_names = [name for name in present if name not in classes]
    if unknown_names:
        raise InputError(
            f"There are images of class {listing(unknown_names)}, but the model's classes are "
            f"{listing(classes, 20)}. Rename or remove that class."
        )
    numbers = [
        classes.index(name) if name in classes else UNLABELLED for name in images.class_names
    ]
    labels = np.array([*numbers, UNLABELLED])[images.labels]
    return ImageSet(images.source, labels, images.groups, classes, images.ids)


def image_files(folder: Path) -> list[Path]:
    """Every picture below a folder, in an order that does not depend on the file system."""
    found = (path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)
    shown = (p for p in found if all(map(_shown, p.relative_to(folder).parts)) and not p.is_dir())
    return [Path(name) for name in natural_order(map(str, shown))]


def _shown(name: str) -> bool:
    return not name.startswith((".", "__MACOSX"))


def _from_folder(folder: Path) -> ImageSet:
    files = [path.relative_to(folder) for path in image_files(folder)]
    if not files:
        raise InputError(f"{folder}: holds no image. These are read: {' '.join(sorted(SUFFIXES))}.")
    classes = natural_order({file.parts[0] for file in files if len(file.parts) > 1})
    number = {name: index for index, name in enumerate(classes)}
    labels = np.array([number[f.parts[0]] if len(f.parts) > 1 else UNLABELLED for f in files])
    root = folder.resolve()
    source = FileImages([str(root / file) for file in files])
    return ImageSet(source, labels, np.arange(len(files)), classes, [f.as_posix() for f in files])


def _read_arrays(path: Path) -> Arrays:
    arrays, found = read_npz(path, _KEYS)
    if "images" not in arrays:
        raise InputError(f'{path}: needs an array "images", but holds {listing(found)}.')
    images = arrays["images"] = np.atleast_1d(arrays["images"])
    if images.ndim == 3:
        images = arrays["images"] = images[..., None]
    if (
        images.ndim != 4
        or images.shape[3] not in (1, 3)
        or images.dtype != np.uint8
        or not images.size
    ):
        raise InputError(
            f'{path}: "images" is {images.dtype} of shape {images.shape}. It must be uint8, 0 to '
            "255, of shape (images, height, width, 1 or 3)."
        )
    for key in {"labels", "site", "group", "image_id"} & set(arrays):
        if arrays[key].shape not in ((len(images),), (len(images), 1)):
            raise InputError(
                f'{path}: "{key}" has shape {arrays[key].shape}, but there are {len(images)} '
                "images."
            )
        arrays[key] = arrays[key].reshape(-1)
    return arrays


def _from_arrays(arrays: Arrays, path: Path) -> ImageSet:
    n = len(arrays["images"])
    given = arrays.get("labels", np.full(n, UNLABELLED))
    labels = whole_numbers(given, "labels", str(path), UNLABELLED).astype(np.int64)
    names = _names(arrays, "class_names", labels, path)
    groups = np.unique(arrays.get("group", np.arange(n)), return_inverse=True)[1]
    ids = arrays["image_id"].astype(str).tolist() if "image_id" in arrays else ()
    return ImageSet(ArrayImages(arrays["images"]), labels, groups, names, ids)


def _site_of_each(arrays: Arrays, path: Path) -> np.ndarray:
    if "site" not in arrays:
        return np.full(len(arrays["images"]), path.stem)
    if arrays["site"].dtype.kind in "US" or "site_names" not in arrays:
        return arrays["site"].astype(str)
    numbers = whole_numbers(arrays["site"], "site", str(path))
    return np.asarray(np.array(_names(arrays, "site_names", numbers, path))[numbers])


def _names(arrays: Arrays, key: str, numbers: IntArray, path: Path) -> list[str]:
    names = np.atleast_1d(arrays.get(key, np.arange(numbers.max() + 1))).astype(str).tolist()
    if len(set(names)) < len(names) or len(names) <= numbers.max():
        raise InputError(
            f'{path}: "{key}" needs a different name for each number from 0 to {numbers.max()}, '
            f"but holds {listing(names)}."
        )
    return list(names)

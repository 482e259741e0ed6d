"""Reading a study's or a site's images, from an .npz or from folders."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from fedgauge.errors import InputError, listing
from fedgauge.inputs import limits
from fedgauge.inputs.account import Account, left_out
from fedgauge.inputs.images import scaling
from fedgauge.inputs.images.class_names import class_of, multi_labels, shared_classes
from fedgauge.inputs.images.files import SUFFIXES
from fedgauge.inputs.images.folders import find_images, is_shown
from fedgauge.inputs.images.pixels import ArrayImages, ImageSource
from fedgauge.inputs.images.survey import scaling_account, survey
from fedgauge.inputs.npz import read_npz, whole_numbers
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.inputs.tables.cells import natural_order
from fedgauge.records import Arrays, IntArray

_KEYS = ("images", "labels", "site", "site_names", "group", "class_names", "image_id")


@dataclass(frozen=True)
class ImageSet:
    """One site's images.

    Attributes
    ----------
    source : ImageSource
        The pixels.
    labels : ndarray of int
        Each image's position in `class_names`, or -1 if its class is unknown.
    groups : ndarray of int
        A number for each image's patient or lesion. A group stays in one split.
    ids : sequence of str
        Each image's name. It is empty if the data give no names.
    account : tuple of Message
        What the reader left out or reinterpreted.
    """

    source: ImageSource
    labels: IntArray
    groups: IntArray
    class_names: list[str]
    ids: Sequence[str] = ()
    account: Account = ()

    def subset(self, rows: IntArray) -> "ImageSet":
        """The images at these rows, without the account."""
        ids = [self.ids[row] for row in rows] if self.ids else ()
        source = self.source.subset(rows)
        return ImageSet(source, self.labels[rows], self.groups[rows], self.class_names, ids)


def read_image_sites(path: Path) -> dict[str, ImageSet]:
    """Read a study's images by site, from an .npz or from folders SITE/CLASS/FILE or SITE/FILE."""
    if not path.is_dir():
        arrays = _read_arrays(path)
        whole = _from_arrays(arrays, path)
        names = _site_of_each(arrays, path)
        return {
            str(name): _as_bytes(whole.subset(np.flatnonzero(names == name)))
            for name in np.unique(names)
        }
    folders = [entry for entry in sorted(path.iterdir()) if entry.is_dir() and is_shown(entry.name)]
    if not folders:
        raise InputError(f"{path}: holds no site's folder. Lay images out as SITE/CLASS/FILE.")
    sites = {folder.name: _from_folder(folder) for folder in folders}
    classes = shared_classes([site.class_names for site in sites.values()])
    return {name: with_classes(site, classes) for name, site in sites.items()}


def beside_the_sites(path: Path) -> Account:
    """Count the entries of a study's folder that are not a site's folder, and so are not read."""
    entries = sorted(path.iterdir()) if path.is_dir() else []
    loose = [entry.name for entry in entries if not (entry.is_dir() and is_shown(entry.name))]
    return left_out("other_files", loose, "files", f"in no site's folder ({listing(loose, 3)})")


def require_whole(images: ImageSet, source: object) -> None:
    """Refuse a site's images for a study if many files were lost, or if they are multi-label.

    `assess` gives the verdict ``check_data`` for lost files. Training has no verdict, so it stops.
    `source` names the site's data in the error.
    """
    for entry in images.account:
        if entry.severity == "problem" and entry.unit != "images":
            raise InputError(f"{source}: {entry.text} Or move them out of the folder.")
    combined = multi_labels(images.class_names)
    if combined:
        raise InputError(
            f"{source}: the classes are multi-label, since {listing(combined, 3)} names several "
            "findings. Give each image one class, such as whether it shows one chosen finding."
        )


def read_image_site(path: Path, site: str | None = None) -> ImageSet:
    """Read one site's images, from a folder of FILE or CLASS/FILE, or from an .npz.

    If the .npz holds several sites, `site` must name one of them.
    """
    if path.is_dir():
        return _from_folder(path)
    sites = read_image_sites(path)
    if len(sites) == 1:
        return next(iter(sites.values()))
    if site not in sites:
        raise InputError(f"{path}: holds the sites {listing(sites)}. Name one of them as the site.")
    return sites[site]


def with_classes(images: ImageSet, classes: list[str]) -> ImageSet:
    """Renumber the labels to follow `classes`. An image of any other class is refused."""
    present = [images.class_names[c] for c in np.unique(images.labels) if c != UNLABELLED]
    unknown_names = [name for name in present if class_of(name, classes) == UNLABELLED]
    if unknown_names:
        raise InputError(
            f"There are images of class {listing(unknown_names)}, but the model's classes are "
            f"{listing(classes, 20)}. Rename or remove that class."
        )
    numbers = [class_of(name, classes) for name in images.class_names]
    labels = np.array([*numbers, UNLABELLED])[images.labels]
    return replace(images, labels=labels, class_names=classes)


def _from_folder(folder: Path) -> ImageSet:
    names, account = find_images(folder)
    found = survey(folder.resolve(), names)
    account += found.account
    if not len(found.files):
        raise InputError(
            f"{folder}: holds no image. These are read: {' '.join(sorted(SUFFIXES))}, and DICOM "
            f"under any name. {' '.join(entry.text for entry in account)}".rstrip()
        )
    files = [names[place] for place in found.files]
    top_folders = [name.partition("/")[0] if "/" in name else None for name in files]
    class_folders = natural_order({top for top in top_folders if top})
    classes = shared_classes([[name] for name in class_folders])
    limits.CLASSES.check(len(classes), folder)
    numbers = {name: class_of(name, classes) for name in class_folders}
    labels = np.array([numbers[top] if top else UNLABELLED for top in top_folders])
    ids = [name + suffix for name, suffix in zip(files, found.suffixes, strict=True)]
    return ImageSet(found.source, labels, found.groups, classes, ids, account)


def _as_bytes(images: ImageSet) -> ImageSet:
    """Scale each image of a 16-bit array by its own range."""
    assert isinstance(images.source, ArrayImages)
    array = images.source.array
    if array.dtype == np.uint8:
        return images
    ranges = [scaling.range_in_use(image) for image in array]
    pixels = np.stack(list(map(scaling.to_bytes, array, ranges)))
    names = images.ids or [str(row + 1) for row in range(len(array))]
    return replace(images, source=ArrayImages(pixels), account=scaling_account(names, ranges))


def _check_shape(path: Path, key: str, shape: tuple[int, ...]) -> None:
    if key == "images" and len(shape) > 2:
        limits.PIXELS.check(shape[1] * shape[2], path)


def _read_arrays(path: Path) -> Arrays:
    """Read and check an .npz. "images" is returned as NHWC, and the per-image arrays as vectors."""
    arrays, found = read_npz(path, _KEYS, partial(_check_shape, path))
    if "images" not in arrays:
        raise InputError(f'{path}: needs an array "images", but holds {listing(found)}.')
    images = arrays["images"] = np.atleast_1d(arrays["images"])
    if images.ndim == 3:
        images = arrays["images"] = images[..., None]
    if (
        images.ndim != 4
        or images.shape[3] not in (1, 3)
        or images.dtype not in (np.uint8, np.uint16, np.int16)
        or not images.size
    ):
        raise InputError(
            f'{path}: "images" is {images.dtype} of shape {images.shape}. It must be uint8 or '
            "of 16 bits, and of shape (images, height, width, 1 or 3)."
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
    limits.CLASSES.check(int(labels.max()) + 1, f'{path}: "labels"')
    names = _names(arrays, "class_names", labels, path)
    groups = np.unique(arrays.get("group", np.arange(n)), return_inverse=True)[1]
    ids = arrays["image_id"].astype(str).tolist() if "image_id" in arrays else ()
    return ImageSet(ArrayImages(arrays["images"]), labels, groups, names, ids)


def _site_of_each(arrays: Arrays, path: Path) -> np.ndarray:
    """The name of each image's site. Without an array "site", it is the file's name."""
    if "site" not in arrays:
        return np.full(len(arrays["images"]), path.stem)
    if arrays["site"].dtype.kind in "US" or "site_names" not in arrays:
        names = arrays["site"].astype(str)
        empty = np.isin(np.char.strip(names), ["", "nan"]).sum()
        if empty:
            raise InputError(f'{path}: "site" is empty for {empty:,} images. Give each a site.')
        return names
    numbers = whole_numbers(arrays["site"], "site", str(path))
    return np.asarray(np.array(_names(arrays, "site_names", numbers, path))[numbers])


def _names(arrays: Arrays, key: str, numbers: IntArray, path: Path) -> list[str]:
    """The names in the array `key`, which `numbers` index. By default they are the numbers."""
    given = arrays[key] if key in arrays else np.arange(numbers.max() + 1)
    names = np.atleast_1d(given).astype(str).tolist()
    if len(set(names)) < len(names) or len(names) <= numbers.max():
        raise InputError(
            f'{path}: "{key}" needs a different name for each number from 0 to {numbers.max()}, '
            f"but holds {listing(names)}."
        )
    return list(names)

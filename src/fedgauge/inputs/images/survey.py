"""A first pass over a site's image files, to find each one's pages, patient and intensity range."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fedgauge.errors import listing
from fedgauge.inputs.account import Account, counted, left_out
from fedgauge.inputs.images import scaling
from fedgauge.inputs.images.decoded import Header, NoImageError
from fedgauge.inputs.images.files import NO_HEADER, UNREADABLE, decode, read_header
from fedgauge.inputs.images.folders import TOLERATED
from fedgauge.inputs.images.pixels import FileImages
from fedgauge.inputs.limits import LimitError, out_of_memory
from fedgauge.messages import Message, Severity
from fedgauge.progress import progress
from fedgauge.records import FloatArray, IntArray

# A patient id is taken for an anonymiser's placeholder if most files, and at least this many,
# share it. The value is a judgement, and was not fitted.
_PLACEHOLDER_FILES = 20
_PAGE_NAME = re.compile(r"(.+)#([1-9]\d{0,8})")


@dataclass(frozen=True)
class Survey:
    """The images in some files. `files`, `suffixes` and `groups` have one value for each image."""

    source: FileImages
    files: IntArray  # the position of the image's file among the given names
    suffixes: list[str]  # "#2" for the second page of a file that has several, otherwise empty
    groups: IntArray  # a number for the image's patient, as far as the files tell
    account: Account


def file_and_page(folder: Path, name: str) -> tuple[Path, int | None]:
    """Find the file that a listed name stands for, and the page if it names one.

    ``scan.tif#2`` is the second page of ``scan.tif``, and gives the page number 1. Folders may be
    separated by backslashes, as on Windows.
    """
    if "\\" in name and not os.path.exists(folder / name):
        name = name.replace("\\", "/")
    match = _PAGE_NAME.fullmatch(name)
    if match and not os.path.exists(folder / name) and os.path.isfile(folder / match[1]):
        return folder / match[1], int(match[2]) - 1
    return folder / name, None


def survey(folder: Path, names: Sequence[str]) -> Survey:
    """Open each named file under `folder`, and list the images in it.

    A damaged file counts as one image, whose pixels raise an error that names it. A sound DICOM
    file without an image is left out, and counted in the account.
    """
    paths: dict[int, str] = {}
    headers: dict[int, Header] = {}
    for place in progress(range(len(names)), "opening images"):
        path, page = file_and_page(folder, names[place])
        with suppress(NoImageError):
            headers[place] = _header(path, page)
            paths[place] = str(path)
    places = [place for place, header in headers.items() for _ in header.frames]
    frames = [frame for header in headers.values() for frame in header.frames]
    suffixes = [
        f"#{frame + 1}" if len(headers[place].frames) > 1 else ""
        for place, frame in zip(places, frames, strict=True)
    ]
    source = FileImages(
        [paths[place] for place in places],
        frames=np.array(frames, dtype=np.int64) if any(frames) else None,
    )

    deep_rows = [row for row, place in enumerate(places) if headers[place].needs_range]
    used_ranges = _used_ranges(source.paths, frames, deep_rows)
    if deep_rows:
        source = replace(source, ranges=_all_ranges(used_ranges, len(source)))
    account = scaling_account(
        [names[places[row]] + suffixes[row] for row in used_ranges], list(used_ranges.values())
    )
    account += _pages_account(names, headers)
    patients, placeholder = _patients({paths[place]: headers[place].patient for place in headers})
    groups = np.array([patients[path] for path in source.paths], dtype=np.int64)
    files = np.array(places, dtype=np.int64)
    return Survey(source, files, suffixes, groups, account + placeholder)


def _header(path: Path, page: int | None) -> Header:
    try:
        header = read_header(path)
    except (NoImageError, LimitError):
        raise
    except MemoryError:
        raise out_of_memory(path) from None
    except UNREADABLE:
        return Header((NO_HEADER,))
    return header if page is None else replace(header, frames=(page,), previews=0)


def _pages_account(names: Sequence[str], headers: Mapping[int, Header]) -> Account:
    """Count the files that hold several images or none, and the pages that are thumbnails."""
    account = Account()
    page_counts = [len(header.frames) for header in headers.values() if len(header.frames) > 1]
    if page_counts:
        text = (
            f"{sum(page_counts):,} images are the pages or frames of "
            f"{counted(len(page_counts), 'files')}. Each is a case, and the cases of one file "
            "count as one patient."
        )
        account += (Message("pages", text, "caution", count=sum(page_counts), unit="images"),)
    empty = [name for place, name in enumerate(names) if place not in headers]
    account += left_out("no_pixels", empty, "files", f"DICOM with no image ({listing(empty, 3)})")
    previews = range(sum(header.previews for header in headers.values()))
    account += left_out("previews", previews, "pages", "thumbnails, or smaller than a first page")
    return account


def _patients(patient_ids: Mapping[str, str]) -> tuple[dict[str, int], Account]:
    """Number each file's patient. A file with no id, or with a placeholder, is its own patient."""
    counts = Counter(filter(None, patient_ids.values()))
    account = Account()
    for patient, count in counts.most_common(1):
        if count >= _PLACEHOLDER_FILES and 2 * count > counts.total():
            del counts[patient]
            text = f"{count:,} DICOM files have one patient id. Each is taken as its own patient."
            account = (Message("one_patient_id", text, count=count, unit="images"),)
    numbers: dict[tuple[str, str], int] = {}
    patients = {}
    for path, patient in patient_ids.items():
        key = ("patient", patient) if patient in counts else ("file", path)
        patients[path] = numbers.setdefault(key, len(numbers))
    return patients, account


def _used_ranges(
    paths: Sequence[str], frames: Sequence[int], rows: Sequence[int]
) -> dict[int, scaling.Range]:
    """The range in use of each of these images that can be read and does not state its range."""
    if not rows:
        return {}
    ranges = {}
    for row in progress(rows, "finding the range of pixels"):
        with suppress(*UNREADABLE):
            image = decode(Path(paths[row]), frames[row])
            if image.bounds is None:
                ranges[row] = image.used_range()
    return ranges


def _all_ranges(used_ranges: Mapping[int, scaling.Range], n_images: int) -> FloatArray:
    ranges = np.tile(scaling.SIXTEEN_BITS, (n_images, 1))
    for row, bounds in used_ranges.items():
        ranges[row] = bounds
    return ranges


def scaling_account(names: Sequence[str], ranges: Sequence[scaling.Range]) -> Account:
    """Say how these images of over 8 bits were scaled, and name those scaled unlike the rest.

    A dark image of 12 bits cannot be distinguished from a bright image of 10 bits. So where the
    images of one site use different ranges, some of them may have been brightened wrongly.
    """
    if not ranges:
        return ()
    lengths = [round(high - low) for low, high in ranges]
    usual = Counter(lengths).most_common(1)[0][0]
    text = (
        f"Scaled {counted(len(names), 'images')} of over 8 bits, each by the range that it uses. "
        f"The most common is {scaling.describe(usual)}."
    )
    account: Account = (Message("scaled", text, count=len(names), unit="images"),)
    others = [name for name, length in zip(names, lengths, strict=True) if length != usual]
    if others:
        severity: Severity = "problem" if len(others) > TOLERATED * len(names) else "caution"
        text = (
            f"{len(others):,} of {len(names):,} images of over 8 bits use a different range from "
            f"the others ({listing(others, 3)}), so they may come out too bright or too dark. "
            "Export all images with 8 bits, or as DICOM with a window."
        )
        account += (
            Message(
                "mixed_depths",
                text,
                severity,
                count=len(others),
                unit="images",
                files=tuple(others),
            ),
        )
    return account

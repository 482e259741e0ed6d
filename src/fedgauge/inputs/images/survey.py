"""One look at each of a site's image files: its pages, its patient and the range of its pixels."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fedgauge.errors import listing
from fedgauge.inputs.account import Account, counted, left_out
from fedgauge.inputs.images import scaling
from fedgauge.inputs.images.decoded import Header, NoImageError
from fedgauge.inputs.images.files import NO_HEADER, UNREADABLE, decode, is_dicom, read_header
from fedgauge.inputs.images.folders import TOLERATED
from fedgauge.inputs.images.pixels import FileImages
from fedgauge.inputs.limits import LimitError, out_of_memory
from fedgauge.messages import Message
from fedgauge.progress import progress
from fedgauge.records import FloatArray, IntArray


@dataclass(frozen=True)
class Survey:
    """A case for each page. `files` is its file's place, and `suffixes` tell pages apart."""

    source: FileImages
    files: IntArray
    suffixes: list[str]
    groups: IntArray
    account: Account


def survey(folder: Path, names: Sequence[str]) -> Survey:
    """A file that cannot be read stays a case, to be named when its pixels are asked for."""
    headers: dict[int, Header] = {}
    for place in progress(range(len(names)), "opening images"):
        try:
            headers[place] = read_header(folder / names[place])
        except NoImageError:
            continue
        except LimitError:
            raise
        except MemoryError:
            raise out_of_memory(folder / names[place]) from None
        except UNREADABLE:
            headers[place] = Header((NO_HEADER,))
    files = np.array([place for place, h in headers.items() for _ in h.frames], dtype=np.int64)
    frames = np.array([frame for h in headers.values() for frame in h.frames], dtype=np.int64)
    paths = [str(folder / names[place]) for place in files]
    ranges, account = _ranges(paths, frames, [headers[place].deep for place in files])
    several = {place for place, header in headers.items() if len(header.frames) > 1}
    suffixes = [f"#{k + 1}" if f in several else "" for f, k in zip(files, frames, strict=True)]
    if several:
        count = sum(map(bool, suffixes))
        text = (
            f"{count:,} images are the pages or frames of {counted(len(several), 'files')}. Each "
            "counts as a case, and the intervals are too narrow if those of a file are alike."
        )
        account += (Message("pages", text, "caution", count=count, unit="images"),)
    blank = [name for place, name in enumerate(names) if place not in headers]
    previews = range(sum(header.previews for header in headers.values()))
    account += left_out("no_pixels", blank, "files", f"DICOM with no image ({listing(blank, 3)})")
    account += left_out("previews", previews, "pages", "thumbnails, or smaller than a first page")
    groups, shared = _groups({place: header.patient for place, header in headers.items()})
    source = FileImages(paths, frames=frames if frames.any() else None, ranges=ranges)
    return Survey(source, files, suffixes, np.array([groups[f] for f in files]), account + shared)


def _groups(patients: dict[int, str]) -> tuple[dict[int, int], Account]:
    """A number for each file's patient. An id that most files share is an anonymiser's."""
    counts, account = Counter(filter(None, patients.values())), Account()
    for patient, count in counts.most_common(1):
        if count >= 20 and 2 * count > counts.total():
            del counts[patient]
            text = f"{count:,} DICOM files have one patient id. Each is taken as its own patient."
            account = (Message("one_patient_id", text, count=count, unit="images"),)
    first: dict[object, int] = {}
    keys = {place: patient if patient in counts else place for place, patient in patients.items()}
    return {place: first.setdefault(key, len(first)) for place, key in keys.items()}, account


def _ranges(
    paths: list[str], frames: IntArray, deep: list[bool]
) -> tuple[FloatArray | None, Account]:
    """One range for all deep images of a kind, so that a dark image stays darker than the rest."""
    if not any(deep):
        return None, ()
    found: dict[tuple[bool, bool], dict[int, scaling.Range]] = {}
    for row in progress(np.flatnonzero(deep).tolist(), "finding the range of pixels"):
        with suppress(*UNREADABLE):
            values = decode(Path(paths[row]), int(frames[row])).values
            kind = is_dicom(Path(paths[row])), values.dtype.kind == "f"
            found.setdefault(kind, {})[row] = scaling.extremes(values)
    ranges, account = np.tile(scaling.SIXTEEN_BITS, (len(paths), 1)), Account()
    for (_, floating), own in found.items():
        ranges[list(own)], entries = shared_range(np.array(list(own.values())), not floating)
        account += entries
    return ranges, account


def shared_range(extremes: FloatArray, whole: bool) -> tuple[scaling.Range, Account]:
    """The range in use among images, from each one's least and greatest value."""
    low, high = bounds = scaling.range_in_use(extremes.min(), extremes.max(), whole)
    text = (
        f"Scaled {counted(len(extremes), 'images')} of over 8 bits by the range in use: "
        f"{scaling.describe(bounds)}."
    )
    account: Account = (Message("scaled", text, count=len(extremes), unit="images"),)
    spread = np.ptp(extremes, axis=1)
    if (dim := int(((spread > 0) & (spread < (high - low) / 16)).sum())) > TOLERATED * len(spread):
        text = (
            f"{dim:,} of {len(spread):,} images use under a sixteenth of the range in use "
            f"({scaling.describe(bounds)}), and come out nearly flat. Export all at one depth."
        )
        account += (Message("mixed_depths", text, "problem", count=dim, unit="images"),)
    return bounds, account

"""Finding the images below a folder, and accounting for everything else in it."""

import os
from collections import defaultdict
from pathlib import Path

from fedgauge.errors import listing
from fedgauge.inputs.account import Account, left_out
from fedgauge.inputs.images.files import is_image
from fedgauge.inputs.tables.cells import natural_order
from fedgauge.messages import Severity

# The share of lost or doubtful images above which the whole export is in doubt. The value is a
# judgement, and was not fitted.
TOLERATED = 0.05
_DOCUMENT_SUFFIXES = {".txt", ".md", ".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet", ".json"}
_DOCUMENT_SUFFIXES |= {".xml", ".yml", ".yaml", ".html", ".docx", ".log", ".ini", ".db", ".py"}
_DOCUMENT_SUFFIXES |= {".inf", ".md5"}
_DOCUMENT_NAMES = {"readme", "license", "licence", "version", "lockfile"}


def is_shown(name: str) -> bool:
    """Whether a file or folder of this name is not hidden."""
    return not name.startswith((".", "__MACOSX"))


def find_images(folder: Path) -> tuple[list[str], Account]:
    """Find the image files at any depth below `folder`.

    Returns
    -------
    names : list of str
        The images' paths from `folder`, in an order that does not depend on the file system.
    account : tuple of Message
        Counts of the other files, and of the folders that are empty or cannot be opened.
    """
    found: defaultdict[str, list[str]] = defaultdict(list)
    closed: list[OSError] = []
    for root, folders, files in os.walk(folder, onerror=closed.append, followlinks=True):
        here = Path(root).relative_to(folder)
        if any(os.path.samefile(root, folder / above) for above in here.parents):
            found["empty"].append(here.as_posix())  # a link that leads back up
            folders.clear()
            continue
        if not folders and not files and here.parts:
            found["empty"].append(here.as_posix())
        shown = all(map(is_shown, here.parts))
        for name in files:
            kind = _kind(Path(root, name)) if shown and is_shown(name) else "other"
            found[kind].append((here / name).as_posix())
    stems = {name.rpartition(".")[0] for name in found["image"]}
    for name in found.pop("unknown", []):
        # A file with an image's name and another suffix is that image's mask or its original.
        kind = "other" if name.rpartition(".")[0] in stems else "unread"
        found[kind].append(name)
    return natural_order(found["image"]), _account(found, closed)


def _account(found: defaultdict[str, list[str]], closed: list[OSError]) -> Account:
    names = {kind: listing(sorted(found[kind]), 3) for kind in ("unread", "other", "empty")}
    total = len(found["image"]) + len(found["unread"])
    severity: Severity = "problem" if len(found["unread"]) > TOLERATED * total else "caution"
    unread = f"of a type that is not read ({names['unread']}). Convert any images to PNG or DICOM"
    denied = f"they cannot be opened ({listing((error.filename for error in closed), 3)})"
    other = f"hidden, or no image ({names['other']})"
    return (
        left_out("unread_files", found["unread"], "files", unread, severity)
        + left_out("closed_folders", closed, "folders", denied, "problem")
        + left_out("other_files", found["other"], "files", other)
        + left_out("empty_folders", found["empty"], "folders", f"empty ({names['empty']})")
    )


def _kind(path: Path) -> str:
    if path.suffix.lower() in _DOCUMENT_SUFFIXES or path.name.lower() in _DOCUMENT_NAMES:
        return "other"
    return "image" if is_image(path) else "unknown"

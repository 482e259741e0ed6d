"""A site's side of a deployment: store its data, say what will leave, configure its node."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from flwr.app import UserConfig

from fedgauge.errors import InputError, listing
from fedgauge.federation.permissions import Permissions
from fedgauge.inputs.images.image_sets import read_image_site, require_whole
from fedgauge.inputs.images.manifest import is_manifest, read_manifest
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.inputs.tables.cells import categories
from fedgauge.inputs.tables.table import read_table
from fedgauge.progress import progress
from fedgauge.store.sites import Role, SiteStore

SENT_LOG = "sent.log"

_WHAT_LEAVES = {
    "ehr": [
        "Counts of patients and of outcomes, and the share of missing values in each column.",
        "Each input's rounded 75th percentile, and the mean of the autoencoder's code.",
        "The model's measured and estimated performance; with outcomes, sums that describe "
        "its errors.",
    ],
    "ehr trainer": [
        "Column names, rounded percentiles, and the categories that min_cell patients share.",
        "Trees, with round splits and min_cell patients in each leaf; the autoencoder's weights.",
        "Outcomes counted in bins of the model's score, and sums and correlations of predictors.",
    ],
    "images": [
        "The number of images, and how often the checkpoints agree on them.",
        "The model's measured and estimated performance; with labels, its confusion matrix.",
    ],
    "images trainer": [
        "Class names and counts, the commonest image size, and mean brightness.",
        "The network's weights after each round, and sums and bins of its scores on "
        "validation images.",
        "Each class's mean features, and their spread and main directions.",
    ],
}


def load_table(
    store: Path,
    name: str,
    role: Role,
    path: Path,
    label_column: str,
    id_column: str | None,
    encoding: str | None,
    sheet: str | None,
) -> Iterator[str]:
    """Read a site's table into its store, and yield lines that describe what was read.

    Parameters
    ----------
    store : Path
        The site's working folder.
    name, role : str
        The site's name, and "trainer" or "outside". A trainer must have the outcome column.
    path : Path
        The table.
    label_column, id_column : str
        The columns of the outcome and, optionally, of the patient's id.
    encoding, sheet : str or None
        The text encoding, and the sheet of a workbook. None leaves the choice to the reader.
    """
    id_columns = [id_column] if id_column else []
    table = read_table(path, [label_column], id_columns, encoding=encoding, sheet=sheet)
    if role == "trainer":
        table.column(label_column, "a trainer needs the outcome; set --label-column")
    yield f"{path}: {len(table):,} patients, with the columns {listing(table.cells.columns, 100)}."
    yield from (f"  {entry.text}" for entry in table.account)
    if table.find(label_column):
        codes, keys = categories(table.column(label_column))
        yield (
            f'  "{label_column}" is filled for {(codes >= 0).sum():,} of them, with '
            f"{listing(keys)}."
        )
    if id_column:
        table.column(id_column, "--id-column")
    SiteStore(store / "ehr").write(name, table, role)


def load_images(store: Path, name: str, role: Role, path: Path) -> Iterator[str]:
    """Read a site's images into its store, and yield lines that describe what was read.

    `path` is a folder, a manifest or an .npz file. The other arguments are as for `load_table`.
    """
    images = read_manifest(path, name)[name] if is_manifest(path) else read_image_site(path, name)
    require_whole(images, path)
    for row in progress(range(len(images.source)), "reading images"):
        images.source.original(row)  # an unreadable file fails now, and not during a study
    known_labels = images.labels[images.labels != UNLABELLED]
    if role == "trainer" and not len(known_labels):
        raise InputError(
            f"{path}: a trainer needs labels. Put its images in a folder for each class."
        )
    counts = np.bincount(known_labels, minlength=len(images.class_names))
    classes = [f"{label} {count}" for label, count in zip(images.class_names, counts, strict=True)]
    by_class = ", ".join(classes) or "no labels"
    yield f"{path}: {len(images.source):,} readable images ({by_class})."
    yield from (f"  {entry.text}" for entry in images.account)
    SiteStore(store / "images").write(name, images, role)


def what_leaves(tracks: list[str], role: Role, min_cell: int) -> Iterator[str]:
    """Yield lines that tell the operator what a site with these tracks and this role sends."""
    yield "No row, image, id or single prediction leaves this machine. This does:"
    for track in tracks:
        yield from (f"  - {item}" for item in _WHAT_LEAVES[track])
        if role == "trainer":
            yield from (f"  - {item}" for item in _WHAT_LEAVES[f"{track} trainer"])
    yield (
        f"No bin, category or share of fewer than {min_cell} patients is sent, whatever the "
        "coordinator asks."
    )


def node_config(
    store: Path, tracks: list[str], min_cell: int, network: str | None, allowed: Permissions
) -> UserConfig:
    """Return the node configuration, which is all that the ClientApp is told about its site.

    Parameters
    ----------
    store : Path
        The site's working folder.
    tracks : list of str
        The tracks for which the site has data.
    min_cell : int
        The fewest patients behind any figure that is sent.
    network : str or None
        The one "module:function" that the site may import.
    allowed : Permissions
        The studies and steps that the site answers.
    """
    config: UserConfig = {track: str(store.resolve() / track) for track in tracks}
    config["min-cell"] = min_cell
    config["log"] = str(store.resolve() / SENT_LOG)
    config.update(allowed.as_config())
    if network is not None:
        if not all(part.isidentifier() for part in network.replace(":", ".").split(".")):
            raise InputError(f'--network is "{network}", but must be written as module:function.')
        config["network"] = network
    return config

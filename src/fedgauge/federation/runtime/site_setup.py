"""A site's side of a deployment: store its data, and configure its node."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from flwr.app import UserConfig

from fedgauge.errors import InputError, listing
from fedgauge.federation.ehr.patients import declared_patients, settle_patients
from fedgauge.federation.permissions import Permissions
from fedgauge.inputs.images.image_sets import read_image_site, require_whole
from fedgauge.inputs.images.manifest import is_manifest, read_manifest
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.inputs.tables.cells import categories
from fedgauge.inputs.tables.table import read_table
from fedgauge.progress import progress
from fedgauge.store.files import read_json, write_json
from fedgauge.store.ledger import LEDGER, Budget, Ledger
from fedgauge.store.sites import Role, SiteStore
from fedgauge.suggestions.questions import PATIENT_FLAGS

SENT_LOG = "sent.log"
_BUDGET = "budget.json"  # shows that the store has been run with a budget


def load_table(
    store: Path,
    name: str,
    role: Role,
    path: Path,
    label_column: str,
    id_column: str | None,
    encoding: str | None,
    sheet: str | None,
    columns: Sequence[str] = (),
    one_row_per_patient: bool = False,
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
    columns : sequence of str
        The only columns, besides those two, that a study may use. None listed allows all.
    one_row_per_patient : bool
        The operator's word that every row is a different patient.
    """
    id_columns = [id_column] if id_column else []
    table = read_table(path, [label_column], id_columns, encoding=encoding, sheet=sheet)
    if role == "trainer":
        table.column(label_column, "a trainer needs the outcome; set --label-column")
    if id_column:
        table.column(id_column, "--id-column")
    settle_patients(table, id_column, one_row_per_patient, label_column, [], PATIENT_FLAGS)
    patients = declared_patients(table, id_column, one_row_per_patient)
    if columns:
        if patients.repeat and not id_column:
            raise InputError(f"{path}: some patients have several rows. Give --id-column too.")
        kept = [table.require(name, "--column") for name in columns]
        kept += filter(None, map(table.find, [label_column, *id_columns]))
        table = replace(table, cells=table.cells[list(dict.fromkeys(kept))])
    rows = f" in {len(table):,} rows" if patients.repeat else ""
    names = listing(table.cells.columns, 100)
    yield f"{path}: {patients.count:,} patients{rows}, with the columns {names}."
    yield from (f"  {entry.text}" for entry in table.account)
    if table.find(label_column):
        codes, keys = categories(table.column(label_column))
        yield (
            f'  "{label_column}" is filled for {patients.count_with(codes >= 0):,} of them, with '
            f"{listing(keys)}."
        )
    SiteStore(store / "ehr").write(name, table, role, id_column, columns, one_row_per_patient)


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


def keep_budget(store: Path, budget: Budget | None, is_check: bool) -> Iterator[str]:
    """Yield a line about what the site has spent, and refuse to drop a budget that it once had.

    Otherwise one restart without the flag would open the site to studies that are not private.
    A run that `is_check` commits the site to nothing.
    """
    file = store / _BUDGET
    if budget is None:
        if file.exists():
            raise InputError(
                f"{store}: this site has run with --epsilon-budget {read_json(file)['epsilon']:g}. "
                f"Give that again. To answer studies that are not private, delete {file} first."
            )
        return
    if not is_check:
        write_json(file, asdict(budget))
    ledger = Ledger.read(store / LEDGER)
    yield (
        f"It answers only private studies. Of its budget of ε = {budget.epsilon:g} at δ = "
        f"{budget.delta:g}, it has spent {ledger.spent(budget.delta):.2f}, on "
        f"{len(ledger.charges):,} replies. Keep {ledger.path} safe: it is the only record of that."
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
    config["ledger"] = str(store.resolve() / LEDGER)
    config.update(allowed.as_config())
    if network is not None:
        if not all(part.isidentifier() for part in network.replace(":", ".").split(".")):
            raise InputError(f'--network is "{network}", but must be written as module:function.')
        config["network"] = network
    return config

"""A site's store: its rows, their splits and its prediction cache. These stay at the site."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from fedgauge.errors import InputError
from fedgauge.inputs.images.image_sets import ImageSet
from fedgauge.inputs.images.pixels import ArrayImages, FileImages, ImageSource
from fedgauge.inputs.tables.table import Table
from fedgauge.records import Arrays, Json, Record, fingerprint, fingerprint_arrays
from fedgauge.store.cache import PredictionCache
from fedgauge.store.files import atomic_folder, checksum, read_versioned_json, safe_name, write_json
from fedgauge.store.migrations import migrate
from fedgauge.store.migrations.stored import StoredSite
from fedgauge.store.tensors import read_tensors, write_tensors

Role = Literal["trainer", "outside"]
_DERIVED = ("prepared.safetensors", "predictions", "features")
_WRITTEN_BY_FEDGAUGE = ("rows.parquet", "images.npy", "cases.safetensors", *_DERIVED)


class SiteInfo(Record):
    """A site's name, size and data. `role` is set if the site may only train or only evaluate."""

    name: str
    n: int
    digest: str  # the fingerprint of its data
    source: str = ""
    unit: str = "line"
    role: Role | None = None
    class_names: list[str] = []
    meaning: Json = {}  # how to interpret a table's cells; see `Table.meaning`
    id_column: str | None = None  # as the site's operator named it
    one_row_per_patient: bool = False  # the operator's word
    allowed_columns: list[str] = []  # as the operator listed them; the store has no others


class SiteStore:
    """One site's folder.

    Attributes
    ----------
    path : Path
    cache : PredictionCache
        Each checkpoint's outputs on the site's cases.
    features : PredictionCache
        Each encoder's features of the site's images.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.cache = PredictionCache(path / "predictions")
        self.features = PredictionCache(path / "features")

    @cached_property
    def info(self) -> SiteInfo:
        """The contents of site.json."""
        info, found = read_versioned_json(self.path / "site.json")
        stored = StoredSite(self.path, info)
        migrate(stored, found)
        return SiteInfo(**stored.info)

    def write(
        self,
        name: str,
        data: Table | ImageSet,
        role: Role | None = None,
        id_column: str | None = None,
        allowed_columns: Sequence[str] = (),
        one_row_per_patient: bool = False,
    ) -> None:
        """Store the data of the site `name`. If they are unchanged, its caches are kept.

        The last three arguments are the site operator's own settings, which are kept in `info`.
        """
        is_store = (self.path / "site.json").exists()
        if not is_store and self.path.exists() and any(self.path.iterdir()):
            raise InputError(
                f"{self.path}: holds files that are no site's store. Choose another folder."
            )
        with atomic_folder(self.path, keep=lambda name: name not in _WRITTEN_BY_FEDGAUGE) as folder:
            if isinstance(data, Table):
                about = _write_table(folder, data)
            else:
                about = _write_images(folder, data)
            settings: Json = {}
            if id_column or allowed_columns:
                settings = {"id_column": id_column, "allowed_columns": list(allowed_columns)}
            if one_row_per_patient:
                settings["one_row_per_patient"] = True
            if settings:
                about |= settings | {"digest": fingerprint(about["digest"], settings)}
            info = SiteInfo(name=name, role=role, **about)
            write_json(folder / "site.json", dict(info))
            if is_store and SiteStore(self.path).info.digest == info.digest:
                for derived in _DERIVED:
                    if (self.path / derived).exists():
                        shutil.move(self.path / derived, folder)
        self.info = info

    def table(self) -> Table:
        """Read the site's table."""
        with parquet.ParquetFile(self.path / "rows.parquet") as file:
            cells = file.read(use_threads=False).to_pandas(use_threads=False)
        return Table(cells, self.info.source, self.info.unit, **self.info.meaning)

    def images(self) -> ImageSet:
        """Open the site's images. Their pixels are read on demand."""
        arrays, about = read_tensors(self.path / "cases.safetensors")
        source: ImageSource
        if "paths" in arrays:
            paths = arrays["paths"].tobytes().decode().split("\0")
            source = FileImages(paths, about["fit"], arrays.get("frames"), arrays.get("ranges"))
        else:
            source = ArrayImages(np.load(self.path / "images.npy", mmap_mode="r"))
        return ImageSet(source, arrays["labels"], arrays["groups"], self.info.class_names)

    def write_prepared(self, key: str, arrays: Arrays, about: Json) -> None:
        """Store the labels, splits and inputs that data_prep made, under its fingerprint `key`."""
        about = {"key": key, "data": self.info.digest, **about}
        write_tensors(self.path / "prepared.safetensors", arrays, about)

    def prepared(self, key: str | None = None) -> tuple[Arrays, Json]:
        """Return what `write_prepared` stored, if it matches the data and any `key` given."""
        file = self.path / "prepared.safetensors"
        if file.exists():
            arrays, about = read_tensors(file)
            if about.get("data") == self.info.digest and key in (None, about["key"]):
                return arrays, about
        raise InputError("Its data or their settings have changed. Rerun data_prep.")


def _write_table(folder: Path, table: Table) -> Json:
    """Write the rows, and return the fields of `SiteInfo` that describe them."""
    cells = table.cells.set_axis(pd.Index(table.cells.index.to_numpy(), name=None))
    rows = pa.Table.from_pandas(cells, preserve_index=True, nthreads=1)
    parquet.write_table(rows, folder / "rows.parquet", write_statistics=False)
    digest = checksum(folder / "rows.parquet")[:24]
    if table.value_labels:
        digest = fingerprint(digest, table.value_labels)
    return {
        "n": len(table),
        "digest": digest,
        "source": table.source,
        "unit": table.unit,
        "meaning": table.meaning,
    }


def _write_images(folder: Path, images: ImageSet) -> Json:
    """Write the cases, and return the fields of `SiteInfo` that describe them."""
    arrays: Arrays = {
        "labels": images.labels.astype(np.int64),
        "groups": images.groups.astype(np.int64),
    }
    about: Json = {}
    source = images.source
    if isinstance(source, FileImages):  # the files stay where they are, and stream from there
        arrays["paths"] = np.frombuffer("\0".join(source.paths).encode(), dtype=np.uint8)
        arrays |= source.extras
        about["fit"] = source.fit
        statuses = (Path(path).stat() for path in source.paths)
        content = {"files": np.array([(file.st_size, file.st_mtime_ns) for file in statuses])}
    else:
        assert isinstance(source, ArrayImages)
        np.save(folder / "images.npy", source.array)
        content = {"pixels": source.array}
    write_tensors(folder / "cases.safetensors", arrays, about)
    digest = fingerprint(fingerprint_arrays(arrays | content), images.class_names, about)
    return {"n": len(source), "digest": digest, "class_names": images.class_names}


class SiteStores(Mapping[str, SiteStore]):
    """Maps each site's name to its store, for one track. Only local runs have this folder."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(SiteStore(folder).info.name for folder in self._folders()))

    def __len__(self) -> int:
        return len(self._folders())

    def __getitem__(self, name: str) -> SiteStore:
        folder = self.path / safe_name(name)
        if not folder.is_dir():
            raise KeyError(name)
        return SiteStore(folder)

    def replace(self, sites: Mapping[str, tuple[Table | ImageSet, Role | None]]) -> None:
        """Store the data and role of each of `sites`, and delete the stores of all others."""
        for name, (data, role) in sites.items():
            SiteStore(self.path / safe_name(name)).write(name, data, role)
        current = {self.path / safe_name(name) for name in sites}
        for folder in set(self._folders()) - current:
            shutil.rmtree(folder)

    def _folders(self) -> list[Path]:
        return [file.parent for file in self.path.glob("[!.]*/site.json")]

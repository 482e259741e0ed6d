"""A study's table that one of Kedro's own datasets reads, such as pandas.SQLQueryDataset.

The configuration loader wraps such an entry in these classes, so a catalog never names them.
"""

import hashlib
from collections.abc import Iterator
from functools import cached_property
from typing import Any, TypeVar

import pandas as pd
from kedro.io import AbstractDataset, DatasetError

from fedgauge.errors import InputError, causes
from fedgauge.inputs.tables.databases import SECRET_NAME, interruptibly, secrets_in_url
from fedgauge.records import Json, fingerprint

Loaded = TypeVar("Loaded")


class _Wrapper(AbstractDataset[None, Loaded]):
    def __init__(self, dataset: Json, metadata: Json | None = None) -> None:
        self._entry = dataset
        self.metadata = metadata

    def _describe(self) -> Json:
        return {"dataset": self._entry["type"]}

    def save(self, data: None) -> None:
        raise DatasetError("A study's own data are only read.")

    def _read(self) -> pd.DataFrame:
        secrets = list(_secrets(self._entry.get("credentials") or {}))
        try:
            dataset: Any = AbstractDataset.from_config("ehr.table", self._entry)
            rows = interruptibly(dataset.load)
        except DatasetError as error:
            reason = _reason(error, secrets)
        else:
            if isinstance(rows, pd.DataFrame):
                return rows
            reason = "it is not a pandas DataFrame"
        # Raising outside the handler keeps the driver's error out of the chain of exceptions.
        raise InputError(
            f"The catalog's ehr.table cannot be read ({reason}). Check its entry in catalog.yml, "
            "and its credentials."
        )


class CatalogTableDataset(_Wrapper[pd.DataFrame]):
    """Loads the catalog entry `dataset`. It has no preview, and no error shows its password."""

    def load(self) -> pd.DataFrame:
        return self._read()


class CatalogFingerprintDataset(_Wrapper[str]):
    """Loads a hash of the names and rows of the entry `dataset`, which it reads once in a run."""

    def load(self) -> str:
        return self._fingerprint

    @cached_property
    def _fingerprint(self) -> str:
        rows = self._read()
        row_hashes = pd.util.hash_pandas_object(rows, index=False).to_numpy()
        return fingerprint(list(map(str, rows.columns)), hashlib.sha256(row_hashes).hexdigest())


def _secrets(login: Json) -> Iterator[str]:
    """The passwords and tokens in a dataset's credentials. SQL datasets call their URL "con"."""
    for name, value in login.items():
        if isinstance(value, dict):
            yield from _secrets(value)
        elif name == "con":
            yield from secrets_in_url(str(value))
        elif value and SECRET_NAME.search(name):
            yield str(value)


def _reason(error: DatasetError, secrets: list[str]) -> str:
    *_, first_cause = causes(error)
    reason = str(first_cause)
    for secret in sorted(secrets, key=len, reverse=True):
        reason = reason.replace(secret, "***")
    return reason.strip().partition("\n")[0]

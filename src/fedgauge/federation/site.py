"""A site, as the code that answers a message sees it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedgauge.errors import InputError
from fedgauge.inputs.splits import Split, split_site
from fedgauge.parameters import Study
from fedgauge.records import Arrays, IntArray, Json, Record, derive_seed, fingerprint
from fedgauge.store.sites import Role, SiteStore


class HelloRequest(Record):
    details: bool


class Hello(Record):
    """A site introduces itself. One with fewer than `min_cell` cases gives no counts."""

    name: str
    role: Role | None
    digest: str
    min_cell: int
    n: int | None = None
    labelled: int = 0
    events: int | None = None
    missing: float | None = None


@dataclass(frozen=True)
class Site:
    """Its store and `min_cell` are the site's own; `study` and `key` come from the coordinator."""

    store: SiteStore
    study: Study
    min_cell: int
    key: str  # the fingerprint of the data_prep run that the coordinator is working from

    @property
    def name(self) -> str:
        return self.store.info.name

    @cached_property
    def _prepared(self) -> tuple[Arrays, Json]:
        return self.store.prepared(self.key)

    @property
    def arrays(self) -> Arrays:
        return self._prepared[0]

    @property
    def about(self) -> Json:
        return self._prepared[1]

    def rows(self, split: Split) -> IntArray:
        return np.flatnonzero(self.arrays["split"] == split)

    def seed(self, *purpose: object) -> int:
        return derive_seed(self.study.seed, self.name, *purpose)

    def cache_key(self, digest: str) -> str:
        return fingerprint(self.key, digest)

    def hello(self, **counts: float) -> Hello:
        about = self.store.info.model_dump(include={"name", "role", "digest"})
        return Hello.model_validate(about | {"min_cell": self.min_cell} | counts)

    def require_trainer(self) -> None:
        if self.store.info.role == "outside":
            raise InputError('It only evaluates. Take it out of "federation".')

    def split(self, labels: IntArray, groups: IntArray, federates: bool) -> IntArray:
        if not federates:
            return np.full(len(labels), Split.OUTSIDE, dtype=np.int64)
        self.require_trainer()
        validation, test = self.study.validation_share, self.study.test_share
        split = split_site(labels, groups, validation=validation, test=test, seed=self.seed())
        fewest = min((split == Split.TRAINING).sum(), (split == Split.VALIDATION).sum())
        if fewest < max(self.min_cell, 2):
            raise InputError(
                f"Its {(labels >= 0).sum()} labelled cases give fewer than min_cell "
                f'({self.min_cell}) to train or to validate on. Take it out of "federation", or '
                'lower "federation_size".'
            )
        return split

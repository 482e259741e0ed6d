"""A site, as the code that answers a message sees it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from fedgauge.disclosure.cells import cases_per_cell
from fedgauge.disclosure.declarations import both_outcomes, declares, no_small_cell
from fedgauge.errors import InputError
from fedgauge.inputs.splits import Split, split_site
from fedgauge.parameters.study import Study
from fedgauge.patients import Patients
from fedgauge.records import Arrays, IntArray, Json, Record, derive_seed, fingerprint
from fedgauge.store.ledger import Budget
from fedgauge.store.sites import Role, SiteStore


class HelloRequest(Record):
    """Asks a site to introduce itself."""

    details: bool  # whether to include its counts


@declares(
    "The site's name and role, a fingerprint of its data, its numbers of patients, of labelled "
    "patients and of events, and its share of missing values.",
    no_small_cell("n", "labelled"),
    both_outcomes("events", "labelled"),
)
class Hello(Record):
    """A site introduces itself. One with fewer than `min_cell` patients gives no counts."""

    name: str
    role: Role | None  # None leaves the choice to the coordinator
    digest: str  # a fingerprint of its data
    min_cell: int
    n: int | None = None  # the number of patients
    labelled: int = 0  # the number of patients with a known outcome
    events: int | None = None  # the number who had the outcome, unless that is withheld
    missing: float | None = None  # the proportion of missing values


@dataclass(frozen=True)
class Site:
    """What a step's function at a site works with.

    Attributes
    ----------
    store : SiteStore
        The site's data and working files.
    study : Study
        The parameters that the coordinator sent.
    min_cell : int
        The fewest patients behind any figure that is sent: the site's limit, or the study's if
        that is higher.
    key : str
        The fingerprint of the data_prep run that the coordinator is working from.
    is_local : bool
        Whether the study's owner holds this site's data too, as in a run on one machine.
    study_name : str
        The name that the coordinator gave the study, if any.
    ledger, budget : Path and Budget, or None
        The file in which private replies are charged, and the operator's limit on them.
    """

    store: SiteStore
    study: Study
    min_cell: int
    key: str
    is_local: bool = False
    study_name: str = ""
    ledger: Path | None = None
    budget: Budget | None = None

    @property
    def name(self) -> str:
        return self.store.info.name

    @cached_property
    def _prepared(self) -> tuple[Arrays, Json]:
        arrays, about = self.store.prepared(self.key)
        self.require_enough(Patients.of(arrays["patients"]))
        return arrays, about

    @property
    def arrays(self) -> Arrays:
        """The arrays that data_prep stored here, such as each case's split."""
        return self._prepared[0]

    @property
    def about(self) -> Json:
        """The metadata that data_prep stored here, such as the schema."""
        return self._prepared[1]

    def rows(self, split: Split) -> IntArray:
        """Return the indices of the cases in a split."""
        return np.flatnonzero(self.arrays["split"] == split)

    def patients(self, rows: IntArray | slice = slice(None)) -> Patients:
        """Return the patients of some of the cases, by default of all."""
        return Patients.of(self.arrays["patients"][rows])

    def cell(self, rows: IntArray | slice = slice(None)) -> int:
        """Return the fewest of these cases that are sure to come from `min_cell` patients."""
        return cases_per_cell(self.patients(rows), self.min_cell)

    def require_enough(self, patients: Patients) -> None:
        """Raise an InputError if there are too few `patients` for anything to be said of them."""
        if patients.count < self.min_cell:
            raise InputError(f"It has fewer than min_cell ({self.min_cell}) patients.")

    def seed(self, *purpose: object) -> int:
        """Return a seed that depends only on the study's seed, this site and `purpose`."""
        return derive_seed(self.study.seed, self.name, *purpose)

    def cache_key(self, digest: str) -> str:
        """Return the cache key for a model with this `digest`, on the prepared data."""
        return fingerprint(self.key, digest)

    def hello(self, **counts: float) -> Hello:
        """Return the site's introduction, with these counts."""
        about = self.store.info.model_dump(include={"name", "role", "digest"})
        return Hello.model_validate(about | {"min_cell": self.min_cell} | counts)

    def require_trainer(self) -> None:
        """Raise an InputError if the site was started as an outside site."""
        if self.store.info.role == "outside":
            raise InputError('It only evaluates. Take it out of "federation".')

    def split(self, labels: IntArray, groups: IntArray, federates: bool) -> IntArray:
        """Assign each case to a split.

        Parameters
        ----------
        labels, groups : ndarray of shape (n_cases,)
            Each case's class (negative if unknown), and its patient. A patient's cases stay
            together.
        federates : bool
            Whether the site trains. If not, all of its cases are in `Split.OUTSIDE`.

        Returns
        -------
        ndarray of shape (n_cases,)
            Values of `Split`.
        """
        patients = Patients.of(groups)
        self.require_enough(patients)
        if not federates:
            return np.full(len(labels), Split.OUTSIDE, dtype=np.int64)
        self.require_trainer()
        split = split_site(
            labels,
            groups,
            validation=self.study.validation_share,
            test=self.study.test_share,
            seed=self.seed(),
        )
        fewest = min(
            patients.count_with(split == part) for part in (Split.TRAINING, Split.VALIDATION)
        )
        if fewest < max(self.min_cell, 2):
            raise InputError(
                f"Its {patients.count_with(labels >= 0)} labelled patients give under min_cell "
                f'({self.min_cell}) to train or to validate on. Take it out of "federation", or '
                'lower "federation_size".'
            )
        return split

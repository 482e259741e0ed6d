"""The one way in which a site replies in a private study: a noisy sum, charged to its ledger.

A step only says what vector each row contributes. Everything that the guarantee rests on is here,
in `disclosure/gaussian.py` and in `store/ledger.py`.
"""

import logging
import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar, get_type_hints

import numpy as np
from pydantic import Field

from fedgauge.disclosure.declarations import declares
from fedgauge.disclosure.gaussian import cost_of, noisy_sum
from fedgauge.errors import InputError
from fedgauge.federation.ehr.patients import declared_patients
from fedgauge.federation.site import Site
from fedgauge.federation.step import Kind, Step
from fedgauge.inputs.splits import Split
from fedgauge.inputs.tables.codebook import codebook_schema, misfits, read_labels, read_predictors
from fedgauge.inputs.tables.table import Table
from fedgauge.patients import Patients
from fedgauge.records import Arrays, FloatArray, Floats, IntArray, Record, fingerprint
from fedgauge.store.ledger import Charge, Ledger, Part
from fedgauge.store.sites import Role

logger = logging.getLogger(__name__)

_BLOCK = 4096  # patients whose vectors are in memory at once
# With the codebook, these parameters decide how a site reads and splits its patients.
_READING = {"privacy", "label_column", "positive_labels", "negative_labels", "predictors"}
_READING |= {
    "exclude_columns",
    "id_column",
    "one_row_per_patient",
    "validation_share",
    "test_share",
}


class PrivateRequest(Record):
    """Says which patients to add up, and what `share` of the study's whole cost to spend on it."""

    part: Part
    share: Annotated[float, Field(ge=1e-6, le=1)]


@declares(
    "Only in a private study: sums over patients, with the noise of differential privacy added and "
    "charged to the ledger, and the site's role."
)
class NoisySums(Record):
    """The only reply in a private study. `deviation` is the standard deviation of its noise."""

    sums: Floats
    deviation: float
    role: Role | None


@dataclass(frozen=True)
class Rows:
    """Some of a site's rows: the predictors as the codebook encodes them, and the labels."""

    features: FloatArray
    labels: IntArray


Request = TypeVar("Request", bound=PrivateRequest)


class PrivateStep(Step[Request, NoisySums]):
    """A step that may run in a private study. Only `private_step` makes one."""


def private_step(
    kind: Kind,
) -> Callable[[Callable[[Rows, Request], FloatArray]], PrivateStep[Request]]:
    """Return a decorator that turns a function `(rows, request) -> vectors` into a step.

    The function returns an array of shape (n_rows, n_sums). Each row's vector must depend only on
    that row and the request, and whether the function fails must depend only on the request.
    """

    def make(vectors: Callable[[Rows, Request], FloatArray]) -> PrivateStep[Request]:
        def reply(site: Site, request: Request) -> NoisySums:
            return _reply(site, vectors, request)

        request_type = get_type_hints(vectors)["request"]
        return PrivateStep(vectors.__name__, kind, reply, request_type, NoisySums)

    return make


def _reply(
    site: Site, vectors: Callable[[Rows, Any], FloatArray], request: PrivateRequest
) -> NoisySums:
    """Resend the stored reply to this request, or else make one and charge it before it leaves."""
    privacy, info = site.study.privacy, site.store.info
    assert privacy.epsilon is not None and site.ledger is not None
    ledger = Ledger.read(site.ledger)
    study = fingerprint(site.key, site.study.model_dump(include=_READING))
    asked = fingerprint(vectors.__name__, request)
    earlier = ledger.of_study(study)
    charge = next((charge for charge in earlier if charge.request == asked), None)
    if charge is None:
        allowed = cost_of(privacy.epsilon, privacy.delta)
        cost = request.share * allowed
        ledger.require_room(study, request.part, cost, allowed, site.budget)
        if earlier and earlier[0].data != info.digest:
            raise InputError(
                'Its data have changed since this study began. Change "seed" to begin another.'
            )
        split_seed = earlier[0].split_seed if earlier else secrets.token_hex(16)
        patients = _by_patient(_prepared(site, study, split_seed), request, vectors)
        charge = Charge(
            time=datetime.now(UTC).isoformat(timespec="seconds"),
            study_name=site.study_name,
            step=vectors.__name__,
            part=request.part,
            cost=cost,
            study=study,
            request=asked,
            data=info.digest,
            split_seed=split_seed,
            sums=noisy_sum(patients, cost),
        )
        ledger.record(charge)
    return NoisySums(sums=charge.sums, deviation=charge.cost**-0.5, role=info.role)


def _by_patient(
    prepared: Arrays, request: PrivateRequest, vectors: Callable[[Rows, Any], FloatArray]
) -> Iterator[FloatArray]:
    """Yield each patient's vector, which is the mean of their rows', in one block or more."""
    # A faulty request must fail even if the part is empty, or failing would show that it is not.
    vectors(
        Rows(np.zeros((1, prepared["features"].shape[1])), np.zeros(1, dtype=np.int64)), request
    )
    rows = np.argsort(prepared["patients"], kind="stable")
    if request.part != "all":
        rows = rows[prepared["split"][rows] == Split[request.part.upper()]]
    _, firsts = np.unique(prepared["patients"][rows], return_index=True)
    for block in np.split(rows, firsts[_BLOCK::_BLOCK]):
        by_row = vectors(Rows(prepared["features"][block], prepared["labels"][block]), request)
        _, starts, sizes = np.unique(
            prepared["patients"][block], return_index=True, return_counts=True
        )
        has_repeats = len(starts) < len(block)
        yield np.add.reduceat(by_row, starts) / sizes[:, None] if has_repeats else by_row


def _prepared(site: Site, study: str, split_seed: str) -> Arrays:
    """Encode the site's rows, and draw each patient's part with no regard to anyone's data."""
    key = fingerprint(study, split_seed)
    try:
        return site.store.prepared(key)[0]
    except InputError:
        pass
    table, schema = site.store.table(), codebook_schema(site.study)
    patients = _patients(site, table)
    if not site.is_local:  # a local study has checked its whole table
        for _, text in misfits(table, schema).values():
            logger.warning("%s", text)
    held_out = [site.study.validation_share, site.study.test_share]
    parts = np.random.default_rng(int(split_seed, 16)).choice(
        [Split.TRAINING, Split.VALIDATION, Split.TEST],
        patients.count,
        p=[1 - sum(held_out), *held_out],
    )
    numbers = np.arange(len(table)) if patients.numbers is None else patients.numbers
    arrays: Arrays = {
        "features": read_predictors(table, schema),
        "labels": read_labels(table, schema.outcome),
        "patients": numbers,
        "split": parts[numbers],
    }
    site.store.write_prepared(key, arrays, {})
    return arrays


def _patients(site: Site, table: Table) -> Patients:
    """Only the data's owner may say who is one patient, since that is whom the guarantee covers."""
    owner = site.study if site.is_local else site.store.info
    if not (site.is_local or owner.id_column or owner.one_row_per_patient):
        raise InputError(
            "For a private study, it must be started with --id-column or --one-row-per-patient."
        )
    if site.is_local and owner.id_column:
        table.require(owner.id_column, 'named in "id_column"')
    return declared_patients(table, owner.id_column, owner.one_row_per_patient)
